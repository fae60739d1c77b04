#include "persist/writer.h"

#include <errno.h>
#include <lzf.h>

#include "base/integer.h"
#include "config/persistence.h"
#include "persist/crc64.h"

enum {
    PIECE_BYTES = 256 * KIB, /* few system calls, yet still in the cache for the checksum */
    LONGEST_INT32_TEXT = 11,
    SHORTEST_COMPRESSED = 21,
    LEAST_SAVING = 4,
    /* Trying costs more than all the rest of saving a string. So after this many in a row have not
     * shrunk, only one in so many is tried, until one does. */
    COMPRESSION_PATIENCE = 16,
};

void rdb_writer_free(RdbWriter *writer) {
    buffer_free(&writer->bytes);
    buffer_free(&writer->compressed);
}

static void pass_on(RdbWriter *writer, Slice bytes) {
    if (writer->error || !bytes.length) return;
    writer->crc = crc64(writer->crc, bytes);
    if (!writer->sink.write(writer->sink.context, bytes)) writer->error = errno ? errno : EIO;
}

void rdb_flush(RdbWriter *writer) {
    pass_on(writer, buffer_slice(&writer->bytes));
    writer->bytes.length = 0;
}

uint64_t rdb_written_crc(const RdbWriter *writer) {
    return crc64(writer->crc, buffer_slice(&writer->bytes));
}

static ALWAYS_INLINE void write_raw(RdbWriter *writer, Slice bytes) {
    if (UNLIKELY(writer->bytes.length + bytes.length > PIECE_BYTES) && writer->sink.write) {
        rdb_flush(writer);
        if (bytes.length >= PIECE_BYTES) {
            pass_on(writer, bytes);
            return;
        }
    }
    buffer_append(&writer->bytes, bytes);
}

void rdb_write_raw(RdbWriter *writer, Slice bytes) {
    write_raw(writer, bytes);
}

/* Lengths, unlike other numbers, are big-endian. */
void rdb_write_long_length(RdbWriter *writer, uint64_t length) {
    if (length < 1 << 14) {
        rdb_write_fixed(writer, __builtin_bswap16((uint16_t)length) | RDB_LENGTH_14_BITS, 2);
    } else if (length <= UINT32_MAX) {
        rdb_write_byte(writer, RDB_LENGTH_32_BITS);
        rdb_write_fixed(writer, __builtin_bswap32((uint32_t)length), sizeof(uint32_t));
    } else {
        rdb_write_byte(writer, RDB_LENGTH_64_BITS);
        rdb_write_fixed(writer, __builtin_bswap64(length), sizeof(uint64_t));
    }
}

static NOINLINE bool write_as_integer(RdbWriter *writer, Slice string) {
    int64_t number;
    if (!parse_int64(string, &number) || number != (int32_t)number) return false;
    unsigned form = number == (int8_t)number    ? RDB_INT8
                    : number == (int16_t)number ? RDB_INT16
                                                : RDB_INT32;
    uint64_t encoded = form | (uint64_t)number << 8;
    write_raw(writer, (Slice){(const char *)&encoded, 1 + ((size_t)1 << (form - RDB_INT8))});
    return true;
}

static NOINLINE bool write_compressed(RdbWriter *writer, Slice string) {
    size_t misses = writer->since_compressed++;
    if (misses >= COMPRESSION_PATIENCE && misses % COMPRESSION_PATIENCE) return false;
    if (string.length > UINT32_MAX) return false;
    size_t most = MIN(string.length - LEAST_SAVING, RDB_MOST_COMPRESSED_BYTES);
    char *room = buffer_reserve(&writer->compressed, most);
    size_t length = lzf_compress(string.data, (unsigned)string.length, room, (unsigned)most);
    if (!length) return false;
    writer->since_compressed = 0;
    rdb_write_byte(writer, RDB_COMPRESSED);
    rdb_write_length(writer, length);
    rdb_write_length(writer, string.length);
    write_raw(writer, (Slice){room, length});
    return true;
}

void rdb_write_string(RdbWriter *writer, Slice string) {
    if (string.length >= SHORTEST_COMPRESSED) {
        if (PEEK(persistence_settings.compression) && write_compressed(writer, string)) return;
    } else if (string.length && string.length <= LONGEST_INT32_TEXT && string.data[0] <= '9') {
        if (write_as_integer(writer, string)) return;
    }
    rdb_write_length(writer, string.length);
    write_raw(writer, string);
}
