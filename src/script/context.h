/* What the C functions that scripts call know of the run that called them. */
#pragma once

#include "call/call.h"
#include "config/scripting.h"
#include "script/flags.h"
#include "script/vm.h"

/* Something compiled. */
typedef struct Routine {
    Vm *vm;
    int function;   /* a registry reference */
    unsigned flags; /* ScriptFlags */
    /* A function has one, and takes its keys and arguments as parameters. A script has NULL, and
     * finds them in KEYS and ARGV. */
    const char *name;
    bool is_shared; /* by all workers, as is its interpreter */
    /* What its worker has learnt of it; see script/isolation.h. */
    bool needs_gate;
    uint8_t firm_runs_left;
} Routine;

/* From the weakest. */
typedef enum Isolation {
    ISOLATION_TENTATIVE, /* it only reads, locks as it goes, never waits, and may start again */
    ISOLATION_DECLARED,  /* it has held all that it may touch from the start */
    ISOLATION_TOKEN,     /* it locks as it goes, and waits */
    ISOLATION_EXCLUSIVE, /* no other worker is running */
} Isolation;

typedef struct ScriptRun {
    Routine *routine;
    Call *call; /* NULL while a library loads */
    size_t key_count;
    struct Library *library;  /* the one that is loading, or NULL */
    const char *abort_reason; /* once set, the run only unwinds */
    const char *stack_start;
    int64_t watched_since_ms, served_at_ms; /* monotonic */
    int error_line;                         /* zero if unknown */
    unsigned audience;                      /* of its writes */
    size_t live_bytes; /* of its interpreter, if the watchdog has measured them */
    Isolation isolation, next_isolation;
    unsigned recent_partition; /* plus one: the last that a command locked */
    bool restarts, is_long;
    bool is_confined, keeps_to_tags, keeps_to_slot; /* see script/confinement.h */
    int slot;
    uint8_t protocol; /* in which it sees replies */
    bool read_only;
    bool wrote;
    bool seeded;
    bool configured_json;
    unsigned short random_state[3];
} ScriptRun;

static inline ScriptRun *run_of(lua_State *lua) {
    return vm_of(lua)->run;
}

enum { SCRIPT_FIRST_KEY = 3 }; /* among its command's arguments */

static inline const Slice *run_keys(const ScriptRun *run) {
    return run->call->argv + SCRIPT_FIRST_KEY;
}

/* Raises an error that ends the run: one that `restarts`, or else for its `abort_reason`. */
int run_abort(lua_State *lua);

/* Has the C stack grown too deep? LuaJIT does not check. */
bool run_is_too_deep(const ScriptRun *run);

/* Raises an error if it has. For each function that calls one of the script's choosing. */
void run_check_depth(lua_State *lua);

/* Raises {err = message}. */
int run_raise(lua_State *lua, const char *message);

/* An empty buffer that no error can leak. It lasts until the next call of this. */
static inline Buffer *run_scratch(lua_State *lua) {
    return vm_scratch(vm_of(lua));
}

/* Raises an error, unless that buffer may take this much more. */
void run_grow(lua_State *lua, Buffer *scratch, size_t extra);

/* Lengthens that buffer by bytes for the caller to fill. */
static inline char *run_extend(lua_State *lua, Buffer *scratch, size_t extra) {
    if (UNLIKELY(scratch->capacity - scratch->length <= extra ||
                 scratch->length + extra > (size_t)scripting_settings.memory_limit)) {
        run_grow(lua, scratch, extra);
    }
    scratch->length += extra;
    return scratch->data + scratch->length - extra;
}

static inline void run_append(lua_State *lua, Buffer *scratch, Slice bytes) {
    slice_copy(run_extend(lua, scratch, bytes.length), bytes);
}
