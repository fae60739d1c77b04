#include "resp/reply.h"

#include "base/real.h"

void (*reply_error_hook)(Reply *reply, Slice message);

NOINLINE void reply_bulk_in_full(Reply *reply, Slice content) {
    if (!reply->block && content.length < READY_HEADERS) {
        reply->cursor = bulk_write(reply_next_block(reply), content);
        return;
    }
    reply_header(reply, '$', content.length);
    reply_raw(reply, content);
    reply_raw(reply, S("\r\n"));
}

void reply_bulk_pinned(Reply *reply, Blob *blob, Slice content) {
    reply_header(reply, '$', content.length);
    reply_raw_pinned(reply, blob, content);
    reply_raw(reply, S("\r\n"));
}

void reply_integer(Reply *reply, int64_t value) {
    if (LIKELY(value >= 0)) {
        reply_header(reply, ':', (size_t)value);
        return;
    }
    char *at = reply_reserve(reply, HEADER_ROOM);
    *at = ':';
    reply->cursor = crlf_write(format_int64(at + 1, value));
}

void reply_null(Reply *reply) {
    reply_raw(reply, reply_is_resp3(reply) ? S("_\r\n") : S("$-1\r\n"));
}

void reply_null_array(Reply *reply) {
    reply_raw(reply, reply_is_resp3(reply) ? S("_\r\n") : S("*-1\r\n"));
}

void reply_boolean(Reply *reply, bool value) {
    if (reply_is_resp3(reply)) {
        reply_raw(reply, value ? S("#t\r\n") : S("#f\r\n"));
    } else {
        reply_integer(reply, value);
    }
}

static void write_line(Reply *reply, char marker, Slice text) {
    reply_raw(reply, (Slice){&marker, 1});
    size_t start = 0;
    for (size_t i = 0; i < text.length; i++) {
        if (text.data[i] != '\r' && text.data[i] != '\n') continue;
        reply_raw(reply, (Slice){text.data + start, i - start});
        reply_raw(reply, S(" "));
        start = i + 1;
    }
    reply_raw(reply, slice_from(text, start));
    reply_raw(reply, S("\r\n"));
}

void reply_double(Reply *reply, double value) {
    char storage[DOUBLE_TEXT_SIZE];
    reply_double_text(reply, double_text(storage, value));
}

void reply_double_text(Reply *reply, Slice text) {
    if (reply_is_resp3(reply)) {
        write_line(reply, ',', text);
    } else {
        reply_bulk(reply, text);
    }
}

void reply_text(Reply *reply, const char *text) {
    reply_bulk(reply, slice_of(text));
}

void reply_bulk_integer(Reply *reply, int64_t value) {
    reply_bulk(reply, INTEGER_TEXT(value));
}

void reply_textf(Reply *reply, const char *format, ...) {
    Buffer text = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&text, format, arguments);
    va_end(arguments);
    reply_bulk(reply, buffer_slice(&text));
    buffer_free(&text);
}

void reply_verbatim(Reply *reply, Slice text) {
    Slice format = reply_is_resp3(reply) ? S("txt:") : S("");
    reply_header(reply, reply_is_resp3(reply) ? '=' : '$', format.length + text.length);
    reply_raw(reply, format);
    reply_raw(reply, text);
    reply_raw(reply, S("\r\n"));
}

static char marker_for(const Reply *reply, char resp3_marker) {
    return (char)(reply_is_resp3(reply) ? resp3_marker : '*');
}

void reply_map(Reply *reply, size_t pairs) {
    reply_header(reply, marker_for(reply, '%'), reply_is_resp3(reply) ? pairs : 2 * pairs);
}

void reply_set(Reply *reply, size_t count) {
    reply_header(reply, marker_for(reply, '~'), count);
}

void reply_push(Reply *reply, size_t count) {
    reply_header(reply, marker_for(reply, '>'), count);
}

void reply_fill_array(Reply *reply, ReplyGap gap, size_t count) {
    reply_fill_gap(reply, gap, '*', count);
}

void reply_fill_map(Reply *reply, ReplyGap gap, size_t pairs) {
    reply_fill_gap(reply, gap, marker_for(reply, '%'), reply_is_resp3(reply) ? pairs : 2 * pairs);
}

void reply_fill_set(Reply *reply, ReplyGap gap, size_t count) {
    reply_fill_gap(reply, gap, marker_for(reply, '~'), count);
}

void reply_status(Reply *reply, const char *text) {
    write_line(reply, '+', slice_of(text));
}

void reply_status_slice(Reply *reply, Slice text) {
    write_line(reply, '+', text);
}

void reply_error_slice(Reply *reply, Slice message) {
    write_line(reply, '-', message);
    if (reply_error_hook) reply_error_hook(reply, message);
}

void reply_error(Reply *reply, const char *message) {
    reply_error_slice(reply, slice_of(message));
}

void reply_errorf(Reply *reply, const char *format, ...) {
    Buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);
    while (message.length && strchr("\r\n", message.data[message.length - 1])) message.length--;
    reply_error_slice(reply, buffer_slice(&message));
    buffer_free(&message);
}

void reply_text_field(Reply *reply, const char *name, Slice text) {
    reply_text(reply, name);
    reply_bulk(reply, text);
}

void reply_number_field(Reply *reply, const char *name, int64_t number) {
    reply_text(reply, name);
    reply_integer(reply, number);
}
