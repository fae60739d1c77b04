#include "script/vm.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/memory.h"
#include "script/sandbox.h"

/* Smaller allocations never fail: LuaJIT recovers reliably only from a string or table that could
 * not grow. The watchdog in script/run.c ends a script that piles up small ones. */
enum { SMALLEST_REFUSED = 64 * 1024 };

/* Uncounted, so that garbage never counts toward maxmemory. */
static void *reallocate(void *context, void *block, size_t former, size_t size) {
    Vm *vm = context;
    if (UNLIKELY(size >= SMALLEST_REFUSED) && size > former && vm->ceiling &&
        vm->bytes + size - former > vm->ceiling) {
        return NULL;
    }
    block = mem_resize_uncounted(block, former, size);
    if (LIKELY(block || !size)) vm->bytes += size - former;
    return block;
}

static int fail_outside_script(lua_State *lua) {
    panic("Lua failed outside a script: %s", lua_tostring(lua, -1));
}

void vm_open(Vm *vm) {
    vm->lua = lua_newstate(reallocate, vm);
    CHECK(vm->lua);
    lua_atpanic(vm->lua, fail_outside_script);
    sandbox_build(vm->lua);
    vm_collect(vm);
}

void vm_close(Vm *vm) {
    if (vm->lua) lua_close(vm->lua);
    vm->lua = NULL;
    vm_publish_size(vm);
}

int vm_compile(Vm *vm, Slice source, const char *failure, Buffer *error) {
    if (!vm->lua) vm_open(vm);
    int function = LUA_NOREF;
    if (luaL_loadbufferx(vm->lua, source.data, source.length, vm->chunk_name, "t") == 0) {
        function = luaL_ref(vm->lua, LUA_REGISTRYINDEX);
    } else {
        buffer_printf(error, "%s: %s", failure, lua_tostring(vm->lua, -1));
        lua_pop(vm->lua, 1);
    }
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
