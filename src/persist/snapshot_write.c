/* Writing a snapshot: a header, auxiliary fields, libraries, each database's keys, a checksum. */
#include <errno.h>

#include "base/integer.h"
#include "base/log.h"
#include "base/version.h"
#include "config/persistence.h"
#include "config/setting.h"
#include "keyspace/key.h"
#include "persist/child.h"
#include "persist/file.h"
#include "persist/snapshot.h"
#include "persist/values.h"

#define TEMPORARY_TAG "rdb"

bool snapshot_needs_valkey_format(void) {
    for (int db = 0; db < database_count(); db++) {
        if (database_totals(db).with_timers) return true;
    }
    return false;
}

static void write_aux(RdbWriter *writer, const char *name, Slice value) {
    rdb_write_byte(writer, RDB_AUX);
    rdb_write_string(writer, slice_of(name));
    rdb_write_string(writer, value);
}

static void write_header(RdbWriter *writer, const SnapshotLabels *labels) {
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
}

/* Idle times take room, so they are saved only where eviction goes by them. */
static bool evicts_by_recency(void) {
    Buffer policy = {0};
    setting_print(setting_find(S("maxmemory-policy")), &policy);
    bool by_recency = strstr(buffer_text(&policy), "lru");
    buffer_free(&policy);
    return by_recency;
}

static void write_key(RdbWriter *writer, const Object *object, bool with_idle_time) {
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
    rdb_write_value(writer, object);
}

static void write_database(RdbWriter *writer, int db, size_t *keys_done) {
    DatabaseTotals totals = database_totals(db);
    if (!totals.keys) return;
    bool with_idle_time = evicts_by_recency();
    rdb_write_byte(writer, RDB_SELECT);
    rdb_write_length(writer, (uint64_t)db);
    rdb_write_byte(writer, RDB_DATABASE_SIZE);
    rdb_write_length(writer, totals.keys);
    rdb_write_length(writer, totals.with_deadline);
    for (size_t i = 0; i < PARTITIONS && !writer->error; i++) {
        TableWalk walk = {.table = &databases[db]->shards[i].table};
        for (const Object *object; (object = table_next(&walk));) {
            write_key(writer, object, with_idle_time);
        }
        if (walk.table->count) child_report(*keys_done += walk.table->count);
    }
}

bool snapshot_write(Sink sink, const SnapshotLabels *labels) {
    RdbWriter writer = {.sink = sink};
    write_header(&writer, labels);
    if (labels->extent != SNAPSHOT_OF_NOTHING) rdb_write_libraries(&writer);
    size_t keys_done = 0;
    if (labels->extent == SNAPSHOT_OF_ALL) {
        for (int db = 0; db < database_count(); db++) write_database(&writer, db, &keys_done);
    }
    rdb_write_byte(&writer, RDB_END);
    uint64_t crc = persistence_settings.checksum ? rdb_written_crc(&writer) : 0;
    rdb_write_fixed(&writer, crc, sizeof crc);
    rdb_flush(&writer);
    rdb_writer_free(&writer);
    errno = writer.error;
    return !writer.error;
}

static bool write_to_file(void *file, Slice bytes) {
    return new_file_write(file, bytes);
}

bool snapshot_write_file(const char *path, const SnapshotLabels *labels) {
    NewFile file;
    if (new_file_open(&file, path, TEMPORARY_TAG)) {
        if (!snapshot_write((Sink){write_to_file, &file}, labels)) {
            new_file_abandon(&file);
        } else if (new_file_commit(&file)) {
            return true;
        }
    }
    log_warning("Can't save %s: %s", path, strerror(errno));
    return false;
}

void snapshot_remove_leftover(const char *path, pid_t child) {
    new_file_remove_leftover(path, TEMPORARY_TAG, child);
}
