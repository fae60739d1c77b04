#include "script/convert.h"

#include <stdlib.h>

#include "config/scripting.h"
#include "stats/commands.h"

#define COUNTED_FIELD S("ignore_error_stats_update")

enum { DEEPEST_REPLY = 1000, SLOTS_A_LEVEL = 8, FORMAT_LENGTH = 3 };

/* From RESP. The bytes are the server's own, so they are taken on trust. */

static ALWAYS_INLINE int64_t read_number(const char **cursor) {
    const char *at = *cursor;
    bool negative = *at == '-';
    uint64_t magnitude = 0;
    for (at += negative; *at != '\r'; at++) magnitude = magnitude * 10 + (uint64_t)(*at - '0');
    *cursor = at + 2;
    return (int64_t)(negative ? -magnitude : magnitude);
}

static Slice read_bytes(const char **cursor, size_t length) {
    Slice bytes = {*cursor, length};
    *cursor += length + 2;
    return bytes;
}

static Slice read_line(const char **cursor) {
    return read_bytes(cursor, (size_t)((const char *)rawmemchr(*cursor, '\r') - *cursor));
}

/* Replaces the value on top with {[name] = value}. */
static void wrap_top(lua_State *lua, const char *name) {
    lua_createtable(lua, 0, 1);
    lua_insert(lua, -2);
    lua_setfield(lua, -2, name);
}

static void push_value(lua_State *lua, const char **cursor);

static void push_aggregate(lua_State *lua, const char **cursor, char marker, int count) {
    luaL_checkstack(lua, SLOTS_A_LEVEL, "reply too deep");
    bool is_array = marker == '*';
    lua_createtable(lua, is_array ? count : 0, is_array ? 0 : count);
    for (int i = 1; i <= count; i++) {
        push_value(lua, cursor);
        if (is_array) {
            lua_rawseti(lua, -2, i);
            continue;
        }
        if (marker == '%') {
            push_value(lua, cursor);
        } else {
            lua_pushboolean(lua, true);
        }
        lua_rawset(lua, -3);
    }
    if (!is_array) wrap_top(lua, marker == '%' ? "map" : "set");
}

static void push_verbatim(lua_State *lua, Slice content) {
    push_wrapped(lua, S("format"), slice_head(content, FORMAT_LENGTH));
    push_slice(lua, slice_from(content, FORMAT_LENGTH + 1));
    lua_setfield(lua, -2, "string");
    wrap_top(lua, "verbatim_string");
}

static void push_error(lua_State *lua, Slice message) {
    push_wrapped(lua, S("err"), message);
    push_slice(lua, COUNTED_FIELD);
    lua_pushboolean(lua, true);
    lua_rawset(lua, -3);
}

static void push_sized(lua_State *lua, const char **cursor, char marker) {
    int64_t size = read_number(cursor);
    if (size < 0) {
        lua_pushboolean(lua, false);
    } else if (marker == '$') {
        push_slice(lua, read_bytes(cursor, (size_t)size));
    } else if (marker == '=') {
        push_verbatim(lua, read_bytes(cursor, (size_t)size));
    } else {
        push_aggregate(lua, cursor, marker, (int)size);
    }
}

static void push_value(lua_State *lua, const char **cursor) {
    char marker = *(*cursor)++;
    switch (marker) {
    case ':': lua_pushnumber(lua, (double)read_number(cursor)); break;
    case '+': push_wrapped(lua, S("ok"), read_line(cursor)); break;
    case '-': push_error(lua, read_line(cursor)); break;
    case '(': push_wrapped(lua, S("big_number"), read_line(cursor)); break;
    case '#': lua_pushboolean(lua, read_line(cursor).data[0] == 't'); break;
    case '_':
        read_line(cursor);
        lua_pushnil(lua);
        break;
    case ',':
        lua_pushnumber(lua, strtod(read_line(cursor).data, NULL));
        wrap_top(lua, "double");
        break;
    case '>': push_sized(lua, cursor, '*'); break;
    default: push_sized(lua, cursor, marker);
    }
}

void convert_from_reply(lua_State *lua, Slice reply) {
    push_value(lua, &reply.data);
}

/* To RESP. */

typedef struct Writer {
    lua_State *lua;
    Call *call;
    Reply *reply;
    int protocol;
    int depth;
    size_t last_position; /* that the reply may reach */
    /* Once it has gone too deep or too far, every open table ends where it is. Otherwise a table
     * that holds itself twice would take for ever. */
    bool gave_up;
} Writer;

bool convert_error_is_counted(lua_State *lua, int table) {
    push_field(lua, table, COUNTED_FIELD);
    bool counted = lua_toboolean(lua, -1);
    lua_pop(lua, 1);
    return counted;
}

/* Writes the text with spaces for its line breaks, and ends the line. */
static void finish_line(Reply *reply, Slice text) {
    for (size_t i = 0; i < text.length; i++) {
        bool is_break = text.data[i] == '\r' || text.data[i] == '\n';
        reply_raw(reply, is_break ? S(" ") : (Slice){text.data + i, 1});
    }
    reply_raw(reply, S("\r\n"));
}

void convert_reply_error(Call *call, Slice message, bool counted) {
    while (message.length && strchr("\r\n", message.data[message.length - 1])) message.length--;
    if (!counted) {
        reply_error_slice(call->reply, message);
        return;
    }
    reply_raw(call->reply, S("-"));
    finish_line(call->reply, message);
    if (!(call->flags & CALL_FAILED)) stats_of(call->command)->failed++;
    call->flags |= CALL_FAILED;
}

static void write_value(Writer *writer);

/* Each of these writes the table under the top of the stack, given its special field on top. */

static bool write_error(Writer *writer) {
    lua_State *lua = writer->lua;
    bool counted = convert_error_is_counted(lua, lua_gettop(lua) - 1);
    convert_reply_error(writer->call, slice_of(lua_tostring(lua, -1)), counted);
    return true;
}

static bool write_status(Writer *writer) {
    reply_status(writer->reply, lua_tostring(writer->lua, -1));
    return true;
}

static bool write_double(Writer *writer) {
    reply_double(writer->reply, lua_tonumber(writer->lua, -1));
    return true;
}

static bool write_big_number(Writer *writer) {
    Slice digits = slice_of(lua_tostring(writer->lua, -1));
    if (reply_is_resp3(writer->reply)) {
        reply_raw(writer->reply, S("("));
    } else {
        reply_header(writer->reply, '$', digits.length);
    }
    finish_line(writer->reply, digits);
    return true;
}

static bool write_verbatim(Writer *writer) {
    lua_State *lua = writer->lua;
    int fields = lua_gettop(lua);
    if (push_field(lua, fields, S("format")) != LUA_TSTRING ||
        push_field(lua, fields, S("string")) != LUA_TSTRING) {
        return false;
    }
    Slice text = to_slice(lua, -1);
    if (!reply_is_resp3(writer->reply)) {
        reply_bulk(writer->reply, text);
        return true;
    }
    char format[] = "   :";
    slice_copy(format, slice_head(slice_of(lua_tostring(lua, -2)), FORMAT_LENGTH));
    reply_header(writer->reply, '=', strlen(format) + text.length);
    reply_raw(writer->reply, slice_of(format));
    reply_raw(writer->reply, text);
    reply_raw(writer->reply, S("\r\n"));
    return true;
}

/* Returns how many keys the table on top has. */
static size_t write_entries(Writer *writer, bool with_values) {
    lua_State *lua = writer->lua;
    size_t count = 0;
    for (lua_pushnil(lua); !writer->gave_up && lua_next(lua, -2); lua_pop(lua, 1), count++) {
        lua_pushvalue(lua, -2);
        write_value(writer);
        lua_pop(lua, 1);
        if (with_values) write_value(writer);
    }
    return count;
}

static bool write_map(Writer *writer) {
    ReplyGap header = reply_leave_gap(writer->reply);
    reply_fill_map(writer->reply, header, write_entries(writer, true));
    return true;
}

static bool write_set(Writer *writer) {
    ReplyGap header = reply_leave_gap(writer->reply);
    reply_fill_set(writer->reply, header, write_entries(writer, false));
    return true;
}

/* A table that has one of these fields, of the right type, is no array. */
static const struct {
    const char *field;
    int type;
    bool (*write)(Writer *writer);
} special_tables[] = {
    {"err", LUA_TSTRING, write_error},
    {"ok", LUA_TSTRING, write_status},
    {"double", LUA_TNUMBER, write_double},
    {"big_number", LUA_TSTRING, write_big_number},
    {"verbatim_string", LUA_TTABLE, write_verbatim},
    {"map", LUA_TTABLE, write_map},
    {"set", LUA_TTABLE, write_set},
};

static void write_table(Writer *writer) {
    lua_State *lua = writer->lua;
    int table = lua_gettop(lua);
    for (size_t i = 0; i < COUNT_OF(special_tables); i++) {
        int type = push_field(lua, table, slice_of(special_tables[i].field));
        bool written = type == special_tables[i].type && special_tables[i].write(writer);
        lua_settop(lua, table);
        if (written) return;
    }
    ReplyGap header = reply_leave_gap(writer->reply);
    int count = 0;
    for (; !writer->gave_up; count++) {
        lua_rawgeti(lua, table, count + 1);
        if (lua_isnil(lua, -1)) break;
        write_value(writer);
        lua_pop(lua, 1);
    }
    lua_settop(lua, table);
    reply_fill_array(writer->reply, header, (size_t)count);
}

static void give_up(Writer *writer, const char *message) {
    writer->gave_up = true;
    reply_error(writer->reply, message);
}

/* Writes the value on top of the stack, and leaves it there. */
static void write_value(Writer *writer) {
    lua_State *lua = writer->lua;
    Reply *reply = writer->reply;
    if (UNLIKELY(reply_position(reply) > writer->last_position)) {
        give_up(writer, "ERR the script's reply is larger than script-memory-limit");
        return;
    }
    switch (lua_type(lua, -1)) {
    case LUA_TSTRING: reply_bulk(reply, to_slice(lua, -1)); break;
    case LUA_TNUMBER: reply_integer(reply, number_to_integer(lua_tonumber(lua, -1))); break;
    case LUA_TBOOLEAN:
        if (writer->protocol == 3) {
            reply_boolean(reply, lua_toboolean(lua, -1));
        } else if (lua_toboolean(lua, -1)) {
            reply_integer(reply, 1);
        } else {
            reply_null(reply);
        }
        break;
    case LUA_TTABLE:
        if (++writer->depth > DEEPEST_REPLY || !lua_checkstack(lua, SLOTS_A_LEVEL)) {
            give_up(writer, "ERR reached lua stack limit");
        } else {
            write_table(writer);
        }
        writer->depth--;
        break;
    default: reply_null(reply);
    }
}

void convert_to_reply(lua_State *lua, Call *call, int protocol) {
    size_t last_position = reply_position(call->reply) + (size_t)scripting_settings.memory_limit;
    write_value(&(Writer){lua, call, call->reply, protocol, 0, last_position});
}
