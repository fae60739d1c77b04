/* A Lua interpreter whose memory is counted and bounded. Each worker has one for EVAL's scripts.
 * Function libraries share one, which the token guards, unless parallel-scripts gives each worker
 * its own. All are opened on first use. */
#pragma once

#include <lauxlib.h>
#include <lua.h>

#include "base/buffer.h"
#include "base/counters.h"
#include "resp/reply.h"

#define ERROR_NO_MEMORY "not enough memory"

/* The registry's name for the table behind the read-only globals. */
#define VM_GLOBALS "brisk.globals"

typedef struct Vm {
    Gauge gauge;            /* where the sizes of all of its kind are summed */
    const char *chunk_name; /* what errors call its code */
    size_t peers;           /* how many of its kind may run at once */
    lua_State *lua;         /* NULL while closed */
    size_t bytes, published_bytes;
    size_t ceiling; /* for all of its kind; large allocations fail beyond it. Zero for none */
    struct {
        lua_Alloc resize;
        void *state;
    } heap; /* LuaJIT's own allocator */

    struct ScriptRun *run; /* NULL between runs */
    Buffer scratch;
    SliceList entries; /* see script/entries.h */
    SliceList tags;    /* see script/confinement.h */
    /* Scripts don't nest, so one of each serves every command, and a command allocates nothing. */
    SliceList arguments;
    Buffer number_texts;
    Reply answer;
} Vm;

/* It starts with no globals at all. */
void vm_open(Vm *vm);
void vm_close(Vm *vm);

static inline Vm *vm_of(lua_State *lua) {
    void *vm;
    lua_getallocf(lua, &vm);
    return vm;
}

static inline Buffer *vm_scratch(Vm *vm) {
    vm->scratch.length = vm->entries.count = 0;
    return &vm->scratch;
}

/* Compiles Lua 5.1's source text, never bytecode, and pushes the function. Otherwise it pushes the
 * reason and returns false. It uses the scratch buffer. */
bool vm_load(lua_State *lua, Slice source, const char *chunk_name);

/* The same between runs. It returns the function's registry reference. On
 * failure it appends `failure` and the reason to `error`, and returns LUA_NOREF. */
int vm_compile(Vm *vm, Slice source, const char *failure, Buffer *error);

/* Gives back the scratch buffers, if they have grown large. */
void vm_trim_scratch(Vm *vm);

/* Frees all garbage now. */
void vm_collect(Vm *vm);

void vm_publish_size(Vm *vm);

/* The same unless it has changed little, which spares most runs a line that all workers write. */
static inline void vm_publish_size_roughly(Vm *vm) {
    enum { TOLERANCE = 32 * 1024 };
    size_t drift = MAX(vm->bytes, vm->published_bytes) - MIN(vm->bytes, vm->published_bytes);
    if (vm->peers == 1 || UNLIKELY(drift > TOLERANCE)) vm_publish_size(vm);
}

/* Would all of its kind hold more than `limit` with this much added, and it more than its share?
 * So one that runs away does not take a modest one with it. */
static inline bool vm_would_exceed(const Vm *vm, size_t extra, size_t limit) {
    size_t own = vm->bytes + extra;
    return UNLIKELY(own * vm->peers > limit) &&
           own + ((size_t)gauge_value(vm->gauge) - vm->published_bytes) > limit;
}

/* A string, or a number made into one; anything else is empty, with NULL data. */
static inline Slice to_slice(lua_State *lua, int index) {
    Slice text;
    text.data = lua_tolstring(lua, index, &text.length);
    return text;
}

static inline Slice check_slice(lua_State *lua, int index) {
    Slice text;
    text.data = luaL_checklstring(lua, index, &text.length);
    return text;
}

static inline void push_slice(lua_State *lua, Slice text) {
    lua_pushlstring(lua, text.data, text.length);
}

/* Pushes a table's field without running any metamethod, and returns its type. `table` is an
 * absolute index. */
static inline int push_field(lua_State *lua, int table, Slice name) {
    push_slice(lua, name);
    lua_rawget(lua, table);
    return lua_type(lua, -1);
}

/* Pushes {[name] = text}. */
static inline void push_wrapped(lua_State *lua, Slice name, Slice text) {
    lua_createtable(lua, 0, 1);
    push_slice(lua, name);
    push_slice(lua, text);
    lua_rawset(lua, -3);
}

/* Truncates. What doesn't fit becomes INT64_MIN, as in Valkey on x86. */
static inline int64_t number_to_integer(double number) {
    return number >= -0x1p63 && number < 0x1p63 ? (int64_t)number : INT64_MIN;
}
