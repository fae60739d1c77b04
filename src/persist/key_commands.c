#include "persist/key_commands.h"

#include "base/real.h"
#include "persist/payload.h"
#include "resp/header.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/string.h"
#include "types/zset.h"

enum { ELEMENTS_PER_COMMAND = 64 };

static void write_header(RdbWriter *writer, char marker, size_t number) {
    char *room = buffer_reserve(&writer->bytes, HEADER_ROOM);
    writer->bytes.length += (size_t)(header_write(room, marker, number) - room);
}

static void write_argument(RdbWriter *writer, Slice argument) {
    write_header(writer, '$', argument.length);
    rdb_write_raw(writer, argument);
    buffer_append(&writer->bytes, S("\r\n"));
}

/* A command, of which `more` arguments are still to come. */
#define BEGIN(writer, more, ...)                                                                   \
    do {                                                                                           \
        const Slice arguments[] = {__VA_ARGS__};                                                   \
        write_header(writer, '*', COUNT_OF(arguments) + (more));                                   \
        for (size_t i = 0; i < COUNT_OF(arguments); i++) write_argument(writer, arguments[i]);     \
    } while (0)

#define UNIX_TEXT(deadline) INTEGER_TEXT(MAX(clock_to_unix(deadline), 1))

void key_commands_select(RdbWriter *writer, int db) {
    BEGIN(writer, 0, S("SELECT"), INTEGER_TEXT(db));
}

/* Cuts a collection's elements into commands. */
typedef struct Parts {
    RdbWriter *writer;
    Slice command, key;
    size_t left, width; /* elements, and the arguments of each */
    size_t room;        /* in the command that has been begun */
} Parts;

/* Makes room for one more element. False after the last, or if writing has failed. */
static bool next_element(Parts *parts) {
    if (!parts->left || parts->writer->error) return false;
    if (!parts->room) {
        parts->room = MIN(parts->left, ELEMENTS_PER_COMMAND);
        BEGIN(parts->writer, parts->room * parts->width, parts->command, parts->key);
    }
    parts->room--;
    parts->left--;
    return true;
}

static void write_list(RdbWriter *writer, const Object *list) {
    Parts parts = {writer, S("RPUSH"), object_key(list), list_length(list), 1};
    ListWalk walk = list_walk(list, 0, LIST_HEAD);
    while (next_element(&parts)) write_argument(writer, list_step(&walk));
}

static void write_set(RdbWriter *writer, const Object *set) {
    Parts parts = {writer, S("SADD"), object_key(set), set_size(set), 1};
    SetWalk walk = set_walk(set);
    for (Slice member; set_next(&walk, &member) && next_element(&parts);)
        write_argument(writer, member);
}

static void write_zset(RdbWriter *writer, const Object *zset) {
    Parts parts = {writer, S("ZADD"), object_key(zset), zset_length(zset), 2};
    ZsetWalk walk = zset_walk(zset);
    for (ZsetEntry entry; zset_next(&walk, &entry) && next_element(&parts);) {
        write_argument(writer, DOUBLE_TEXT(entry.score));
        write_argument(writer, entry.member);
    }
}

static void write_hash(RdbWriter *writer, const Object *hash) {
    Parts parts = {writer, S("HSET"), object_key(hash), hash_length(hash), 2};
    HashWalk walk = hash_walk(hash);
    Field field;
    while (hash_next(&walk, &field) && next_element(&parts)) {
        write_argument(writer, field.name);
        write_argument(writer, field.value);
    }
    if (hash_next_timer(hash) == NO_DEADLINE) return;
    for (walk = hash_walk(hash); !writer->error && hash_next(&walk, &field);) {
        if (field.deadline == NO_DEADLINE) continue;
        BEGIN(writer, 0, S("HPEXPIREAT"), parts.key, UNIX_TEXT(field.deadline), S("FIELDS"), S("1"),
              field.name);
    }
}

static void write_payload(RdbWriter *writer, const Object *object) {
    Buffer payload = payload_of(object);
    BEGIN(writer, 0, S("RESTORE"), object_key(object), S("0"), buffer_slice(&payload));
    buffer_free(&payload);
}

void key_commands_write(RdbWriter *writer, const Object *object) {
    Slice key = object_key(object);
    switch (object->type) {
    case TYPE_STRING: BEGIN(writer, 0, S("SET"), key, string_value(object)); break;
    case TYPE_LIST: write_list(writer, object); break;
    case TYPE_SET: write_set(writer, object); break;
    case TYPE_ZSET: write_zset(writer, object); break;
    case TYPE_HASH: write_hash(writer, object); break;
    default: write_payload(writer, object);
    }
    if (object->has_deadline)
        BEGIN(writer, 0, S("PEXPIREAT"), key, UNIX_TEXT(object_deadline(object)));
}
