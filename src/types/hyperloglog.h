/* HyperLogLogs: strings that estimate how many distinct elements they have been shown.
 *
 * Clients copy them between servers as plain strings, so every byte is as Valkey would write it.
 * For the same reason nothing in one can be trusted. After a 16-byte header come 16,384 registers,
 * either dense, at six bits each, or sparse, as runs of equal values. */
#pragma once

#include "types/string.h"

enum { HLL_REGISTERS = 1 << 14 };

typedef enum HllOutcome { HLL_UNCHANGED, HLL_CHANGED, HLL_CORRUPT } HllOutcome;

/* The union of some HyperLogLogs, a byte for each register. Zeroed, it is empty. */
typedef struct HllUnion {
    uint8_t registers[HLL_REGISTERS];
    bool any_dense;
} HllUnion;

/* An empty one, with no estimate cached. */
Object *hll_new(Slice key);

/* Has it the header, and if dense the length, of one? Everything below requires that. */
bool hll_is_plausible(Slice bytes);

HllOutcome hll_add(ObjectRef *ref, Slice element);

/* False if the HyperLogLog is corrupt. */
bool hll_union_add(HllUnion *sum, Slice bytes);

/* Raises the registers to those of a union that includes this HyperLogLog. */
void hll_absorb(ObjectRef *ref, const HllUnion *sum);

int64_t hll_union_estimate(const HllUnion *sum);

/* False if the HyperLogLog is corrupt. */
bool hll_estimate(Slice bytes, int64_t *estimate);

/* The header keeps the last estimate until a register changes. */
bool hll_cached_estimate(Slice bytes, int64_t *estimate);
void hll_cache_estimate(ObjectRef *ref, int64_t estimate);
