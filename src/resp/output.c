#include "resp/output.h"

#include "base/check.h"
#include "base/strain.h"
#include "resp/header.h"

enum { SPARE_BLOCKS = 64, FIRST_PARTS = 4 };

static _Thread_local char *spare_blocks[SPARE_BLOCKS];
static _Thread_local size_t spare_count;

/* As many blocks as it may keep are the worker's own and exempt from the count of memory, whether
 * they are spare or lent just now, so that lending one costs no bookkeeping. */
static _Thread_local size_t exempt_count;

static NOINLINE char *new_block(void) {
    if (exempt_count < SPARE_BLOCKS) {
        exempt_count++;
        mem_exempt(REPLY_BLOCK_BYTES);
    }
    return mem_alloc(REPLY_BLOCK_BYTES);
}

void reply_free_spare_blocks(void) {
    size_t counted_again = MIN(spare_count, exempt_count);
    while (spare_count) mem_free(spare_blocks[--spare_count]);
    exempt_count -= counted_again;
    if (counted_again) mem_exempt(-(int64_t)(counted_again * REPLY_BLOCK_BYTES));
}

static void give_block(char *block) {
    if (spare_count < SPARE_BLOCKS) {
        spare_blocks[spare_count++] = block;
    } else {
        mem_free(block);
    }
}

static void set_block(Reply *reply, char *block) {
    size_t position = reply_position(reply);
    reply->block = reply->open = reply->cursor = block;
    reply->end = block ? block + REPLY_BLOCK_BYTES : NULL;
    reply->origin = position - (uintptr_t)block;
}

static void add_part(Reply *reply, ReplyPart part) {
    if (reply->part_count == reply->part_capacity) {
        reply->part_capacity = MAX(2 * reply->part_capacity, FIRST_PARTS);
        reply->parts = mem_resize(reply->parts, reply->part_capacity * sizeof part);
    }
    ASSERT(reply->parts);
    reply->parts[reply->part_count++] = part;
}

/* Makes a part of the open bytes. A block's last part is the one that frees it. */
static void close_part(Reply *reply, bool last_of_block) {
    size_t length = (size_t)(reply->cursor - reply->open);
    add_part(reply, (ReplyPart){reply->open, length, last_of_block ? reply->block : NULL, NULL});
    reply->open = reply->cursor;
}

static bool passes_limit(Reply *reply) {
    if (reply->limit && reply_unsent(reply) > reply->limit) reply->overflowed = true;
    return reply->overflowed;
}

char *reply_next_block(Reply *reply) {
    if (reply->block) {
        strain_step();
        /* Once past the limit, a block that holds nothing to send is written over and over. */
        if (reply->overflowed && reply->open == reply->end) {
            set_block(reply, reply->block);
            reply->open = reply->end;
            return reply->cursor;
        }
        close_part(reply, true);
    }
    set_block(reply, spare_count ? spare_blocks[--spare_count] : new_block());
    if (UNLIKELY(passes_limit(reply))) reply->open = reply->end;
    return reply->cursor;
}

void reply_raw_spanning(Reply *reply, Slice bytes) {
    while (bytes.length) {
        char *at = reply_reserve(reply, 1);
        Slice piece = slice_head(bytes, (size_t)(reply->end - at));
        reply->cursor = slice_copy(at, piece);
        bytes = slice_from(bytes, piece.length);
    }
}

void reply_raw_pinned(Reply *reply, Blob *blob, Slice bytes) {
    reply->origin += bytes.length;
    if (UNLIKELY(passes_limit(reply))) return;
    if (reply->cursor != reply->open) close_part(reply, false);
    ReplyPart *last = reply->part_count ? &reply->parts[reply->part_count - 1] : NULL;
    if (last && last->blob == blob && last->data + last->length == bytes.data) {
        last->length += bytes.length;
        return;
    }
    add_part(reply, (ReplyPart){(char *)bytes.data, bytes.length, NULL, blob_pin(blob)});
}

ReplyGap reply_leave_gap(Reply *reply) {
    char *at = reply_reserve(reply, HEADER_ROOM);
    reply->cursor += HEADER_ROOM;
    return (ReplyGap){at, reply->part_count};
}

/* The unused room is closed by moving what follows in the same part: at most one block. */
void reply_fill_gap(Reply *reply, ReplyGap gap, char marker, size_t number) {
    if (reply->overflowed) return;
    char *header_end = header_write(gap.at, marker, number);
    char *content = gap.at + HEADER_ROOM;
    size_t unused = (size_t)(content - header_end);
    if (gap.part == reply->part_count) {
        memmove(header_end, content, (size_t)(reply->cursor - content));
        reply->cursor -= unused;
    } else {
        ReplyPart *part = &reply->parts[gap.part];
        memmove(header_end, content, (size_t)(part->data + part->length - content));
        part->length -= unused;
        reply->origin -= unused;
    }
}

size_t reply_gather(const Reply *reply, struct iovec *vectors, size_t room) {
    size_t count = 0;
    for (size_t i = reply->first_part; i < reply->part_count && count < room; i++) {
        vectors[count++] = (struct iovec){reply->parts[i].data, reply->parts[i].length};
    }
    if (count < room && reply->cursor > reply->open) {
        vectors[count++] = (struct iovec){reply->open, (size_t)(reply->cursor - reply->open)};
    }
    return count;
}

/* Releases the parts that `sent` covers, and returns how much of it lies beyond them. */
static size_t advance_parts(Reply *reply, size_t sent) {
    for (; reply->first_part < reply->part_count; reply->first_part++) {
        ReplyPart *part = &reply->parts[reply->first_part];
        if (sent < part->length) {
            part->data += sent;
            part->length -= sent;
            return 0;
        }
        sent -= part->length;
        if (part->block) give_block(part->block);
        if (part->blob) blob_release(part->blob);
    }
    mem_free(reply->parts);
    reply->parts = NULL;
    reply->first_part = reply->part_count = reply->part_capacity = 0;
    return sent;
}

void reply_advance(Reply *reply, size_t sent) {
    reply->sent += sent;
    if (reply->parts) sent = advance_parts(reply, sent);
    if (reply->parts && reply->first_part > reply->part_count / 2) {
        reply->part_count -= reply->first_part;
        memmove(reply->parts, reply->parts + reply->first_part,
                reply->part_count * sizeof(ReplyPart));
        reply->first_part = 0;
    }
    if (!reply->block || reply->parts) return;
    if (reply_unsent(reply)) {
        reply->open += sent;
    } else {
        give_block(reply->block);
        set_block(reply, NULL);
    }
}

Slice reply_flatten(const Reply *reply, Buffer *spill) {
    Slice open = {reply->open,
                  reply->cursor > reply->open ? (size_t)(reply->cursor - reply->open) : 0};
    if (!reply->parts) return open;
    buffer_reset(spill);
    buffer_reserve(spill, reply_unsent(reply));
    for (size_t i = reply->first_part; i < reply->part_count; i++) {
        buffer_append(spill, (Slice){reply->parts[i].data, reply->parts[i].length});
    }
    buffer_append(spill, open);
    return buffer_slice(spill);
}

void reply_clear(Reply *reply) {
    reply_advance(reply, reply_unsent(reply));
    reply->overflowed = false;
}
