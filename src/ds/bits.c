#include "ds/bits.h"

enum { WORD = sizeof(uint64_t) };

/* A field touches at most nine bytes, so it is worked on in a wider number. */
typedef struct Window {
    size_t first, count; /* bytes */
    unsigned shift;      /* the bits of the last byte that come after the field */
    __uint128_t mask, content;
} Window;

static Window window_over(Slice bytes, uint64_t position, unsigned width) {
    Window window = {.first = position / 8, .count = bits_to_bytes(position % 8 + width)};
    window.shift = (unsigned)(window.count * 8 - position % 8 - width);
    window.mask = (((__uint128_t)1 << width) - 1) << window.shift;
    for (size_t i = window.first; i < window.first + window.count; i++) {
        window.content = window.content << 8 | (i < bytes.length ? (uint8_t)bytes.data[i] : 0);
    }
    return window;
}

uint64_t bits_read(Slice bytes, uint64_t position, unsigned width) {
    Window window = window_over(bytes, position, width);
    return (uint64_t)((window.content & window.mask) >> window.shift);
}

void bits_write(char *bytes, uint64_t position, unsigned width, uint64_t value) {
    Window window = window_over((Slice){bytes, bits_to_bytes(position + width)}, position, width);
    __uint128_t field = ((__uint128_t)value << window.shift) & window.mask;
    __uint128_t content = (window.content & ~window.mask) | field;
    for (size_t i = window.count; i--; content >>= 8) bytes[window.first + i] = (char)content;
}

static ALWAYS_INLINE uint64_t count_ones_inline(const char *data, size_t length) {
    enum { STRIDE = 4 * WORD };
    uint64_t ones = 0;
    size_t at = 0;
    for (; at + STRIDE <= length; at += STRIDE) {
#pragma GCC unroll 4
        for (size_t i = 0; i < STRIDE; i += WORD)
            ones += __builtin_popcountll(load64(data + at + i));
    }
    for (; at + WORD <= length; at += WORD) ones += __builtin_popcountll(load64(data + at));
    for (; at < length; at++) ones += __builtin_popcount((uint8_t)data[at]);
    return ones;
}

#ifdef __x86_64__
/* The oldest x86-64 processors lack the instruction, so its use is decided at run time. */
__attribute__((target("popcnt"))) static uint64_t count_ones_natively(const char *data,
                                                                      size_t length) {
    return count_ones_inline(data, length);
}
#endif

static uint64_t count_ones(const char *data, size_t length) {
#ifdef __x86_64__
    if (__builtin_cpu_supports("popcnt")) return count_ones_natively(data, length);
#endif
    return count_ones_inline(data, length);
}

uint64_t bits_count(Slice bytes, BitRange range) {
    if (range.first >= range.end) return 0;
    size_t first = range.first / 8, last = (range.end - 1) / 8;
    unsigned before = (uint8_t)bytes.data[first] >> (8 - range.first % 8);
    unsigned after = (uint8_t)bytes.data[last] & 0x7f >> (range.end - 1) % 8;
    return count_ones(bytes.data + first, last - first + 1) -
           __builtin_popcount(before << 8 | after);
}

uint64_t bits_find(Slice bytes, BitRange range, bool value) {
    if (range.first >= range.end) return range.end;
    uint64_t unwanted = value ? 0 : UINT64_MAX;
    size_t at = range.first / 8, end = bits_to_bytes(range.end);
    uint8_t matches = (uint8_t)(bytes.data[at] ^ unwanted) & 0xff >> range.first % 8;
    while (!matches) {
        at++;
        while (at + WORD <= end && load64(bytes.data + at) == unwanted) at += WORD;
        if (at == end) return range.end;
        matches = (uint8_t)(bytes.data[at] ^ unwanted);
    }
    uint64_t position = at * 8 + (unsigned)__builtin_clz((unsigned)matches << 24);
    return MIN(position, range.end);
}

/* Sources are combined a block at a time, so that the result is written once however many they
 * are. The compiler maps a lane to the vector registers that every processor of its kind has. */
typedef uint64_t Lane __attribute__((vector_size(16)));

enum { BLOCK_BYTES = 2048, BLOCK_LANES = BLOCK_BYTES / sizeof(Lane) };

typedef struct Block {
    size_t offset, lanes;
    Lane sum[BLOCK_LANES];
    Lane repeated[BLOCK_LANES]; /* for BITS_ONE: set in more than one source */
    char padded[BLOCK_BYTES];
} Block;

/* The source's share of the block: in place, or a copy padded with zeros where it ends. */
static const char *share_of(Block *block, Slice source) {
    size_t size = block->lanes * sizeof(Lane);
    Slice rest = slice_from(source, MIN(block->offset, source.length));
    if (rest.length >= size) return rest.data;
    memset(slice_copy(block->padded, rest), 0, size - rest.length);
    return block->padded;
}

/* Inlined for each operation, which takes the choice out of the loop. */
static ALWAYS_INLINE void fold(Block *block, BitOperation operation, Slice source) {
    const char *share = share_of(block, source);
    for (size_t i = 0, lanes = block->lanes; i < lanes; i++) {
        Lane lane, sum = block->sum[i];
        memcpy(&lane, share + i * sizeof lane, sizeof lane);
        if (operation == BITS_AND) sum &= lane;
        if (operation == BITS_OR) sum |= lane;
        if (operation == BITS_XOR) sum ^= lane;
        if (operation == BITS_NOT) sum = ~lane;
        if (operation == BITS_DIFF) sum = lane & ~sum;
        if (operation == BITS_DIFF1) sum &= ~lane;
        if (operation == BITS_ONE) {
            block->repeated[i] |= sum & lane;
            sum = (sum | lane) & ~block->repeated[i];
        }
        block->sum[i] = sum;
    }
}

/* Each operation folds in the other sources and then the first. */
static ALWAYS_INLINE void fold_all(Block *block, BitOperation for_others, BitOperation for_first,
                                   const Slice *sources, size_t count) {
    size_t size = block->lanes * sizeof(Lane);
    memset(block->sum, for_others == BITS_AND ? 0xff : 0, size);
    if (for_others == BITS_ONE) memset(block->repeated, 0, size);
    for (size_t i = 1; i < count; i++) fold(block, for_others, sources[i]);
    fold(block, for_first, sources[0]);
}

static void combine_block(Block *block, BitOperation operation, const Slice *sources,
                          size_t count) {
    /* clang-format off */
    switch (operation) {
    case BITS_AND:   fold_all(block, BITS_AND, BITS_AND, sources, count); break;
    case BITS_OR:    fold_all(block, BITS_OR, BITS_OR, sources, count); break;
    case BITS_XOR:   fold_all(block, BITS_XOR, BITS_XOR, sources, count); break;
    case BITS_NOT:   fold_all(block, BITS_OR, BITS_NOT, sources, count); break;
    case BITS_DIFF:  fold_all(block, BITS_OR, BITS_DIFF, sources, count); break;
    case BITS_DIFF1: fold_all(block, BITS_OR, BITS_DIFF1, sources, count); break;
    case BITS_ANDOR: fold_all(block, BITS_OR, BITS_AND, sources, count); break;
    default:         fold_all(block, BITS_ONE, BITS_ONE, sources, count); break;
    }
    /* clang-format on */
}

void bits_combine(BitOperation operation, const Slice *sources, size_t count, char *result,
                  size_t length) {
    Block block;
    for (block.offset = 0; block.offset < length; block.offset += BLOCK_BYTES) {
        size_t size = MIN(length - block.offset, BLOCK_BYTES);
        block.lanes = (size + sizeof(Lane) - 1) / sizeof(Lane);
        combine_block(&block, operation, sources, count);
        memcpy(result + block.offset, block.sum, size);
    }
}
