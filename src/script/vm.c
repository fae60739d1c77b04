#include "script/vm.h"

#include "base/check.h"
#include "script/dialect.h"

/* Smaller allocations never fail: LuaJIT recovers reliably only from a string or table that could
 * not grow. The watchdog in script/run.c ends a script that piles up small ones. */
enum { SMALLEST_REFUSED = 64 * 1024 };

static void *reallocate(void *context, void *block, size_t former, size_t size) {
    Vm *vm = context;
    if (UNLIKELY(size >= SMALLEST_REFUSED) && size > former && vm->ceiling) {
        vm_publish_size(vm);
        if (vm_would_exceed(vm, size - former, vm->ceiling)) return NULL;
    }
    block = vm->heap.resize(vm->heap.state, block, former, size);
    if (LIKELY(block || !size)) vm->bytes += size - former;
    return block;
}

static int fail_outside_script(lua_State *lua) {
    panic("Lua failed outside a script: %s", lua_tostring(lua, -1));
}

/* LuaJIT keeps a pointer in 47 bits, and on arm64 the kernel hands out addresses of 48. Its own
 * allocator asks for lower ones, so that is wrapped and not replaced. None of it counts toward
 * maxmemory. */
void vm_open(Vm *vm) {
    lua_State *lua = vm->lua = luaL_newstate();
    CHECK(lua);
    vm->heap.resize = lua_getallocf(lua, &vm->heap.state);
    vm->bytes = (size_t)lua_gc(lua, LUA_GCCOUNT, 0) * 1024 + (size_t)lua_gc(lua, LUA_GCCOUNTB, 0);
    lua_setallocf(lua, reallocate, vm);
    lua_atpanic(lua, fail_outside_script);
}

void vm_close(Vm *vm) {
    if (vm->lua) {
        /* It unmaps its heap only if it finds its own allocator in place. */
        lua_setallocf(vm->lua, vm->heap.resize, vm->heap.state);
        lua_close(vm->lua);
    }
    buffer_free(&vm->scratch);
    slice_list_free(&vm->entries);
    slice_list_free(&vm->tags);
    slice_list_free(&vm->arguments);
    buffer_free(&vm->number_texts);
    reply_clear(&vm->answer);
    vm->bytes = 0;
    vm_publish_size(vm);
    *vm = (Vm){0};
}

void vm_publish_size(Vm *vm) {
    if (vm->bytes == vm->published_bytes) return;
    if (vm->peers == 1) {
        gauge_set(vm->gauge, (int64_t)vm->bytes); /* which takes no locked instruction */
    } else {
        gauge_add(vm->gauge, (int64_t)(vm->bytes - vm->published_bytes));
    }
    vm->published_bytes = vm->bytes;
}

void vm_trim_scratch(Vm *vm) {
    buffer_reset(&vm->scratch);
    if (!vm->scratch.data) slice_list_free(&vm->entries);
}

bool vm_load(lua_State *lua, Slice source, const char *chunk_name) {
    Buffer *text = vm_scratch(vm_of(lua));
    dialect_translate(source, text);
    return luaL_loadbufferx(lua, buffer_text(text), text->length, chunk_name, "t") == 0;
}

int vm_compile(Vm *vm, Slice source, const char *failure, Buffer *error) {
    int function = LUA_NOREF;
    if (vm_load(vm->lua, source, vm->chunk_name)) {
        function = luaL_ref(vm->lua, LUA_REGISTRYINDEX);
    } else {
        buffer_printf(error, "%s: %s", failure, lua_tostring(vm->lua, -1));
        lua_pop(vm->lua, 1);
    }
    vm_trim_scratch(vm);
    vm_publish_size(vm);
    return function;
}

/* Each cycle only halves LuaJIT's own buffers and stacks. */
void vm_collect(Vm *vm) {
    for (size_t before = SIZE_MAX; vm->bytes < before - before / 8;) {
        before = vm->bytes;
        lua_gc(vm->lua, LUA_GCCOLLECT, 0);
    }
    vm_publish_size(vm);
}
