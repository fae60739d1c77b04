/* One command as its handler sees it: arguments in, a reply out, and keys in between. The handler's
 * locks are held, and it deals with no sockets, statistics or journal. */
#pragma once

#include "call/command.h"
#include "keyspace/key.h"
#include "resp/reply.h"

enum CallFlags {
    CALL_INLINE = 1 << 0, /* `raw` is not the RESP of `argv` */
    CALL_IN_TRANSACTION = 1 << 1,
    CALL_IN_SCRIPT = 1 << 2,
    CALL_RETRY = 1 << 3,     /* it blocked, and a writer is now running it again */
    CALL_WAITING = 1 << 4,   /* it has blocked, or found nothing on a retry */
    CALL_REWRITTEN = 1 << 5, /* the handler has said how it replicates */
    CALL_FAILED = 1 << 6,    /* it has replied with an error */
    CALL_JOURNALED = 1 << 7, /* it may have left records */
    CALL_ABANDONED = 1 << 8, /* see call_abandon() */

    CALL_NESTED = CALL_IN_TRANSACTION | CALL_IN_SCRIPT | CALL_RETRY, /* under another's locks */
};

/* The lookup of a key, made in stages before its command runs; see dispatch/window.h. */
typedef struct Probe {
    Slice name; /* its data is NULL if there is no key */
    ObjectRef ref;
    uint64_t generation; /* if this is table_generation, `ref` has the key's object */
} Probe;

typedef struct Client Client;

struct Call {
    const Slice *argv; /* valid until the handler returns */
    size_t argc;
    Reply *reply;
    Scope *scope;
    Client *client;
    const Command *command;
    Slice raw; /* the bytes it arrived in, if it did */
    unsigned flags;
    uint32_t secrets; /* a bit for each argument to keep out of logs; the last is for the rest */
    Probe probe;      /* of its first key */
};

#define ERROR_SYNTAX "ERR syntax error"
#define ERROR_WRONG_TYPE "WRONGTYPE Operation against a key holding the wrong kind of value"
#define ERROR_NOT_INTEGER "ERR value is not an integer or out of range"
#define ERROR_NOT_FLOAT "ERR value is not a valid float"
#define ERROR_NO_KEY "ERR no such key"

/* Replies with the error and returns false, for `return call_fail(...)` in a step that may fail. */
static inline bool call_fail(Call *call, const char *message) {
    reply_error(call->reply, message);
    return false;
}

/* For an ALWAYS_TIMED handler that takes its own locks, and has neither replied nor changed
 * anything: has it run again behind the exclusive gate. Returns false. */
static inline bool call_abandon(Call *call) {
    call->flags |= CALL_ABANDONED;
    return false;
}

COLD void call_fail_arity(Call *call);

/* For a subcommand whose options make no sense. */
COLD void call_fail_subcommand(Call *call);

static ALWAYS_INLINE bool call_has_found(const Call *call, Slice name) {
    return LIKELY(call->probe.generation == table_generation && name.data == call->probe.name.data);
}

/* Does without the probe's result. */
ObjectRef call_look_up(const Call *call, Slice name);

/* Reads a key of any type in the selected database, as opening it with KEY_READ would. */
const Object *call_find(Call *call, Slice name);

/* The same for the first key, if the probe has it and it is a plain hit of this type. Otherwise it
 * does nothing and returns NULL. It makes no call, so its caller need save no registers. */
static ALWAYS_INLINE const Object *call_find_at_once(Call *call, ObjectType type) {
    Object *object = call->probe.ref.object;
    bool found = call->probe.generation == table_generation && object->type == type;
    if (found) audit_opened(call->scope->db, call->probe.name, call->probe.ref);
    return LIKELY(found && key_read_plainly(call->scope, object)) ? object : NULL;
}

/* Opens a key of any type in the selected database. */
static ALWAYS_INLINE void call_open_inline(Call *call, Key *key, Slice name, KeyIntent intent) {
    ObjectRef found = call_has_found(call, name) ? call->probe.ref : call_look_up(call, name);
    key_open_found(key, call->scope, call->scope->db, name, found, intent);
}

void call_open_any(Call *call, Key *key, Slice name, KeyIntent intent);

static inline bool call_expect_type(Call *call, const Key *key, ObjectType type) {
    return LIKELY(!key->object || key->object->type == type) || call_fail(call, ERROR_WRONG_TYPE);
}

/* Open a key that is of this type or absent. Otherwise they reply WRONGTYPE and return false. */
bool call_read(Call *call, Key *key, Slice name, ObjectType type);
bool call_write(Call *call, Key *key, Slice name, ObjectType type);
bool call_open(Call *call, Key *key, Slice name, ObjectType type, KeyIntent intent);

/* How a write replicates. One that changed something is forwarded as the bytes it arrived in,
 * unless the handler names other commands to send, one or several, or none. */

static inline bool call_replicates(void) {
    return journal_is_read();
}

void call_replicate_as(Call *call, const Slice *argv, size_t argc);

/* Its arguments are slices, and are evaluated only if the journal has a reader. */
#define REPLICATE_AS(call, ...)                                                                    \
    do {                                                                                           \
        if (call_replicates()) {                                                                   \
            const Slice record[] = {__VA_ARGS__};                                                  \
            call_replicate_as(call, record, COUNT_OF(record));                                     \
        }                                                                                          \
    } while (0)

static inline void call_replicate_nothing(Call *call) {
    call->flags |= CALL_REWRITTEN;
}

/* Adds the command, as it is, to the scope's records for that audience. */
void call_record(Call *call, int db, Audience audience);

/* Keeps an argument out of MONITOR and the command logs. */
static inline void call_hide(Call *call, size_t index) {
    call->secrets |= 1U << MIN(index, 31);
}

/* The argument as MONITOR and the command logs show it. */
static inline Slice call_shown(const Call *call, size_t index) {
    return call->secrets >> MIN(index, 31) & 1 ? S("(redacted)") : call->argv[index];
}
