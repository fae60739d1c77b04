#include "base/hashing.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include "base/random.h"

static unsigned char secret[XXH3_SECRET_DEFAULT_SIZE] CACHE_ALIGNED;

void hashing_init(void) {
    random_secure_bytes(secret, sizeof secret);
}

void hashing_seed(Slice seed) {
    XXH3_generateSecret(secret, sizeof secret, seed.data, seed.length);
}

static NOINLINE uint64_t hash_long(Slice bytes) {
    return XXH3_64bits_withSecret(bytes.data, bytes.length, secret, sizeof secret);
}

/* The test lets the compiler keep only XXH3's short case here, with no registers to save. */
__attribute__((flatten)) uint64_t hash_bytes(Slice bytes) {
    if (bytes.length > 16) return hash_long(bytes);
    return XXH3_64bits_withSecret(bytes.data, bytes.length, secret, sizeof secret);
}
