/* The struct library: numbers and strings to and from binary records, laid out by a format.
 *
 *   > <    big or little endian       b B h H l L T   integers of 1, 2 and 8 bytes; capitals are
 *   ![n]   align fields, up to n      i[n] I[n]       of n bytes, or 4                  unsigned
 *   x      a byte of padding          f d             a float, a double
 *   s      a string and a NUL         c[n]            n bytes; c0 is a whole string, whose length
 *                                                     when unpacking is the number before it */
#include <ctype.h>
#include <limits.h>

#include "script/context.h"
#include "script/formats.h"

enum { WIDEST_INTEGER = 32, NATIVE_ALIGNMENT = 8 };

typedef struct Layout {
    lua_State *lua;
    const char *rest; /* of the format */
    size_t alignment;
    bool big_endian;
    /* The current field: */
    char kind;
    size_t size, padding;
} Layout;

static Layout start_layout(lua_State *lua) {
    return (Layout){lua, luaL_checkstring(lua, 1), 1};
}

static size_t read_count(Layout *layout, size_t usual) {
    if (!isdigit((unsigned char)*layout->rest)) return usual;
    size_t count = 0;
    while (isdigit((unsigned char)*layout->rest)) {
        count = count * 10 + (size_t)(*layout->rest++ - '0');
        if (count > INT_MAX) luaL_error(layout->lua, "integral size overflow");
    }
    return count;
}

/* Returns false for an option that is no field. */
static bool read_option(Layout *layout) {
    lua_State *lua = layout->lua;
    switch (layout->kind = *layout->rest++) {
    case 'b':
    case 'B':
    case 'x': layout->size = 1; return true;
    case 'h':
    case 'H': layout->size = 2; return true;
    case 'f': layout->size = 4; return true;
    case 'l':
    case 'L':
    case 'T':
    case 'd': layout->size = 8; return true;
    case 's': layout->size = 0; return true;
    case 'c': layout->size = read_count(layout, 1); return true;
    case 'i':
    case 'I':
        layout->size = read_count(layout, 4);
        if (layout->size > WIDEST_INTEGER) {
            luaL_error(lua, "integral size %d is larger than limit of %d", (int)layout->size,
                       WIDEST_INTEGER);
        }
        return true;
    case '>':
    case '<': layout->big_endian = layout->kind == '>'; return false;
    case '!':
        layout->alignment = read_count(layout, NATIVE_ALIGNMENT);
        if (__builtin_popcountl(layout->alignment) != 1) {
            luaL_error(lua, "alignment %d is not a power of 2", (int)layout->alignment);
        }
        return false;
    case ' ': return false;
    default:
        return luaL_argerror(lua, 1,
                             lua_pushfstring(lua, "invalid format option '%c'", layout->kind));
    }
}

/* Moves to the next field, which would start at `offset` but for its padding. */
static bool next_field(Layout *layout, size_t offset) {
    do {
        if (!*layout->rest) return false;
    } while (!read_option(layout));
    size_t boundary = MIN(layout->size, layout->alignment);
    bool aligned = boundary && layout->kind != 'c';
    layout->padding = aligned ? (boundary - (offset & (boundary - 1))) & (boundary - 1) : 0;
    return true;
}

/* Where the field's byte of this significance lies. */
static size_t place_of(const Layout *layout, size_t significance) {
    return layout->big_endian ? layout->size - 1 - significance : significance;
}

static uint64_t bits_of(char kind, double number) {
    if (kind == 'd') return load64(&number);
    if (kind == 'f') return load32(&(float){(float)number});
    return number >= 0x1p63 && number < 0x1p64 ? (uint64_t)number
                                               : (uint64_t)number_to_integer(number);
}

static double number_of(const Layout *layout, uint64_t bits) {
    union {
        uint64_t bits;
        double wide;
        float narrow;
    } real = {bits};
    if (layout->kind == 'd') return real.wide;
    if (layout->kind == 'f') return real.narrow;
    if (isupper((unsigned char)layout->kind) || !layout->size) return (double)bits;
    size_t unused_bits = 64 - 8 * MIN(layout->size, sizeof bits);
    return (double)((int64_t)(bits << unused_bits) >> unused_bits);
}

static void pack_text(const Layout *layout, Buffer *out, int argument) {
    lua_State *lua = layout->lua;
    Slice text = check_slice(lua, argument);
    luaL_argcheck(lua, text.length >= layout->size, argument + 1, "string too short");
    if (layout->size) text.length = layout->size;
    run_append(lua, out, text);
    if (layout->kind == 's') buffer_append_byte(out, '\0');
}

/* struct.pack(format, value, ...) */
static int pack(lua_State *lua) {
    Layout layout = start_layout(lua);
    Buffer *out = run_scratch(lua);
    for (int argument = 2; next_field(&layout, out->length);) {
        memset(run_extend(lua, out, layout.padding), 0, layout.padding);
        if (layout.kind == 'x') {
            buffer_append_byte(out, '\0');
        } else if (layout.kind == 'c' || layout.kind == 's') {
            pack_text(&layout, out, argument++);
        } else {
            uint64_t bits = bits_of(layout.kind, luaL_checknumber(lua, argument++));
            char *field = run_extend(lua, out, layout.size);
            for (size_t i = 0; i < layout.size; i++, bits >>= 8)
                field[place_of(&layout, i)] = (char)bits;
        }
    }
    push_slice(lua, buffer_slice(out));
    return 1;
}

/* Pushes the field's value, if it has one, and returns how many bytes it took. */
static size_t unpack_field(const Layout *layout, Slice rest, int first_result) {
    lua_State *lua = layout->lua;
    size_t size = layout->size;
    if (layout->kind == 's') {
        size = strnlen(rest.data, rest.length);
        if (size == rest.length) luaL_error(lua, "unfinished string in data");
        push_slice(lua, slice_head(rest, size++));
    } else if (layout->kind == 'c') {
        if (!size) {
            if (lua_gettop(lua) < first_result || !lua_isnumber(lua, -1)) {
                luaL_error(lua, "format 'c0' needs a previous size");
            }
            size = (size_t)number_to_integer(lua_tonumber(lua, -1));
            lua_pop(lua, 1);
            luaL_argcheck(lua, size <= rest.length, 2, "data string too short");
        }
        push_slice(lua, slice_head(rest, size));
    } else if (layout->kind != 'x') {
        uint64_t bits = 0;
        for (size_t i = size; i--;) bits = bits << 8 | (uint8_t)rest.data[place_of(layout, i)];
        lua_pushnumber(lua, number_of(layout, bits));
    }
    return size;
}

/* struct.unpack(format, bytes [, position]) returns the values, and the position after them. */
static int unpack(lua_State *lua) {
    Layout layout = start_layout(lua);
    Slice data = check_slice(lua, 2);
    size_t offset = (size_t)luaL_optinteger(lua, 3, 1);
    luaL_argcheck(lua, offset-- > 0, 3, "offset must be 1 or greater");
    int first_result = lua_gettop(lua) + 1;
    while (next_field(&layout, offset)) {
        luaL_argcheck(lua,
                      offset <= data.length && layout.padding + layout.size <= data.length - offset,
                      2, "data string too short");
        luaL_checkstack(lua, 2, "too many results");
        offset += layout.padding;
        offset += unpack_field(&layout, slice_from(data, offset), first_result);
    }
    lua_pushinteger(lua, (lua_Integer)(offset + 1));
    return lua_gettop(lua) - first_result + 1;
}

/* struct.size(format) */
static int size(lua_State *lua) {
    Layout layout = start_layout(lua);
    size_t total = 0;
    while (next_field(&layout, total)) {
        luaL_argcheck(lua, layout.kind != 's', 1, "option 's' has no fixed size");
        luaL_argcheck(lua, layout.kind != 'c' || layout.size, 1, "option 'c0' has no fixed size");
        total += layout.padding + layout.size;
    }
    lua_pushinteger(lua, (lua_Integer)total);
    return 1;
}

void struct_push_library(lua_State *lua) {
    static const luaL_Reg functions[] = {
        {"pack", pack}, {"unpack", unpack}, {"size", size}, {NULL, NULL}};
    luaL_newlib(lua, functions);
}
