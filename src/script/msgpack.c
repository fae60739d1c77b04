/* MessagePack, as the cmsgpack library: nil, booleans, numbers, strings, arrays and maps. */
#include <float.h>
#include <math.h>

#include "script/context.h"
#include "script/entries.h"
#include "script/formats.h"

/* The first byte of a value. Each of the last five is followed by its wider forms. */
enum Marker {
    SMALL_MAP = 0x80,
    SMALL_ARRAY = 0x90,
    SMALL_STRING = 0xa0,
    NIL = 0xc0,
    BOOLEAN_FALSE = 0xc2,
    BOOLEAN_TRUE = 0xc3,
    FLOAT_32 = 0xca,
    FLOAT_64 = 0xcb,
    SMALL_NEGATIVE = 0xe0,
    UNSIGNED_8 = 0xcc,
    SIGNED_8 = 0xd0,
    STRING_8 = 0xd9,
    ARRAY_16 = 0xdc,
    MAP_16 = 0xde,
};

enum {
    SMALL_COLLECTIONS = 16,
    SMALL_STRINGS = 32,
    SMALL_NEGATIVES = 32,
    DEEPEST_PACKED = 16, /* a table below that becomes nil, which is what ends a cycle */
    MOST_PREALLOCATED = 1024,
};

/* Packing. */

/* The marker, and then the low `width` bytes of the value, highest first. */
static void put(lua_State *lua, Buffer *out, unsigned marker, uint64_t value, size_t width) {
    char *at = run_extend(lua, out, 1 + width);
    *at++ = (char)marker;
    while (width--) *at++ = (char)(value >> 8 * width);
}

/* Takes the narrowest form that holds `magnitude`, starting from the marker's `width`. */
static void put_fitting(lua_State *lua, Buffer *out, unsigned marker, size_t width, uint64_t value,
                        uint64_t magnitude) {
    for (; width < sizeof value && magnitude >> 8 * width; width *= 2) marker++;
    put(lua, out, marker, value, width);
}

static void pack_integer(lua_State *lua, Buffer *out, int64_t integer) {
    uint64_t bits = (uint64_t)integer;
    if (integer >= -SMALL_NEGATIVES && integer < SMALL_MAP) {
        put(lua, out, (uint8_t)integer, 0, 0);
    } else if (integer > 0) {
        put_fitting(lua, out, UNSIGNED_8, 1, bits, bits);
    } else {
        put_fitting(lua, out, SIGNED_8, 1, bits, ~bits << 1);
    }
}

static void pack_number(lua_State *lua, Buffer *out, double number) {
    if ((double)number_to_integer(number) == number) {
        pack_integer(lua, out, (int64_t)number);
    } else if (isinf(number) || (fabs(number) <= FLT_MAX && (float)number == number)) {
        put(lua, out, FLOAT_32, load32(&(float){(float)number}), sizeof(float));
    } else {
        put(lua, out, FLOAT_64, load64(&number), sizeof number);
    }
}

static void pack_string(lua_State *lua, Buffer *out, Slice text) {
    if (text.length < SMALL_STRINGS) {
        put(lua, out, SMALL_STRING + (unsigned)text.length, 0, 0);
    } else {
        put_fitting(lua, out, STRING_8, 1, text.length, text.length);
    }
    run_append(lua, out, text);
}

/* Are the keys of the table on top just 1 to some count? */
static bool is_array(lua_State *lua, size_t *count) {
    double highest = 0;
    *count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), ++*count) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        if (key < 1 || key != floor(key)) {
            lua_pop(lua, 2);
            return false;
        }
        highest = MAX(highest, key);
    }
    return highest == (double)*count;
}

static void put_count(lua_State *lua, Buffer *out, unsigned small, unsigned wide, size_t count) {
    if (count < SMALL_COLLECTIONS) {
        put(lua, out, small + (unsigned)count, 0, 0);
    } else {
        put_fitting(lua, out, wide, 2, count, count);
    }
}

static void pack_top(lua_State *lua, Buffer *out, int depth);

/* The count is written last and moved to the front, which spares a walk to learn it. */
static void pack_map(lua_State *lua, Buffer *out, int depth) {
    Vm *vm = vm_of(lua);
    size_t map = entries_open(vm), start = out->length, count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); count++) {
        entries_mark(vm);
        lua_pushvalue(lua, -2);
        pack_top(lua, out, depth + 1);
        pack_top(lua, out, depth + 1);
    }
    entries_sort(vm, map);
    size_t end = out->length;
    put_count(lua, out, SMALL_MAP, MAP_16, count);
    char header[1 + sizeof count];
    size_t length = out->length - end;
    memcpy(header, out->data + end, length);
    memmove(out->data + start + length, out->data + start, end - start);
    memcpy(out->data + start, header, length);
}

static void pack_table(lua_State *lua, Buffer *out, int depth) {
    luaL_checkstack(lua, 3, "too many values to pack");
    size_t count;
    if (!is_array(lua, &count)) {
        pack_map(lua, out, depth);
        return;
    }
    put_count(lua, out, SMALL_ARRAY, ARRAY_16, count);
    for (int i = 1; i <= (int)count; i++) {
        lua_rawgeti(lua, -1, i);
        pack_top(lua, out, depth + 1);
    }
}

/* Pops it. */
static void pack_top(lua_State *lua, Buffer *out, int depth) {
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        pack_string(lua, out, to_slice(lua, -1));
    } else if (type == LUA_TNUMBER) {
        pack_number(lua, out, lua_tonumber(lua, -1));
    } else if (type == LUA_TBOOLEAN) {
        put(lua, out, lua_toboolean(lua, -1) ? BOOLEAN_TRUE : BOOLEAN_FALSE, 0, 0);
    } else if (type == LUA_TTABLE && depth < DEEPEST_PACKED) {
        pack_table(lua, out, depth);
    } else {
        put(lua, out, NIL, 0, 0);
    }
    lua_pop(lua, 1);
}

/* cmsgpack.pack(value, ...) */
static int pack(lua_State *lua) {
    int count = lua_gettop(lua);
    luaL_argcheck(lua, count, 0, "MessagePack pack needs input.");
    Buffer *out = run_scratch(lua);
    for (int i = 1; i <= count; i++) {
        lua_pushvalue(lua, i);
        pack_top(lua, out, 0);
    }
    push_slice(lua, buffer_slice(out));
    return 1;
}

/* Unpacking. */

static Slice take(lua_State *lua, Slice *input, size_t length) {
    if (input->length < length) luaL_error(lua, "Missing bytes in input.");
    Slice taken = {input->data, length};
    *input = slice_from(*input, length);
    return taken;
}

static uint64_t take_unsigned(lua_State *lua, Slice *input, size_t width) {
    const uint8_t *bytes = (const uint8_t *)take(lua, input, width).data;
    uint64_t value = 0;
    for (size_t i = 0; i < width; i++) value = value << 8 | bytes[i];
    return value;
}

static double take_number(lua_State *lua, Slice *input, unsigned marker) {
    if (marker == FLOAT_32) {
        union {
            uint32_t bits;
            float value;
        } narrow = {(uint32_t)take_unsigned(lua, input, 4)};
        return narrow.value;
    }
    if (marker == FLOAT_64) {
        union {
            uint64_t bits;
            double value;
        } wide = {take_unsigned(lua, input, 8)};
        return wide.value;
    }
    bool is_signed = marker >= SIGNED_8;
    size_t width = (size_t)1 << (marker - (is_signed ? SIGNED_8 : UNSIGNED_8));
    bool negative = is_signed && input->length && (int8_t)input->data[0] < 0;
    uint64_t sign_bits = negative && width < sizeof sign_bits ? UINT64_MAX << 8 * width : 0;
    return (double)(int64_t)(sign_bits | take_unsigned(lua, input, width));
}

static void unpack_value(lua_State *lua, Slice *input);

static void unpack_array(lua_State *lua, Slice *input, size_t count) {
    lua_createtable(lua, (int)MIN(count, MOST_PREALLOCATED), 0);
    for (size_t i = 1; i <= count; i++) {
        unpack_value(lua, input);
        lua_rawseti(lua, -2, (int)i);
    }
}

static void unpack_map(lua_State *lua, Slice *input, size_t count) {
    lua_createtable(lua, 0, (int)MIN(count, SMALL_COLLECTIONS));
    for (size_t i = 0; i < count; i++) {
        unpack_value(lua, input);
        unpack_value(lua, input);
        lua_rawset(lua, -3);
    }
}

/* Each level of nesting takes a slot of Lua's stack, which bounds the recursion. */
static void unpack_value(lua_State *lua, Slice *input) {
    luaL_checkstack(lua, 2, "too many values to unpack");
    unsigned marker = (unsigned)take_unsigned(lua, input, 1);
    if (marker < SMALL_MAP || marker >= SMALL_NEGATIVE) {
        lua_pushnumber(lua, (int8_t)marker);
    } else if (marker < SMALL_ARRAY) {
        unpack_map(lua, input, marker - SMALL_MAP);
    } else if (marker < SMALL_STRING) {
        unpack_array(lua, input, marker - SMALL_ARRAY);
    } else if (marker < NIL) {
        push_slice(lua, take(lua, input, marker - SMALL_STRING));
    } else if (marker == NIL) {
        lua_pushnil(lua);
    } else if (marker == BOOLEAN_FALSE || marker == BOOLEAN_TRUE) {
        lua_pushboolean(lua, marker == BOOLEAN_TRUE);
    } else if (marker >= FLOAT_32 && marker <= SIGNED_8 + 3) {
        lua_pushnumber(lua, take_number(lua, input, marker));
    } else if (marker >= MAP_16) {
        unpack_map(lua, input, take_unsigned(lua, input, 2U << (marker - MAP_16)));
    } else if (marker >= ARRAY_16) {
        unpack_array(lua, input, take_unsigned(lua, input, 2U << (marker - ARRAY_16)));
    } else if (marker >= STRING_8) {
        push_slice(lua, take(lua, input, take_unsigned(lua, input, 1U << (marker - STRING_8))));
    } else {
        luaL_error(lua, "Bad data format in input.");
    }
}

/* Returns the offset at which to go on, or -1 at the end, and then up to `limit` values. With
 * neither a limit nor an offset, it returns just the values, all of them. */
static int unpack_some(lua_State *lua, int limit, int offset) {
    Slice whole = check_slice(lua, 1);
    if (offset < 0 || limit < 0) {
        return luaL_error(lua, "Invalid request to unpack with offset of %d and limit of %d.",
                          offset, limit);
    }
    if ((size_t)offset > whole.length) {
        return luaL_error(lua, "Start offset %d greater than input length %d.", offset,
                          (int)whole.length);
    }
    bool everything = !limit && !offset;
    Slice input = slice_from(whole, (size_t)offset);
    int count = 0;
    for (; input.length && (everything || count < limit); count++) unpack_value(lua, &input);
    if (everything) return count;
    lua_pushinteger(lua, input.length ? input.data - whole.data : -1);
    lua_insert(lua, -count - 1);
    return count + 1;
}

/* cmsgpack.unpack(bytes) */
static int unpack(lua_State *lua) {
    return unpack_some(lua, 0, 0);
}

/* cmsgpack.unpack_one(bytes [, offset]) */
static int unpack_one(lua_State *lua) {
    return unpack_some(lua, 1, luaL_optint(lua, 2, 0));
}

/* cmsgpack.unpack_limit(bytes, limit [, offset]) */
static int unpack_limit(lua_State *lua) {
    int limit = luaL_checkint(lua, 2);
    return unpack_some(lua, limit, luaL_optint(lua, 3, 0));
}

void msgpack_push_library(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"pack", pack},
        {"unpack", unpack},
        {"unpack_one", unpack_one},
        {"unpack_limit", unpack_limit},
        {NULL, NULL},
    };
    luaL_newlib(lua, functions);
    lua_pushliteral(lua, "cmsgpack");
    lua_setfield(lua, -2, "_NAME");
    lua_pushliteral(lua, "lua-cmsgpack 0.4.0"); /* whose interface this is */
    lua_setfield(lua, -2, "_VERSION");
}
