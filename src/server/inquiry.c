#include "server/inquiry.h"

#include "base/integer.h"
#include "base/memory.h"
#include "resp/request.h"

enum { LONGEST_STRING = 64 * MIB, MOST_STRINGS = 1000000 };

static bool reject(Stream *stream) {
    stream->error = "the reply is not that of a Redis or Valkey server";
    return false;
}

static bool keep(Answer *answer, Slice text) {
    slice_list_append(&answer->items, (Slice){mem_copy_text(text), text.length});
    return true;
}

/* `line` is its first, which has been read. */
static bool read_string(Stream *stream, Slice line, Answer *answer) {
    if (slice_has_prefix(line, S("+"))) return keep(answer, slice_from(line, 1));
    if (slice_equal(line, S("$-1"))) return keep(answer, S(""));
    uint64_t length;
    if (!slice_has_prefix(line, S("$")) || !parse_uint64(slice_from(line, 1), &length) ||
        length > LONGEST_STRING) {
        return reject(stream);
    }
    while (stream_unread(stream).length < length + 2) {
        if (!stream_fill(stream)) return false;
    }
    keep(answer, slice_head(stream_unread(stream), length));
    stream_consume(stream, length + 2);
    return true;
}

bool inquire(Stream *stream, const Slice *argv, size_t argc, Answer *answer) {
    Buffer request = {0};
    request_write(&request, argv, argc);
    Slice line;
    bool answered = stream_write(stream, buffer_slice(&request)) && stream_read_line(stream, &line);
    buffer_free(&request);
    if (!answered) return false;
    answer->is_error = slice_has_prefix(line, S("-"));
    if (answer->is_error) return keep(answer, slice_from(line, 1));
    if (!slice_has_prefix(line, S("*"))) return read_string(stream, line, answer);
    uint64_t count;
    if (!parse_uint64(slice_from(line, 1), &count) || count > MOST_STRINGS) return reject(stream);
    while (count--) {
        if (!stream_read_line(stream, &line) || !read_string(stream, line, answer)) return false;
    }
    return true;
}

void answer_free(Answer *answer) {
    for (size_t i = 0; i < answer->items.count; i++) mem_free((char *)answer->items.items[i].data);
    slice_list_free(&answer->items);
}
