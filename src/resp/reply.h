/* The reply writer: RESP2 and RESP3 values. Only the types that differ look at the protocol. */
#pragma once

#include "resp/header.h"
#include "resp/output.h"

/* Told of every error reply, with its text after the '-'. */
extern void (*reply_error_hook)(Reply *reply, Slice message);

static ALWAYS_INLINE void reply_header(Reply *reply, char marker, size_t number) {
    reply->cursor = header_write(reply_reserve(reply, HEADER_ROOM), marker, number);
}

void reply_bulk_in_full(Reply *reply, Slice content);

/* Any call that it makes comes last, so that a caller that ends with it saves no registers. */
static ALWAYS_INLINE void reply_bulk(Reply *reply, Slice content) {
    size_t room = (size_t)(reply->end - reply->cursor);
    if (UNLIKELY(content.length >= READY_HEADERS || room < content.length + HEADER_ROOM + 2)) {
        reply_bulk_in_full(reply, content);
    } else {
        char *at = header_write(reply->cursor, '$', content.length);
        reply->cursor = crlf_write(at + content.length);
        slice_copy(at, content);
    }
}

static inline void reply_ok(Reply *reply) {
    reply_raw(reply, S("+OK\r\n"));
}

static inline void reply_array(Reply *reply, size_t count) {
    reply_header(reply, '*', count);
}

static inline bool reply_is_resp3(const Reply *reply) {
    return reply->protocol == 3;
}

void reply_integer(Reply *reply, int64_t value);
void reply_null(Reply *reply);
void reply_null_array(Reply *reply);
void reply_boolean(Reply *reply, bool value);
void reply_double(Reply *reply, double value);
void reply_double_text(Reply *reply, Slice text);

/* A bulk string of a C string, of an integer's digits, and of formatted text. */
void reply_text(Reply *reply, const char *text);
void reply_bulk_integer(Reply *reply, int64_t value);
PRINTF_LIKE(2) void reply_textf(Reply *reply, const char *format, ...);

/* A bulk string sent by reference: `content` lies in the blob. */
void reply_bulk_pinned(Reply *reply, Blob *blob, Slice content);

/* Text for people: a verbatim string in RESP3, a bulk string in RESP2. */
void reply_verbatim(Reply *reply, Slice text);

/* In RESP2 these are arrays, and a map has two elements a pair. */
void reply_map(Reply *reply, size_t pairs);
void reply_set(Reply *reply, size_t count);
void reply_push(Reply *reply, size_t count);

/* A pair of a map. */
void reply_text_field(Reply *reply, const char *name, Slice text);
void reply_number_field(Reply *reply, const char *name, int64_t number);

/* For a count that is known only afterwards; see reply_leave_gap(). */
void reply_fill_array(Reply *reply, ReplyGap gap, size_t count);
void reply_fill_map(Reply *reply, ReplyGap gap, size_t pairs);
void reply_fill_set(Reply *reply, ReplyGap gap, size_t count);

/* One-line replies. Line breaks in the text become spaces, so no text can break the framing.
 * An error's message starts with its code: "ERR syntax error". */
void reply_status(Reply *reply, const char *text);
void reply_status_slice(Reply *reply, Slice text);
COLD void reply_error(Reply *reply, const char *message);
COLD void reply_error_slice(Reply *reply, Slice message);
COLD PRINTF_LIKE(2) void reply_errorf(Reply *reply, const char *format, ...);
