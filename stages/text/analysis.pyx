# cython: boundscheck=False, wraparound=False, cdivision=True, auto_pickle=False
"""Tokens, sentences, lines and n-grams of a text, with no Python object for any of them.

Everything works on one UTF-8 copy of the text. Offsets and sizes are in bytes; lengths and "chars" are
in code points.
"""

cimport cython

include "memory.pxi"  # blocks and hashes
include "utf8.pxi"  # text as bytes
include "affixes.pxi"  # where marks come off a chunk of text between blanks
include "urls.pxi"  # chunks that stay whole
include "tokenizer.pxi"  # one chunk to its tokens
include "ngrams.pxi"  # repeats
include "tokens.pxi"  # a whole text to its tokens
include "lines.pxi"  # line statistics
include "phrases.pxi"  # a search
include "line_kinds.pxi"  # what a line looks like
include "structure.pxi"  # what each line is
include "repetition.pxi"  # Gopher's measures of repetition
include "c4_lines.pxi"  # C4's edit


@cython.final
@cython.no_gc
cdef class Analysis:
    """A text and what has been worked out about it. It is tokenised when its tokens are first needed."""

    cdef str _text, _segmented
    cdef readonly Tokenizer tokenizer
    cdef Utf8 utf8
    cdef Tokens _tokens
    cdef Structure _structure
    cdef Analysis _prose, earlier_prose
    cdef readonly Py_ssize_t length
    cdef Py_ssize_t _token_count  # known without tokens after an edit; else -1

    def __cinit__(self, str text, Tokenizer tokenizer not None, Utf8 utf8=None):
        if text is None is utf8:
            raise TypeError("The text is missing.")
        self._text, self.tokenizer, self._token_count = text, tokenizer, -1
        self.utf8 = encode(text) if utf8 is None else utf8
        self.length = count_chars(utf8.data, utf8.size) if text is None else len(text)

    @property
    def text(self):
        if self._text is None:
            self._text = decode(self.utf8.data, self.utf8.size)
        return self._text

    @property
    def segmented(self):
        """The text with spaces between its words, if its script has none."""
        if self._segmented is None:
            self._segmented = self.text if self.tokenizer.segment is None else self.tokenizer.segment(self.text)
        return self._segmented

    cdef Tokens tokenized(self):
        if self._tokens is None:
            self._tokens = tokenize(self.tokenizer, self.utf8)
        return self._tokens

    @property
    def tokens(self):
        return self.tokenized()

    @property
    def structure(self):
        if self._structure is None:
            self._structure = find_structure(self.utf8)
        return self._structure

    @property
    def prose(self):
        """The analysis of the prose alone."""
        cdef Utf8 utf8
        if self._prose is None:
            utf8 = (<Structure>self.structure).prose()
            if self.earlier_prose is not None and utf8.equals(self.earlier_prose.utf8):
                self._prose = self.earlier_prose
            else:
                self._prose = Analysis(None, self.tokenizer, utf8)
            self.earlier_prose = None
        return self._prose

    def edited(self, str text not None, Utf8 utf8=None):
        """The analysis of an edit of this text. If the edit spared the prose, that isn't tokenised again."""
        cdef Analysis edited = Analysis(text, self.tokenizer, utf8)
        edited.earlier_prose = self.earlier_prose if self._prose is None else self._prose
        return edited

    @property
    def token_count(self):
        return self.tokenized().count if self._token_count < 0 else self._token_count

    def count(self, bytes needle not None):
        """`str.count`, for a needle in UTF-8."""
        return count_occurrences(self.utf8, needle)

    def says(self, Phrases phrases not None):
        return phrases.groups_in(self.utf8.data, self.utf8.size) != 0

    @property
    def line_feeds(self):
        return self.utf8.lines().line_feeds

    def line_edges(self):
        """How many lines `splitlines` gives, how many start with a bullet, and how many end in an ellipsis."""
        return line_edges(self.utf8)

    def line_shapes(self, Py_ssize_t short_length):
        """Non-blank lines: their number, the punctuated ones, the short ones, and characters in repeats."""
        return line_shapes(self.utf8, self.tokenizer, short_length)
