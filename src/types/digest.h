/* Sums of values. They depend on the data alone: not on its layout, the order in which it arrived,
 * or the process. They find accidents, and are no defence against someone who plans a collision. */
#pragma once

#include "types/object.h"

typedef __uint128_t Digest;

/* The digest of a sequence that goes on with these bytes. Adding digests ignores their order. */
Digest digest_extend(Digest digest, Slice bytes);

/* Of all that replicates. It leaves out times, which differ between servers that were given the
 * same commands: of a deadline it knows only that there is one. */
Digest value_digest(const Object *object);

typedef struct Fingerprint {
    uint64_t content; /* times included */
    uint64_t layout;  /* unlike the rest, it changes when the same data is stored another way */
} Fingerprint;

/* At a bounded cost: of a long string or sequence it sees the length and the ends, and of a large
 * hash or set only the size. `object` may be NULL. */
Fingerprint value_fingerprint(const Object *object);
