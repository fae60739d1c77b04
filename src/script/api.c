#include "script/api.h"

#include <stdlib.h>

#include "base/log.h"
#include "base/version.h"
#include "script/bridge.h"
#include "script/context.h"
#include "script/isolation.h"
#include "script/sha1.h"

/* As scripts number the audiences of a write. */
enum { REPL_NONE = 0, REPL_AOF = 1, REPL_REPLICA = 2, REPL_ALL = REPL_AOF | REPL_REPLICA };

static int api_log(lua_State *lua) {
    int count = lua_gettop(lua);
    if (count < 2) return run_raise(lua, "ERR server.log() requires two arguments or more.");
    if (!lua_isnumber(lua, 1))
        return run_raise(lua, "ERR First argument must be a number (log level).");
    lua_Integer level = lua_tointeger(lua, 1);
    if (level < LOG_DEBUG || level > LOG_WARNING) return run_raise(lua, "ERR Invalid log level.");
    ScriptRun *run = run_of(lua);
    if (run->library && !run->routine->is_shared) return 0; /* a copy's original has said it */
    if (run->isolation == ISOLATION_TENTATIVE && log_is_wanted((LogLevel)level)) {
        isolation_strengthen(run);
        return run_abort(lua);
    }
    Buffer *message = run_scratch(lua);
    for (int i = 2; i <= count; i++) {
        Slice word = to_slice(lua, i);
        if (!word.data) continue;
        if (i > 2) buffer_append_byte(message, ' ');
        run_append(lua, message, word);
    }
    log_at((LogLevel)level, "%s", buffer_text(message));
    return 0;
}

static int api_sha1hex(lua_State *lua) {
    if (lua_gettop(lua) != 1) return run_raise(lua, "ERR wrong number of arguments");
    char digest[SHA1_DIGITS];
    push_slice(lua, sha1_text(digest, to_slice(lua, 1)));
    return 1;
}

/* Otherwise it pushes an error for the script to return. */
static bool has_one_string(lua_State *lua) {
    if (lua_gettop(lua) == 1 && lua_type(lua, 1) == LUA_TSTRING) return true;
    push_wrapped(lua, S("err"), S("ERR wrong number or type of arguments"));
    return false;
}

static int api_status_reply(lua_State *lua) {
    if (has_one_string(lua)) push_wrapped(lua, S("ok"), to_slice(lua, 1));
    return 1;
}

/* The first of several words is the error's code. A lone word gets the general one. */
static int api_error_reply(lua_State *lua) {
    if (!has_one_string(lua)) return 1;
    const char *text = lua_tostring(lua, 1);
    if (*text == '-') text++;
    Slice message = slice_of(lua_pushfstring(lua, "%s%s", strchr(text, ' ') ? "" : "ERR ", text));
    while (strchr("\r\n", message.data[message.length - 1])) message.length--;
    push_wrapped(lua, S("err"), message);
    return 1;
}

static int api_setresp(lua_State *lua) {
    if (lua_gettop(lua) != 1) return run_raise(lua, "ERR server.setresp() requires one argument.");
    lua_Integer protocol = lua_tointeger(lua, 1);
    if (protocol != 2 && protocol != 3) return run_raise(lua, "ERR RESP version must be 2 or 3.");
    run_of(lua)->protocol = (uint8_t)protocol;
    return 0;
}

static int api_set_repl(lua_State *lua) {
    if (lua_gettop(lua) != 1) return run_raise(lua, "ERR server.set_repl() requires one argument.");
    lua_Integer flags = lua_tointeger(lua, 1);
    if (flags & ~REPL_ALL) {
        return run_raise(
            lua,
            "ERR Invalid replication flags. Use REPL_AOF, REPL_REPLICA, REPL_ALL or REPL_NONE.");
    }
    run_of(lua)->audience =
        (flags & REPL_AOF ? FOR_FILE : 0) | (flags & REPL_REPLICA ? FOR_REPLICAS : 0);
    return 0;
}

/* Old scripts ask for their effects to be replicated, which they always are. */
static int api_replicate_commands(lua_State *lua) {
    lua_pushboolean(lua, true);
    return 1;
}

/* These two act only under a debugger, and there is none. */
static int api_breakpoint(lua_State *lua) {
    lua_pushboolean(lua, false);
    return 1;
}

static int api_debug(lua_State *lua) {
    return 0;
}

static void set_number(lua_State *lua, const char *name, lua_Integer value) {
    lua_pushinteger(lua, value);
    lua_setfield(lua, -2, name);
}

static void set_text(lua_State *lua, const char *name, const char *text) {
    lua_pushstring(lua, text);
    lua_setfield(lua, -2, name);
}

/* A byte for each part: "7.2.4" is 0x070204. */
static lua_Integer version_number(const char *version) {
    lua_Integer number = 0;
    for (char *end;; version = end + 1) {
        number = number << 8 | strtol(version, &end, 10);
        if (!*end) return number;
    }
}

void api_push_basics(lua_State *lua) {
    lua_newtable(lua);
    lua_pushcfunction(lua, api_log);
    lua_setfield(lua, -2, "log");
    set_number(lua, "LOG_DEBUG", LOG_DEBUG);
    set_number(lua, "LOG_VERBOSE", LOG_VERBOSE);
    set_number(lua, "LOG_NOTICE", LOG_NOTICE);
    set_number(lua, "LOG_WARNING", LOG_WARNING);
    set_text(lua, "SERVER_NAME", "valkey");
    set_text(lua, "REDIS_VERSION", REDIS_COMPATIBLE_VERSION);
    set_number(lua, "REDIS_VERSION_NUM", version_number(REDIS_COMPATIBLE_VERSION));
    set_text(lua, "VALKEY_VERSION", VALKEY_COMPATIBLE_VERSION);
    set_number(lua, "VALKEY_VERSION_NUM", version_number(VALKEY_COMPATIBLE_VERSION));
}

void api_push_library(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"call", bridge_call},
        {"pcall", bridge_pcall},
        {"acl_check_cmd", bridge_acl_check},
        {"sha1hex", api_sha1hex},
        {"status_reply", api_status_reply},
        {"error_reply", api_error_reply},
        {"setresp", api_setresp},
        {"set_repl", api_set_repl},
        {"replicate_commands", api_replicate_commands},
        {"breakpoint", api_breakpoint},
        {"debug", api_debug},
        {NULL, NULL},
    };
    api_push_basics(lua);
    luaL_setfuncs(lua, functions, 0);
    set_number(lua, "REPL_NONE", REPL_NONE);
    set_number(lua, "REPL_AOF", REPL_AOF);
    set_number(lua, "REPL_REPLICA", REPL_REPLICA);
    set_number(lua, "REPL_SLAVE", REPL_REPLICA);
    set_number(lua, "REPL_ALL", REPL_ALL);
}
