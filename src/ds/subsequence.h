/* The longest common subsequence of two strings. Where there are several, it is the one that
 * Valkey finds. The table of lengths is kept as a bit for each cell, and filled 64 cells a step. */
#pragma once

#include "base/slice.h"

/* Bytes that are consecutive in both strings. */
typedef struct CommonRun {
    size_t in_first, in_second, length;
} CommonRun;

typedef struct Subsequence {
    size_t length;
    Slice first, second; /* what is yet to be walked of them */
    uint64_t *rows;
    size_t row_words;
} Subsequence;

/* It takes up to two bits for each pair of bytes, and a word for each byte of the first string. */
Subsequence subsequence_find(Slice first, Slice second);

/* Gives its runs, from the last to the first. False when there are no more. */
bool subsequence_previous_run(Subsequence *subsequence, CommonRun *run);

void subsequence_free(Subsequence *subsequence);
