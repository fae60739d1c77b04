#include "script/printing.h"

#include <math.h>
#include <stdio.h>

#include "script/context.h"

enum {
    USUAL_PRECISION = 6,
    LONGEST_CONVERSION = 512, /* -1e308, with 99 decimals */
    MOST_DIGITS = 17,
};

static const double powers_of_ten[MOST_DIGITS + 1] = {
    1, 1e1, 1e2, 1e3, 1e4, 1e5, 1e6, 1e7, 1e8, 1e9, 1e10, 1e11, 1e12, 1e13, 1e14, 1e15, 1e16, 1e17};

static bool prints_as_integer(double number, int digits) {
    return fabs(number) < powers_of_ten[digits] && (double)(int64_t)number == number &&
           (number != 0 || !signbit(number));
}

Slice printing_number(char storage[DOUBLE_TEXT_SIZE], double number, int digits) {
    if (prints_as_integer(number, digits)) return integer_text(storage, (int64_t)number);
    return (Slice){storage, (size_t)snprintf(storage, DOUBLE_TEXT_SIZE, "%.*g", digits, number)};
}

/* LuaJIT's conversion is the quicker, and is right but for a tie. That fills
 * all the digits, and takes a number that has just one more, so at most 21 binary places. */
static Slice number_at(lua_State *lua, int index, char storage[DOUBLE_TEXT_SIZE]) {
    double number = lua_tonumber(lua, index);
    if (prints_as_integer(number, USUAL_DIGITS)) return integer_text(storage, (int64_t)number);
    Slice text = to_slice(lua, index);
    bool may_tie = text.length >= USUAL_DIGITS && number * 0x1p21 == floor(number * 0x1p21);
    return may_tie ? printing_number(storage, number, USUAL_DIGITS) : text;
}

/* For what is neither a string nor a number. It may run the script's code. */
static void push_description(lua_State *lua, int index) {
    luaL_checkany(lua, index);
    if (lua_isnil(lua, index)) {
        lua_pushliteral(lua, "nil");
    } else if (lua_isboolean(lua, index)) {
        push_slice(lua, lua_toboolean(lua, index) ? S("true") : S("false"));
    } else {
        run_check_depth(lua);
        if (luaL_callmeta(lua, index, "__tostring")) return;
        char text[64];
        snprintf(text, sizeof text, "%s: %p", luaL_typename(lua, index), lua_topointer(lua, index));
        lua_pushstring(lua, text);
    }
}

int printing_tostring(lua_State *lua) {
    char storage[DOUBLE_TEXT_SIZE];
    switch (lua_type(lua, 1)) {
    case LUA_TSTRING: lua_pushvalue(lua, 1); break;
    case LUA_TNUMBER: push_slice(lua, number_at(lua, 1, storage)); break;
    default: push_description(lua, 1);
    }
    return 1;
}

/* string.format. The usual conversions are written here, as snprintf() takes several times as long.
 */

static const char flag_letters[] = "-0+ #";
enum Flags { FLAG_LEFT = 1 << 0, FLAG_ZEROS = 1 << 1, PADDING_FLAGS = FLAG_LEFT | FLAG_ZEROS };

typedef struct Conversion {
    lua_State *lua;
    Buffer *out;
    int argument;
    unsigned flags;
    int width;
    int precision; /* negative for none */
    char letter;
} Conversion;

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static int read_size(lua_State *lua, const char **cursor) {
    int size = 0;
    for (int digits = 0; is_digit(**cursor); digits++) {
        if (digits == 2) luaL_error(lua, "invalid format (width or precision too long)");
        size = size * 10 + (*(*cursor)++ - '0');
    }
    return size;
}

/* From after the '%'. Returns where it ends. */
static const char *read_conversion(Conversion *conversion, const char *at) {
    conversion->flags = 0;
    for (const char *flag; *at <= '0' && *at != '.' && *at && (flag = strchr(flag_letters, *at));
         at++) {
        conversion->flags |= 1U << (flag - flag_letters);
    }
    conversion->width = read_size(conversion->lua, &at);
    conversion->precision = -1;
    if (*at == '.') {
        at++;
        conversion->precision = read_size(conversion->lua, &at);
    }
    conversion->letter = *at;
    return at + 1;
}

static void put_filler(const Conversion *conversion, char filler, size_t count) {
    memset(run_extend(conversion->lua, conversion->out, count), filler, count);
}

static void put_padded(const Conversion *conversion, Slice text, bool is_number) {
    size_t width = (size_t)conversion->width;
    size_t padding = width > text.length ? width - text.length : 0;
    bool left = conversion->flags & FLAG_LEFT;
    if (padding && !left) {
        bool zeros = is_number && (conversion->flags & FLAG_ZEROS);
        if (zeros && *text.data == '-') {
            put_filler(conversion, '-', 1);
            text = slice_from(text, 1);
        }
        put_filler(conversion, zeros ? '0' : ' ', padding);
    }
    run_append(conversion->lua, conversion->out, text);
    if (padding && left) put_filler(conversion, ' ', padding);
}

/* Given the width, the precision and a value of the type that `modifier` says. */
static void put_by_library(const Conversion *conversion, const char *modifier, ...) {
    char format[16] = "%", *end = format + 1, text[LONGEST_CONVERSION];
    for (size_t i = 0; flag_letters[i]; i++) {
        if (conversion->flags >> i & 1) *end++ = flag_letters[i];
    }
    *stpcpy(stpcpy(end, "*.*"), modifier) = conversion->letter;
    va_list values;
    va_start(values, modifier);
    int length = vsnprintf(text, sizeof text, format, values);
    va_end(values);
    run_append(conversion->lua, conversion->out, (Slice){text, (size_t)length});
}

static Slice hexadecimal_text(char storage[INTEGER_TEXT_SIZE], uint64_t value, bool upper) {
    const char *digits = upper ? "0123456789ABCDEF" : "0123456789abcdef";
    char *end = storage + INTEGER_TEXT_SIZE, *at = end;
    do *--at = digits[value & 15];
    while (value >>= 4);
    return (Slice){at, (size_t)(end - at)};
}

static void put_integer(const Conversion *conversion) {
    double number = luaL_checknumber(conversion->lua, conversion->argument);
    char letter = conversion->letter, storage[INTEGER_TEXT_SIZE];
    bool is_signed = letter == 'd' || letter == 'i';
    uint64_t bits = (uint64_t)number_to_integer(number);
    if (!is_signed && number >= 0x1p63) bits = number < 0x1p64 ? (uint64_t)number : 0;
    bool plain = conversion->precision < 0 && !(conversion->flags & ~(unsigned)PADDING_FLAGS);
    if (plain && is_signed) {
        put_padded(conversion, integer_text(storage, (int64_t)bits), true);
    } else if (plain && ascii_lower(letter) == 'x') {
        put_padded(conversion, hexadecimal_text(storage, bits, letter == 'X'), true);
    } else {
        put_by_library(conversion, "ll", conversion->width, conversion->precision, bits);
    }
}

/* As "%.*f" does, or empty if that takes exact arithmetic. Below 2^52 the rounding of the product
 * can land on a half, but can't cross one. */
static Slice fixed_text(char storage[DOUBLE_TEXT_SIZE], double number, int decimals) {
    double scaled = fabs(number) * powers_of_ten[decimals];
    if (isnan(scaled) || scaled >= 0x1p52) return (Slice){0};
    int64_t units = (int64_t)scaled;
    double fraction = scaled - (double)units;
    if (fraction == 0.5) return (Slice){0};
    units += fraction > 0.5;
    char *end = storage + DOUBLE_TEXT_SIZE, *at = end;
    for (int place = 0; units || place <= decimals; place++, units /= 10) {
        if (place && place == decimals) *--at = '.';
        *--at = (char)('0' + units % 10);
    }
    if (signbit(number)) *--at = '-';
    return (Slice){at, (size_t)(end - at)};
}

static void put_real(const Conversion *conversion) {
    double number = luaL_checknumber(conversion->lua, conversion->argument);
    if (isnan(number)) number = NAN; /* LuaJIT does not keep its sign */
    int precision = conversion->precision < 0 ? USUAL_PRECISION : conversion->precision;
    char storage[DOUBLE_TEXT_SIZE];
    Slice text = {0};
    if (precision <= MOST_DIGITS && !(conversion->flags & ~(unsigned)PADDING_FLAGS)) {
        if (conversion->letter == 'f') text = fixed_text(storage, number, precision);
        if (conversion->letter == 'g' && prints_as_integer(number, precision)) {
            text = integer_text(storage, (int64_t)number);
        }
    }
    if (text.length) {
        put_padded(conversion, text, true);
    } else {
        put_by_library(conversion, "", conversion->width, conversion->precision, number);
    }
}

/* Lua 5.1 refuses other types, and LuaJIT describes them. That can use the scratch buffer too. */
static COLD void describe_argument(const Conversion *conversion) {
    lua_State *lua = conversion->lua;
    push_slice(lua, buffer_slice(conversion->out));
    push_description(lua, conversion->argument);
    lua_replace(lua, conversion->argument);
    run_append(lua, run_scratch(lua), to_slice(lua, -1));
    lua_pop(lua, 1);
}

static Slice text_argument(const Conversion *conversion, char storage[DOUBLE_TEXT_SIZE]) {
    int type = lua_type(conversion->lua, conversion->argument);
    if (type == LUA_TNUMBER) return number_at(conversion->lua, conversion->argument, storage);
    if (type != LUA_TSTRING) describe_argument(conversion);
    return check_slice(conversion->lua, conversion->argument);
}

static void put_quoted(lua_State *lua, Buffer *out, Slice text) {
    run_append(lua, out, S("\""));
    for (size_t i = 0; i < text.length; i++) {
        char c = text.data[i];
        if (c == '"' || c == '\\' || c == '\n') run_append(lua, out, S("\\"));
        run_append(lua, out, c == '\r' ? S("\\r") : c ? (Slice){&c, 1} : S("\\000"));
    }
    run_append(lua, out, S("\""));
}

static void put_conversion(const Conversion *conversion) {
    lua_State *lua = conversion->lua;
    char storage[DOUBLE_TEXT_SIZE];
    switch (conversion->letter) {
    case 's':
        put_padded(conversion,
                   slice_head(text_argument(conversion, storage), (size_t)conversion->precision),
                   false);
        break;
    case 'q': put_quoted(lua, conversion->out, text_argument(conversion, storage)); break;
    case 'c':
        storage[0] = (char)number_to_integer(luaL_checknumber(lua, conversion->argument));
        put_padded(conversion, (Slice){storage, 1}, false);
        break;
    case 'p':
        lua_pushfstring(lua, "%p", lua_topointer(lua, conversion->argument));
        put_padded(conversion, to_slice(lua, -1), false);
        lua_pop(lua, 1);
        break;
    /* clang-format off */
    case 'd': case 'i': case 'o': case 'u': case 'x': case 'X': put_integer(conversion); break;
    case 'a': case 'A': case 'e': case 'E': case 'f': case 'F': case 'g': case 'G':
        put_real(conversion);
        break;
    /* clang-format on */
    default: luaL_error(lua, "invalid option '%%%s' to 'format'", (char[2]){conversion->letter});
    }
}

int printing_format(lua_State *lua) {
    Slice format = check_slice(lua, 1);
    int count = lua_gettop(lua);
    Conversion conversion = {lua, run_scratch(lua), .argument = 1};
    for (const char *at = format.data, *end = at + format.length; at < end;) {
        const char *literal = at;
        while (at < end && *at != '%') at++;
        bool doubled = at < end && at[1] == '%';
        at += doubled;
        if (at > literal) run_append(lua, conversion.out, (Slice){literal, (size_t)(at - literal)});
        if (at++ == end || doubled) continue;
        if (++conversion.argument > count) luaL_argerror(lua, conversion.argument, "no value");
        at = read_conversion(&conversion, at);
        put_conversion(&conversion);
    }
    push_slice(lua, buffer_slice(conversion.out));
    return 1;
}
