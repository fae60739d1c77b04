/* The hash behind every table, keyed by a random secret so that clients can't plan collisions. */
#pragma once

#include "base/slice.h"

void hashing_init(void);
uint64_t hash_bytes(Slice bytes);
