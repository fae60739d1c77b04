/* The hash behind every table, keyed by a random secret so that clients can't plan collisions. */
#pragma once

#include "base/slice.h"

void hashing_init(void);

/* Makes the hashes follow from the seed instead, before any is kept. */
void hashing_seed(Slice seed);
uint64_t hash_bytes(Slice bytes);
