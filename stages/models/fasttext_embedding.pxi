# A text's embedding: the mean of the rows of its words and n-grams. Waiting for memory is most of the cost,
# so words go through in batches, and each pass over a batch prefetches what the next will read.

cdef enum:
    BATCH = 64  # words
    BLOCK = 2048  # bytes in which words' edges are sought at once
    QUEUE = 64  # rows that are being prefetched; a power of two
    LONGEST_NGRAM = 32
    SPELLING_BYTES = 24  # longer words aren't cached
    MAX_CACHED_WORDS = 1 << 17
    MAX_USES = 7

cdef struct CachedWord:  # a word whose rows have been summed
    uint64_t spelling[3]  # padded with NULs
    uint32_t key
    uint16_t rows
    uint16_t uses  # rises with each hit, and falls when another word wants its place

cdef struct Word:
    const uint8_t *text
    Py_ssize_t size, rows
    uint64_t spelling[3]
    uint32_t key
    CachedWord *pair  # the two places where it may be cached
    float *total  # the sum of its rows

cdef struct Addition:  # a row that is yet to be added to a total
    Py_ssize_t row
    float *total

cdef const uint8_t *END = b"</s>"
cdef uint8_t IS_SPACE[256]
cdef uint8_t MASKS[2 * SPELLING_BYTES]
IS_SPACE[:] = [byte in b" \t\n\v\f\r\0" for byte in range(256)]
memset(MASKS, 0xFF, SPELLING_BYTES)


cdef inline bint is_marker(const uint8_t *word, Py_ssize_t size) noexcept:
    """Whether a word is a label or `</s>`, which are no part of the text."""
    if word[0] == c"_":
        return size >= 9 and not memcmp(word, b"__label__", 9)
    return word[0] == c"<" and size == 4 and not memcmp(word, END, 4)


cdef inline bint same_spelling(const CachedWord *cached, const Word *word) noexcept:
    return not (
        (cached.spelling[0] ^ word.spelling[0])
        | (cached.spelling[1] ^ word.spelling[1])
        | (cached.spelling[2] ^ word.spelling[2])
    )


cdef inline uint8_t bracketed(const Word *word, Py_ssize_t i) noexcept:
    """Byte `i` of "<word>", where the "<" is at -1."""
    return c"<" if i < 0 else word.text[i] if i < word.size else c">"


@cython.final
cdef class Embedding:
    """Averages a text's rows, with a cache of `cache_bytes` for the sums of common words.

    Floats are added in one order, cached or not, so no result depends on earlier texts.
    """

    cdef Vocabulary vocabulary
    cdef Matrix matrix
    cdef uint32_t buckets
    cdef Py_ssize_t width, min_chars, max_chars, word_ngrams
    cdef size_t pair_count
    cdef uint8_t[::1] cache_pages
    cdef CachedWord *cache
    cdef float *cache_totals
    cdef float *totals  # one for each word of a batch, and one for the batch
    # The current text:
    cdef double *text_total
    cdef Py_ssize_t text_rows, text_words, batched
    cdef Word batch[BATCH]
    cdef uint64_t chains[LONGEST_NGRAM]  # the hashes of the word n-grams that end at the last word
    cdef Addition queue[QUEUE]
    cdef size_t queued, added
    cdef size_t lead  # how many rows ahead to prefetch

    def __cinit__(
        self,
        Vocabulary vocabulary not None,
        Matrix rows not None,
        *,
        uint32_t buckets,
        int32_t min_chars,
        int32_t max_chars,
        int32_t word_ngrams,
        size_t cache_bytes,
    ):
        self.vocabulary, self.matrix, self.width, self.buckets = vocabulary, rows, rows.width, buckets
        self.min_chars, self.max_chars, self.word_ngrams = min_chars, max_chars, word_ngrams
        if min(min_chars, max_chars) < 0 or max(max_chars, word_ngrams) > LONGEST_NGRAM:
            raise ValueError(f"the length of its n-grams is not between 0 and {LONGEST_NGRAM}")
        if not buckets and (max_chars or word_ngrams > 1):
            raise ValueError("it has n-grams, but no rows for them")
        if rows.rows != vocabulary.words + (buckets if vocabulary.kept_rows < 0 else vocabulary.kept_rows):
            raise ValueError("its weights don't fit its list of words")
        self.lead = min(4096 // rows.row_bytes + 2, <Py_ssize_t>QUEUE // 2)
        cdef size_t word_bytes = sizeof(CachedWord) + 4 * self.width
        self.pair_count = min(cache_bytes // word_bytes, <size_t>MAX_CACHED_WORDS) // 2 + 1
        self.cache_pages = private_pages(2 * self.pair_count * word_bytes)
        self.cache = <CachedWord *>&self.cache_pages[0]
        self.cache_totals = <float *>(self.cache + 2 * self.pair_count)
        self.totals = <float *>zeroed(BATCH + 1, 4 * self.width)
        self.text_total = <double *>zeroed(self.width, sizeof(double))

    def __dealloc__(self):
        free(self.totals)
        free(self.text_total)

    cdef bint average(self, const uint8_t *text, Py_ssize_t size, float *mean) noexcept:
        """Write the mean of a text's rows, and return whether it has any. A NUL follows its `size` bytes."""
        cdef Py_ssize_t edges[BLOCK + 2]  # where words start and end, in turn
        cdef Py_ssize_t block = 0, count = 0, i
        cdef uint8_t was_space = True
        self.text_rows = self.text_words = 0
        memset(self.text_total, 0, self.width * sizeof(double))
        while block <= size:
            for i in range(block, min(block + BLOCK, size + 1)):
                edges[count] = i
                count += IS_SPACE[text[i]] ^ was_space
                was_space = IS_SPACE[text[i]]
            for i in range(0, count - 1, 2):
                if not is_marker(text + edges[i], edges[i + 1] - edges[i]):
                    self.take_word(text + edges[i], edges[i + 1] - edges[i], size - edges[i])
            if count & 1:
                edges[0] = edges[count - 1]
            block, count = block + BLOCK, count & 1
        if self.text_words + self.batched:
            self.take_word(END, 4, 4)
            self.sum_batch()
        for i in range(self.width):
            mean[i] = self.text_total[i] / max(self.text_rows, 1)
        return self.text_rows > 0

    cdef inline void take_word(self, const uint8_t *text, Py_ssize_t size, Py_ssize_t readable) noexcept:
        cdef Word *word = self.batch + self.batched
        cdef uint64_t part, mask, mixed = 0
        cdef uint8_t padded[SPELLING_BYTES]
        cdef Py_ssize_t i
        word.text, word.size, word.pair = text, size, NULL
        if size <= SPELLING_BYTES:
            if readable < SPELLING_BYTES:
                memset(padded, 0, SPELLING_BYTES)
                text = <uint8_t *>memcpy(padded, text, size)
            for i in range(3):
                memcpy(&part, text + 8 * i, 8)
                memcpy(&mask, MASKS + SPELLING_BYTES - size + 8 * i, 8)
                word.spelling[i] = part & mask
                mixed = (mixed + (part & mask)) * 0x9E3779B97F4A7C15ull
            word.pair = self.cache + 2 * spread(mixed >> 32, self.pair_count)
            prefetch(word.pair)
        self.batched += 1
        if self.batched == BATCH:
            self.sum_batch()

    cdef void sum_batch(self) noexcept:
        cdef float *total = self.totals + BATCH * self.width
        cdef Word *word
        cdef Py_ssize_t i, miss_count = 0
        cdef Word *misses[BATCH]
        memset(total, 0, 4 * self.width)
        for i in range(self.batched):
            word = self.batch + i
            if not self.read_cache(word):
                word.key = hash_bytes(word.text, word.size)
                word.total = self.totals + miss_count * self.width
                self.vocabulary.prefetch_slot(word.key)
                misses[miss_count] = word
                miss_count += 1
        memset(self.totals, 0, 4 * miss_count * self.width)
        if self.word_ngrams > 1:
            for i in range(self.batched):
                self.add_word_ngrams(self.batch[i].key, self.text_words + i, total)
        for i in range(miss_count):
            self.add_word(misses[i])
        while self.added < self.queued:
            self.add_oldest()
        for i in range(self.batched):
            if self.width > 32 and i + 4 < self.batched:
                prefetch_bytes(self.batch[i + 4].total, 4 * self.width)
            add_floats(total, <uint8_t *>self.batch[i].total, self.width)
            self.text_rows += self.batch[i].rows
        for i in range(miss_count):
            self.write_cache(misses[i])
        for i in range(self.width):
            self.text_total[i] += total[i]
        self.text_words += self.batched
        self.batched = 0

    cdef inline float *total_of(self, const CachedWord *cached) noexcept:
        return self.cache_totals + (cached - self.cache) * self.width

    cdef inline bint read_cache(self, Word *word) noexcept:
        if not word.pair:
            return False
        cdef CachedWord *cached = word.pair + same_spelling(word.pair + 1, word)
        if not same_spelling(cached, word):
            return False
        cached.uses += cached.uses < MAX_USES
        word.key, word.rows, word.total = cached.key, cached.rows, self.total_of(cached)
        prefetch_bytes(word.total, min(4 * self.width, 128))
        return True

    cdef inline void write_cache(self, const Word *word) noexcept:
        if not word.pair or same_spelling(word.pair, word) or same_spelling(word.pair + 1, word):
            return
        cdef CachedWord *cached = word.pair + (word.pair[1].uses < word.pair[0].uses)
        if cached.uses > 1:
            cached.uses -= 1
            return
        word.pair[0].uses -= word.pair[0].uses == 1  # of two newcomers, the older goes next
        word.pair[1].uses -= word.pair[1].uses == 1
        cached.key, cached.rows, cached.uses = word.key, word.rows, 1
        memcpy(cached.spelling, word.spelling, SPELLING_BYTES)
        memcpy(self.total_of(cached), word.total, 4 * self.width)

    cdef inline void add_word_ngrams(self, uint32_t key, Py_ssize_t words_before, float *total) noexcept:
        cdef uint64_t widened = <int64_t><int32_t>key
        cdef Py_ssize_t n
        for n in range(min(words_before, self.word_ngrams - 1), 0, -1):
            self.chains[n] = self.chains[n - 1] * 116049371 + widened
            self.text_rows += self.add_row(self.vocabulary.bucket_row(self.chains[n] % self.buckets), total)
        self.chains[0] = widened

    cdef inline void add_word(self, Word *word) noexcept:
        """Queue a word's own row, and those of the character n-grams of "<word>"."""
        cdef Py_ssize_t start, end, chars, rows = 0
        cdef uint32_t key
        if self.max_chars and word.text != END:
            for start in range(-1, word.size):
                if bracketed(word, start) & 0xC0 == 0x80:
                    continue
                key, end, chars = HASH_START, start, 0
                while end <= word.size and chars < self.max_chars:
                    key = hash_step(key, bracketed(word, end))
                    end += 1
                    while end < word.size and word.text[end] & 0xC0 == 0x80:
                        key = hash_step(key, word.text[end])
                        end += 1
                    chars += 1
                    if chars >= self.min_chars and end > 0:
                        rows += self.add_row(self.vocabulary.bucket_row(key % self.buckets), word.total)
        word.rows = rows + self.add_row(self.vocabulary.word_row(word.text, word.size, word.key), word.total)

    cdef inline bint add_row(self, Py_ssize_t row, float *total) noexcept:
        if row < 0:
            return False
        if self.queued - self.added == 2 * self.lead:
            self.add_oldest()
        self.matrix.prefetch_start(row)  # its page is looked up now, and the rest is fetched halfway
        self.queue[self.queued % QUEUE] = Addition(row, total)
        self.queued += 1
        return True

    cdef inline void add_oldest(self) noexcept:
        cdef Addition *oldest = self.queue + self.added % QUEUE
        if self.added + self.lead < self.queued:
            self.matrix.prefetch_row(self.queue[(self.added + self.lead) % QUEUE].row)
        self.matrix.add_row(oldest.row, oldest.total)
        self.added += 1
