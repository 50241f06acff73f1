# Memory and hashing. Bytes are read up to 64 at a time, so every block has padding after its end.

from libc.stdint cimport uint8_t, uint16_t, uint32_t, uint64_t
from libc.stdlib cimport calloc, free, malloc, realloc
from libc.string cimport memchr, memcmp, memcpy, memmove, memset

import os

cdef extern from *:
    """
    #if __BYTE_ORDER__ != __ORDER_LITTLE_ENDIAN__ || !defined(__SIZEOF_INT128__)
    #error "A little-endian, 64-bit processor is needed."
    #endif
    static inline uint64_t fold(uint64_t a, uint64_t b) {
        __uint128_t product = (__uint128_t)a * b;
        return (uint64_t)product ^ (uint64_t)(product >> 64);
    }
    #define EACH_BYTE(value) (0x0101010101010101ULL * (value))
    #ifndef __has_feature
    #define __has_feature(name) 0
    #endif
    /* AddressSanitizer can't see an overrun inside the arena. */
    #define ARENA_SIZE (__has_feature(address_sanitizer) ? 0 : 1 << 21)
    """
    const size_t ARENA_SIZE
    uint64_t fold(uint64_t a, uint64_t b) noexcept
    uint64_t EACH_BYTE(uint64_t value) noexcept
    int leading_zeros "__builtin_clzll"(uint64_t word) noexcept
    void prefetch "__builtin_prefetch"(const void* data) noexcept
    int lowest_bit "__builtin_ctzll"(uint64_t word) noexcept

cdef enum:
    STRIDE = 64  # the bytes that one word of a bitmap stands for
    SLAB = 16 * STRIDE  # the bytes that are classified at a time
    PADDING = STRIDE + 16

# Pieces of text are compared by 64-bit hash. The seeds are random, so that no text can be made to collide:
# the chance of any collision is about one in 10^12 for a document of 5,000 words.
cdef uint64_t SEEDS[3]
for _index in range(3):
    SEEDS[_index] = int.from_bytes(os.urandom(8), "little") | 1

# FIRST_BYTES[n] masks the first n of 16 bytes.
cdef uint64_t FIRST_BYTES[17][2]
for _index in range(17):
    FIRST_BYTES[_index][1], FIRST_BYTES[_index][0] = divmod(int.from_bytes(b"\xff" * _index, "little"), 2**64)


cdef struct Arena:
    # Working memory for the length of one call, which stays in the processor's cache. The GIL guards it.
    uint8_t* data
    size_t used, borrowers


cdef Arena arena = Arena(<uint8_t*>malloc(ARENA_SIZE), 0, 0)


@cython.final
@cython.internal
@cython.freelist(16)
cdef class Block:
    """Memory that is freed with its owner. Pages that are never written cost nothing."""

    cdef void* data
    cdef bint borrowed

    def __dealloc__(self):
        if not self.borrowed:
            free(self.data)
            return
        arena.borrowers -= 1
        if not arena.borrowers:
            arena.used = 0


cdef Block allocate(size_t size, bint zeroed=False):
    cdef Block block = Block.__new__(Block)
    block.data = calloc(size + PADDING, 1) if zeroed else malloc(size + PADDING)
    if block.data == NULL:
        raise MemoryError
    return block


cdef Block borrow(size_t size):
    """A block that is not kept: the arena is reused only when all of its blocks are gone."""
    cdef size_t padded = (size + PADDING + 63) // 64 * 64
    if arena.data == NULL or arena.used + padded > ARENA_SIZE:
        return allocate(size)
    cdef Block block = Block.__new__(Block)
    block.data, block.borrowed = arena.data + arena.used, True
    arena.used += padded
    arena.borrowers += 1
    return block


cdef void* resize(Block block, size_t size) except NULL:
    cdef void* data = realloc(block.data, size + PADDING)
    if data == NULL:
        raise MemoryError
    block.data = data
    return data


cdef inline uint64_t load(const uint8_t* data) noexcept:
    cdef uint64_t word
    memcpy(&word, data, 8)
    return word


cdef inline Py_ssize_t slab_size(Py_ssize_t left) noexcept:
    """How many of the bytes that are left to classify next, rounded up to whole strides."""
    return min(<Py_ssize_t>SLAB, (left + STRIDE - 1) // STRIDE * STRIDE)


cdef inline void pack_bits(const uint8_t* flags, Py_ssize_t size, uint8_t* bits) noexcept:
    """Turn bytes that are 0 or 1 into bits. The compiler vectorises this loop."""
    cdef uint64_t word
    cdef Py_ssize_t at
    for at in range(size // 8):
        word = load(flags + 8 * at)
        word += word >> 7
        word += word >> 14
        bits[at] = <uint8_t>(word + (word >> 28))


cdef inline uint64_t rotate(uint64_t word, int bits) noexcept:
    return word << bits | word >> (64 - bits)


cdef inline uint64_t combine(uint64_t first, uint64_t second) noexcept:
    return fold(first ^ SEEDS[0], second ^ SEEDS[1])


cdef inline uint64_t hash_short(const uint8_t* data, Py_ssize_t size) noexcept:
    """The hash of at most 16 bytes. They are padded with 0xFF, which UTF-8 never has."""
    return combine(load(data) | ~FIRST_BYTES[size][0], load(data + 8) | ~FIRST_BYTES[size][1])


cdef inline uint64_t hash_bytes(const uint8_t* data, Py_ssize_t size) noexcept:
    if size <= 16:
        return hash_short(data, size)
    cdef uint64_t total = 0, salt = size * SEEDS[2]
    cdef Py_ssize_t part, at, start = 0, last = size - 16
    while start < size:
        # Two parts a turn, which overlap at the end, spare the processor a guess at the size.
        for part in range(2):
            at = min(start + 16 * part, last)
            total += combine(load(data + at), load(data + at + 8) ^ salt)
            salt += SEEDS[2]
        start += 32
    return total


cdef struct Sieve:
    # Two bits for each hash, to rule out most strings without a look at a larger table.
    uint64_t bits[1024]


cdef inline uint64_t bits_of(uint64_t key) noexcept:
    return <uint64_t>1 << (key & 63) | <uint64_t>1 << (key >> 6 & 63)


cdef inline void hold(Sieve* sieve, uint64_t key) noexcept:
    sieve.bits[key >> 54] |= bits_of(key)


cdef inline bint may_hold(const Sieve* sieve, uint64_t key) noexcept:
    return not bits_of(key) & ~sieve.bits[key >> 54]
