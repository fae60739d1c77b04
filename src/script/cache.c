#include "script/cache.h"

#include "base/hashing.h"
#include "base/lock.h"
#include "config/network.h"
#include "executor/executor.h"
#include "script/confinement.h"
#include "script/sandbox.h"
#include "script/sha1.h"

enum { MOST_EVICTABLE = 500, FEWEST_WORTH_WEEDING = 64 };

/* It lasts while it is listed, or some worker has it compiled. */
typedef struct Script {
    HeapNode rank; /* by `used_at` as last seen; outside if it is to stay */
    _Atomic int64_t used_at;
    _Atomic bool evicted;
    size_t references;
    char digest[SHA1_DIGITS];
    size_t length;
    char source[];
} Script;

typedef struct Compiled {
    Script *script;
    Routine routine;
} Compiled;

typedef struct WorkerCache {
    Vm vm;
    /* Looking a script up by its text spares EVAL the digest, which costs far more than a hash. */
    Table by_source, by_digest;
    size_t weeded_to; /* how many were left when the evicted ones last went */
} CACHE_ALIGNED WorkerCache;

static struct {
    Lock lock;
    Table by_digest;
    Heap evictable;
} CACHE_ALIGNED shared;

/* The clock of recency. It moves only when a script is added, so in between, using one again writes
 * nothing that is shared. */
static CACHE_ALIGNED _Atomic int64_t era;

static WorkerCache caches[MOST_WORKERS];

static Slice digest_of(const void *script) {
    return (Slice){((const Script *)script)->digest, SHA1_DIGITS};
}

static Slice source_of(const Script *script) {
    return (Slice){script->source, script->length};
}

static Slice digest_of_compiled(const void *compiled) {
    return digest_of(((const Compiled *)compiled)->script);
}

static Slice source_of_compiled(const void *compiled) {
    return source_of(((const Compiled *)compiled)->script);
}

static void *find(const Table *table, Slice name, TableKeyOf name_of) {
    return table_find(table, hash_bytes(name), name, name_of);
}

static void insert(Table *table, void *item, TableKeyOf name_of) {
    table_insert(table, hash_bytes(name_of(item)), item, name_of);
}

static void take_out(Table *table, const void *item, TableKeyOf name_of) {
    table_remove(table, hash_bytes(name_of(item)), item, name_of);
}

static void *allocate(size_t size) {
    void *block = mem_alloc(size);
    gauge_add(GAUGE_EVAL_SCRIPT_BYTES, (int64_t)mem_size(block));
    return block;
}

static void deallocate(void *block) {
    gauge_add(GAUGE_EVAL_SCRIPT_BYTES, -(int64_t)mem_size(block));
    mem_free(block);
}

/* Compiling. */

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

static bool compile(Vm *vm, Slice source, Routine *routine, Buffer *error) {
    *routine = (Routine){vm};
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
    routine->needs_gate = vm->peers > 1 && placement != PLACED_BY_KEY && source_needs_gate(source);
    sandbox_open(vm);
    routine->function = vm_compile(vm, source, "ERR Error compiling script (new function)", error);
    return routine->function != LUA_NOREF;
}

/* The shared list. All of these need its lock, or the exclusive gate. */

static void release(void *item) {
    Script *script = item;
    if (--script->references == 0) deallocate(script);
}

static Script *find_listed(Slice digest) {
    if (digest.length != SHA1_DIGITS) return NULL;
    char lower[SHA1_DIGITS];
    for (size_t i = 0; i < SHA1_DIGITS; i++) lower[i] = ascii_lower(digest.data[i]);
    return find(&shared.by_digest, (Slice){lower, SHA1_DIGITS}, digest_of);
}

/* The caller gets the list's reference to it. */
static Script *evict_oldest(void) {
    for (;;) {
        Script *script = CONTAINER_OF(heap_lowest(&shared.evictable), Script, rank);
        int64_t ranked_at = script->rank.priority, used_at = script->used_at;
        heap_remove(&shared.evictable, &script->rank);
        if (used_at > ranked_at) {
            heap_insert(&shared.evictable, &script->rank, used_at);
            continue;
        }
        script->evicted = true;
        take_out(&shared.by_digest, script, digest_of);
        gauge_add(GAUGE_CACHED_SCRIPTS, -1);
        counter_add(COUNT_EVICTED_SCRIPTS, 1);
        return script;
    }
}

static Script *enlist(Slice source, Slice digest) {
    Script *script = allocate(sizeof *script + source.length);
    *script = (Script){.used_at = era + 1, .references = 1, .length = source.length};
    era += 2;
    slice_copy(script->digest, digest);
    slice_copy(script->source, source);
    insert(&shared.by_digest, script, digest_of);
    heap_insert(&shared.evictable, &script->rank, script->used_at);
    gauge_add(GAUGE_CACHED_SCRIPTS, 1);
    return script;
}

/* A worker's own. */

static WorkerCache *own_cache(void) {
    return &caches[this_executor->index];
}

static void release_unlocked(Script *script) {
    lock_acquire(&shared.lock);
    release(script);
    lock_release(&shared.lock);
}

static void drop(WorkerCache *cache, Compiled *compiled) {
    take_out(&cache->by_source, compiled, source_of_compiled);
    take_out(&cache->by_digest, compiled, digest_of_compiled);
    luaL_unref(cache->vm.lua, LUA_REGISTRYINDEX, compiled->routine.function);
    release_unlocked(compiled->script);
    deallocate(compiled);
}

static ALWAYS_INLINE Compiled *find_own(WorkerCache *cache, const Table *table, Slice name,
                                        TableKeyOf name_of) {
    Compiled *compiled = find(table, name, name_of);
    if (!compiled || LIKELY(!compiled->script->evicted)) return compiled;
    drop(cache, compiled);
    return NULL;
}

/* Drops what other workers have evicted, each time that the cache has doubled. */
static void weed(WorkerCache *cache) {
    if (cache->by_digest.count < MAX(2 * cache->weeded_to, FEWEST_WORTH_WEEDING)) return;
    SliceList evicted = {0};
    TableWalk walk = {.table = &cache->by_digest};
    for (const Compiled *compiled; (compiled = table_next(&walk));) {
        if (compiled->script->evicted) slice_list_append(&evicted, digest_of_compiled(compiled));
    }
    for (size_t i = 0; i < evicted.count; i++) {
        drop(cache, find(&cache->by_digest, evicted.items[i], digest_of_compiled));
    }
    slice_list_free(&evicted);
    cache->weeded_to = cache->by_digest.count;
}

static void drop_evicted(WorkerCache *cache, const Script *script) {
    find_own(cache, &cache->by_digest, digest_of(script), digest_of_compiled);
}

/* Takes over a reference to the script. */
static Compiled *adopt(WorkerCache *cache, Script *script, Routine routine) {
    weed(cache);
    drop_evicted(cache, script); /* an earlier one of the same digest */
    Compiled *compiled = allocate(sizeof *compiled);
    *compiled = (Compiled){script, routine};
    insert(&cache->by_source, compiled, source_of_compiled);
    insert(&cache->by_digest, compiled, digest_of_compiled);
    return compiled;
}

static bool compile_own(WorkerCache *cache, Slice source, Routine *routine, Buffer *error) {
    if (!cache->vm.lua) cache->vm = (Vm){GAUGE_EVAL_VM_BYTES, "@user_script", executor_count()};
    return compile(&cache->vm, source, routine, error);
}

/* Gives a reference to the listed script of this text. NULL if another text has its digest, as two
 * can be made to. */
static Script *share(WorkerCache *cache, Slice source, bool to_stay) {
    char digits[SHA1_DIGITS];
    Slice digest = sha1_text(digits, source);
    lock_acquire(&shared.lock);
    Script *script = find(&shared.by_digest, digest, digest_of);
    if (!script) {
        script = enlist(source, digest);
    } else {
        script->used_at = era;
    }
    if (slice_equal(source_of(script), source)) {
        script->references++;
        if (to_stay) heap_remove(&shared.evictable, &script->rank);
    } else {
        script = NULL;
    }
    Script *evicted = shared.evictable.count > MOST_EVICTABLE ? evict_oldest() : NULL;
    lock_release(&shared.lock);
    if (evicted) {
        drop_evicted(cache, evicted);
        release_unlocked(evicted);
    }
    return script;
}

static NOINLINE Compiled *add(WorkerCache *cache, Reply *reply, Slice source, bool to_stay) {
    Routine routine;
    Buffer error = {0};
    if (!compile_own(cache, source, &routine, &error)) {
        reply_error_slice(reply, buffer_slice(&error));
        buffer_free(&error);
        return NULL;
    }
    Script *script = share(cache, source, to_stay);
    if (script) return adopt(cache, script, routine);
    luaL_unref(cache->vm.lua, LUA_REGISTRYINDEX, routine.function);
    reply_error(reply, "ERR A different script has the same SHA-1 digest");
    return NULL;
}

/* For a digest that this worker does not know in that spelling. */
static NOINLINE Compiled *fetch(WorkerCache *cache, Slice digest) {
    lock_acquire(&shared.lock);
    Script *script = find_listed(digest);
    if (script) script->references++;
    lock_release(&shared.lock);
    if (!script) return NULL;
    Compiled *compiled = find_own(cache, &cache->by_digest, digest_of(script), digest_of_compiled);
    if (compiled) {
        release_unlocked(script);
        return compiled;
    }
    Routine routine;
    Buffer error = {0};
    if (compile_own(cache, source_of(script), &routine, &error))
        return adopt(cache, script, routine);
    buffer_free(&error); /* it compiled before, so Lua is out of memory */
    release_unlocked(script);
    return NULL;
}

static Routine *use(Compiled *compiled) {
    if (!compiled) return NULL;
    int64_t now = era;
    if (compiled->script->used_at < now) compiled->script->used_at = now;
    return &compiled->routine;
}

Routine *script_obtain(Reply *reply, Slice source) {
    WorkerCache *cache = own_cache();
    Compiled *compiled = find_own(cache, &cache->by_source, source, source_of_compiled);
    if (LIKELY(compiled)) return use(compiled);
    compiled = add(cache, reply, source, false);
    return compiled ? &compiled->routine : NULL;
}

Routine *script_find(Slice digest) {
    WorkerCache *cache = own_cache();
    Compiled *compiled = find_own(cache, &cache->by_digest, digest, digest_of_compiled);
    return use(LIKELY(compiled) ? compiled : fetch(cache, digest));
}

/* False if it has just been evicted. */
static bool make_permanent(Script *script) {
    lock_acquire(&shared.lock);
    bool listed = !script->evicted;
    heap_remove(&shared.evictable, &script->rank);
    lock_release(&shared.lock);
    return listed;
}

void script_keep(Reply *reply, Slice source) {
    WorkerCache *cache = own_cache();
    Compiled *compiled = find(&cache->by_source, source, source_of_compiled);
    if (!compiled || !make_permanent(compiled->script)) compiled = add(cache, reply, source, true);
    if (compiled) reply_bulk(reply, digest_of(compiled->script));
}

bool script_is_cached(Slice digest) {
    lock_acquire(&shared.lock);
    bool exists = find_listed(digest) != NULL;
    lock_release(&shared.lock);
    return exists;
}

bool script_reply_source(Reply *reply, Slice digest) {
    lock_acquire(&shared.lock);
    const Script *script = find_listed(digest);
    if (script) reply_bulk(reply, source_of(script));
    lock_release(&shared.lock);
    return script != NULL;
}

static void free_compiled(void *compiled) {
    release(((Compiled *)compiled)->script);
    deallocate(compiled);
}

void scripts_flush(void) {
    for (WorkerCache *cache = caches; cache < caches + executor_count(); cache++) {
        table_free(&cache->by_source, NULL);
        table_free(&cache->by_digest, free_compiled);
        cache->weeded_to = 0;
        vm_close(&cache->vm);
    }
    heap_free(&shared.evictable);
    table_free(&shared.by_digest, release);
    gauge_set(GAUGE_CACHED_SCRIPTS, 0);
}
