/* Writing a snapshot while everything waits. */
#include <errno.h>

#include "base/log.h"
#include "config/persistence.h"
#include "keyspace/database.h"
#include "persist/file.h"
#include "persist/records.h"

static void write_database(RdbWriter *writer, int db) {
    DatabaseTotals totals = database_totals(db);
    if (!totals.keys) return;
    bool with_idle_time = records_need_idle_times();
    record_selection(writer, db, (DatabaseSize){totals.keys, totals.with_deadline});
    for (size_t i = 0; i < partition_count && !writer->error; i++) {
        TableWalk walk = {.table = &databases[db]->shards[i].table};
        for (const Object *object; (object = table_next(&walk));) {
            record_key(writer, object, with_idle_time);
            rdb_write_value(writer, object);
        }
    }
}

bool snapshot_write(Sink sink, const SnapshotLabels *labels) {
    RdbWriter writer = {.sink = sink};
    record_opening(&writer, labels);
    if (labels->extent == SNAPSHOT_OF_ALL) {
        for (int db = 0; db < database_count(); db++) write_database(&writer, db);
    }
    record_ending(&writer, persistence_settings.checksum);
    rdb_writer_free(&writer);
    errno = writer.error;
    return !writer.error;
}

static bool write_to_file(void *file, Slice bytes) {
    return new_file_write(file, bytes);
}

bool snapshot_write_file(const char *path, const SnapshotLabels *labels) {
    NewFile file;
    if (new_file_open(&file, path, SNAPSHOT_TEMPORARY_TAG)) {
        if (!snapshot_write((Sink){write_to_file, &file}, labels)) {
            new_file_abandon(&file);
        } else if (new_file_commit(&file)) {
            return true;
        }
    }
    log_warning("Can't save %s: %s", path, strerror(errno));
    return false;
}
