#include "script/json_encode.h"

#include <math.h>

#include "script/context.h"
#include "script/entries.h"
#include "script/printing.h"

enum { DEEPEST_ENCODED = 1000, SLOTS_A_LEVEL = 3 };

typedef struct Encoder {
    lua_State *lua;
    Vm *vm;
    Buffer *out;
    const JsonSettings *settings;
    size_t limit;
} Encoder;

static void refuse(const Encoder *encoder, int index, const char *reason) {
    luaL_error(encoder->lua, "Cannot serialise %s: %s", luaL_typename(encoder->lua, index), reason);
}

static ALWAYS_INLINE void check_room(const Encoder *encoder, size_t extra) {
    if (UNLIKELY(encoder->out->length + extra > encoder->limit)) {
        luaL_error(encoder->lua, "Cannot serialise, the result could be too large");
    }
}

static ALWAYS_INLINE void put(const Encoder *encoder, Slice text) {
    check_room(encoder, text.length);
    buffer_append(encoder->out, text);
}

/* The letter that follows a byte's backslash, or zero if it stands for itself. */
static const char escapes[256] = {
    'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', 'b',         't',         'n',           'u',
    'f', 'r', 'u', 'u', 'u', 'u', 'u', 'u', 'u',         'u',         'u',           'u',
    'u', 'u', 'u', 'u', 'u', 'u', 'u', 'u', ['"'] = '"', ['/'] = '/', ['\\'] = '\\', [0x7f] = 'u'};

static void put_escape(const Encoder *encoder, uint8_t byte) {
    static const char digits[] = "0123456789abcdef";
    char text[] = {'\\', escapes[byte], '0', '0', digits[byte >> 4], digits[byte & 15]};
    put(encoder, (Slice){text, escapes[byte] == 'u' ? sizeof text : 2});
}

static void put_string(const Encoder *encoder, Slice text) {
    put(encoder, S("\""));
    for (size_t plain;; text = slice_from(text, plain + 1)) {
        for (plain = 0; plain < text.length && !escapes[(uint8_t)text.data[plain]];) plain++;
        put(encoder, slice_head(text, plain));
        if (plain == text.length) break;
        put_escape(encoder, (uint8_t)text.data[plain]);
    }
    put(encoder, S("\""));
}

static void put_number(const Encoder *encoder, int index) {
    const JsonSettings *settings = encoder->settings;
    double number = lua_tonumber(encoder->lua, index);
    char storage[DOUBLE_TEXT_SIZE];
    if (!isfinite(number) && settings->invalid_numbers == INVALID_REFUSED) {
        refuse(encoder, index, "must not be NaN or Inf");
    } else if (!isfinite(number) && settings->invalid_numbers == INVALID_AS_NULL) {
        put(encoder, S("null"));
    } else {
        put(encoder, isnan(number) ? S("nan") : printing_number(storage, number, settings->digits));
    }
}

/* The length of the table on top as an array, or zero if it is to be an object. */
static int array_length(const Encoder *encoder) {
    lua_State *lua = encoder->lua;
    const JsonSettings *settings = encoder->settings;
    int64_t length = 0, count = 0;
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1), count++) {
        double key = lua_type(lua, -2) == LUA_TNUMBER ? lua_tonumber(lua, -2) : 0;
        if (key < 1 || key > INT32_MAX || key != (int)key) {
            lua_pop(lua, 2);
            return 0;
        }
        length = MAX(length, (int)key);
    }
    bool too_sparse = settings->sparse_ratio && length > count * settings->sparse_ratio &&
                      length > settings->safe_length;
    if (too_sparse && !settings->sparse_as_object) refuse(encoder, -1, "excessively sparse array");
    if (too_sparse) return 0;
    check_room(encoder, (size_t)(length - count) * S("null,").length);
    return (int)length;
}

static void put_value(const Encoder *encoder, int depth);

/* Each element or member ends with a comma, and the last one gives way to the bracket. */
static void close_with(const Encoder *encoder, Slice bracket) {
    Buffer *out = encoder->out;
    out->length -= out->data[out->length - 1] == ',';
    put(encoder, bracket);
}

static void put_array(const Encoder *encoder, int length, int depth) {
    put(encoder, S("["));
    for (int i = 0; i < length; i++) {
        lua_rawgeti(encoder->lua, -1, i + 1);
        put_value(encoder, depth);
        put(encoder, S(","));
        lua_pop(encoder->lua, 1);
    }
    close_with(encoder, S("]"));
}

static void put_key(const Encoder *encoder) {
    int type = lua_type(encoder->lua, -2);
    if (type == LUA_TSTRING) {
        put_string(encoder, to_slice(encoder->lua, -2));
    } else if (type == LUA_TNUMBER) {
        put(encoder, S("\""));
        put_number(encoder, -2);
        put(encoder, S("\""));
    } else {
        refuse(encoder, -2, "table key must be a number or string");
    }
}

static void put_object(const Encoder *encoder, int depth) {
    lua_State *lua = encoder->lua;
    put(encoder, S("{"));
    size_t map = entries_open(encoder->vm);
    for (lua_pushnil(lua); lua_next(lua, -2); lua_pop(lua, 1)) {
        entries_mark(encoder->vm);
        put_key(encoder);
        put(encoder, S(":"));
        put_value(encoder, depth);
        put(encoder, S(","));
    }
    entries_sort(encoder->vm, map);
    close_with(encoder, S("}"));
}

static void put_table(const Encoder *encoder, int depth) {
    if (depth > MIN(encoder->settings->deepest, DEEPEST_ENCODED) ||
        !lua_checkstack(encoder->lua, SLOTS_A_LEVEL)) {
        luaL_error(encoder->lua, "Cannot serialise, excessive nesting (%d)", depth);
    }
    int length = array_length(encoder);
    if (length) {
        put_array(encoder, length, depth);
    } else {
        put_object(encoder, depth);
    }
}

/* Writes the value on top of the stack, and leaves it there. */
static void put_value(const Encoder *encoder, int depth) {
    lua_State *lua = encoder->lua;
    int type = lua_type(lua, -1);
    if (type == LUA_TSTRING) {
        put_string(encoder, to_slice(lua, -1));
    } else if (type == LUA_TNUMBER) {
        put_number(encoder, -1);
    } else if (type == LUA_TTABLE) {
        put_table(encoder, depth + 1);
    } else if (type == LUA_TBOOLEAN) {
        put(encoder, lua_toboolean(lua, -1) ? S("true") : S("false"));
    } else if (type == LUA_TNIL || type == LUA_TLIGHTUSERDATA) {
        put(encoder, S("null")); /* cjson.null is the only such value that a script can have */
    } else {
        refuse(encoder, -1, "type not supported");
    }
}

void json_encode(lua_State *lua, const JsonSettings *settings) {
    Vm *vm = vm_of(lua);
    size_t limit = MIN((size_t)scripting_settings.memory_limit, GIB / 2);
    put_value(&(Encoder){lua, vm, vm_scratch(vm), settings, limit}, 0);
    push_slice(lua, buffer_slice(&vm->scratch));
}
