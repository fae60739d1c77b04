#include "persist/records.h"

#include "base/integer.h"
#include "base/version.h"
#include "config/setting.h"
#include "keyspace/key.h"
#include "persist/slot_moves.h"

bool snapshot_needs_valkey_format(void) {
    for (int db = 0; db < database_count(); db++) {
        if (database_totals(db).with_timers) return true;
    }
    return !list_is_empty(&slot_imports);
}

static void write_aux(RdbWriter *writer, const char *name, Slice value) {
    rdb_write_byte(writer, RDB_AUX);
    rdb_write_string(writer, slice_of(name));
    rdb_write_string(writer, value);
}

void record_opening(RdbWriter *writer, const SnapshotLabels *labels) {
    bool whole = labels->extent == SNAPSHOT_OF_ALL;
    if (whole && snapshot_needs_valkey_format()) {
        buffer_printf(&writer->bytes, "VALKEY%03d", RDB_VALKEY);
        write_aux(writer, "valkey-ver", S(VALKEY_COMPATIBLE_VERSION));
    } else {
        buffer_printf(&writer->bytes, "REDIS%04d", RDB_COMMON);
        write_aux(writer, "redis-ver", S(REDIS_COMPATIBLE_VERSION));
    }
    write_aux(writer, "brisk-ver", S(BRISK_VERSION));
    write_aux(writer, "redis-bits", S("64"));
    write_aux(writer, "ctime", INTEGER_TEXT(clock_unix_seconds()));
    write_aux(writer, "used-mem", INTEGER_TEXT((int64_t)mem_used()));
    const ReplicationPoint *point = &labels->replication;
    if (whole && *point->id) {
        write_aux(writer, "repl-stream-db", INTEGER_TEXT(point->db));
        write_aux(writer, "repl-id", slice_of(point->id));
        write_aux(writer, "repl-offset", INTEGER_TEXT((int64_t)point->offset));
    }
    write_aux(writer, "aof-base", INTEGER_TEXT(labels->aof_base));
    if (labels->open_slots.length) write_aux(writer, "cluster-slot-states", labels->open_slots);
    if (labels->extent != SNAPSHOT_OF_NOTHING) rdb_write_libraries(writer);
    if (whole) slot_imports_write(writer);
}

void record_selection(RdbWriter *writer, int db, DatabaseSize size) {
    rdb_write_byte(writer, RDB_SELECT);
    rdb_write_length(writer, (uint64_t)db);
    if (!size.keys) return;
    rdb_write_byte(writer, RDB_DATABASE_SIZE);
    rdb_write_length(writer, size.keys);
    rdb_write_length(writer, size.with_deadline);
}

bool records_need_idle_times(void) {
    Buffer policy = {0};
    setting_print(setting_find(S("maxmemory-policy")), &policy);
    bool by_recency = strstr(buffer_text(&policy), "lru");
    buffer_free(&policy);
    return by_recency;
}

void record_key(RdbWriter *writer, const Object *object, bool with_idle_time) {
    if (object->has_deadline) {
        rdb_write_byte(writer, RDB_DEADLINE_MS);
        rdb_write_time(writer, object_deadline(object));
    }
    if (usage_mode & USAGE_FREQUENCY) {
        rdb_write_byte(writer, RDB_FREQUENCY);
        rdb_write_byte(writer, usage_frequency(object, clock_now()));
    } else if (with_idle_time) {
        rdb_write_byte(writer, RDB_IDLE);
        rdb_write_length(writer, (uint64_t)usage_idle_seconds(object, clock_now()));
    }
    rdb_write_byte(writer, rdb_type_of(object));
    rdb_write_string(writer, object_key(object));
}

void record_ending(RdbWriter *writer, bool with_checksum) {
    rdb_write_byte(writer, RDB_END);
    uint64_t crc = with_checksum ? rdb_written_crc(writer) : 0;
    rdb_write_fixed(writer, crc, sizeof crc);
    rdb_flush(writer);
}
