#include "persist/key_parser.h"

#include <inttypes.h>

#include "base/words.h"
#include "keyspace/usage.h"
#include "persist/values.h"
#include "types/string.h"

enum { LONGEST_QUOTED_KEY = 200 };

#define KEY_REPEATED "the key has come twice"

static const Preface no_preface = {NO_DEADLINE, -1, -1};

KeyParser *key_parser_new(RdbReader reader, KeyDestination destination, int64_t now) {
    KeyParser *parser = NEW(KeyParser);
    parser->reader = reader;
    parser->destination = destination;
    parser->now = now;
    parser->preface = no_preface;
    parser->stager.staging = destination.staging;
    parser->taker.census = destination.census;
    if (destination.census) parser->reader.census = &parser->taker;
    return parser;
}

static void note_failure(KeyOutcome *outcome, uint64_t offset, const Slice *key, Slice reason) {
    Buffer *text = &outcome->failure;
    if (text->length && outcome->failed_at <= offset) return;
    outcome->failed_at = offset;
    text->length = 0;
    buffer_printf(text, "at offset %" PRIu64, offset);
    if (key) {
        buffer_append(text, S(", key "));
        words_quote(text, slice_head(*key, LONGEST_QUOTED_KEY));
    }
    buffer_printf(text, ": %.*s", SLICE_PRINT(reason));
}

void key_parser_finish(KeyParser *parser, KeyOutcome *outcome) {
    RdbReader *reader = &parser->reader;
    const StagedKey *duplicate = &parser->stager.duplicate;
    stager_settle(&parser->stager);
    if (reader->census) census_hand_in(reader->census);
    if (duplicate->object) {
        Slice key = object_key(duplicate->object);
        note_failure(outcome, duplicate->offset, &key, S(KEY_REPEATED));
        object_free(duplicate->object);
    }
    if (reader->failed) {
        Slice key = buffer_slice(&parser->key);
        note_failure(outcome, reader->failed_at, parser->in_value ? &key : NULL,
                     buffer_slice(&reader->reason));
    }
    for (ObjectType type = 0; type < OBJECT_TYPES; type++) {
        outcome->by_type[type] += parser->by_type[type];
        outcome->kept += parser->by_type[type];
    }
    outcome->with_deadline += parser->with_deadline;
    outcome->expired += parser->expired;
    rdb_reader_free(reader);
    buffer_free(&parser->key);
    mem_free(parser);
}

void key_parser_select(KeyParser *parser, size_t db, Database *database) {
    parser->db = db;
    stager_select(&parser->stager, database);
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

static void stage(KeyParser *parser, Object *object, const Preface *preface) {
    if (parser->destination.only_names) {
        Object *name = string_new(object_key(object), S(""), NO_DEADLINE);
        object_free(object);
        object = name;
    }
    usage_start(object, parser->now);
    if (preface->idle_seconds >= 0) {
        usage_set_idle_seconds(object, parser->now, preface->idle_seconds);
    }
    if (preface->frequency >= 0) {
        usage_set_frequency(object, parser->now, (unsigned)preface->frequency);
    }
    stager_add(&parser->stager, object, rdb_offset(&parser->reader));
}

static void keep_key(KeyParser *parser, Object *object, const Preface *preface) {
    parser->by_type[object->type]++;
    parser->with_deadline += object->has_deadline;
    if (!parser->reader.census) {
        stage(parser, object, preface);
        return;
    }
    /* The groups of collections are their offsets, so those of databases count from the top. */
    if (!census_note(&parser->taker, UINT64_MAX - parser->db, object_key(object))) {
        rdb_fail(&parser->reader, KEY_REPEATED);
    }
    object_free(object);
}

static void read_key(KeyParser *parser, unsigned type) {
    RdbReader *reader = &parser->reader;
    Preface preface = parser->preface;
    parser->preface = no_preface;
    Slice key = rdb_read_kept(reader, &parser->key);
    parser->in_value = !reader->failed;
    if (preface.has_module_data) rdb_refuse(reader, "a module's metadata");
    Object *object = rdb_read_value(reader, type, key, preface.deadline);
    if (reader->failed) return;
    if (object && !(object->has_deadline && preface.deadline < reader->expired_before)) {
        keep_key(parser, object, &preface);
    } else {
        parser->expired++;
        if (object) object_free(object);
    }
    parser->in_value = reader->failed;
}

/* Returns false for an opcode of another kind. */
static ALWAYS_INLINE bool read_preface(RdbReader *reader, unsigned opcode, Preface *preface) {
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
    case RDB_REDIS_KEY_METADATA:
        if (reader->version == RDB_VALKEY) rdb_refuse(reader, "a cluster's unfinished slot import");
        skip_key_metadata(reader);
        preface->has_module_data = true;
        break;
    default: return false;
    }
    preface->begun = true;
    return true;
}

void key_parser_read(KeyParser *parser, unsigned opcode) {
    if (!read_preface(&parser->reader, opcode, &parser->preface)) read_key(parser, opcode);
}

Slice key_parser_look_ahead(const KeyParser *parser, size_t most) {
    Slice ahead = slice_head(rdb_unread(&parser->reader), parser->preface.begun ? 0 : most);
    RdbReader scout = rdb_reader_of_bytes(ahead, parser->reader.version);
    size_t whole = 0;
    for (Preface ignored; rdb_unread(&scout).length;) {
        unsigned opcode = rdb_read_byte(&scout);
        if (read_preface(&scout, opcode, &ignored)) continue;
        if (!rdb_skip_key(&scout, opcode)) break;
        whole = rdb_offset(&scout);
    }
    rdb_reader_free(&scout);
    return slice_head(ahead, whole);
}
