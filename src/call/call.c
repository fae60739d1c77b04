#include "call/call.h"

void call_fail_arity(Call *call) {
    reply_errorf(call->reply, "ERR wrong number of arguments for '%s' command",
                 call->command->name);
}

void call_fail_subcommand(Call *call) {
    char container[32] = "";
    Slice name = slice_head(call->argv[0], sizeof container - 1);
    for (size_t i = 0; i < name.length; i++) container[i] = ascii_upper(name.data[i]);
    reply_errorf(call->reply,
                 "ERR unknown subcommand or wrong number of arguments for '%.*s'. Try %s HELP.",
                 SLICE_PRINT(slice_head(call->argv[1], 128)), container);
}

static ALWAYS_INLINE ObjectRef look_up(const Call *call, Slice name) {
    uint64_t hash = name.data == call->probe.name.data ? call->probe.ref.hash : key_hash(name);
    return key_look_up(call->scope, call->scope->db, name, hash);
}

NOINLINE ObjectRef call_look_up(const Call *call, Slice name) {
    return look_up(call, name);
}

const Object *call_find(Call *call, Slice name) {
    ObjectRef found = call_has_found(call, name) ? call->probe.ref : look_up(call, name);
    audit_opened(call->scope->db, name, found);
    if (found.object && key_read_plainly(call->scope, found.object)) return found.object;
    Key key;
    key_open_found(&key, call->scope, call->scope->db, name, found, KEY_READ);
    return key.object;
}

void call_open_any(Call *call, Key *key, Slice name, KeyIntent intent) {
    call_open_inline(call, key, name, intent);
}

bool call_read(Call *call, Key *key, Slice name, ObjectType type) {
    call_open_inline(call, key, name, KEY_READ);
    return call_expect_type(call, key, type);
}

bool call_write(Call *call, Key *key, Slice name, ObjectType type) {
    call_open_inline(call, key, name, KEY_WRITE);
    return call_expect_type(call, key, type);
}

bool call_open(Call *call, Key *key, Slice name, ObjectType type, KeyIntent intent) {
    call_open_any(call, key, name, intent);
    return call_expect_type(call, key, type);
}

/* Those of `audience` that a script lets hear of its command. */
static Audience narrow(Scope *scope, Audience audience) {
    if (LIKELY(!scope->withheld)) return audience;
    batch_split(&scope->batch);
    return audience & ~(unsigned)scope->withheld;
}

void call_replicate_as(Call *call, const Slice *argv, size_t argc) {
    Scope *scope = call->scope;
    call->flags |= CALL_REWRITTEN;
    if (!journal_is_read()) return;
    batch_add_command(&scope->batch, scope->db, narrow(scope, FOR_ALL), argv, argc);
    scope->effects |= EFFECT_RECORDED;
}

void call_record(Call *call, int db, Audience audience) {
    Scope *scope = call->scope;
    audience = narrow(scope, audience);
    if (call->raw.length && !(call->flags & CALL_INLINE)) {
        batch_add_encoded(&scope->batch, db, audience, call->raw);
    } else {
        batch_add_command(&scope->batch, db, audience, call->argv, call->argc);
    }
    scope->effects |= EFFECT_RECORDED;
}
