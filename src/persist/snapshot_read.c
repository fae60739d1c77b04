/* Reading a snapshot, to load it or only to check it. */
#include "persist/snapshot_read.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/integer.h"
#include "config/persistence.h"
#include "executor/executor.h"
#include "notify/tracking.h"
#include "persist/libraries.h"
#include "persist/loading.h"
#include "persist/parser_pool.h"
#include "persist/slot_moves.h"
#include "persist/values.h"

enum { HEADER_LENGTH = 9, MOST_CHECKED_DATABASES = 1 << 20 };

struct StagedSnapshot {
    Staging staging;
    SliceList libraries;
    ListNode imports; /* of SlotMoves */
    Buffer open_slots;
    SnapshotLoad load;
    KeyOutcome keys;
    unsigned version;
    bool had_checksum;
};

/* One pass over a source. */
typedef struct Reading {
    Source source;
    size_t threads;
    bool only_checks; /* for a file that need not suit this server */
    Census *census;
    SnapshotLoad *load;
    StagedSnapshot *staged;
    KeyParser *parser;
    size_t unplaced_keys; /* of the selected database, that no slot has yet been sized for */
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

/* A peer in cluster mode says how many keys each slot has. It is only a hint. */
static void expect_slot(Reading *reading, uint64_t slot, uint64_t keys) {
    if (placement != PLACED_BY_SLOT || slot >= SLOT_COUNT || keys > reading->unplaced_keys) return;
    reading->unplaced_keys -= keys;
    stager_expect_in(&reading->parser->stager, slot, keys);
}

/* Valkey's form: "slot,keys," and further counts. */
static void read_slot_text(Reading *reading, Slice text) {
    uint64_t numbers[2];
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        const char *comma = text.length ? memchr(text.data, ',', text.length) : NULL;
        size_t length = comma ? (size_t)(comma - text.data) : 0;
        if (!parse_uint64(slice_head(text, length), &numbers[i])) return;
        text = slice_from(text, length + 1);
    }
    expect_slot(reading, numbers[0], numbers[1]);
}

/* Redis's: the slot, its keys, and how many have a deadline. */
static void read_slot_record(Reading *reading) {
    RdbReader *reader = &reading->parser->reader;
    uint64_t slot = rdb_read_length(reader);
    expect_slot(reading, slot, rdb_read_length(reader));
    rdb_read_length(reader);
}

static void read_aux(Reading *reading) {
    RdbReader *reader = &reading->parser->reader;
    SnapshotLabels *labels = &reading->load->labels;
    Slice name = rdb_read_kept(reader, &reader->held);
    Slice value = rdb_read_string(reader);
    int64_t number;
    if (slice_is(name, "repl-id") && value.length == REPLICATION_ID_LENGTH) {
        slice_copy(labels->replication.id, value);
        reader->expired_before = 0;
    } else if (slice_is(name, "slot-info")) {
        read_slot_text(reading, value);
    } else if (slice_is(name, "cluster-slot-states")) {
        buffer_append(&reading->staged->open_slots, value);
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

static void select_database(Reading *reading, uint64_t db) {
    int count = reading->only_checks ? MOST_CHECKED_DATABASES : database_count();
    if (db < (uint64_t)count) {
        key_parser_select(reading->parser, db, staging_database(&reading->staged->staging, db));
    } else {
        rdb_fail(&reading->parser->reader,
                 "it has a database %" PRIu64 ", but the setting %sdatabases is %d", db,
                 placement == PLACED_BY_SLOT ? "cluster-" : "", count);
    }
}

static void read_database_size(Reading *reading) {
    RdbReader *reader = &reading->parser->reader;
    size_t keys = rdb_plausible(reader, rdb_read_length(reader));
    reading->unplaced_keys = reading->census ? 0 : keys;
    stager_expect(&reading->parser->stager, reading->unplaced_keys);
    rdb_read_length(reader); /* how many have a deadline */
}

static void read_record(Reading *reading, unsigned opcode) {
    RdbReader *reader = &reading->parser->reader;
    if (opcode == RDB_VALKEY_SLOT_IMPORT && reader->version == RDB_VALKEY &&
        (placement == PLACED_BY_SLOT || reading->only_checks)) {
        slot_import_read(reader, &reading->staged->imports);
        return;
    }
    switch (opcode) {
    case RDB_SELECT: select_database(reading, rdb_read_length(reader)); break;
    case RDB_DATABASE_SIZE: read_database_size(reading); break;
    case RDB_SLOT_INFO: read_slot_record(reading); break;
    case RDB_AUX: read_aux(reading); break;
    case RDB_LIBRARY: rdb_read_library(reader, &reading->staged->libraries); break;
    case RDB_EARLY_FUNCTION: rdb_refuse(reader, "a function of a Redis 7.0 pre-release"); break;
    case RDB_MODULE_AUX: rdb_refuse_module(reader); break;
    default: key_parser_read(reading->parser, opcode);
    }
}

/* A writer that made no checksum leaves a zero. */
static void read_checksum(Reading *reading) {
    RdbReader *reader = &reading->parser->reader;
    if (reader->failed || reader->version < RDB_FIRST_WITH_CHECKSUM) return;
    uint64_t actual = rdb_read_crc(reader);
    uint64_t stored = rdb_read_fixed(reader, sizeof stored);
    bool counts = stored && (persistence_settings.checksum || reading->only_checks);
    if (counts && stored != actual) rdb_fail(reader, "the checksum is wrong");
    reading->staged->had_checksum = counts;
}

static void read_records(Reading *reading, ParserPool *pool) {
    KeyParser *parser = reading->parser;
    while (!key_parser_has_failed(parser) && !parser_pool_has_failed(pool)) {
        if (parser_pool_take(pool)) continue;
        unsigned opcode = rdb_read_byte(&parser->reader);
        if (opcode == RDB_END) {
            read_checksum(reading);
            return;
        }
        read_record(reading, opcode);
    }
}

/* A source may wait, or serve clients. */
static ssize_t read_without_settings(void *context, char *into, size_t most) {
    const Source *source = context;
    loading_release_settings();
    ssize_t received = source->read(source->context, into, most);
    int error = errno;
    loading_hold_settings();
    errno = error;
    return received;
}

static StagedSnapshot *read_snapshot(Reading reading, Buffer *error) {
    SnapshotLoad *load = reading.load;
    *load = (SnapshotLoad){load->name, load->keep_expired, load->surplus};
    StagedSnapshot *staged = reading.staged = NEW(StagedSnapshot);
    Source source = {read_without_settings, &reading.source, reading.source.size};
    KeyDestination destination = {&staged->staging, reading.only_checks, reading.census};
    reading.parser = key_parser_new(rdb_reader_of_source(source), destination, clock_advance());
    RdbReader *reader = &reading.parser->reader;
    if (!load->keep_expired) reader->expired_before = reading.parser->now;

    loading_hold_settings();
    select_database(&reading, 0);
    read_header(reader);
    ParserPool *pool = parser_pool_new(reading.parser, reading.threads - 1);
    read_records(&reading, pool);
    loading_release_settings();

    staged->version = reader->version;
    load->size = rdb_offset(reader);
    if (load->surplus) buffer_append(load->surplus, rdb_unread(reader));
    parser_pool_finish(pool, &staged->keys);
    key_parser_finish(reading.parser, &staged->keys);
    load->keys_loaded = staged->keys.kept;
    load->keys_expired = staged->keys.expired;
    staged->load = *load;
    if (!staged->keys.failure.length) return staged;
    buffer_printf(error, "%s, %s", load->name, buffer_text(&staged->keys.failure));
    snapshot_discard(staged);
    return NULL;
}

StagedSnapshot *snapshot_stage(Source source, size_t threads, SnapshotLoad *load, Buffer *error) {
    return read_snapshot((Reading){source, threads, .load = load}, error);
}

StagedSnapshot *snapshot_verify(Source source, void (*rewind)(void *context), size_t threads,
                                SnapshotLoad *load, Buffer *error) {
    Reading reading = {source, threads, .census = census_new(), .load = load};
    StagedSnapshot *staged = read_snapshot(reading, error);
    if (staged && !census_compare(reading.census)) {
        buffer_printf(error, "%s can't be verified: %s", load->name, strerror(errno));
        snapshot_discard(staged);
        staged = NULL;
    } else if (staged && census_has_suspects(reading.census)) {
        snapshot_discard(staged);
        rewind(source.context);
        reading.threads = 1;
        staged = read_snapshot(reading, error);
    }
    census_free(reading.census);
    return staged;
}

void snapshot_discard(StagedSnapshot *staged) {
    rdb_free_libraries(&staged->libraries);
    slot_moves_free(&staged->imports);
    buffer_free(&staged->open_slots);
    staging_free(&staged->staging);
    buffer_free(&staged->keys.failure);
    mem_free(staged);
}

static bool load_libraries(const StagedSnapshot *staged, LibraryPolicy policy, Buffer *error) {
    Buffer reason = {0};
    bool good =
        libraries_install(staged->libraries.items, staged->libraries.count, policy, &reason);
    if (!good) {
        buffer_printf(error, "%s: a function library does not load: %s", staged->load.name,
                      buffer_text(&reason));
    }
    buffer_free(&reason);
    return good;
}

bool snapshot_install_libraries(const StagedSnapshot *staged, Buffer *error) {
    return load_libraries(staged, LIBRARIES_FLUSH, error);
}

static void replace_databases(Staging *staging) {
    Scope *scope = this_executor->scope;
    scope_set_time(scope, clock_advance());
    staging_commit(staging, scope);
    tracking_flush();
    if (!this_executor->call) keyspace_hooks.finish(scope);
}

void snapshot_install_keys(StagedSnapshot *staged) {
    replace_databases(&staged->staging);
    if (slot_imports_loaded) slot_imports_loaded(&staged->imports);
    last_load = staged->load;
    last_load.name = NULL;
    last_load.surplus = NULL;
}

Slice snapshot_open_slots(const StagedSnapshot *staged) {
    return buffer_slice(&staged->open_slots);
}

void snapshot_install_nothing(void) {
    replace_databases(&(Staging){0});
}

bool snapshot_load(Source source, SnapshotLoad *load, Buffer *error) {
    StagedSnapshot *staged = snapshot_stage(source, executor_count(), load, error);
    if (!staged) return false;
    bool loaded = snapshot_install_libraries(staged, error);
    if (loaded) snapshot_install_keys(staged);
    snapshot_discard(staged);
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

static void describe_contents(const StagedSnapshot *staged, Buffer *report) {
    const SnapshotLoad *load = &staged->load;
    buffer_printf(report, "%s: a sound snapshot of %" PRIu64 " bytes, RDB version %u, %s\n",
                  load->name, load->size, staged->version,
                  staged->had_checksum ? "checksum correct" : "no checksum");
    buffer_printf(report, "keys: %zu\n", load->keys_loaded);
    for (ObjectType type = 0; type < OBJECT_TYPES; type++) {
        size_t count = staged->keys.by_type[type];
        if (count) buffer_printf(report, "  %s: %zu\n", object_type_name(type), count);
    }
    buffer_printf(report, "keys with an expiry: %zu\nfunction libraries: %zu\n",
                  staged->keys.with_deadline, staged->libraries.count);
    const ReplicationPoint *point = &load->labels.replication;
    if (*point->id) {
        buffer_printf(report, "replication: %s at offset %" PRIu64 "\n", point->id, point->offset);
    }
}

bool snapshot_check_file(int fd, const char *name, Buffer *report) {
    SnapshotLoad load = {name, .keep_expired = true};
    Reading reading = {source_of_file(&fd), .threads = 1, .only_checks = true, .load = &load};
    StagedSnapshot *staged = read_snapshot(reading, report);
    bool sound = staged && load_libraries(staged, LIBRARIES_TRY, report);
    if (sound) {
        describe_contents(staged, report);
    } else {
        buffer_append_byte(report, '\n');
    }
    if (staged) snapshot_discard(staged);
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
