/* Writing a map of named fields, whose length is counted as it grows. */
#pragma once

#include "base/excerpt.h"
#include "resp/reply.h"

typedef struct Fields {
    Reply *reply;
    ReplyGap header;
    size_t count;
} Fields;

static inline Fields fields_begin(Reply *reply) {
    return (Fields){reply, reply_leave_gap(reply)};
}

static inline void fields_end(const Fields *fields) {
    reply_fill_map(fields->reply, fields->header, fields->count);
}

/* The caller writes the value to what it returns. */
static inline Reply *fields_add(Fields *fields, const char *name) {
    fields->count++;
    reply_text(fields->reply, name);
    return fields->reply;
}

static inline void fields_add_integer(Fields *fields, const char *name, int64_t value) {
    reply_integer(fields_add(fields, name), value);
}

static inline void reply_excerpt(Reply *reply, const Excerpt *excerpt) {
    Buffer text = {0};
    excerpt_print(excerpt, &text);
    reply_bulk(reply, buffer_slice(&text));
    buffer_free(&text);
}
