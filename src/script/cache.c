#include "script/cache.h"

#include "script/sandbox.h"

enum { MOST_EVICTABLE = 500 };

typedef struct DigestEntry {
    MapEntry digest;
    Script *script;
} DigestEntry;

static Vm vm = {GAUGE_EVAL_VM_BYTES, "@user_script"};

/* Looking a script up by its text spares EVAL the digest, which costs far more than a hash. */
static Map by_source, by_digest;
static ListNode evictable; /* the least recently used first */
static size_t evictable_count;

static Slice digest_of(const Script *script) {
    return (Slice){script->digest, SHA1_DIGITS};
}

static void account(const Script *script, int64_t sign) {
    size_t bytes = mem_size(script) + mem_size(map_find(&by_digest, digest_of(script)));
    gauge_add(GAUGE_EVAL_SCRIPT_BYTES, sign * (int64_t)bytes);
    gauge_add(GAUGE_CACHED_SCRIPTS, sign);
}

static void make_permanent(Script *script) {
    evictable_count -= list_is_linked(&script->recency);
    list_remove(&script->recency);
}

static void evict_oldest(void) {
    Script *script = CONTAINER_OF(list_pop(&evictable), Script, recency);
    evictable_count--;
    account(script, -1);
    luaL_unref(vm.lua, LUA_REGISTRYINDEX, script->routine.function);
    map_delete(&by_digest, map_find(&by_digest, digest_of(script)));
    map_delete(&by_source, script);
    counter_add(COUNT_EVICTED_SCRIPTS, 1);
}

/* The list after "flags=". */
static bool parse_flags(Slice list, unsigned *flags, Buffer *error) {
    for (bool more = list.length > 0; more;) {
        const char *comma = memchr(list.data, ',', list.length);
        Slice name = comma ? slice_head(list, (size_t)(comma - list.data)) : list;
        unsigned flag = script_flag_named(name);
        if (!flag) {
            buffer_printf(error, "ERR Unexpected flag in script shebang: %.*s", SLICE_PRINT(name));
            return false;
        }
        *flags |= flag;
        more = comma != NULL;
        list = slice_from(list, name.length + more);
    }
    return true;
}

static bool parse_options(const Shebang *shebang, unsigned *flags, Buffer *error) {
    const Slice prefix = S("flags=");
    for (size_t i = 0; i < shebang->option_count; i++) {
        Slice option = shebang->options[i];
        if (!slice_has_prefix(option, prefix)) {
            buffer_printf(error, "ERR Unknown lua shebang option: %.*s", SLICE_PRINT(option));
            return false;
        }
        if (!parse_flags(slice_from(option, prefix.length), flags, error)) return false;
    }
    if (slice_is(shebang->engine, "lua")) return true;
    buffer_printf(error, "ERR Could not find scripting engine '%.*s'",
                  SLICE_PRINT(shebang->engine));
    return false;
}

static bool compile(Slice source, Routine *routine, Buffer *error) {
    *routine = (Routine){&vm};
    Shebang shebang;
    switch (shebang_read(source, &shebang)) {
    case SHEBANG_ABSENT: routine->flags = SCRIPT_UNDECLARED; break;
    case SHEBANG_ENDLESS: buffer_append(error, S("ERR Invalid script shebang")); return false;
    case SHEBANG_GARBLED:
        buffer_append(error, S("ERR Invalid engine in script shebang"));
        return false;
    case SHEBANG_READ:
        source = shebang.code;
        bool understood = parse_options(&shebang, &routine->flags, error);
        shebang_free(&shebang);
        if (!understood) return false;
    }
    sandbox_open(&vm);
    routine->function = vm_compile(&vm, source, "ERR Error compiling script (new function)", error);
    return routine->function != LUA_NOREF;
}

static NOINLINE Script *add_script(Reply *reply, Slice source, bool to_stay) {
    Routine routine;
    Buffer error = {0};
    if (!compile(source, &routine, &error)) {
        reply_error_slice(reply, buffer_slice(&error));
        buffer_free(&error);
        return NULL;
    }
    Script *script = map_add(&by_source, source, sizeof *script);
    script->routine = routine;
    /* Two texts can be made to share a digest, and the later is then no script of its own. */
    DigestEntry *entry = map_obtain(&by_digest, sha1_text(script->digest, source), sizeof *entry);
    if (entry->script) {
        luaL_unref(vm.lua, LUA_REGISTRYINDEX, routine.function);
        map_delete(&by_source, script);
        reply_error(reply, "ERR A different script has the same SHA-1 digest");
        return NULL;
    }
    entry->script = script;
    account(script, 1);
    if (to_stay) return script;
    list_append(&evictable, &script->recency);
    if (++evictable_count > MOST_EVICTABLE) evict_oldest();
    return script;
}

const Script *script_obtain(Reply *reply, Slice source, bool to_stay) {
    Script *script = map_find(&by_source, source);
    if (UNLIKELY(!script)) return add_script(reply, source, to_stay);
    if (to_stay) make_permanent(script);
    script_touch(script);
    return script;
}

Script *script_find(Slice digest) {
    if (digest.length != SHA1_DIGITS) return NULL;
    const DigestEntry *entry = map_find(&by_digest, digest);
    if (UNLIKELY(!entry)) {
        char lower[SHA1_DIGITS];
        for (size_t i = 0; i < SHA1_DIGITS; i++) lower[i] = ascii_lower(digest.data[i]);
        entry = map_find(&by_digest, (Slice){lower, SHA1_DIGITS});
    }
    return entry ? entry->script : NULL;
}

void script_touch(Script *script) {
    if (!list_is_linked(&script->recency)) return;
    list_remove(&script->recency);
    list_append(&evictable, &script->recency);
}

void scripts_flush(void) {
    map_free(&by_source, NULL);
    map_free(&by_digest, NULL);
    evictable = (ListNode){0};
    evictable_count = 0;
    vm_close(&vm);
    gauge_set(GAUGE_EVAL_SCRIPT_BYTES, 0);
    gauge_set(GAUGE_CACHED_SCRIPTS, 0);
}
