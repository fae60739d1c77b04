/* Reads the RDB format's lengths, numbers and strings, from memory or from a source, and trusts
 * none of them. The first failure sticks: from then on every read gives zero or an empty string,
 * so only loops need to ask whether the reader has failed. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "persist/census.h"
#include "persist/rdb.h"
#include "persist/transfer.h"

typedef struct RdbReader {
    const char *at, *end; /* what has arrived and is unread */
    uint64_t end_offset;
    Source source;
    Buffer window;
    uint64_t crc; /* of what has left the window */
    unsigned version;
    int64_t expired_before; /* fields with an earlier deadline are left out */
    CensusTaker *census;    /* if set, values are checked in full but come out hollow */

    bool failed;
    bool unsupported; /* the data is sound, but Brisk can't hold it */
    uint64_t failed_at;
    Buffer reason;

    Buffer expanded; /* the last string, if it was compressed or an integer */
    Buffer held;     /* for the caller, to keep one string while it reads the next */
} RdbReader;

RdbReader rdb_reader_of_source(Source source);
RdbReader rdb_reader_of_bytes(Slice bytes, unsigned version);
void rdb_reader_free(RdbReader *reader);

/* Gives a reader without a source other bytes, which stand at this offset of something larger. */
void rdb_reader_move(RdbReader *reader, Slice bytes, uint64_t offset);

/* These two return false. The second takes the name of what can't be held: "an array". */
COLD PRINTF_LIKE(2) bool rdb_fail(RdbReader *reader, const char *format, ...);
COLD PRINTF_LIKE(2) bool rdb_refuse(RdbReader *reader, const char *format, ...);

static inline Slice rdb_unread(const RdbReader *reader) {
    return (Slice){reader->at, (size_t)(reader->end - reader->at)};
}

static inline uint64_t rdb_offset(const RdbReader *reader) {
    return reader->end_offset - rdb_unread(reader).length;
}

/* The checksum of everything read from a source so far. */
uint64_t rdb_read_crc(const RdbReader *reader);

/* Makes so many bytes available, or fails. */
bool rdb_fetch(RdbReader *reader, uint64_t length);

/* Like a string, they are valid until the next read. */
static inline Slice rdb_read_bytes(RdbReader *reader, uint64_t length) {
    if (UNLIKELY(rdb_unread(reader).length < length) && !rdb_fetch(reader, length)) return S("");
    reader->at += length;
    return (Slice){reader->at - length, length};
}

/* An unsigned little-endian number of up to eight bytes. */
static inline uint64_t rdb_read_fixed(RdbReader *reader, size_t width) {
    uint64_t number = 0;
    Slice bytes = rdb_read_bytes(reader, width);
    if (LIKELY(bytes.length)) memcpy(&number, bytes.data, width);
    return number;
}

static inline unsigned rdb_read_byte(RdbReader *reader) {
    return (unsigned)rdb_read_fixed(reader, 1);
}

/* For the shared clock. */
static inline int64_t rdb_read_time(RdbReader *reader) {
    return clock_from_unix((int64_t)rdb_read_fixed(reader, sizeof(int64_t)));
}

static inline double rdb_read_double(RdbReader *reader) {
    double number;
    memcpy(&number, &(uint64_t){rdb_read_fixed(reader, sizeof number)}, sizeof number);
    return number;
}

uint64_t rdb_read_length(RdbReader *reader);

/* A length that counts things yet to come, each of at least a byte. */
uint64_t rdb_read_count(RdbReader *reader);

/* How many of a count to make room for, given that it may be a lie. */
size_t rdb_plausible(const RdbReader *reader, uint64_t count);

Slice rdb_read_any_string(RdbReader *reader, uint64_t longest);

/* Passes over a string without expanding it. */
void rdb_skip_string(RdbReader *reader);

/* Most strings are short and have arrived whole, and take no call. */
static ALWAYS_INLINE Slice rdb_read_up_to(RdbReader *reader, uint64_t longest) {
    if (LIKELY(rdb_unread(reader).length >= RDB_LENGTH_14_BITS)) {
        Slice string = {reader->at + 1, (uint8_t)*reader->at};
        if (LIKELY(string.length < RDB_LENGTH_14_BITS)) {
            reader->at = string.data + string.length;
            return string;
        }
    }
    return rdb_read_any_string(reader, longest);
}

static ALWAYS_INLINE Slice rdb_read_string(RdbReader *reader) {
    return rdb_read_up_to(reader, UINT64_MAX);
}

/* A key, or part of a collection: a string whose length fits in 32 bits. */
static ALWAYS_INLINE Slice rdb_read_element(RdbReader *reader) {
    return rdb_read_up_to(reader, UINT32_MAX);
}

/* The same, copied to `storage`, so that it outlasts later reads. */
static inline Slice rdb_read_kept(RdbReader *reader, Buffer *storage) {
    storage->length = 0;
    buffer_append(storage, rdb_read_element(reader));
    return (Slice){storage->data, storage->length};
}
