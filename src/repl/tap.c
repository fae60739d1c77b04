#include "repl/tap.h"

#include "base/list.h"
#include "base/lock.h"

/* One write may come on top of what congests it. */
enum { CONGESTED_BYTES = 2 * 1024 * 1024, ALLOWED_BYTES = CONGESTED_BYTES + 1024 * 1024 };

typedef struct Entry {
    ListNode node;
    Blob *holder;
    Slice rest;
} Entry;

struct Tap {
    Lock lock;
    ListNode entries;
    _Atomic size_t bytes;
    _Atomic bool finished;
    _Atomic unsigned open_ends;
    bool read_end_is_closed;
};

Tap *tap_new(void) {
    Tap *tap = NEW(Tap);
    tap->open_ends = 2;
    return tap;
}

static void drop_entries(Tap *tap) {
    for (ListNode *node; (node = list_pop(&tap->entries));) {
        Entry *entry = CONTAINER_OF(node, Entry, node);
        blob_release(entry->holder);
        mem_free(entry);
    }
    tap->bytes = 0;
}

void tap_close_writing(Tap *tap) {
    if (--tap->open_ends == 0) mem_free(tap);
}

void tap_close_reading(Tap *tap) {
    lock_acquire(&tap->lock);
    tap->read_end_is_closed = true;
    drop_entries(tap);
    lock_release(&tap->lock);
    if (--tap->open_ends == 0) mem_free(tap);
}

bool tap_put(Tap *tap, Blob *piece) {
    lock_acquire(&tap->lock);
    bool is_read = !tap->read_end_is_closed;
    if (is_read) {
        Entry *entry = NEW(Entry);
        *entry = (Entry){.holder = blob_pin(piece), .rest = blob_slice(piece)};
        list_append(&tap->entries, &entry->node);
        tap->bytes += piece->length;
    }
    lock_release(&tap->lock);
    return is_read;
}

bool tap_is_congested(Tap *tap) {
    return tap->bytes >= CONGESTED_BYTES;
}

void tap_finish(Tap *tap) {
    tap->finished = true;
}

Blob *tap_take(Tap *tap, size_t most, Slice *bytes) {
    if (!tap->bytes) return NULL;
    lock_acquire(&tap->lock);
    Entry *entry = CONTAINER_OF(list_first(&tap->entries), Entry, node);
    Blob *holder = entry->holder;
    *bytes = slice_head(entry->rest, most);
    entry->rest = slice_from(entry->rest, bytes->length);
    tap->bytes -= bytes->length;
    if (entry->rest.length) {
        blob_pin(holder);
    } else {
        list_remove(&entry->node);
        mem_free(entry);
    }
    lock_release(&tap->lock);
    return holder;
}

bool tap_is_drained(Tap *tap) {
    return tap->finished && !tap->bytes;
}

size_t tap_excess(Tap *tap) {
    size_t bytes = tap->bytes;
    return bytes - MIN(bytes, ALLOWED_BYTES);
}
