# A whole text to its tokens, and what is counted over them.

cdef enum:
    WINDOW = 56  # the bits of a map that one load gives, from any position
    SPARE_TOKENS = WINDOW + 8  # more than one step of a scan can add without the rules


@cython.final
@cython.no_gc
cdef class Tokens:
    """A text's tokens, end to end with no blanks: token i lies between byte_ends[i] and byte_ends[i + 1]."""

    cdef Block text_block, token_block
    cdef Py_ssize_t count, capacity, lines
    cdef uint8_t* joined
    cdef uint32_t* line_starts  # the first token of each line, and then `count`
    cdef uint64_t* keys  # each token's hash
    cdef uint32_t* byte_ends
    cdef uint32_t* char_ends
    cdef uint8_t* traits  # one more than there are tokens, for a gap at the end

    def __cinit__(self, Utf8 text not None):
        cdef Py_ssize_t lines = text.lines().count + 2
        self.text_block = allocate(lines * sizeof(uint32_t) + text.size)
        self.line_starts = <uint32_t*>self.text_block.data
        self.joined = <uint8_t*>(self.line_starts + lines)
        self.make_room(text.size // 4 + SPARE_TOKENS)
        self.byte_ends[0] = self.char_ends[0] = self.line_starts[0] = 0

    cdef int make_room(self, Py_ssize_t capacity) except -1:
        cdef Block block = allocate(17 * capacity)
        cdef uint64_t* keys = <uint64_t*>block.data
        cdef uint32_t* byte_ends = <uint32_t*>(keys + capacity)
        cdef uint32_t* char_ends = byte_ends + capacity
        cdef uint8_t* traits = <uint8_t*>(char_ends + capacity)
        if self.capacity:
            memcpy(keys, self.keys, 8 * self.count)
            memcpy(byte_ends, self.byte_ends, 4 * (self.count + 1))
            memcpy(char_ends, self.char_ends, 4 * (self.count + 1))
            memcpy(traits, self.traits, self.count)
        self.keys, self.byte_ends, self.char_ends, self.traits = keys, byte_ends, char_ends, traits
        self.token_block, self.capacity = block, capacity
        return 0

    cdef inline int reserve(self, Py_ssize_t more) except -1:
        if self.count + more + SPARE_TOKENS > self.capacity:
            self.make_room(2 * self.capacity + more)
        return 0

    cdef int scan(self, Tokenizer tokenizer, Utf8 text) except -1:
        """Add runs of plain chunks by the text's maps, and the other chunks from the cache or by the rules."""
        cdef Chunk chunk = Chunk.__new__(Chunk)
        cdef const uint8_t* data = text.data
        cdef Py_ssize_t first, size, at = 0, ahead = 0, map_size = (text.size // STRIDE + 2) * 8
        cdef Block maps = borrow(2 * map_size)
        cdef uint8_t* end_map = <uint8_t*>maps.data
        cdef uint8_t* odd_map = end_map + map_size
        cdef uint64_t ends, odd
        cdef uint32_t code
        cdef uint8_t gap = 0
        memset(end_map, 0, 2 * map_size)
        map_text(text, end_map, odd_map)
        while at < text.size:
            if at + SLAB > ahead:
                ahead = warm_cache(tokenizer, text, end_map, odd_map, ahead)
            self.reserve(0)
            first = self.count
            ends, odd = window(end_map, at) & ~<uint64_t>1, window(odd_map, at)
            at += self.add_plain(tokenizer, data + at, ends & (odd ^ (odd - 1)))
            if self.count > first:
                self.traits[first] |= gap
                gap = 0
                if not odd or at >= text.size or not is_blank(data[at - 1]) and not is_blank(data[at]):
                    continue
                first = self.count
            code = code_at(data + at)
            if tokenizer.traits_of(code) & BLANK:
                while at < text.size and tokenizer.traits_of(code) & BLANK:
                    if is_line_break(code) and not (code == c'\r' and data[at + 1] == c'\n'):
                        self.lines += 1
                        self.line_starts[self.lines] = self.count
                    at += code_size(code)
                    code = code_at(data + at)
                gap = AFTER_GAP
                continue
            size = lowest_bit(window(end_map, at) & ~<uint64_t>1 | 1 << CACHED_BYTES + 1)
            size += not is_blank(data[at + size])
            if size > CACHED_BYTES or not self.add_cached(tokenizer, data + at, size):
                size = self.add_by_rule(tokenizer, chunk, text, at)
            at += size + (data[at + size] == c' ')
            self.traits[first] |= gap
            gap = 0
        self.lines += 1
        self.line_starts[self.lines] = self.count
        self.traits[self.count] = gap
        memset(self.joined + self.byte_ends[self.count], 0, PADDING)
        return 0

    cdef inline Py_ssize_t add_plain(self, Tokenizer tokenizer, const uint8_t* data, uint64_t ends) noexcept:
        """Add the tokens that end at these bits, up to a long or special one. Returns the bytes taken."""
        cdef uint64_t* keys = self.keys
        cdef uint32_t* byte_ends = self.byte_ends + 1
        cdef uint32_t* char_ends = self.char_ends + 1
        cdef uint8_t* traits = self.traits
        cdef uint8_t* joined = self.joined
        cdef Py_ssize_t size, end, at = 0, count = self.count
        cdef uint32_t byte_end = byte_ends[count - 1], continuations = byte_end - char_ends[count - 1]
        cdef uint64_t key
        while ends:
            end = lowest_bit(ends)
            ends &= ends - 1
            size = end - at
            if size > 16:
                break
            key = hash_short(data + at, size)
            if may_hold(&tokenizer.special_words, key + (data[end] > c' ')) and is_letter(data[at]):
                break
            traits[count] = tokenizer.plain_traits[data[at]]
            memcpy(joined + byte_end, data + at, 16)
            byte_end += size
            keys[count], byte_ends[count], char_ends[count] = key, byte_end, byte_end - continuations
            count += 1
            at = end + (data[end] == c' ')
        self.count = count
        return at

    cdef inline bint add_cached(self, Tokenizer tokenizer, const uint8_t* data, Py_ssize_t size) noexcept:
        """Add the tokens of a short chunk, if the cache has them."""
        cdef uint64_t key = hash_short(data, size) ^ tokenizer.salt
        cdef Cached* cached = &cache[key % CACHE_SLOTS]
        cdef Py_ssize_t count = self.count
        if cached.key != key:
            return False
        memcpy(self.joined + self.byte_ends[count], data, CACHED_BYTES)
        memcpy(self.keys + count, cached.keys, sizeof(cached.keys))
        memcpy(self.traits + count, cached.traits, CACHED_TOKENS)
        widen(self.byte_ends + count + 1, cached.byte_ends, self.byte_ends[count])
        widen(self.char_ends + count + 1, cached.char_ends, self.char_ends[count])
        self.count += cached.count
        return True

    cdef Py_ssize_t add_by_rule(self, Tokenizer tokenizer, Chunk chunk, Utf8 text, Py_ssize_t start) except -1:
        """Split the chunk at `start`, add and cache its tokens, and return its size."""
        cdef Py_ssize_t index, first = self.count, size = chunk.read(tokenizer, text, start) - start
        cdef const uint8_t* data = text.data + start
        tokenizer.split(chunk)
        self.reserve(chunk.span.length)
        memcpy(self.joined + self.byte_ends[first], data, size)
        self.count = self.append(chunk, first)
        for index in range(first, self.count):
            self.keys[index] = hash_bytes(data + self.size(first, index), self.size(index, index + 1))
        if size <= CACHED_BYTES and self.count - first <= CACHED_TOKENS:
            self.remember(hash_short(data, size) ^ tokenizer.salt, first, self.count)
        return size

    cdef Py_ssize_t append(self, Chunk chunk, Py_ssize_t count) noexcept:
        """Add a split chunk's tokens after the first `count`, and return the new count."""
        cdef uint32_t byte_end = self.byte_ends[count], char_end = self.char_ends[count], traits = STARTS_WORD
        cdef Py_ssize_t at
        for at in range(chunk.span.length):
            byte_end += code_size(chunk.span.codes[at])
            traits |= chunk.span.traits[at]
            if chunk.cuts[at + 1]:
                self.traits[count] = <uint8_t>(traits if chunk.cuts[at] else traits & ~ENDS_SENTENCE)
                count += 1
                self.byte_ends[count], self.char_ends[count] = byte_end, char_end + at + 1
                traits = 0
        return count

    cdef void remember(self, uint64_t key, Py_ssize_t first, Py_ssize_t end) noexcept:
        cdef Cached* cached = &cache[key % CACHE_SLOTS]
        cdef Py_ssize_t index
        cached.key, cached.count = key, end - first
        for index in range(end - first):
            cached.byte_ends[index] = self.size(first, first + index + 1)
            cached.char_ends[index] = self.chars(first, first + index + 1)
            cached.keys[index] = self.keys[first + index]
            cached.traits[index] = self.traits[first + index]

    cdef inline Py_ssize_t size(self, Py_ssize_t first, Py_ssize_t end) noexcept:
        return self.byte_ends[end] - self.byte_ends[first]

    cdef inline Py_ssize_t chars(self, Py_ssize_t first, Py_ssize_t end) noexcept:
        return self.char_ends[end] - self.char_ends[first]

    cdef inline uint64_t hash(self, Py_ssize_t first, Py_ssize_t end) noexcept:
        return hash_bytes(self.joined + self.byte_ends[first], self.size(first, end))

    cdef inline Py_ssize_t count_with(self, uint8_t trait) noexcept:
        cdef Py_ssize_t at, count = 0, whole = self.count // 8 * 8
        for at in range(0, whole, 8):
            count += (load(self.traits + at) // trait & EACH_BYTE(1)) * EACH_BYTE(1) >> 56
        for at in range(whole, self.count):
            count += self.traits[at] & trait != 0
        return count

    cdef bint has_words(self, Py_ssize_t line, Py_ssize_t wanted) noexcept:
        cdef Py_ssize_t first = self.line_starts[line], end = self.line_starts[line + 1]
        while wanted > 0 and first < end:
            wanted -= self.traits[first] & STARTS_WORD != 0
            first += 1
        return wanted <= 0

    cdef Py_ssize_t longest_word(self, Py_ssize_t line) noexcept:
        cdef Py_ssize_t first = self.line_starts[line], end = self.line_starts[line + 1]
        cdef Py_ssize_t index, longest = 0, word = first
        for index in range(first, end):
            if self.traits[index] & STARTS_WORD:
                word = index
            longest = max(longest, self.chars(word, index + 1))
        return longest

    cdef Py_ssize_t sentences(self, Py_ssize_t first, Py_ssize_t end, bint then_gap) noexcept:
        """After a mark that ends a sentence, the next starts at a gap or at a token that isn't punctuation."""
        cdef Py_ssize_t skipped, at = first, count = 1
        while at < end:
            skipped = bytes_before(load(self.traits + at) * (0x80 // ENDS_SENTENCE) & EACH_BYTE(0x80))
            at += skipped
            if skipped == 8 or at >= end:
                continue
            at += 1
            while at < end and not self.traits[at] & (AFTER_GAP | OPENS_SENTENCE):
                at += 1
            count += at < end or then_gap
        return count

    def __len__(self):
        return self.count

    def __getitem__(self, Py_ssize_t index):
        if not 0 <= index < self.count:
            raise IndexError(index)
        return decode(self.joined + self.byte_ends[index], self.size(index, index + 1))

    def count_sentences(self):
        return self.sentences(0, self.count, self.traits[self.count] & AFTER_GAP != 0)

    def count_words(self):
        """The tokens that aren't all punctuation, the characters in them, and the tokens with a letter."""
        cdef Py_ssize_t index
        cdef uint32_t chars = 0
        for index in range(self.count):
            chars += (self.char_ends[index + 1] - self.char_ends[index]) * (self.traits[index] & WORDLIKE != 0)
        return self.count_with(WORDLIKE), chars, self.count_with(ALPHABETIC)

    def count_present(self, WordSet words not None):
        """How many of these words occur as a token."""
        cdef uint64_t* keys = self.keys
        cdef Py_ssize_t word, index, present = 0
        for word in range(words.count):
            for index in range(self.count):
                if keys[index] == words.keys[word]:
                    present += 1
                    break
        return present


@cython.final
cdef class WordSet:
    """A few distinct words to look for among tokens."""

    cdef Block block
    cdef uint64_t* keys
    cdef Py_ssize_t count

    def __cinit__(self, words):
        cdef Utf8 word
        encoded = [encode(text) for text in set(words)]
        self.block = allocate(len(encoded) * sizeof(uint64_t))
        self.keys = <uint64_t*>self.block.data
        for word in encoded:
            self.keys[self.count] = hash_bytes(word.data, word.size)
            self.count += 1


cdef Tokens tokenize(Tokenizer tokenizer, Utf8 text):
    cdef Py_ssize_t lines = text.lines().count
    if tokenizer.segment is not None:
        text = encode(tokenizer.segment(decode(text.data, text.size)))
    cdef Tokens tokens = Tokens.__new__(Tokens, text)
    tokens.scan(tokenizer, text)
    if tokens.lines < lines:
        raise ValueError("Segmentation must keep the line breaks.")
    return tokens


cdef void map_text(Utf8 text, uint8_t* end_map, uint8_t* odd_map) noexcept:
    """Set a bit for each byte where a plain token would end, and for each that no run of plain chunks has."""
    cdef uint8_t ends[SLAB]
    cdef uint8_t odd[SLAB]
    cdef const uint8_t* data
    cdef Py_ssize_t start, size, at
    cdef uint8_t byte, mark, closes
    for start from 0 <= start <= text.size by SLAB:
        data, size = text.data + start, slab_size(text.size + 1 - start)
        for at in range(size):
            byte = data[at]
            mark = (
                ((byte | 2 == c'.') | (byte | 1 == c';'))
                & is_letter(data[at - 2])
                & (data[at - 1] >= c'a')
                & is_blank(data[at + 1])
            )
            closes = data[at - 1] > c' '
            ends[at] = mark | is_blank(byte) & closes
            odd[at] = 1 ^ (is_letter(byte) | mark | (byte == c' ') & closes)
        pack_bits(ends, size, end_map + start // 8)
        pack_bits(odd, size, odd_map + start // 8)


cdef Py_ssize_t warm_cache(
    Tokenizer tokenizer, Utf8 text, const uint8_t* end_map, const uint8_t* odd_map, Py_ssize_t start
) noexcept:
    """Prefetch the cache entries that the next few slabs are likely to need, and return where they end."""
    cdef Py_ssize_t base, first, size
    cdef uint64_t ends, odd, before, after
    for base from start <= base < min(start + 4 * SLAB, text.size) by STRIDE:
        ends = load(end_map + (base >> 3))
        odd = load(odd_map + (base >> 3)) & ~ends
        while odd:
            before = ends & (odd ^ (odd - 1))
            after = ends & ~before
            first = base + 63 - leading_zeros(before << 1 | 1)
            first += is_blank(text.data[first])
            size = base + lowest_bit(after | <uint64_t>1 << 63) - first
            size += not is_blank(text.data[first + size])
            prefetch(&cache[(hash_short(text.data + first, size & 15) ^ tokenizer.salt) % CACHE_SLOTS])
            odd &= after | -after
    return start + 4 * SLAB


cdef inline uint64_t window(const uint8_t* bits, Py_ssize_t at) noexcept:
    return load(bits + (at >> 3)) >> (at & 7) & (<uint64_t>1 << WINDOW) - 1


cdef inline uint8_t is_letter(uint8_t byte) noexcept:
    return <uint8_t>((byte | 0x20) - c'a') < 26


cdef inline uint8_t is_blank(uint8_t byte) noexcept:
    """Whether this is a space, or from tab to carriage return."""
    return (byte == c' ') | (<uint8_t>(byte - c'\t') < 5)


cdef inline void widen(uint32_t* ends, const uint8_t* offsets, uint32_t base) noexcept:
    cdef uint8_t copy[CACHED_TOKENS]  # so that the compiler sees no overlap, and uses one vector
    cdef int index
    memcpy(copy, offsets, CACHED_TOKENS)
    for index in range(CACHED_TOKENS):
        ends[index] = base + copy[index]
