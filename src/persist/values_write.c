/* Values to their RDB encodings. Streams have a file of their own. */
#include "persist/libraries.h"
#include "persist/values.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/string.h"
#include "types/zset.h"

RdbType rdb_type_of(const Object *object) {
    static const RdbType types[OBJECT_TYPES] = {
        [TYPE_STRING] = RDB_STRING, [TYPE_LIST] = RDB_LIST, [TYPE_SET] = RDB_SET,
        [TYPE_ZSET] = RDB_ZSET,     [TYPE_HASH] = RDB_HASH, [TYPE_STREAM] = RDB_STREAM,
    };
    bool timed = object->type == TYPE_HASH && hash_next_timer(object) != NO_DEADLINE;
    return timed ? RDB_VALKEY_HASH_TIMED : types[object->type];
}

static void write_list(RdbWriter *writer, const Object *list) {
    rdb_write_length(writer, list_length(list));
    ListWalk walk = list_walk(list, 0, LIST_HEAD);
    for (size_t left = list_length(list); left && !writer->error; left--)
        rdb_write_string(writer, list_step(&walk));
}

static void write_set(RdbWriter *writer, const Object *set) {
    rdb_write_length(writer, set_size(set));
    SetWalk walk = set_walk(set);
    for (Slice member; !writer->error && set_next(&walk, &member);)
        rdb_write_string(writer, member);
}

static void write_zset(RdbWriter *writer, const Object *zset) {
    rdb_write_length(writer, zset_length(zset));
    ZsetWalk walk = zset_walk(zset);
    for (ZsetEntry entry; !writer->error && zset_next(&walk, &entry);) {
        rdb_write_string(writer, entry.member);
        rdb_write_double(writer, entry.score);
    }
}

_Static_assert(NO_DEADLINE == -1, "as Valkey marks a field that has none");

static void write_hash(RdbWriter *writer, const Object *hash) {
    bool timed = rdb_type_of(hash) == RDB_VALKEY_HASH_TIMED;
    rdb_write_length(writer, hash_length(hash));
    HashWalk walk = hash_walk(hash);
    for (Field field; !writer->error && hash_next(&walk, &field);) {
        rdb_write_string(writer, field.name);
        rdb_write_string(writer, field.value);
        if (timed) rdb_write_time(writer, field.deadline);
    }
}

void rdb_write_value(RdbWriter *writer, const Object *object) {
    switch (object->type) {
    case TYPE_STRING: rdb_write_string(writer, string_value(object)); break;
    case TYPE_LIST: write_list(writer, object); break;
    case TYPE_SET: write_set(writer, object); break;
    case TYPE_ZSET: write_zset(writer, object); break;
    case TYPE_HASH: write_hash(writer, object); break;
    default: rdb_write_stream(writer, object);
    }
}

void rdb_write_libraries(RdbWriter *writer) {
    SliceList sources = {0};
    libraries_list(&sources);
    for (size_t i = 0; i < sources.count; i++) {
        rdb_write_byte(writer, RDB_LIBRARY);
        rdb_write_string(writer, sources.items[i]);
    }
    slice_list_free(&sources);
}
