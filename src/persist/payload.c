#include "persist/payload.h"

#include "base/counters.h"
#include "persist/crc64.h"
#include "persist/values.h"

enum { VERSION_BYTES = 2, FOOTER_BYTES = VERSION_BYTES + sizeof(uint64_t) };

Buffer payload_of(const Object *object) {
    RdbWriter writer = {0};
    RdbType type = rdb_type_of(object);
    rdb_write_byte(&writer, type);
    rdb_write_value(&writer, object);
    rdb_write_fixed(&writer, type == RDB_VALKEY_HASH_TIMED ? RDB_VALKEY : RDB_COMMON, VERSION_BYTES);
    rdb_write_fixed(&writer, rdb_written_crc(&writer), sizeof(uint64_t));
    buffer_free(&writer.compressed);
    return writer.bytes;
}

/* Zero if it is unknown or the checksum is wrong. */
static unsigned verified_version(Slice payload) {
    if (payload.length < FOOTER_BYTES) return 0;
    Slice summed = slice_head(payload, payload.length - sizeof(uint64_t));
    unsigned version = (uint16_t)load32(payload.data + payload.length - FOOTER_BYTES);
    bool sound = rdb_is_readable(version) && crc64(0, summed) == load64(summed.data + summed.length);
    return sound ? version : 0;
}

Object *payload_restore(Slice payload, Slice key, int64_t deadline, Buffer *error) {
    unsigned version = verified_version(payload);
    if (!version) {
        buffer_append(error, S("ERR DUMP payload version or checksum are wrong"));
        return NULL;
    }
    counter_add(COUNT_PAYLOAD_CHECKS, 1);
    RdbReader reader =
        rdb_reader_of_bytes(slice_head(payload, payload.length - FOOTER_BYTES), version);
    Object *object = rdb_read_value(&reader, rdb_read_byte(&reader), key, deadline);
    if (object && rdb_unread(&reader).length) {
        object_free(object);
        object = NULL;
    }
    if (!object) buffer_append(error, S("ERR Bad data format"));
    if (reader.unsupported) buffer_printf(error, ": %s", buffer_text(&reader.reason));
    rdb_reader_free(&reader);
    return object;
}
