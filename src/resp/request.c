#include "resp/request.h"

#include <stdio.h>

#include "base/integer.h"
#include "base/words.h"
#include "resp/header.h"

enum {
    LONGEST_LINE = 64 * 1024,
    UNAUTHENTICATED_ARGUMENTS = 10,
    UNAUTHENTICATED_ARGUMENT_BYTES = 16 * 1024,
};

static ParseStatus fail(Request *request, const char *reason) {
    snprintf(request->error, sizeof request->error, "%s", reason);
    return PARSE_ERROR;
}

static ParseStatus parse_inline(Request *request, Slice input, RequestProgress *progress) {
    Slice unchecked = slice_from(input, progress->checked);
    const char *newline = memchr(unchecked.data, '\n', unchecked.length);
    if (!newline) {
        progress->checked = input.length;
        return input.length > LONGEST_LINE ? fail(request, "too big inline request")
                                           : PARSE_INCOMPLETE;
    }
    Slice line = {input.data, (size_t)(newline - input.data)};
    request->size = line.length + 1;
    char *storage = buffer_reserve(&request->unquoted, line.length);
    if (words_split(line, storage, &request->arguments)) return PARSE_DONE;
    return fail(request, "unbalanced quotes in request");
}

/* Finds the line at `offset`, which includes its marker and excludes its CRLF. */
static ParseStatus read_line(Request *request, Slice input, size_t offset, Slice *line) {
    Slice rest = slice_from(input, offset);
    const char *end = memchr(rest.data, '\r', rest.length);
    if (!end && rest.length > LONGEST_LINE) {
        return fail(request, offset ? "too big bulk count string" : "too big mbulk count string");
    }
    if (!end || end + 1 == rest.data + rest.length) return PARSE_INCOMPLETE;
    *line = (Slice){rest.data, (size_t)(end - rest.data)};
    return is_crlf(end) ? PARSE_DONE : fail(request, "invalid CRLF in request");
}

static ParseStatus read_count(Request *request, Slice input, RequestLimits limits,
                              RequestProgress *progress) {
    Slice line;
    ParseStatus status = read_line(request, input, 0, &line);
    if (status != PARSE_DONE) return status;
    int64_t count;
    if (!parse_int64(slice_from(line, 1), &count) || count > INT32_MAX) {
        return fail(request, "invalid multibulk length");
    }
    if (limits.unauthenticated && count > UNAUTHENTICATED_ARGUMENTS) {
        return fail(request, "unauthenticated multibulk length");
    }
    *progress = (RequestProgress){line.length + 2, (size_t)MAX(count, 0)};
    return PARSE_DONE;
}

static ParseStatus read_argument(Request *request, Slice input, RequestLimits limits,
                                 RequestProgress *progress, Slice *argument) {
    Slice line;
    ParseStatus status = read_line(request, input, progress->checked, &line);
    if (status != PARSE_DONE) return status;
    if (line.data[0] != '$') {
        snprintf(request->error, sizeof request->error, "expected '$', got '%c'", line.data[0]);
        return PARSE_ERROR;
    }
    int64_t length;
    if (!parse_int64(slice_from(line, 1), &length) ||
        (size_t)length > MIN(limits.longest_argument, UINT32_MAX)) {
        return fail(request, "invalid bulk length");
    }
    if (limits.unauthenticated && length > UNAUTHENTICATED_ARGUMENT_BYTES) {
        return fail(request, "unauthenticated bulk length");
    }
    size_t start = progress->checked + line.length + 2;
    if (input.length - start < (size_t)length + 2) return PARSE_INCOMPLETE;
    *argument = (Slice){input.data + start, (size_t)length};
    if (!is_crlf(argument->data + length)) return fail(request, "invalid CRLF in request");
    progress->checked = start + (size_t)length + 2;
    progress->arguments_left--;
    return PARSE_DONE;
}

/* Checks from where `progress` stands to the request's end, gathering arguments if asked. */
static ParseStatus walk_array(Request *request, Slice input, RequestLimits limits,
                              RequestProgress *progress, bool gather) {
    ParseStatus status = PARSE_DONE;
    if (!progress->checked) status = read_count(request, input, limits, progress);
    while (status == PARSE_DONE && progress->arguments_left) {
        Slice argument;
        status = read_argument(request, input, limits, progress, &argument);
        if (status == PARSE_DONE && gather) slice_list_append(&request->arguments, argument);
    }
    request->size = progress->checked;
    return status;
}

ParseStatus request_parse(Request *request, Slice input, RequestLimits limits,
                          RequestProgress *progress) {
    if (input.length == 0) return PARSE_INCOMPLETE;
    request->arguments.count = 0;
    request->is_inline = input.data[0] != '*';
    ParseStatus status = request->is_inline ? parse_inline(request, input, progress)
                                            : walk_array(request, input, limits, progress, false);
    if (status == PARSE_INCOMPLETE) return status;
    *progress = (RequestProgress){0};
    if (status == PARSE_ERROR || request->is_inline) return status;
    return walk_array(request, input, limits, &(RequestProgress){0}, true);
}

void request_free(Request *request) {
    slice_list_free(&request->arguments);
    buffer_free(&request->unquoted);
}

size_t request_size(const Slice *argv, size_t argc) {
    char header[HEADER_ROOM];
    size_t size = (size_t)(header_write(header, '*', argc) - header);
    for (size_t i = 0; i < argc; i++) {
        size += (size_t)(header_write(header, '$', argv[i].length) - header) + argv[i].length + 2;
    }
    return size;
}

void request_write(Buffer *out, const Slice *argv, size_t argc) {
    size_t room = (argc + 1) * (HEADER_ROOM + 2);
    for (size_t i = 0; i < argc; i++) room += argv[i].length;
    char *at = header_write(buffer_reserve(out, room), '*', argc);
    for (size_t i = 0; i < argc; i++) at = bulk_write(at, argv[i]);
    out->length = (size_t)(at - out->data);
}
