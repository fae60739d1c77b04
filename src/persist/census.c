#include "persist/census.h"

#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <unistd.h>

#include "base/buffer.h"
#include "base/hashing.h"
#include "base/lock.h"
#include "base/memory.h"
#include "ds/map.h"
#include "persist/file.h"

enum {
    PILE_BITS = 6,
    CHUNK_BYTES = 4 * KIB,
    MOST_SUSPECTS = 1024, /* chance alone makes hardly any, so among these is a true one */
};

/* The fingerprints that share their top bits. One pile at a time is compared in memory. */
typedef struct Pile {
    Buffer latest;
    Buffer chunks; /* where the earlier ones are in the file, as off_t */
} Pile;

struct Census {
    Lock lock;
    int fd, error;
    off_t size;
    Pile piles[1 << PILE_BITS];
    Map suspects; /* by fingerprint */
    Map seen;     /* by fingerprint and name, which between them tell the group */
};

#define BYTES_OF(variable) ((Slice){(const char *)&(variable), sizeof(variable)})

Census *census_new(void) {
    Census *census = NEW(Census);
    census->fd = -1;
    return census;
}

void census_free(Census *census) {
    for (size_t i = 0; i < COUNT_OF(census->piles); i++) {
        buffer_free(&census->piles[i].latest);
        buffer_free(&census->piles[i].chunks);
    }
    map_free(&census->suspects, NULL);
    map_free(&census->seen, NULL);
    if (census->fd >= 0) close(census->fd);
    mem_free(census);
}

static bool open_file(Census *census) {
    char name[] = "temp-census-XXXXXX";
    census->fd = mkostemp(name, O_CLOEXEC);
    return census->fd >= 0 && unlink(name) == 0;
}

static void spill(Census *census, Pile *pile) {
    if (!census->error && !((census->fd >= 0 || open_file(census)) &&
                            file_write_all(census->fd, buffer_slice(&pile->latest)))) {
        census->error = errno;
    }
    buffer_append(&pile->chunks, BYTES_OF(census->size));
    census->size += CHUNK_BYTES;
    pile->latest.length = 0;
}

void census_hand_in(CensusTaker *taker) {
    Census *census = taker->census;
    lock_acquire(&census->lock);
    for (size_t i = 0; i < taker->count; i++) {
        Pile *pile = &census->piles[taker->prints[i] >> (64 - PILE_BITS)];
        buffer_append(&pile->latest, BYTES_OF(taker->prints[i]));
        if (pile->latest.length == CHUNK_BYTES) spill(census, pile);
    }
    lock_release(&census->lock);
    taker->count = 0;
}

/* For one name, no two groups give the same. */
static uint64_t fingerprint(uint64_t group, Slice name) {
    uint64_t scattered = group * 0x9e3779b97f4a7c15;
    return hash_bytes(name) ^ scattered ^ (scattered >> 32);
}

static bool is_new(Census *census, uint64_t print, Slice name) {
    if (!map_find(&census->suspects, BYTES_OF(print))) return true;
    Buffer full = {0};
    buffer_append(&full, BYTES_OF(print));
    buffer_append(&full, name);
    size_t before = map_count(&census->seen);
    map_obtain(&census->seen, buffer_slice(&full), sizeof(MapEntry));
    buffer_free(&full);
    return map_count(&census->seen) > before;
}

bool census_note(CensusTaker *taker, uint64_t group, Slice name) {
    uint64_t print = fingerprint(group, name);
    if (UNLIKELY(census_has_suspects(taker->census))) return is_new(taker->census, print, name);
    taker->prints[taker->count++] = print;
    if (taker->count == CENSUS_BATCH) census_hand_in(taker);
    return true;
}

/* An empty slot is zero, so a fingerprint of zero is a suspect without a twin. */
static void compare_prints(Census *census, uint64_t *slots, size_t mask, Slice prints) {
    for (size_t at = 0; at < prints.length; at += sizeof(uint64_t)) {
        uint64_t print = load64(prints.data + at);
        size_t slot = print & mask;
        while (print && slots[slot] && slots[slot] != print) slot = (slot + 1) & mask;
        if (print && !slots[slot]) {
            slots[slot] = print;
        } else if (map_count(&census->suspects) < MOST_SUSPECTS) {
            map_obtain(&census->suspects, BYTES_OF(print), sizeof(MapEntry));
        }
    }
}

static void compare_pile(Census *census, const Pile *pile) {
    size_t chunks = pile->chunks.length / sizeof(off_t);
    size_t count = (chunks * CHUNK_BYTES + pile->latest.length) / sizeof(uint64_t);
    if (!count) return;
    size_t mask = SIZE_MAX >> __builtin_clzll(count + count / 2);
    uint64_t *slots = mem_alloc_zeroed((mask + 1) * sizeof *slots);
    compare_prints(census, slots, mask, buffer_slice(&pile->latest));
    for (size_t i = 0; i < chunks && !census->error; i++) {
        char chunk[CHUNK_BYTES];
        off_t place = (off_t)load64(pile->chunks.data + i * sizeof(off_t));
        ssize_t length = pread(census->fd, chunk, sizeof chunk, place);
        if (length == CHUNK_BYTES) {
            compare_prints(census, slots, mask, (Slice){chunk, sizeof chunk});
        } else {
            census->error = length < 0 ? errno : EIO;
        }
    }
    mem_free(slots);
}

bool census_compare(Census *census) {
    for (size_t i = 0; i < COUNT_OF(census->piles) && !census->error; i++) {
        compare_pile(census, &census->piles[i]);
    }
    errno = census->error;
    return !census->error;
}

bool census_has_suspects(const Census *census) {
    return map_count(&census->suspects) > 0;
}
