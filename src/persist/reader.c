#include "persist/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <lzf.h>

#include "base/integer.h"
#include "persist/crc64.h"

enum {
    WINDOW_BYTES = 256 * KIB,
    LZF_MOST_EXPANSION = 88,          /* three bytes can stand for 264 */
    MOST_PLAUSIBLE = 1 << 27,         /* beyond it, a table grows as its items really come */
    MOST_PLAUSIBLE_UNSIZED = 1 << 24, /* the same, where no size bounds a lie */
};

RdbReader rdb_reader_of_source(Source source) {
    RdbReader reader = {.source = source};
    reader.at = reader.end = buffer_reserve(&reader.window, WINDOW_BYTES);
    return reader;
}

RdbReader rdb_reader_of_bytes(Slice bytes, unsigned version) {
    return (RdbReader){bytes.data, bytes.data + bytes.length, bytes.length,
                       .source.size = bytes.length, .version = version};
}

void rdb_reader_move(RdbReader *reader, Slice bytes, uint64_t offset) {
    reader->at = bytes.data;
    reader->end = bytes.data + bytes.length;
    reader->source.size = reader->end_offset = offset + bytes.length;
}

void rdb_reader_free(RdbReader *reader) {
    buffer_free(&reader->window);
    buffer_free(&reader->reason);
    buffer_free(&reader->expanded);
    buffer_free(&reader->held);
}

static void stop(RdbReader *reader, bool unsupported, const char *format, va_list arguments) {
    if (reader->failed) return;
    reader->failed = true;
    reader->unsupported = unsupported;
    reader->failed_at = rdb_offset(reader);
    reader->at = reader->end;
    if (unsupported) buffer_append(&reader->reason, S("Brisk can't hold "));
    buffer_vprintf(&reader->reason, format, arguments);
}

bool rdb_fail(RdbReader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    stop(reader, false, format, arguments);
    va_end(arguments);
    return false;
}

bool rdb_refuse(RdbReader *reader, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    stop(reader, true, format, arguments);
    va_end(arguments);
    return false;
}

uint64_t rdb_read_crc(const RdbReader *reader) {
    const char *start = reader->window.data;
    return crc64(reader->crc, (Slice){start, (size_t)(reader->at - start)});
}

static uint64_t most_left(const RdbReader *reader) {
    uint64_t size = reader->source.size;
    return size ? size - MIN(size, rdb_offset(reader)) : UINT64_MAX;
}

static bool fail_at_end(RdbReader *reader) {
    return rdb_fail(reader, "the data ends too early");
}

/* The window grows with the bytes that really arrive, whatever length was claimed. */
static bool read_more(RdbReader *reader) {
    Buffer *window = &reader->window;
    char *room = buffer_reserve(window, WINDOW_BYTES);
    ssize_t received = reader->source.read(reader->source.context, room, WINDOW_BYTES);
    if (received > 0) {
        window->length += (size_t)received;
        reader->end_offset += (size_t)received;
    }
    reader->at = window->data;
    reader->end = window->data + window->length;
    if (received < 0) return rdb_fail(reader, "can't read: %s", strerror(errno));
    return received > 0 || fail_at_end(reader);
}

bool rdb_fetch(RdbReader *reader, uint64_t length) {
    if (reader->failed) return false;
    if (!reader->source.read || length > most_left(reader)) return fail_at_end(reader);
    Slice unread = rdb_unread(reader);
    reader->crc = rdb_read_crc(reader);
    memmove(reader->window.data, unread.data, unread.length);
    reader->window.length = unread.length;
    while (reader->window.length < length) {
        if (!read_more(reader)) return false;
    }
    return true;
}

static NOINLINE uint64_t read_long_length(RdbReader *reader, unsigned first) {
    if (first < RDB_LENGTH_32_BITS) {
        return (first - RDB_LENGTH_14_BITS) << 8 | rdb_read_byte(reader);
    }
    if (first == RDB_LENGTH_32_BITS) {
        return __builtin_bswap32((uint32_t)rdb_read_fixed(reader, sizeof(uint32_t)));
    }
    if (first == RDB_LENGTH_64_BITS) {
        return __builtin_bswap64(rdb_read_fixed(reader, sizeof(uint64_t)));
    }
    rdb_fail(reader, "no length starts with the byte %u", first);
    return 0;
}

static inline uint64_t length_from(RdbReader *reader, unsigned first) {
    return LIKELY(first < RDB_LENGTH_14_BITS) ? first : read_long_length(reader, first);
}

uint64_t rdb_read_length(RdbReader *reader) {
    return length_from(reader, rdb_read_byte(reader));
}

uint64_t rdb_read_count(RdbReader *reader) {
    uint64_t count = rdb_read_length(reader);
    if (count <= most_left(reader)) return count;
    rdb_fail(reader, "the data ends too early for %" PRIu64 " items", count);
    return 0;
}

size_t rdb_plausible(const RdbReader *reader, uint64_t count) {
    enum { SMALLEST_ITEM = 2 };
    count = MIN(count, most_left(reader) / SMALLEST_ITEM);
    return MIN(count, reader->source.size ? MOST_PLAUSIBLE : MOST_PLAUSIBLE_UNSIZED);
}

static Slice read_compressed(RdbReader *reader) {
    uint64_t stored_length = rdb_read_length(reader);
    uint64_t length = rdb_read_length(reader);
    Slice stored = rdb_read_bytes(reader, stored_length);
    if (length && MAX(length, stored.length) <= UINT32_MAX &&
        length <= stored.length * LZF_MOST_EXPANSION) {
        char *room = buffer_reserve(&reader->expanded, length);
        if (lzf_decompress(stored.data, (unsigned)stored.length, room, (unsigned)length) ==
            length) {
            return (Slice){room, length};
        }
    }
    rdb_fail(reader, "a compressed string is damaged");
    return S("");
}

static NOINLINE Slice read_special_string(RdbReader *reader, unsigned form) {
    int64_t number;
    switch (form) {
    case RDB_INT8: number = (int64_t)(int8_t)rdb_read_byte(reader); break;
    case RDB_INT16: number = (int16_t)rdb_read_fixed(reader, sizeof(int16_t)); break;
    case RDB_INT32: number = (int32_t)rdb_read_fixed(reader, sizeof(int32_t)); break;
    case RDB_COMPRESSED: return read_compressed(reader);
    default: rdb_fail(reader, "no string starts with the byte %u", form); return S("");
    }
    return integer_text(buffer_reserve(&reader->expanded, INTEGER_TEXT_SIZE), number);
}

Slice rdb_read_any_string(RdbReader *reader, uint64_t longest) {
    unsigned first = rdb_read_byte(reader);
    if (first >= RDB_INT8) return read_special_string(reader, first);
    Slice string = rdb_read_bytes(reader, length_from(reader, first));
    if (LIKELY(string.length <= longest)) return string;
    rdb_refuse(reader, "a key or element of 4 GiB or more");
    return S("");
}

void rdb_skip_string(RdbReader *reader) {
    unsigned first = rdb_read_byte(reader);
    if (first < RDB_INT8) {
        rdb_read_bytes(reader, length_from(reader, first));
    } else if (first == RDB_COMPRESSED) {
        uint64_t stored_length = rdb_read_length(reader);
        rdb_read_length(reader);
        rdb_read_bytes(reader, stored_length);
    } else {
        read_special_string(reader, first);
    }
}
