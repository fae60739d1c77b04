#include "ds/bits.h"

#include "ds/kernels.h"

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

uint64_t bits_count(Slice bytes, BitRange range) {
    if (range.first >= range.end) return 0;
    size_t first = range.first / 8, last = (range.end - 1) / 8;
    unsigned before = (uint8_t)bytes.data[first] >> (8 - range.first % 8);
    unsigned after = (uint8_t)bytes.data[last] & 0x7f >> (range.end - 1) % 8;
    return kernels()->count_ones((Slice){bytes.data + first, last - first + 1}) -
           __builtin_popcount(before << 8 | after);
}

uint64_t bits_find(Slice bytes, BitRange range, bool value) {
    if (range.first >= range.end) return range.end;
    char unwanted = (char)(value ? 0 : 0xff);
    size_t at = range.first / 8, end = bits_to_bytes(range.end);
    uint8_t matches = (uint8_t)(bytes.data[at] ^ unwanted) & 0xff >> range.first % 8;
    if (!matches) {
        at++;
        at += kernels()->span((Slice){bytes.data + at, end - at}, unwanted);
        if (at == end) return range.end;
        matches = (uint8_t)(bytes.data[at] ^ unwanted);
    }
    uint64_t position = at * 8 + (unsigned)__builtin_clz((unsigned)matches << 24);
    return MIN(position, range.end);
}

/* Sources are combined a block at a time, so that the result is written once however many they
 * are, and only after all have been read. */
enum { BLOCK_BYTES = 4096 };

typedef struct Block {
    size_t offset, size;
    CACHE_ALIGNED char sum[BLOCK_BYTES];
    char repeated[BLOCK_BYTES], overlap[BLOCK_BYTES]; /* for BITS_ONE */
    char padded[BLOCK_BYTES];
} Block;

/* The source's share of the block: in place, or a copy in `room`, padded with zeros. */
static const char *share_of(const Block *block, Slice source, char *room) {
    Slice rest = slice_from(source, MIN(block->offset, source.length));
    if (rest.length >= block->size) return rest.data;
    memset(slice_copy(room, rest), 0, block->size - rest.length);
    return room;
}

/* Of one or more sources. It may leave the result in `sum`, and leaves `padded` free. */
static const char *fold(Block *block, Logic logic, const Slice *sources, size_t count) {
    const char *sum = share_of(block, sources[0], block->sum);
    for (size_t i = 1; i < count; i++) {
        const char *share = share_of(block, sources[i], block->padded);
        kernels()->combine(logic, block->sum, sum, share, block->size);
        sum = block->sum;
    }
    return sum;
}

/* The bits that are in an odd number of sources, less those that are in several. */
static void keep_lone_bits(Block *block, const Slice *sources, size_t count, char *result) {
    const char *odd = share_of(block, sources[0], block->sum);
    memset(block->repeated, 0, block->size);
    for (size_t i = 1; i < count; i++) {
        const char *share = share_of(block, sources[i], block->padded);
        kernels()->combine(LOGIC_AND, block->overlap, odd, share, block->size);
        kernels()->combine(LOGIC_OR, block->repeated, block->repeated, block->overlap, block->size);
        kernels()->combine(LOGIC_XOR, block->sum, odd, share, block->size);
        odd = block->sum;
    }
    kernels()->combine(LOGIC_AND_NOT, result, odd, block->repeated, block->size);
}

/* Any other operation folds the sources after the first, and then combines the two. */
static void combine_block(Block *block, BitOperation operation, const Slice *sources, size_t count,
                          char *result) {
    static const struct {
        Logic among_others, with_first;
    } steps[BIT_OPERATIONS] = {
        [BITS_AND] = {LOGIC_AND, LOGIC_AND},     [BITS_OR] = {LOGIC_OR, LOGIC_OR},
        [BITS_XOR] = {LOGIC_XOR, LOGIC_XOR},     [BITS_ANDOR] = {LOGIC_OR, LOGIC_AND},
        [BITS_DIFF] = {LOGIC_OR, LOGIC_AND_NOT}, [BITS_DIFF1] = {LOGIC_OR, LOGIC_AND_NOT},
    };
    if (count == 1) {
        const char *only = share_of(block, sources[0], block->padded);
        Logic logic = operation == BITS_NOT ? LOGIC_NOT : LOGIC_OR;
        kernels()->combine(logic, result, only, only, block->size);
        return;
    }
    const char *others = fold(block, steps[operation].among_others, sources + 1, count - 1);
    const char *first = share_of(block, sources[0], block->padded);
    bool swaps = operation == BITS_DIFF1;
    kernels()->combine(steps[operation].with_first, result, swaps ? others : first,
                       swaps ? first : others, block->size);
}

void bits_combine(BitOperation operation, const Slice *sources, size_t count, char *result,
                  size_t length) {
    Block block;
    for (block.offset = 0; block.offset < length; block.offset += BLOCK_BYTES) {
        block.size = MIN(length - block.offset, BLOCK_BYTES);
        if (operation == BITS_ONE) {
            keep_lone_bits(&block, sources, count, result + block.offset);
        } else {
            combine_block(&block, operation, sources, count, result + block.offset);
        }
    }
}
