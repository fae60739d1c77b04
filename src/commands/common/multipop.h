/* The arguments that LMPOP, ZMPOP and their blocking forms share:
 * numkeys key ... <one end|the other> [COUNT count] */
#pragma once

#include "commands/common/arguments.h"

typedef struct MultiPop {
    const Slice *keys;
    size_t key_count;
    bool second_end; /* the second of the two words was given */
    size_t count;    /* at least one */
} MultiPop;

/* `at` is the index of numkeys. Replies with the error and returns false if anything is bad. */
bool arg_multipop(Call *call, size_t at, const char *first_end, const char *second_end,
                  MultiPop *pop);
