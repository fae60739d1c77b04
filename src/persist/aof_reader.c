#include "persist/aof_reader.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "persist/snapshot.h"

enum { READ_BYTES = 128 * KIB, SIGNATURE_BYTES = 8, USUAL_ARGUMENTS = 256 };

bool aof_reader_open(AofReader *reader, const char *path, Buffer *error) {
    *reader = (AofReader){path, open(path, O_RDONLY | O_CLOEXEC)};
    struct stat status;
    char start[SIGNATURE_BYTES];
    ssize_t length;
    if (reader->fd < 0 || fstat(reader->fd, &status) != 0 ||
        (length = pread(reader->fd, start, sizeof start, 0)) < 0) {
        buffer_printf(error, "%s: %s", path, strerror(errno));
        return false;
    }
    posix_fadvise(reader->fd, 0, 0, POSIX_FADV_SEQUENTIAL);
    reader->size = (uint64_t)status.st_size;
    reader->has_snapshot = snapshot_has_signature((Slice){start, (size_t)length});
    slice_list_grow(&reader->request.arguments, USUAL_ARGUMENTS);
    return true;
}

void aof_reader_close(AofReader *reader) {
    if (reader->fd >= 0) close(reader->fd);
    buffer_free(&reader->window);
    request_free(&reader->request);
}

bool aof_reader_fail(AofReader *reader, const char *at, Buffer *error, const char *format, ...) {
    buffer_printf(error, "%s, at offset %" PRIu64 ": ", reader->path,
                  aof_reader_offset_of(reader, at));
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(error, format, arguments);
    va_end(arguments);
    reader->failed = true;
    return false;
}

static ParseStatus refuse(Request *request, const char *reason) {
    snprintf(request->error, sizeof request->error, "%s", reason);
    return PARSE_ERROR;
}

/* A record is a command, or a line that starts with '#', such as a timestamp. */
static ParseStatus parse_record(Request *request, Slice input) {
    SliceList *arguments = &request->arguments;
    const char *end = request_parse_quick(input.data, input.data + input.length, arguments->items,
                                          arguments->capacity, &arguments->count);
    if (UNLIKELY(!end && input.data[0] == '#')) {
        arguments->count = 0;
        end = memchr(input.data, '\n', input.length);
        if (!end) return PARSE_INCOMPLETE;
        end++;
    }
    if (LIKELY(end)) {
        request->size = (size_t)(end - input.data);
        return PARSE_DONE;
    }
    if (input.data[0] != '*') return refuse(request, "no command starts here");
    ParseStatus status =
        request_parse(request, input, (RequestLimits){INT64_MAX}, &(RequestProgress){0});
    return status == PARSE_DONE && !arguments->count ? refuse(request, "an empty command") : status;
}

const SliceList *aof_reader_take(AofReader *reader, Slice *run) {
    parse_record(&reader->request, *run);
    *run = slice_from(*run, reader->request.size);
    return &reader->request.arguments;
}

/* Hands out the window up to its last record outside a transaction, and returns the bytes that are
 * no whole record. */
static Slice scan(AofReader *reader, Buffer *error) {
    Request *request = &reader->request;
    Slice rest = buffer_slice(&reader->window);
    bool in_transaction = false;
    uint64_t commands = 0;
    while (rest.length) {
        ParseStatus status = parse_record(request, rest);
        if (status == PARSE_ERROR) aof_reader_fail(reader, rest.data, error, "%s", request->error);
        if (status != PARSE_DONE) break;
        Slice name = request->arguments.count ? request->arguments.items[0] : S("");
        bool begins = slice_is(name, "multi"), ends = slice_is(name, "exec");
        if (in_transaction ? begins : ends) {
            aof_reader_fail(reader, rest.data, error, "%s",
                            begins ? "MULTI inside a transaction" : "EXEC without MULTI");
            break;
        }
        rest = slice_from(rest, request->size);
        commands += request->arguments.count && !begins && !ends;
        in_transaction = begins || (in_transaction && !ends);
        if (in_transaction) continue;
        reader->handed_out = reader->window.length - rest.length;
        reader->transactions += ends;
        reader->commands += commands;
        commands = 0;
    }
    return rest;
}

/* Drops what was handed out, and at least doubles the rest, so that scanning a long transaction
 * again and again stays linear. Returns how much it read, or -1. */
static ssize_t refill(AofReader *reader) {
    Buffer *window = &reader->window;
    size_t kept = window->length - reader->handed_out;
    if (window->data) {
        memmove(window->data, window->data + reader->handed_out, kept);
    } else {
        reader->window_offset = (uint64_t)lseek(reader->fd, 0, SEEK_CUR);
    }
    window->length = kept;
    reader->window_offset += reader->handed_out;
    reader->handed_out = 0;
    size_t wanted = MAX(kept, READ_BYTES);
    char *room = buffer_reserve(window, wanted);
    ssize_t received;
    while ((received = read(reader->fd, room, wanted)) < 0 && errno == EINTR) continue;
    if (received > 0) window->length += (size_t)received;
    return received;
}

/* A length that has been damaged upwards looks like a tear, and cutting there would lose all that
 * follows. It shows in that the file still ends with a whole command. */
static bool ends_with_command(Request *request, Slice rest) {
    const Slice boundary = S("\r\n*");
    for (const char *at; (at = memmem(rest.data, rest.length, boundary.data, boundary.length));) {
        rest = slice_from(rest, (size_t)(at - rest.data) + boundary.length - 1);
        if (parse_record(request, rest) == PARSE_DONE && request->size == rest.length) return true;
    }
    return false;
}

bool aof_reader_next(AofReader *reader, Slice *run, Buffer *error) {
    for (;;) {
        ssize_t received = refill(reader);
        Slice window = buffer_slice(&reader->window);
        if (received < 0) {
            return aof_reader_fail(reader, window.data + window.length, error, "%s",
                                   strerror(errno));
        }
        Slice incomplete = scan(reader, error);
        if (reader->failed) return false;
        *run = slice_head(window, reader->handed_out);
        if (run->length) return true;
        if (received) continue;
        if (ends_with_command(&reader->request, incomplete)) {
            return aof_reader_fail(reader, incomplete.data, error,
                                   "a length runs past the commands that follow it");
        }
        reader->torn = window.length > 0;
        return false;
    }
}

bool aof_reader_judge(AofReader *reader, bool is_last, Buffer *error) {
    if (reader->torn && !is_last) {
        aof_reader_fail(reader, reader->window.data, error,
                        "it ends within a record or transaction, and is not the last part");
    }
    return !reader->failed;
}

bool aof_reader_cut(const AofReader *reader) {
    int fd = open(reader->path, O_WRONLY | O_CLOEXEC);
    if (fd < 0) return false;
    bool cut = ftruncate(fd, (off_t)aof_reader_offset(reader)) == 0 && fsync(fd) == 0;
    int error = errno;
    close(fd);
    errno = error;
    return cut;
}
