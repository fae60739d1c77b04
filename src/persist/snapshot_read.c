/* Reading a snapshot, to load it or only to check it. */
#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/integer.h"
#include "base/words.h"
#include "config/persistence.h"
#include "notify/tracking.h"
#include "persist/libraries.h"
#include "persist/loading.h"
#include "persist/snapshot.h"
#include "persist/staging.h"
#include "persist/values.h"
#include "types/string.h"

enum { HEADER_LENGTH = 9, LONGEST_QUOTED_KEY = 200, MOST_CHECKED_DATABASES = 1 << 20 };

/* What the opcodes before a key have said of it. */
typedef struct Preface {
    int64_t deadline, idle_seconds, frequency; /* negative if not said */
    bool has_module_data;
} Preface;

static const Preface no_preface = {NO_DEADLINE, -1, -1};

typedef struct Reading {
    RdbReader reader;
    SnapshotLoad *load;
    bool only_checks; /* so it keeps the keys' names, to find duplicates, but not their values */
    int64_t now;
    Staging staging;
    SliceList libraries;
    Preface preface;
    Buffer key;
    bool in_value; /* of that key */
    bool had_checksum;
    size_t keys_by_type[OBJECT_TYPES], keys_with_deadline;
} Reading;

static SnapshotLoad last_load;

bool snapshot_has_signature(Slice start) {
    return slice_has_prefix(start, S("REDIS")) || slice_has_prefix(start, S("VALKE"));
}

static void read_header(RdbReader *reader) {
    Slice header = rdb_read_bytes(reader, HEADER_LENGTH);
    bool valkey = slice_has_prefix(header, S("VALKEY"));
    Slice signature = valkey ? S("VALKEY") : S("REDIS");
    uint64_t version;
    if (!slice_has_prefix(header, signature) ||
        !parse_uint64(slice_from(header, signature.length), &version)) {
        rdb_fail(reader, "this is not an RDB file");
    } else if (!rdb_is_readable((unsigned)version) || valkey != (version == RDB_VALKEY)) {
        rdb_fail(reader, "the format %.*s is unknown to this version of Brisk",
                 SLICE_PRINT(header));
    } else {
        reader->version = (unsigned)version;
    }
}

static void read_aux(Reading *reading) {
    RdbReader *reader = &reading->reader;
    SnapshotLabels *labels = &reading->load->labels;
    Slice name = rdb_read_kept(reader, &reader->held);
    Slice value = rdb_read_string(reader);
    int64_t number;
    if (slice_is(name, "repl-id") && value.length == REPLICATION_ID_LENGTH) {
        slice_copy(labels->replication.id, value);
        reader->expired_before = 0;
    } else if (!parse_int64(value, &number) || number < 0) {
        return;
    } else if (slice_is(name, "repl-offset")) {
        labels->replication.offset = (uint64_t)number;
    } else if (slice_is(name, "repl-stream-db") && number < database_count()) {
        labels->replication.db = (int)number;
    } else if (slice_is(name, "aof-base")) {
        labels->aof_base = number;
    }
}

static void read_select(Reading *reading) {
    uint64_t db = rdb_read_length(&reading->reader);
    int count = reading->only_checks ? MOST_CHECKED_DATABASES : database_count();
    if (db < (uint64_t)count) {
        staging_select(&reading->staging, db);
    } else {
        rdb_fail(&reading->reader, "it has a database %" PRIu64 ", but the setting databases is %d",
                 db, count);
    }
}

/* It can't be kept, but reading past it leads to the name of its key. */
static void skip_key_metadata(RdbReader *reader) {
    enum { END, SIGNED, UNSIGNED, FLOAT, DOUBLE, STRING };
    for (uint64_t classes = rdb_read_count(reader); classes && !reader->failed; classes--) {
        rdb_read_bytes(reader, sizeof(uint32_t));
        for (uint64_t tag; (tag = rdb_read_length(reader)) != END;) {
            if (tag == SIGNED || tag == UNSIGNED) {
                rdb_read_length(reader);
            } else if (tag == FLOAT || tag == DOUBLE) {
                rdb_read_bytes(reader, tag == FLOAT ? sizeof(float) : sizeof(double));
            } else if (tag == STRING) {
                rdb_read_string(reader);
            } else {
                rdb_fail(reader, "a module's data is damaged");
            }
        }
    }
}

static void keep_key(Reading *reading, Object *object, const Preface *preface) {
    reading->load->keys_loaded++;
    reading->keys_by_type[object->type]++;
    reading->keys_with_deadline += object->has_deadline;
    if (reading->only_checks) {
        Object *name = string_new(object_key(object), S(""), NO_DEADLINE);
        object_free(object);
        object = name;
    }
    usage_start(object, reading->now);
    if (preface->idle_seconds >= 0) {
        usage_set_idle_seconds(object, reading->now, preface->idle_seconds);
    }
    if (preface->frequency >= 0) {
        usage_set_frequency(object, reading->now, (unsigned)preface->frequency);
    }
    staging_add(&reading->staging, object);
}

static void read_key(Reading *reading, unsigned type) {
    RdbReader *reader = &reading->reader;
    Preface preface = reading->preface;
    reading->preface = no_preface;
    Slice key = rdb_read_kept(reader, &reading->key);
    reading->in_value = !reader->failed;
    if (preface.has_module_data) rdb_refuse(reader, "a module's metadata");
    Object *object = rdb_read_value(reader, type, key, preface.deadline);
    if (reader->failed) return;
    reading->in_value = false;
    if (object && !(object->has_deadline && preface.deadline < reader->expired_before)) {
        keep_key(reading, object, &preface);
    } else {
        reading->load->keys_expired++;
        if (object) object_free(object);
    }
}

static void read_record(Reading *reading, unsigned opcode) {
    RdbReader *reader = &reading->reader;
    Preface *preface = &reading->preface;
    switch (opcode) {
    case RDB_DEADLINE_MS: {
        int64_t deadline = rdb_read_time(reader);
        preface->deadline = MAX(deadline, 0);
        break;
    }
    case RDB_DEADLINE_SECONDS:
        preface->deadline =
            clock_from_unix((int64_t)rdb_read_fixed(reader, sizeof(uint32_t)) * MS_PER_SECOND);
        break;
    case RDB_IDLE: preface->idle_seconds = (int64_t)rdb_read_length(reader); break;
    case RDB_FREQUENCY: preface->frequency = rdb_read_byte(reader); break;
    case RDB_SELECT: read_select(reading); break;
    case RDB_DATABASE_SIZE:
        staging_expect(&reading->staging, rdb_plausible(reader, rdb_read_length(reader)));
        rdb_read_length(reader); /* how many have a deadline */
        break;
    case RDB_SLOT_INFO: /* the slot, its keys, and how many have a deadline */
        for (int i = 0; i < 3; i++) rdb_read_length(reader);
        break;
    case RDB_AUX: read_aux(reading); break;
    case RDB_LIBRARY: rdb_read_library(reader, &reading->libraries); break;
    case RDB_EARLY_FUNCTION: rdb_refuse(reader, "a function of a Redis 7.0 pre-release"); break;
    case RDB_MODULE_AUX: rdb_refuse_module(reader); break;
    case RDB_REDIS_KEY_METADATA:
        if (reader->version == RDB_VALKEY) rdb_refuse(reader, "a cluster's unfinished slot import");
        skip_key_metadata(reader);
        preface->has_module_data = true;
        break;
    default: read_key(reading, opcode);
    }
}

/* A writer that made no checksum leaves a zero. */
static void read_checksum(Reading *reading) {
    RdbReader *reader = &reading->reader;
    if (reader->failed || reader->version < RDB_FIRST_WITH_CHECKSUM) return;
    uint64_t actual = rdb_read_crc(reader);
    uint64_t stored = rdb_read_fixed(reader, sizeof stored);
    reading->had_checksum = stored && (persistence_settings.checksum || reading->only_checks);
    if (reading->had_checksum && stored != actual) rdb_fail(reader, "the checksum is wrong");
}

static void describe_failure(const Reading *reading, Buffer *error) {
    const RdbReader *reader = &reading->reader;
    const Object *duplicate = reading->staging.duplicate;
    buffer_printf(error, "%s, at offset %" PRIu64, reading->load->name, reader->failed_at);
    if (reading->in_value || duplicate) {
        Slice key = reading->in_value ? buffer_slice(&reading->key) : object_key(duplicate);
        buffer_append(error, S(", key "));
        words_quote(error, slice_head(key, LONGEST_QUOTED_KEY));
    }
    buffer_printf(error, ": %.*s", SLICE_PRINT(reader->reason));
}

static bool read_snapshot(Reading *reading, Source source, Buffer *error) {
    RdbReader *reader = &reading->reader;
    SnapshotLoad *load = reading->load;
    *load = (SnapshotLoad){load->name, load->keep_expired, load->surplus};
    *reader = rdb_reader_of_source(source);
    reading->now = clock_advance();
    reading->preface = no_preface;
    if (!load->keep_expired) reader->expired_before = reading->now;
    staging_select(&reading->staging, 0);

    read_header(reader);
    while (!reader->failed && !reading->staging.duplicate) {
        unsigned opcode = rdb_read_byte(reader);
        if (opcode == RDB_END) break;
        read_record(reading, opcode);
    }
    if (!reader->failed) staging_settle(&reading->staging);
    if (reading->staging.duplicate) rdb_fail(reader, "the key has come twice");
    read_checksum(reading);

    load->size = rdb_offset(reader);
    if (load->surplus) buffer_append(load->surplus, rdb_unread(reader));
    if (reader->failed) describe_failure(reading, error);
    return !reader->failed;
}

static void reading_free(Reading *reading) {
    rdb_free_libraries(&reading->libraries);
    staging_free(&reading->staging);
    buffer_free(&reading->key);
    rdb_reader_free(&reading->reader);
}

static bool load_libraries(const Reading *reading, LibraryPolicy policy, Buffer *error) {
    Buffer reason = {0};
    bool good =
        libraries_install(reading->libraries.items, reading->libraries.count, policy, &reason);
    if (!good) {
        buffer_printf(error, "%s: a function library does not load: %s", reading->load->name,
                      buffer_text(&reason));
    }
    buffer_free(&reason);
    return good;
}

static bool commit(Reading *reading, Buffer *error) {
    if (!load_libraries(reading, LIBRARIES_FLUSH, error)) return false;
    Scope *scope = this_executor->scope;
    scope_set_time(scope, clock_advance());
    staging_commit(&reading->staging, scope);
    tracking_flush();
    if (!this_executor->call) keyspace_hooks.finish(scope);
    last_load = *reading->load;
    last_load.name = NULL;
    last_load.surplus = NULL;
    return true;
}

bool snapshot_load(Source source, SnapshotLoad *load, Buffer *error) {
    Reading reading = {.load = load};
    bool loaded = read_snapshot(&reading, source, error) && commit(&reading, error);
    reading_free(&reading);
    return loaded;
}

const SnapshotLoad *snapshot_last_load(void) {
    return &last_load;
}

static ssize_t read_file(void *fd, char *into, size_t most) {
    ssize_t received;
    while ((received = read(*(const int *)fd, into, most)) < 0 && errno == EINTR) continue;
    if (received > 0) loading_advance((uint64_t)received);
    return received;
}

static Source source_of_file(int *fd) {
    struct stat status;
    lseek(*fd, 0, SEEK_SET);
    posix_fadvise(*fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    return (Source){read_file, fd, fstat(*fd, &status) == 0 ? (uint64_t)status.st_size : 0};
}

bool snapshot_load_file(int fd, SnapshotLoad *load, Buffer *error) {
    bool loaded = snapshot_load(source_of_file(&fd), load, error);
    lseek(fd, (off_t)load->size, SEEK_SET);
    return loaded;
}

static void describe_contents(const Reading *reading, Buffer *report) {
    const SnapshotLoad *load = reading->load;
    buffer_printf(report, "%s: a sound snapshot of %" PRIu64 " bytes, RDB version %u, %s\n",
                  load->name, load->size, reading->reader.version,
                  reading->had_checksum ? "checksum correct" : "no checksum");
    buffer_printf(report, "keys: %zu\n", load->keys_loaded);
    for (ObjectType type = 0; type < OBJECT_TYPES; type++) {
        size_t count = reading->keys_by_type[type];
        if (count) buffer_printf(report, "  %s: %zu\n", object_type_name(type), count);
    }
    buffer_printf(report, "keys with an expiry: %zu\nfunction libraries: %zu\n",
                  reading->keys_with_deadline, reading->libraries.count);
    const ReplicationPoint *point = &load->labels.replication;
    if (*point->id) {
        buffer_printf(report, "replication: %s at offset %" PRIu64 "\n", point->id, point->offset);
    }
}

bool snapshot_check_file(int fd, const char *name, Buffer *report) {
    SnapshotLoad load = {name, .keep_expired = true};
    Reading reading = {.load = &load, .only_checks = true};
    bool sound = read_snapshot(&reading, source_of_file(&fd), report) &&
                 load_libraries(&reading, LIBRARIES_TRY, report);
    if (sound) {
        describe_contents(&reading, report);
    } else {
        buffer_append_byte(report, '\n');
    }
    reading_free(&reading);
    lseek(fd, (off_t)load.size, SEEK_SET);
    return sound;
}

bool snapshot_check(const char *path, Buffer *report) {
    int fd = open(path, O_RDONLY | O_CLOEXEC);
    if (fd < 0) {
        buffer_printf(report, "%s: %s\n", path, strerror(errno));
        return false;
    }
    bool sound = snapshot_check_file(fd, path, report);
    close(fd);
    return sound;
}
