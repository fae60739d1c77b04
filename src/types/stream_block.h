/* A run of stream entries packed into one allocation. It opens with the field names of its first
 * entry, which later entries with the same names leave out. Each entry is then
 *
 *     body length and flags | ms after the base's | sequence | body | length of all that, reversed
 *
 * with numbers in seven-bit groups and strings as in ds/pack.h. The body is the values alone, or a
 * count of pairs and then names and values in turn. A deleted entry is only marked. */
#pragma once

#include "ds/pack.h"
#include "ds/stream_id.h"

/* Of the strings in one entry, and of a block that takes another. Offsets then fit in 32 bits. */
#define STREAM_MOST_BYTES GIB

typedef struct StreamBlock {
    StreamId base, last; /* of the first and last entries written, even if since deleted */
    char *bytes;
    uint32_t start; /* only deleted entries lie before this offset */
    uint32_t size, capacity;
    uint32_t written, live; /* counts of entries */
} StreamBlock;

/* An entry as it lies in its block, valid until the stream changes. */
typedef struct StreamEntry {
    StreamId id;
    size_t pairs;
    const char *names; /* NULL if they alternate with the values */
    const char *values;
} StreamEntry;

/* Takes the next of the entry's pairs. */
static ALWAYS_INLINE void stream_entry_read(StreamEntry *entry, Slice *field, Slice *value) {
    *field = entry->names ? pack_read(&entry->names) : pack_read(&entry->values);
    *value = pack_read(&entry->values);
}

/* `strings` are fields and values in turn. A zeroed block takes its first entry, and then has room
 * for at least `expected_size` bytes; any other needs an ID above its last. */
void block_append(StreamBlock *block, StreamId id, const Slice *strings, size_t pairs,
                  size_t expected_size);

/* Gives up the room for further entries. */
void block_shrink(StreamBlock *block);

/* Gives the block its own copy of the bytes that it points to. */
void block_unshare(StreamBlock *block);

/* The offset of the first entry from `id` on, which may be a deleted one, or else the size. */
uint32_t block_seek(const StreamBlock *block, StreamId id);

/* Read the nearest live entry after or before `*offset`, and move that to its far side. */
bool block_next(const StreamBlock *block, uint32_t *offset, StreamEntry *entry);
bool block_previous(const StreamBlock *block, uint32_t *offset, StreamEntry *entry);

/* Deletes the live entry that ends at this offset. */
void block_delete_before(StreamBlock *block, uint32_t offset);
