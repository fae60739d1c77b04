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
} Routine;

typedef struct ScriptRun {
    const Routine *routine;
    Call *call;               /* NULL while a library loads */
    struct Library *library;  /* the one that is loading, or NULL */
    const char *abort_reason; /* once set, the run only unwinds */
    const char *stack_start;
    int64_t watched_since_ms, served_at_ms; /* monotonic */
    int error_line;                         /* zero if unknown */
    unsigned audience;                      /* of its writes */
    uint8_t protocol;                       /* in which it sees replies */
    bool read_only;
    bool wrote;
    bool seeded;
    bool configured_json;
    unsigned short random_state[3];
} ScriptRun;

static inline ScriptRun *run_of(lua_State *lua) {
    return vm_of(lua)->run;
}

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
