/* The bit-vector method of Crochemore, Iliopoulos, Pinzon and Reid (2001). Row i stands for the
 * first i bytes of the first string, and its bit j is clear where taking in byte j of the second
 * string makes the common subsequence longer. */
#include "ds/subsequence.h"

#include "base/memory.h"

enum { BYTE_VALUES = 256, WORD_BITS = 64 };

/* Gives each byte value of the first string a mask of its places in the second. They share one
 * block, which is returned. */
static uint64_t *make_masks(Slice first, Slice second, size_t words, uint64_t **masks) {
    uint64_t *block = mem_alloc_zeroed(MIN(first.length, BYTE_VALUES) * words * sizeof *block);
    size_t used = 0;
    for (size_t i = 0; i < first.length; i++) {
        uint8_t byte = (uint8_t)first.data[i];
        if (!masks[byte]) masks[byte] = block + words * used++;
    }
    for (size_t j = 0; j < second.length; j++) {
        uint64_t *mask = masks[(uint8_t)second.data[j]];
        if (mask) mask[j / WORD_BITS] |= (uint64_t)1 << j % WORD_BITS;
    }
    return block;
}

/* Returns whether the subsequence is longer for this row than for the one above. */
static bool fill_row(uint64_t *row, const uint64_t *above, const uint64_t *mask, size_t words) {
    uint64_t carry = 0;
    for (size_t i = 0; i < words; i++) {
        __uint128_t sum = (__uint128_t)above[i] + (above[i] & mask[i]) + carry;
        row[i] = (uint64_t)sum | (above[i] & ~mask[i]);
        carry = (uint64_t)(sum >> WORD_BITS);
    }
    return carry;
}

Subsequence subsequence_find(Slice first, Slice second) {
    size_t words = (second.length + WORD_BITS - 1) / WORD_BITS;
    Subsequence found = {.first = first, .second = second, .row_words = words};
    if (!first.length || !second.length) return found;
    uint64_t *masks[BYTE_VALUES] = {0};
    uint64_t *mask_block = make_masks(first, second, words, masks);
    uint64_t *row = found.rows = mem_alloc((first.length + 1) * words * sizeof *row);
    memset(row, 0xff, words * sizeof *row);
    for (size_t i = 0; i < first.length; i++, row += words) {
        found.length += fill_row(row + words, row, masks[(uint8_t)first.data[i]], words);
    }
    mem_free(mask_block);
    return found;
}

bool subsequence_previous_run(Subsequence *subsequence, CommonRun *run) {
    const char *first = subsequence->first.data, *second = subsequence->second.data;
    size_t i = subsequence->first.length, j = subsequence->second.length;
    while (i && j && first[i - 1] != second[j - 1]) {
        const uint64_t *row = subsequence->rows + i * subsequence->row_words;
        if (row[(j - 1) / WORD_BITS] >> (j - 1) % WORD_BITS & 1) {
            j--;
        } else {
            i--;
        }
    }
    size_t length = 0;
    while (length < MIN(i, j) && first[i - length - 1] == second[j - length - 1]) length++;
    *run = (CommonRun){i - length, j - length, length};
    subsequence->first.length = run->in_first;
    subsequence->second.length = run->in_second;
    return length > 0;
}

void subsequence_free(Subsequence *subsequence) {
    mem_free(subsequence->rows);
}
