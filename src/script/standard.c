#include "script/standard.h"

#include <math.h>

#include "script/context.h"
#include "script/readonly.h"

/* LuaJIT's own is a C function with no upvalue, and so can run in this frame. */
static int run_original(lua_State *lua) {
    return lua_tocfunction(lua, lua_upvalueindex(1))(lua);
}

/* A position in a string has 64 bits in Lua 5.1, and 32 in LuaJIT. A negative one counts from the
 * end. */
static int64_t position_in(Slice text, double number) {
    int64_t position = number_to_integer(number);
    return position < 0 ? position + (int64_t)text.length + 1 : position;
}

static Slice between(Slice text, int64_t first, int64_t last) {
    first = MAX(first, 1);
    last = MIN(last, (int64_t)text.length);
    return first <= last ? (Slice){text.data + first - 1, (size_t)(last - first + 1)} : S("");
}

int standard_sub(lua_State *lua) {
    Slice text = check_slice(lua, 1);
    int64_t first = position_in(text, luaL_checknumber(lua, 2));
    push_slice(lua, between(text, first, position_in(text, luaL_optnumber(lua, 3, -1))));
    return 1;
}

int standard_byte(lua_State *lua) {
    Slice text = check_slice(lua, 1);
    double first = luaL_optnumber(lua, 2, 1), last = luaL_optnumber(lua, 3, first);
    Slice bytes = between(text, position_in(text, first), position_in(text, last));
    if (bytes.length > LUA_MINSTACK)
        luaL_checkstack(lua, (int)bytes.length, "string slice too long");
    for (size_t i = 0; i < bytes.length; i++) lua_pushinteger(lua, (uint8_t)bytes.data[i]);
    return (int)bytes.length;
}

static void replace_integer(lua_State *lua, int index, int32_t value) {
    lua_pushinteger(lua, value);
    lua_replace(lua, index);
}

int standard_search(lua_State *lua) {
    enum { START = 3 };
    double start = lua_gettop(lua) >= START ? lua_tonumber(lua, START) : 0;
    if (UNLIKELY(fabs(start) > INT32_MAX)) {
        replace_integer(lua, START, number_to_integer(start) > 0 ? INT32_MAX : 1);
    }
    return run_original(lua);
}

/* Of any other integer, Lua 5.1 keeps the low 32 bits. */
static void wrap_integer(lua_State *lua, int index) {
    double number = lua_tonumber(lua, index);
    if (fabs(number) > INT32_MAX) replace_integer(lua, index, (int32_t)number_to_integer(number));
}

int standard_gsub(lua_State *lua) {
    run_check_depth(lua);
    wrap_integer(lua, 4);
    return run_original(lua);
}

int standard_sort(lua_State *lua) {
    run_check_depth(lua);
    return run_original(lua);
}

int standard_insert(lua_State *lua) {
    readonly_check_writable(lua, 1);
    if (lua_gettop(lua) == 3) wrap_integer(lua, 2);
    return run_original(lua);
}

int standard_setn(lua_State *lua) {
    luaL_checktype(lua, 1, LUA_TTABLE);
    return luaL_error(lua, "'setn' is obsolete");
}

/* LuaJIT multiplies by the reciprocal, which can differ in the last place. */
int standard_deg(lua_State *lua) {
    lua_pushnumber(lua, luaL_checknumber(lua, 1) / (M_PI / 180));
    return 1;
}

/* The sum has the rounded number in its low bits. */
static uint32_t check_bits(lua_State *lua, int index) {
    double sum = luaL_checknumber(lua, index) + 0x1.8p52;
    return (uint32_t)load64(&sum);
}

int standard_tohex(lua_State *lua) {
    char text[8];
    uint32_t bits = check_bits(lua, 1);
    int64_t width = lua_isnone(lua, 2) ? (int64_t)sizeof text : (int32_t)check_bits(lua, 2);
    const char *digits = width < 0 ? "0123456789ABCDEF" : "0123456789abcdef";
    size_t length = MIN((size_t)(width < 0 ? -width : width), sizeof text);
    for (size_t i = length; i--; bits >>= 4) text[i] = digits[bits & 15];
    lua_pushlstring(lua, text, length);
    return 1;
}

/* Given a function, returns all the pieces that it gives as one string. */
static int read_pieces(lua_State *lua) {
    run_check_depth(lua);
    luaL_Buffer source;
    luaL_buffinit(lua, &source);
    for (;;) {
        lua_pushvalue(lua, 1);
        lua_call(lua, 0, 1);
        if (!lua_isnil(lua, -1) && !lua_isstring(lua, -1)) {
            luaL_error(lua, "reader function must return a string");
        }
        if (!to_slice(lua, -1).length) break;
        luaL_addvalue(&source);
    }
    lua_pop(lua, 1);
    luaL_pushresult(&source);
    return 1;
}

int standard_load(lua_State *lua) {
    bool whole = lua_isstring(lua, 1);
    if (!whole) luaL_checktype(lua, 1, LUA_TFUNCTION);
    const char *name = luaL_optstring(lua, 2, whole ? lua_tostring(lua, 1) : "=(load)");
    if (!whole) lua_pushcfunction(lua, read_pieces);
    lua_pushvalue(lua, 1);
    if ((whole || lua_pcall(lua, 1, 1, 0) == 0) && vm_load(lua, to_slice(lua, -1), name)) return 1;
    lua_pushnil(lua);
    lua_insert(lua, -2);
    return 2;
}
