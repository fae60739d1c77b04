/* The bytes of replies on their way out. To a writer it is a pointer and an end; behind those lies
 * a queue of parts, each a run of a block or a pinned value that is sent from where it is. With
 * nothing queued it owns no memory. Zeroed, with `protocol` set, it is ready. */
#pragma once

#include <sys/uio.h>

#include "base/blob.h"
#include "base/buffer.h"

/* A block is no power of two, so that the blocks of many clients use different cache sets. */
enum { REPLY_BLOCK_BYTES = 13056 };

typedef struct ReplyPart {
    char *data;
    size_t length;
    char *block; /* to be freed once this part is sent, or NULL */
    Blob *blob;  /* to be released then, or NULL */
} ReplyPart;

typedef struct Reply {
    char *cursor, *end;
    size_t origin;    /* plus the cursor's address, the count of all bytes ever written */
    uint8_t protocol; /* 2 or 3 */
    bool overflowed;  /* it passed its limit, and now drops what it is given */
    char *open;       /* the bytes from here to the cursor are in no part yet */
    char *block;
    ReplyPart *parts;
    uint32_t first_part, part_count, part_capacity;
    size_t sent;
    size_t limit; /* on unsent bytes; zero for none */
} Reply;

/* Referenced bytes count too, so a reply's size is the difference of two positions. */
static inline size_t reply_position(const Reply *reply) {
    return reply->origin + (uintptr_t)reply->cursor;
}

static inline size_t reply_unsent(const Reply *reply) {
    return reply_position(reply) - reply->sent;
}

char *reply_next_block(Reply *reply);

/* Room for `size` bytes, at most a block's. The caller moves the cursor past what it wrote. */
static ALWAYS_INLINE char *reply_reserve(Reply *reply, size_t size) {
    if (UNLIKELY((size_t)(reply->end - reply->cursor) < size)) return reply_next_block(reply);
    return reply->cursor;
}

void reply_raw_spanning(Reply *reply, Slice bytes);

/* Bytes that are RESP already. */
static ALWAYS_INLINE void reply_raw(Reply *reply, Slice bytes) {
    if (UNLIKELY((size_t)(reply->end - reply->cursor) < bytes.length)) {
        reply_raw_spanning(reply, bytes);
    } else {
        reply->cursor = slice_copy(reply->cursor, bytes);
    }
}

/* The same without a copy: `bytes` lie in the blob, which stays pinned until they are sent. */
void reply_raw_pinned(Reply *reply, Blob *blob, Slice bytes);

/* Room left for a header whose number is not yet known. */
typedef struct ReplyGap {
    char *at;
    uint32_t part;
} ReplyGap;

ReplyGap reply_leave_gap(Reply *reply);

/* Gaps are filled innermost first, and before the command ends. */
void reply_fill_gap(Reply *reply, ReplyGap gap, char marker, size_t number);

/* Describes the first unsent bytes. They stay where they are until reply_advance() passes them. */
size_t reply_gather(const Reply *reply, struct iovec *vectors, size_t room);
void reply_advance(Reply *reply, size_t sent);

/* All unsent bytes as one slice, valid until the reply or `spill` changes. */
Slice reply_flatten(const Reply *reply, Buffer *spill);

/* Drops whatever is unsent. */
void reply_clear(Reply *reply);

/* Gives back the blocks that this thread keeps for its next replies. */
void reply_free_spare_blocks(void);
