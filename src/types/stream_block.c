#include "types/stream_block.h"

#include "base/memory.h"

enum { ENTRY_DELETED = 1 << 0, ENTRY_HAS_NAMES = 1 << 1, ENTRY_FLAG_BITS = 2 };
enum { GROUP_BITS = 7, MORE_GROUPS = 1 << GROUP_BITS, GROUP_MASK = MORE_GROUPS - 1 };

static size_t number_size(uint64_t number) {
    return (size_t)(63 - __builtin_clzll(number | 1)) / GROUP_BITS + 1;
}

static ALWAYS_INLINE char *write_number(char *at, uint64_t number) {
    for (; number >= MORE_GROUPS; number >>= GROUP_BITS) *at++ = (char)(number | MORE_GROUPS);
    *at = (char)number;
    return at + 1;
}

static ALWAYS_INLINE uint64_t read_number(const char **at) {
    uint64_t number = 0;
    for (unsigned shift = 0;; shift += GROUP_BITS) {
        uint8_t byte = (uint8_t) * (*at)++;
        number |= (uint64_t)(byte & GROUP_MASK) << shift;
        if (LIKELY(byte < MORE_GROUPS)) return number;
    }
}

/* An entry's trailer is its length with the groups in reverse, to be read from the end. */
static void write_trailer(char *end, size_t length) {
    for (; length >= MORE_GROUPS; length >>= GROUP_BITS) *--end = (char)(length | MORE_GROUPS);
    end[-1] = (char)length;
}

static ALWAYS_INLINE uint32_t start_of_entry_before(const StreamBlock *block, uint32_t offset) {
    uint32_t length = 0;
    for (unsigned shift = 0;; shift += GROUP_BITS) {
        uint8_t byte = (uint8_t)block->bytes[--offset];
        length |= (uint32_t)(byte & GROUP_MASK) << shift;
        if (byte < MORE_GROUPS) return offset - length;
    }
}

typedef struct Header {
    StreamId id;
    const char *body;
    uint32_t end; /* the offset of the next entry */
    unsigned flags;
} Header;

static ALWAYS_INLINE Header read_header(const StreamBlock *block, uint32_t offset) {
    const char *start = block->bytes + offset;
    Header header = {.body = start};
    uint64_t word = read_number(&header.body);
    header.id.ms = block->base.ms + read_number(&header.body);
    header.id.sequence = read_number(&header.body);
    size_t length = (size_t)(header.body - start) + (word >> ENTRY_FLAG_BITS);
    header.end = offset + (uint32_t)(length + number_size(length));
    header.flags = word & (ENTRY_DELETED | ENTRY_HAS_NAMES);
    return header;
}

static ALWAYS_INLINE bool read_if_live(const StreamBlock *block, const Header *header,
                                       StreamEntry *entry) {
    if (header->flags & ENTRY_DELETED) return false;
    bool has_names = header->flags & ENTRY_HAS_NAMES;
    const char *names = has_names ? header->body : block->bytes;
    size_t pairs = read_number(&names);
    *entry = has_names ? (StreamEntry){header->id, pairs, NULL, names}
                       : (StreamEntry){header->id, pairs, names, header->body};
    return true;
}

bool block_next(const StreamBlock *block, uint32_t *offset, StreamEntry *entry) {
    while (*offset < block->size) {
        Header header = read_header(block, *offset);
        *offset = header.end;
        if (read_if_live(block, &header, entry)) return true;
    }
    return false;
}

bool block_previous(const StreamBlock *block, uint32_t *offset, StreamEntry *entry) {
    while (*offset > block->start) {
        *offset = start_of_entry_before(block, *offset);
        Header header = read_header(block, *offset);
        if (read_if_live(block, &header, entry)) return true;
    }
    return false;
}

static bool is_nearer_the_end(const StreamBlock *block, StreamId id) {
    StreamId base = block->base, last = block->last;
    if (base.ms != last.ms) return last.ms - id.ms < id.ms - base.ms;
    return last.sequence - id.sequence < id.sequence - base.sequence;
}

uint32_t block_seek(const StreamBlock *block, StreamId id) {
    if (!id_less(block->base, id)) return block->start;
    if (id_less(block->last, id)) return block->size;
    if (is_nearer_the_end(block, id)) {
        uint32_t offset = block->size;
        while (offset > block->start) {
            uint32_t earlier = start_of_entry_before(block, offset);
            if (id_less(read_header(block, earlier).id, id)) break;
            offset = earlier;
        }
        return offset;
    }
    uint32_t offset = block->start;
    while (offset < block->size) {
        Header header = read_header(block, offset);
        if (!id_less(header.id, id)) break;
        offset = header.end;
    }
    return offset;
}

void block_delete_before(StreamBlock *block, uint32_t offset) {
    block->bytes[start_of_entry_before(block, offset)] |= ENTRY_DELETED;
    block->live--;
    while (block->start < block->size && (block->bytes[block->start] & ENTRY_DELETED)) {
        block->start = read_header(block, block->start).end;
    }
}

/* Of every other string, from the first. */
static size_t column_size(const Slice *strings, size_t pairs) {
    size_t size = 0;
    for (size_t i = 0; i < pairs; i++) size += pack_size(strings[2 * i].length);
    return size;
}

static char *write_column(char *at, const Slice *strings, size_t pairs) {
    for (size_t i = 0; i < pairs; i++) at = pack_write(at, strings[2 * i]);
    return at;
}

static bool shares_names(const StreamBlock *block, const Slice *strings, size_t pairs) {
    const char *names = block->bytes;
    if (read_number(&names) != pairs) return false;
    for (size_t i = 0; i < pairs; i++) {
        if (!slice_equal(pack_read(&names), strings[2 * i])) return false;
    }
    return true;
}

static void set_capacity(StreamBlock *block, size_t capacity) {
    block->bytes = mem_resize_packed(block->bytes, capacity);
    block->capacity = (uint32_t)mem_size(block->bytes);
}

/* Adds `extra` bytes to the size and returns them. Doubling keeps the cost of copying linear. */
static char *extend(StreamBlock *block, size_t extra) {
    size_t size = block->size;
    if (size + extra > block->capacity) set_capacity(block, MAX(size + extra, 2 * size));
    block->size += (uint32_t)extra;
    return block->bytes + size;
}

void block_append(StreamBlock *block, StreamId id, const Slice *strings, size_t pairs,
                  size_t expected_size) {
    bool first = !block->bytes;
    bool has_names = !first && !shares_names(block, strings, pairs);
    size_t names = first || has_names ? number_size(pairs) + column_size(strings, pairs) : 0;
    size_t body = column_size(strings + 1, pairs) + (has_names ? names : 0);
    uint64_t word = body << ENTRY_FLAG_BITS | (has_names ? ENTRY_HAS_NAMES : 0);
    uint64_t ms = first ? 0 : id.ms - block->base.ms;
    size_t length = number_size(word) + number_size(ms) + number_size(id.sequence) + body;
    size_t size = length + number_size(length);
    if (first) {
        set_capacity(block, MAX(names + size, expected_size));
        write_column(write_number(extend(block, names), pairs), strings, pairs);
        block->base = id;
        block->start = block->size;
    }
    char *at = extend(block, size);
    write_trailer(at + size, length);
    at = write_number(write_number(write_number(at, word), ms), id.sequence);
    if (has_names) {
        at = write_number(at, pairs);
        for (size_t i = 0; i < 2 * pairs; i++) at = pack_write(at, strings[i]);
    } else {
        write_column(at, strings + 1, pairs);
    }
    block->last = id;
    block->written++;
    block->live++;
}

void block_shrink(StreamBlock *block) {
    set_capacity(block, block->size);
}

void block_unshare(StreamBlock *block) {
    const char *shared = block->bytes;
    block->bytes = NULL;
    set_capacity(block, block->size);
    memcpy(block->bytes, shared, block->size);
}
