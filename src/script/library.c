#include "script/library.h"

#include <ctype.h>

#include "config/network.h"
#include "executor/executor.h"
#include "script/api.h"
#include "script/dialect.h"
#include "script/readonly.h"
#include "script/sandbox.h"

#define NAME_RULE                                                                                  \
    " names can only contain letters, numbers, or underscores(_) and must be at least one "        \
    "character long"

/* Open while it has libraries. */
typedef struct Interpreter {
    Vm vm;
    size_t library_count;
} CACHE_ALIGNED Interpreter;

static Interpreter common, of_workers[MOST_WORKERS];

static bool workers_have_copies(void) {
    return scripting_settings.parallel && executor_count() > 1;
}

static bool is_valid_name(Slice name) {
    for (size_t i = 0; i < name.length; i++) {
        if (!isalnum((unsigned char)name.data[i]) && name.data[i] != '_') return false;
    }
    return name.length > 0;
}

/* server.register_function(). Its arguments are brought to these places on the stack. */
enum { NAME = 1, CALLBACK, DESCRIPTION, NAMED_ARGUMENTS };

static unsigned read_flags(lua_State *lua) {
    if (!lua_istable(lua, -1)) {
        run_raise(lua, "ERR flags argument to server.register_function must be a table "
                       "representing function flags");
    }
    unsigned flags = 0;
    for (int i = 1; lua_rawgeti(lua, -1, i), !lua_isnil(lua, -1); i++) {
        unsigned flag = script_flag_named(to_slice(lua, -1));
        if (!flag) run_raise(lua, "ERR unknown flag given");
        flags |= flag;
        lua_pop(lua, 1);
    }
    lua_pop(lua, 2);
    return flags;
}

/* Moves the value on top to its place. */
static void read_named(lua_State *lua, const char *name, int place) {
    if (place == CALLBACK ? !lua_isfunction(lua, -1) : !lua_isstring(lua, -1)) {
        run_raise(lua, lua_pushfstring(
                           lua, "ERR %s argument given to server.register_function must be a %s",
                           name, place == CALLBACK ? "function" : "string"));
    }
    lua_replace(lua, place);
}

/* Returns the flags. */
static unsigned read_named_arguments(lua_State *lua) {
    if (!lua_istable(lua, 1)) {
        run_raise(lua, "ERR calling server.register_function with a single argument is only "
                       "applicable to Lua table (representing named arguments).");
    }
    lua_settop(lua, NAMED_ARGUMENTS);
    lua_pushvalue(lua, 1);
    lua_remove(lua, 1);
    unsigned flags = 0;
    for (lua_pushnil(lua); lua_next(lua, NAMED_ARGUMENTS);) {
        Slice key = lua_type(lua, -2) == LUA_TSTRING ? to_slice(lua, -2) : S("");
        if (slice_is(key, "function_name")) {
            read_named(lua, "function_name", NAME);
        } else if (slice_is(key, "callback")) {
            read_named(lua, "callback", CALLBACK);
        } else if (slice_is(key, "description")) {
            read_named(lua, "description", DESCRIPTION);
        } else if (slice_is(key, "flags")) {
            flags = read_flags(lua);
        } else {
            run_raise(lua, "ERR unknown argument given to server.register_function");
        }
    }
    if (lua_isnil(lua, NAME))
        run_raise(lua, "ERR server.register_function must get a function name argument");
    if (lua_isnil(lua, CALLBACK))
        run_raise(lua, "ERR server.register_function must get a callback argument");
    return flags;
}

static int register_function(lua_State *lua) {
    Library *loading = run_of(lua)->library;
    if (!loading)
        return run_raise(
            lua, "ERR server.register_function can only be called on FUNCTION LOAD command");
    unsigned flags = 0;
    if (lua_gettop(lua) == 1) {
        flags = read_named_arguments(lua);
    } else if (lua_gettop(lua) != 2) {
        return run_raise(lua, "ERR wrong number of arguments to server.register_function");
    } else if (!lua_isstring(lua, NAME)) {
        return run_raise(lua, "ERR first argument to server.register_function must be a string");
    } else if (!lua_isfunction(lua, CALLBACK)) {
        return run_raise(lua, "ERR second argument to server.register_function must be a function");
    }
    Slice name = to_slice(lua, NAME), description = to_slice(lua, DESCRIPTION);
    if (!is_valid_name(name)) name = S(""); /* refused once the loading code has ended */
    lua_pushvalue(lua, CALLBACK);
    int callback = luaL_ref(lua, LUA_REGISTRYINDEX);

    Function *function = NEW(Function);
    function->routine = (Routine){vm_of(lua), callback, flags, mem_copy_text(name),
                                  .is_shared = loading->interpreter == &common};
    function->description = description.data ? mem_copy_text(description) : NULL;
    function->library = loading;
    list_append(&loading->functions, &function->node);
    return 0;
}

/* Loading. */

/* Loading code sees just one global, under both its names, and so can't depend on any data. */
static void push_loading_globals(lua_State *lua) {
    lua_newtable(lua);
    dialect_add_globals(lua);
    readonly_make_strict(lua);
    api_push_basics(lua);
    lua_pushcfunction(lua, register_function);
    lua_setfield(lua, -2, "register_function");
    readonly_make_strict(lua);
    readonly_wrap(lua);
    lua_pushvalue(lua, -1);
    lua_setfield(lua, -3, "redis");
    lua_setfield(lua, -2, "server");
}

static bool run_code(Library *library, Slice code, Buffer *error) {
    Vm *vm = &library->interpreter->vm;
    sandbox_open(vm);
    Routine loader = {vm, vm_compile(vm, code, "ERR Error compiling function", error),
                      .is_shared = library->interpreter == &common};
    if (loader.function == LUA_NOREF) return false;
    push_loading_globals(vm->lua);
    readonly_retarget(vm->lua, LUA_GLOBALSINDEX);
    Buffer reason = {0};
    bool succeeded = run_loader(&loader, library, &reason);
    lua_getfield(vm->lua, LUA_REGISTRYINDEX, VM_GLOBALS);
    readonly_retarget(vm->lua, LUA_GLOBALSINDEX);
    luaL_unref(vm->lua, LUA_REGISTRYINDEX, loader.function);
    if (!succeeded)
        buffer_printf(error, "ERR Error registering functions: %s", buffer_text(&reason));
    buffer_free(&reason);
    return succeeded;
}

static bool fail(Buffer *error, const char *message) {
    buffer_append(error, slice_of(message));
    return false;
}

static bool check_functions(const Library *library, Buffer *error) {
    if (list_is_empty(&library->functions)) return fail(error, "ERR No functions registered");
    LIST_FOR_EACH (node, &library->functions) {
        if (!*CONTAINER_OF(node, Function, node)->routine.name)
            return fail(error, "ERR Function" NAME_RULE);
    }
    return true;
}

static bool read_name(const Shebang *shebang, Slice *name, Buffer *error) {
    const Slice prefix = S("name=");
    *name = (Slice){0};
    for (size_t i = 0; i < shebang->option_count; i++) {
        Slice option = shebang->options[i];
        if (!slice_equal_nocase(slice_head(option, prefix.length), prefix)) {
            buffer_printf(error, "ERR Invalid metadata value given: %.*s", SLICE_PRINT(option));
            return false;
        }
        if (name->data)
            return fail(error,
                        "ERR Invalid metadata value, name argument was given multiple times");
        *name = slice_from(option, prefix.length);
    }
    if (!name->data) return fail(error, "ERR Library name was not given");
    if (!is_valid_name(*name)) return fail(error, "ERR Library" NAME_RULE);
    if (slice_is(shebang->engine, "lua")) return true;
    buffer_printf(error, "ERR Engine '%.*s' not found", SLICE_PRINT(shebang->engine));
    return false;
}

static Library *load_into(Interpreter *interpreter, Slice code, Buffer *error) {
    Library *library = NEW(Library);
    library->interpreter = interpreter;
    if (interpreter->library_count++ == 0) {
        size_t peers = workers_have_copies() ? executor_count() : 1;
        interpreter->vm = (Vm){GAUGE_FUNCTION_VM_BYTES, "@user_function", peers};
    }
    if (run_code(library, code, error) && check_functions(library, error)) return library;
    library_free(library);
    return NULL;
}

static void *new_pointers(size_t count) {
    return memset(mem_alloc(count * sizeof(void *)), 0, count * sizeof(void *));
}

static Library *load_named(Slice name, Slice source, Slice code, Buffer *error) {
    Library *library = load_into(&common, code, error);
    if (!library) return NULL;
    library->name = mem_copy_text(name);
    library->source = (Slice){mem_copy_text(source), source.length};
    if (!workers_have_copies()) return library;
    library->copies = new_pointers(executor_count());
    LIST_FOR_EACH (node, &library->functions) {
        CONTAINER_OF(node, Function, node)->by_worker = new_pointers(executor_count());
    }
    return library;
}

Library *library_load(Slice source, const Map *taken, Buffer *error) {
    Shebang shebang;
    ShebangStatus status = shebang_read(source, &shebang);
    if (status != SHEBANG_READ) {
        fail(error, status == SHEBANG_ABSENT ? "ERR Missing library metadata"
                                             : "ERR Invalid library metadata");
        return NULL;
    }
    Library *library = NULL;
    Slice name;
    if (read_name(&shebang, &name, error)) {
        if (map_find(taken, name)) {
            buffer_printf(error, "ERR Library '%.*s' already exists", SLICE_PRINT(name));
        } else {
            library = load_named(name, source, shebang.code, error);
        }
    }
    shebang_free(&shebang);
    return library;
}

/* Copies. */

/* Loading code that walks a table may register its functions in another order each time. */
static void match_functions(const Library *library, const Library *copy, size_t worker) {
    LIST_FOR_EACH (node, &library->functions) {
        Function *function = CONTAINER_OF(node, Function, node);
        LIST_FOR_EACH (other, &copy->functions) {
            Routine *twin = &CONTAINER_OF(other, Function, node)->routine;
            if (strcmp(twin->name, function->routine.name) != 0) continue;
            function->by_worker[worker] = twin;
            break;
        }
    }
}

static COLD Routine *load_copy(Reply *reply, const Function *function, size_t worker) {
    Library *library = function->library;
    Buffer error = {0};
    Shebang shebang;
    if (!library->copies[worker] && shebang_read(library->source, &shebang) == SHEBANG_READ) {
        library->copies[worker] = load_into(&of_workers[worker], shebang.code, &error);
        if (library->copies[worker]) match_functions(library, library->copies[worker], worker);
        shebang_free(&shebang);
    }
    if (!function->by_worker[worker]) {
        if (!error.length)
            fail(&error, "ERR The library does not register this function each time");
        reply_error_slice(reply, buffer_slice(&error));
    }
    buffer_free(&error);
    return function->by_worker[worker];
}

Routine *function_routine(Reply *reply, Function *function) {
    if (!function->by_worker) return &function->routine;
    size_t worker = this_executor->index;
    Routine *own = function->by_worker[worker];
    return LIKELY(own) ? own : load_copy(reply, function, worker);
}

void library_free(Library *library) {
    Interpreter *interpreter = library->interpreter;
    for (size_t i = 0; library->copies && i < executor_count(); i++) {
        if (library->copies[i]) library_free(library->copies[i]);
    }
    mem_free(library->copies);
    LIST_FOR_EACH (node, &library->functions) {
        Function *function = CONTAINER_OF(node, Function, node);
        luaL_unref(interpreter->vm.lua, LUA_REGISTRYINDEX, function->routine.function);
        mem_free(function->by_worker);
        mem_free((char *)function->routine.name);
        mem_free(function->description);
        mem_free(function);
    }
    mem_free(library->name);
    mem_free((char *)library->source.data);
    mem_free(library);
    if (--interpreter->library_count == 0) vm_close(&interpreter->vm);
}

size_t library_memory(const Library *library) {
    size_t bytes = mem_size(library) + mem_size(library->name) + mem_size(library->source.data);
    LIST_FOR_EACH (node, &library->functions) {
        const Function *function = CONTAINER_OF(node, Function, node);
        bytes +=
            mem_size(function) + mem_size(function->routine.name) + mem_size(function->description);
    }
    return bytes;
}
