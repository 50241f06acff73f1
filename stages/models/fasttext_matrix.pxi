# A fastText matrix, read in place. Its floats lie at any alignment, so each is fetched by memcpy.

cdef extern from *:
    """
    #include <string.h>
    #if defined(__GNUC__)
    /* Without the empty statement, GCC deletes a loop that only prefetches. */
    #define prefetch(address) do { __builtin_prefetch(address, 0, 2); __asm__ __volatile__(""); } while (0)
    #else
    #define prefetch(address) ((void)0)
    #endif

    static inline float float_at(const unsigned char *floats, size_t i) {
        float value;
        memcpy(&value, floats + 4 * i, 4);
        return value;
    }

    static inline void prefetch_bytes(const void *start, size_t size) {
        for (size_t at = 0; at < size; at += 64) prefetch((const char *)start + at);
        prefetch((const char *)start + size - 1);
    }

    static inline void add_floats(float *__restrict sum, const unsigned char *__restrict row, size_t n) {
        for (; n >= 16; n -= 16, sum += 16, row += 64)  /* a block of a fixed size needs no inner loop */
            for (int i = 0; i < 16; i++) sum[i] += float_at(row, i);
        for (size_t i = 0; i < n; i++) sum[i] += float_at(row, i);
    }

    /* The order of the sums is spelled out, so that every processor gives the same bits. */
    static inline float dot_floats(const float *vector, const unsigned char *row, size_t n) {
        float lanes[8] = {0}, total = 0;
        size_t i = 0;
        for (; i + 8 <= n; i += 8)
            for (int lane = 0; lane < 8; lane++) lanes[lane] += vector[i + lane] * float_at(row, i + lane);
        for (int lane = 0; lane < 8; lane++) total += lanes[lane];
        for (; i < n; i++) total += vector[i] * float_at(row, i);
        return total;
    }
    """
    void prefetch(const void *address) noexcept
    void prefetch_bytes(const void *start, size_t size) noexcept
    float float_at(const uint8_t *floats, size_t i) noexcept
    void add_floats(float *total, const uint8_t *row, size_t n) noexcept
    float dot_floats(const float *vector, const uint8_t *row, size_t n) noexcept

cdef enum:
    CENTROIDS = 256


cdef private_pages(size_t size):
    """Zeroed memory, in huge pages if possible: it is read at random, so page look-ups add up."""
    pages = mmap.mmap(-1, size, access=mmap.ACCESS_COPY)
    with suppress(AttributeError, OSError):
        pages.madvise(mmap.MADV_HUGEPAGE)
    return pages


@cython.final
cdef class Matrix:
    """A matrix of floats or, with `centroids`, of codes that each stand for `span` floats."""

    cdef readonly Py_ssize_t rows, width
    cdef readonly bint quantised
    cdef Py_ssize_t span, row_bytes
    cdef const uint8_t[::1] cells, centroids, norm_codes, norms
    cdef bint scaled

    def __cinit__(
        self,
        int32_t rows,
        int32_t width,
        const uint8_t[::1] cells not None,
        int32_t span=0,
        const uint8_t[::1] centroids=None,
        const uint8_t[::1] norm_codes=None,
        const uint8_t[::1] norms=None,
    ):
        self.rows, self.width, self.span = rows, width, span
        self.cells, self.centroids, self.norm_codes, self.norms = cells, centroids, norm_codes, norms
        self.quantised, self.scaled = centroids is not None, norms is not None
        if rows < 1 or width < 1 or (self.quantised and span < 1):
            raise ValueError("a matrix has no cells")
        self.row_bytes = (self.width + span - 1) // span if self.quantised else 4 * self.width
        if (
            cells.shape[0] // self.row_bytes != rows
            or (self.quantised and centroids.shape[0] != 4 * CENTROIDS * self.width)
            or (self.scaled and (norm_codes is None or norm_codes.shape[0] != rows))
            or (self.scaled and norms.shape[0] != 4 * CENTROIDS)
        ):
            raise ValueError("a matrix's size doesn't fit its shape")

    cdef inline void prefetch_start(self, Py_ssize_t row) noexcept:
        prefetch(&self.cells[row * self.row_bytes])

    cdef inline void prefetch_row(self, Py_ssize_t row) noexcept:
        prefetch_bytes(&self.cells[row * self.row_bytes], self.row_bytes)

    cdef inline void add_row(self, Py_ssize_t row, float *total) noexcept:
        if self.quantised:
            self.add_coded_row(row, total)
        else:
            add_floats(total, &self.cells[row * self.row_bytes], self.width)

    cdef void add_coded_row(self, Py_ssize_t row, float *total) noexcept:
        cdef const uint8_t *codes = &self.cells[row * self.row_bytes]
        cdef const uint8_t *centroids = &self.centroids[0]
        cdef float norm = float_at(&self.norms[0], self.norm_codes[row]) if self.scaled else 1
        cdef Py_ssize_t part, column, size, first, i
        for part in range(self.row_bytes):
            column = part * self.span
            size = min(self.span, self.width - column)
            first = column * CENTROIDS + codes[part] * size
            if size == 2:  # the library's default, worth a path with no loop
                total[column] += norm * float_at(centroids, first)
                total[column + 1] += norm * float_at(centroids, first + 1)
            else:
                for i in range(size):
                    total[column + i] += norm * float_at(centroids, first + i)

    cdef inline const uint8_t *floats(self, Py_ssize_t row, float *scratch) noexcept:
        """A row as floats. A quantised one is decoded into `scratch`."""
        if not self.quantised:
            return &self.cells[row * self.row_bytes]
        memset(scratch, 0, 4 * self.width)
        self.add_coded_row(row, scratch)
        return <uint8_t *>scratch

    def decoded(self):
        """The same rows as plain floats."""
        cdef uint8_t[::1] cells = private_pages(4 * self.rows * self.width)
        cdef float *out = <float *>&cells[0]
        cdef Py_ssize_t row
        for row in range(self.rows):
            self.add_row(row, out + row * self.width)
        return Matrix(self.rows, self.width, cells)

    def projected(self, Matrix other not None):
        """Each row's dot products with the rows of `other`."""
        if other.width != self.width:
            raise ValueError("the matrices differ in width")
        other = other.decoded()
        cdef uint8_t[::1] cells = private_pages(4 * self.rows * other.rows)
        cdef bytearray scratch = bytearray(4 * self.width)
        cdef float *out = <float *>&cells[0]
        cdef const float *vectors = <float *>&other.cells[0]
        cdef const uint8_t *floats
        cdef Py_ssize_t row, column
        for row in range(self.rows):
            floats = self.floats(row, <float *><char *>scratch)
            for column in range(other.rows):
                out[row * other.rows + column] = dot_floats(vectors + column * self.width, floats, self.width)
        return Matrix(self.rows, other.rows, cells)
