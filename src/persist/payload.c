#include "persist/payload.h"

#include "base/counters.h"
#include "persist/crc64.h"
#include "persist/values.h"

enum { VERSION_BYTES = 2, FOOTER_BYTES = VERSION_BYTES + sizeof(uint64_t) };

static Buffer seal(RdbWriter *writer, unsigned version) {
    rdb_write_fixed(writer, version, VERSION_BYTES);
    rdb_write_fixed(writer, rdb_written_crc(writer), sizeof(uint64_t));
    buffer_free(&writer->compressed);
    return writer->bytes;
}

static bool unseal(Slice payload, bool trusted, RdbReader *reader, Buffer *error) {
    if (payload.length >= FOOTER_BYTES) {
        Slice content = slice_head(payload, payload.length - FOOTER_BYTES);
        Slice summed = slice_head(payload, content.length + VERSION_BYTES);
        *reader = rdb_reader_of_bytes(content, (uint16_t)load32(content.data + content.length));
        uint64_t crc = load64(summed.data + summed.length);
        bool is_intact = (trusted && !crc) || crc64(0, summed) == crc;
        if (rdb_is_readable(reader->version) && is_intact) return true;
    }
    buffer_append(error, S("ERR DUMP payload version or checksum are wrong"));
    return false;
}

Buffer payload_of(const Object *object) {
    RdbWriter writer = {0};
    RdbType type = rdb_type_of(object);
    rdb_write_byte(&writer, type);
    rdb_write_value(&writer, object);
    return seal(&writer, type == RDB_VALKEY_HASH_TIMED ? RDB_VALKEY : RDB_COMMON);
}

Object *payload_restore(Slice payload, bool trusted, Slice key, int64_t deadline, Buffer *error) {
    RdbReader reader;
    if (!unseal(payload, trusted, &reader, error)) return NULL;
    counter_add(COUNT_PAYLOAD_CHECKS, 1);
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

Buffer payload_of_libraries(void) {
    RdbWriter writer = {0};
    rdb_write_libraries(&writer);
    return seal(&writer, RDB_COMMON);
}

bool payload_restore_libraries(Slice payload, LibraryPolicy policy, Buffer *error) {
    RdbReader reader;
    if (!unseal(payload, false, &reader, error)) return false;
    SliceList sources = {0};
    while (rdb_unread(&reader).length) {
        unsigned opcode = rdb_read_byte(&reader);
        if (opcode == RDB_EARLY_FUNCTION) rdb_fail(&reader, "Pre-GA function format not supported");
        if (opcode != RDB_LIBRARY) rdb_fail(&reader, "given type is not a function");
        rdb_read_library(&reader, &sources);
    }
    if (reader.failed) buffer_printf(error, "ERR %s", buffer_text(&reader.reason));
    bool installed =
        !reader.failed && libraries_install(sources.items, sources.count, policy, error);
    rdb_free_libraries(&sources);
    rdb_reader_free(&reader);
    return installed;
}
