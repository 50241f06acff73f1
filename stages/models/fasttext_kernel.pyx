# cython: boundscheck=False, wraparound=False, cdivision=True, initializedcheck=False, auto_pickle=False
"""fastText's inference: average the rows of a text's words and n-grams, and turn that into probabilities."""

import mmap
from contextlib import suppress

cimport cython
from libc.math cimport exp, isfinite
from libc.stdint cimport INT32_MAX, UINT32_MAX, int32_t, int64_t, uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free
from libc.string cimport memchr, memcmp, memcpy, memset

include "fasttext_matrix.pxi"
include "fasttext_vocabulary.pxi"
include "fasttext_embedding.pxi"

cdef enum:
    SIGMOID_STEPS = 512
    SIGMOID_REACH = 8


cdef inline double sigmoid(double x) noexcept:
    return 1 / (1 + exp(-x))


cdef inline double stepped_sigmoid(double x) noexcept:
    """The sigmoid in the steps of the library's table, so that thresholds tuned with it carry over."""
    if not -SIGMOID_REACH <= x <= SIGMOID_REACH:
        return x > 0
    cdef double step = 2.0 * SIGMOID_REACH / SIGMOID_STEPS
    return sigmoid(<int>((x + SIGMOID_REACH) / step) * step - SIGMOID_REACH)


@cython.final
cdef class Predictor:
    """A supervised model. `outputs` is None if the embedding's rows already hold each label's logit."""

    cdef Embedding embedding
    cdef Matrix outputs
    cdef Py_ssize_t width, labels
    cdef bint exclusive
    cdef int32_t *tree  # the two children of each inner node; the labels are the nodes before those
    cdef float *scratch
    cdef double *logits
    cdef double *probability  # by node

    def __cinit__(self, Embedding embedding not None, Matrix outputs, bint exclusive, list tree):
        cdef Py_ssize_t i
        self.embedding, self.outputs, self.exclusive = embedding, outputs, exclusive
        self.width = embedding.width
        self.labels = self.width if outputs is None else outputs.rows
        if outputs is not None and outputs.width != self.width:
            raise ValueError("the matrices differ in width")
        if tree is not None:
            self.tree = <int32_t *>zeroed(self.labels, 2 * sizeof(int32_t))
            for i in range(2 * self.labels - 2):
                if i >= len(tree) or not 0 <= tree[i] < self.labels + i // 2:
                    raise ValueError("its labels don't form a tree")
                self.tree[i] = tree[i]
        self.scratch = <float *>zeroed(2 * self.width, sizeof(float))
        self.logits = <double *>zeroed(3 * self.labels, sizeof(double))
        self.probability = self.logits + self.labels

    def __dealloc__(self):
        free(self.tree)
        free(self.scratch)
        free(self.logits)

    def probabilities(self, str text not None):
        """Each label's probability; all 0 if the text has no word."""
        cdef Py_ssize_t label
        self.predict(text)
        return [self.probability[label] for label in range(self.labels)]

    def top(self, str text not None, Py_ssize_t count):
        """The likeliest labels' numbers and probabilities; none if the text has no word."""
        cdef Py_ssize_t label, best, place
        cdef list ranking = []
        if self.predict(text):
            for place in range(min(count, self.labels)):
                best = 0
                for label in range(self.labels):
                    if self.probability[label] >= self.probability[best]:  # the library gives a tie to the last
                        best = label
                ranking.append((best, self.probability[best]))
                self.probability[best] = -1
        return ranking

    cdef bint predict(self, str text) except -1:
        cdef bytes encoded = text.encode("utf-8", "surrogatepass")
        cdef Py_ssize_t i
        cdef float *mean = self.scratch
        memset(self.probability, 0, 2 * self.labels * sizeof(double))
        if not self.embedding.average(encoded, len(encoded), mean):
            return False
        for i in range(self.labels):
            if self.outputs is None:
                self.logits[i] = mean[i]
            else:
                self.logits[i] = dot_floats(mean, self.outputs.floats(i, mean + self.width), self.width)
            if not isfinite(self.logits[i]):
                raise ValueError("some of its weights aren't numbers")
        if self.tree:
            self.descend_tree()
        elif self.exclusive:
            self.softmax()
        else:
            for i in range(self.labels):
                self.probability[i] = stepped_sigmoid(self.logits[i])
        return True

    cdef void descend_tree(self) noexcept:
        cdef Py_ssize_t inner
        cdef double right
        self.probability[2 * self.labels - 2] = 1
        for inner in range(self.labels - 2, -1, -1):
            right = sigmoid(self.logits[inner])
            self.probability[self.tree[2 * inner]] = self.probability[self.labels + inner] * (1 - right)
            self.probability[self.tree[2 * inner + 1]] = self.probability[self.labels + inner] * right

    cdef void softmax(self) noexcept:
        cdef Py_ssize_t i
        cdef double highest = self.logits[0], total = 0
        for i in range(self.labels):
            highest = max(highest, self.logits[i])
        for i in range(self.labels):
            self.probability[i] = exp(self.logits[i] - highest)
            total += self.probability[i]
        for i in range(self.labels):
            self.probability[i] /= total
