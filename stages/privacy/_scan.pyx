# cython: boundscheck=False, wraparound=False
"""The passes over every character of a text, which find the few places worth validating."""

from cpython.mem cimport PyMem_Free, PyMem_Malloc
from cpython.unicode cimport Py_UNICODE_TODECIMAL, PyUnicode_DATA, PyUnicode_FromKindAndData, PyUnicode_KIND
from libc.stdint cimport uint8_t, uint16_t, uint32_t
from libc.string cimport memchr, memcpy

include "chars.pxi"  # tests and searches that the other three share
include "folding.pxi"  # look-alikes to ASCII
include "clues.pxi"  # at signs, logins, runs of digits, IPv6 addresses and IBANs
include "markers.pxi"  # the strings that mark secrets
