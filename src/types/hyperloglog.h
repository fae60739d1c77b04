/* HyperLogLogs: strings that estimate how many distinct elements they have been shown.
 *
 * Clients copy them between servers as plain strings, so every byte is as Valkey would write it.
 * For the same reason nothing in one can be trusted. After a 16-byte header come 16,384 registers,
 * either dense, at six bits each, or sparse, as runs of equal values. */
#pragma once

#include "ds/kernels.h"
#include "types/string.h"

enum { HLL_UNITED_AT_ONCE = 8 };

typedef enum HllOutcome { HLL_UNCHANGED, HLL_CHANGED, HLL_CORRUPT } HllOutcome;

/* The union of some HyperLogLogs, which must not change while it is in use. Dense ones are only
 * noted at first, so that several are read in one pass. */
typedef struct HllUnion {
    const uint8_t *arrays[HLL_UNITED_AT_ONCE + 1]; /* with a place for its own */
    size_t count;
    bool any_dense, has_own;
    uint8_t margin[REGISTERS_MARGIN];
    uint8_t own[REGISTERS_BYTES];
} HllUnion;

/* An empty one, with no estimate cached. */
Object *hll_new(Slice key);

/* Has it the header, and if dense the length, of one? Everything below requires that. */
bool hll_is_plausible(Slice bytes);

HllOutcome hll_add(ObjectRef *ref, Slice element);

void hll_union_start(HllUnion *sum);

/* False if the HyperLogLog is corrupt. */
bool hll_union_add(HllUnion *sum, Slice bytes);

/* Raises the registers to those of a union that includes this HyperLogLog, and spends the union. */
void hll_absorb(ObjectRef *ref, HllUnion *sum);

int64_t hll_union_estimate(HllUnion *sum);

/* False if the HyperLogLog is corrupt. */
bool hll_estimate(Slice bytes, int64_t *estimate);

/* The header keeps the last estimate until a register changes. */
bool hll_cached_estimate(Slice bytes, int64_t *estimate);
void hll_cache_estimate(ObjectRef *ref, int64_t estimate);
