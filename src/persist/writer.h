/* Writes the RDB format's lengths, numbers and strings. With a sink it passes them on in large
 * pieces; a zeroed writer keeps them all in `bytes`. */
#pragma once

#include "base/buffer.h"
#include "base/clock.h"
#include "persist/rdb.h"
#include "persist/transfer.h"

typedef struct RdbWriter {
    Buffer bytes;
    Sink sink;
    int error;    /* the sink's errno, after which everything is discarded */
    uint64_t crc; /* of what has left `bytes` */
    Buffer compressed;
    size_t since_compressed; /* long strings, since one last came out shorter */
} RdbWriter;

void rdb_writer_free(RdbWriter *writer);

/* Gives the sink what is waiting. */
void rdb_flush(RdbWriter *writer);

static inline void rdb_write_byte(RdbWriter *writer, unsigned byte) {
    buffer_append_byte(&writer->bytes, (char)byte);
}

/* The low `width` bytes, little-endian. */
static inline void rdb_write_fixed(RdbWriter *writer, uint64_t number, size_t width) {
    memcpy(buffer_reserve(&writer->bytes, sizeof number), &number, sizeof number);
    writer->bytes.length += width;
}

/* From the shared clock. */
static inline void rdb_write_time(RdbWriter *writer, int64_t moment) {
    int64_t unix_ms = clock_to_unix(moment);
    rdb_write_fixed(writer, (uint64_t)unix_ms, sizeof unix_ms);
}

static inline void rdb_write_double(RdbWriter *writer, double number) {
    rdb_write_fixed(writer, load64(&number), sizeof number);
}

void rdb_write_long_length(RdbWriter *writer, uint64_t length);

static inline void rdb_write_length(RdbWriter *writer, uint64_t length) {
    if (LIKELY(length < RDB_LENGTH_14_BITS)) {
        rdb_write_byte(writer, (unsigned)length);
    } else {
        rdb_write_long_length(writer, length);
    }
}

/* Bytes that are encoded already. */
void rdb_write_raw(RdbWriter *writer, Slice bytes);

/* A string that would not shrink to this is left as it is, which bounds the memory for trying. */
enum { RDB_MOST_COMPRESSED_BYTES = 16 * MIB };

void rdb_write_string(RdbWriter *writer, Slice string);

/* The checksum of everything written so far. */
uint64_t rdb_written_crc(const RdbWriter *writer);
