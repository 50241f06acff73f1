# One chunk, a run of characters between blanks, to its tokens. No other context is used.

import re

cdef enum:
    CODE_POINTS = 0x110000
    CACHE_SLOTS = 1 << 14
    CACHED_BYTES = 16
    CACHED_TOKENS = 4

# Nine chunks in ten are plain: one token, or two with the mark. `map_text` finds them.
PLAIN_CHUNK = re.compile("(?P<word>[A-Za-z]+)((?<=.[a-z])[.,:;])?")


cdef struct Cached:
    # How a short chunk splits. It fills a cache line.
    uint64_t key
    uint64_t keys[CACHED_TOKENS]
    uint8_t byte_ends[CACHED_TOKENS]
    uint8_t char_ends[CACHED_TOKENS]
    uint8_t traits[CACHED_TOKENS]
    uint8_t count
    uint8_t unused[11]


# One cache serves all tokenizers, so that more languages take no more room. Each salts its keys.
cdef Block cache_block = allocate((CACHE_SLOTS + 1) * sizeof(Cached), zeroed=True)
cdef Cached* cache = <Cached*>((<size_t>cache_block.data + 63) // 64 * 64)


@cython.final
@cython.internal
@cython.no_gc
cdef class Chunk:
    """Room to split one chunk at a time."""

    cdef Block block
    cdef Py_ssize_t capacity
    cdef Span span
    cdef bint only_letters, has_period
    cdef uint8_t* cuts  # cuts[i] is set if a token starts at character i
    cdef uint32_t* starts
    cdef uint8_t* claimed

    def __cinit__(self):
        self.make_room(64)

    cdef Py_ssize_t read(self, Tokenizer tokenizer, Utf8 text, Py_ssize_t start) except -1:
        """Take the chunk at `start`, and return where it ends."""
        cdef Py_ssize_t length = 0, at = start
        cdef uint32_t code, its_traits, in_all = LETTER, in_any = 0
        cdef uint32_t* codes = <uint32_t*>self.block.data
        cdef uint32_t* traits = codes + self.capacity
        while True:
            code = code_at(text.data + at)
            its_traits = tokenizer.traits_of(code)
            if its_traits & BLANK:
                break
            if length + 1 == self.capacity:
                self.make_room(4 * self.capacity)
                return self.read(tokenizer, text, start)
            codes[length], traits[length] = code, its_traits
            length += 1
            at += 1 if code < 0x80 else code_size(code)
            in_all &= its_traits
            in_any |= its_traits
        self.span.codes, self.span.traits, self.span.length = codes, traits, length
        self.only_letters = in_all and not in_any & (PREFIX | SUFFIX | INFIX)
        self.has_period = in_any & PERIOD
        memset(self.cuts, 0, length)
        self.cuts[0] = self.cuts[length] = 1
        return at

    cdef int make_room(self, Py_ssize_t capacity) except -1:
        self.block, self.capacity = borrow(14 * capacity), capacity
        self.starts = <uint32_t*>self.block.data + 2 * capacity
        self.cuts = <uint8_t*>(self.starts + capacity)
        self.claimed = self.cuts + capacity
        return 0

    cdef void cut_like(self, Entry* special, Py_ssize_t start, Py_ssize_t end) noexcept:
        cdef Py_ssize_t at
        for at in range(start + 1, end):
            self.cuts[at] = special.cuts >> (at - start) & 1


@cython.final
cdef class Tokenizer:
    """The rules for one kind of text.

    `classify` gives a character's traits. A special case is the tuple of its tokens. A unit comes off a
    number that it follows. `segment` puts spaces between the words of a script that has none. Of the
    `hyphenated` parts of words, one such as "anti-" keeps its word whole, and one such as "-il" is a token.
    """

    cdef object classify, segment
    cdef WordTable specials, units, hyphenated
    cdef Sieve special_words  # of the special cases that look plain: the word's hash, plus 1 before a mark
    cdef uint8_t plain_traits[128]  # of a plain word or its mark, by the first byte
    cdef Block traits_block
    cdef uint32_t* traits
    cdef uint64_t salt

    def __cinit__(self, classify, special_cases=(), units=(), segment=None, hyphenated=()):
        cdef Chunk chunk = Chunk()
        cdef WordTable specials = WordTable()
        cdef Entry* entry
        cdef Utf8 text
        cdef uint64_t key
        self.classify, self.segment = classify, segment
        self.specials, self.units, self.hyphenated = WordTable(), WordTable(), WordTable()
        self.traits_block = allocate(CODE_POINTS * sizeof(uint32_t), zeroed=True)
        self.traits = <uint32_t*>self.traits_block.data
        self.salt = int.from_bytes(os.urandom(8), "little")
        for code in range(0x80):
            self.plain_traits[code] = <uint8_t>self.traits_of(code) | STARTS_WORD * is_letter(code)
        for unit in units:
            chunk.read(self, encode(unit), 0)
            self.units.add(chunk.span)
        for part in hyphenated:
            chunk.read(self, encode(part), 0)
            self.hyphenated.add(chunk.span)
        for tokens in special_cases:
            text = encode("".join(tokens))
            if plain := PLAIN_CHUNK.fullmatch("".join(tokens)):
                key = hash_bytes(text.data, plain.end("word"))
                hold(&self.special_words, key + 1)
                if plain.end("word") == text.size:
                    hold(&self.special_words, key)
            chunk.read(self, text, 0)
            entry = specials.add(chunk.span)
            self.split(chunk)  # self.specials is still empty
            entry.cuts = entry.cuts_by_rule = start = 0
            for token in tokens:
                entry.cuts |= 1 << start
                start += len(token)
            for at in range(chunk.span.length):
                entry.cuts_by_rule |= chunk.cuts[at] << at
        self.specials = specials

    cdef inline uint32_t traits_of(self, uint32_t code) except 0:
        return self.traits[code] or self.learn(code)

    cdef uint32_t learn(self, uint32_t code) except 0:
        cdef uint32_t own = CLASSIFIED | (BLANK if Py_UNICODE_ISSPACE(code) else PERIOD if code == c'.' else 0)
        self.traits[code] = <uint32_t>self.classify(chr(code)) | own
        return self.traits[code]

    cdef void split(self, Chunk chunk) noexcept:
        """Peel marks off both ends until a special case or nothing more is found, then split what is left."""
        cdef Span whole = chunk.span
        cdef Py_ssize_t prefix, suffix, start = 0, end = whole.length
        cdef Entry* special = self.specials.find(whole)
        if chunk.only_letters:
            if special:
                chunk.cut_like(special, start, end)
            return
        while start < end and not special:
            prefix = prefix_length(part_of(whole, start, end))
            suffix = suffix_length(part_of(whole, start + prefix, end), self.units)
            if prefix == suffix == 0:
                self.split_inside(chunk, start, end)
                break
            if prefix and suffix:
                if self.specials.find(part_of(whole, start + prefix, end)):
                    suffix = 0
                elif self.specials.find(part_of(whole, start, end - suffix)):
                    prefix = 0
            start += prefix
            end -= suffix
            chunk.cuts[start] = chunk.cuts[end] = 1
            special = self.specials.find(part_of(whole, start, end))
        if special:
            chunk.cut_like(special, start, end)
        self.rejoin_specials(chunk)

    cdef void split_inside(self, Chunk chunk, Py_ssize_t start, Py_ssize_t end) noexcept:
        cdef Span core = part_of(chunk.span, start, end)
        cdef Py_ssize_t infix, at = 0, word = 0
        if chunk.has_period and is_url(core):
            return
        while at < core.length:
            infix = infix_length(core, at)
            if infix and self.hyphenated.count:
                if self.hyphenated.find(part_of(core, at, core.length)):
                    chunk.cuts[start + at] = 1
                    return
                if self.hyphenated.find(part_of(core, word, at + 1)):
                    return
            if infix and at:
                chunk.cuts[start + at] = chunk.cuts[start + at + infix] = 1
            elif core.traits[at] & ELIDES and 0 < at < core.length - 1:
                chunk.cuts[start + at + 1] = core.traits[at - 1] & core.traits[at + 1] & LETTER != 0
                word = at + 1
            at += infix or 1

    cdef void rejoin_specials(self, Chunk chunk) noexcept:
        """Mend special cases that the rules took apart, as in "ex-Gov." or "fun:)". The longest goes first."""
        cdef Py_ssize_t at, width, first, count = 0
        cdef uint32_t* starts = chunk.starts
        cdef uint32_t cuts
        cdef Entry* special
        for at in range(chunk.span.length):
            starts[count] = at
            count += chunk.cuts[at]
        if count == 1:
            return
        starts[count] = chunk.span.length
        memset(chunk.claimed, 0, count)
        for width in range(min(count, self.specials.longest), 1, -1):
            for first in range(count - width + 1):
                special = self.specials.find(part_of(chunk.span, starts[first], starts[first + width]))
                if not special:
                    continue
                cuts = 0
                for at in range(first, first + width):
                    cuts |= 1 << (starts[at] - starts[first])
                if cuts != special.cuts_by_rule:
                    continue
                if not chunk.claimed[first] and not chunk.claimed[first + width - 1]:
                    chunk.cut_like(special, starts[first], starts[first + width])
                memset(chunk.claimed + first, 1, width)
