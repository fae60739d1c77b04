/* An outgoing connection that is used by waiting, with or without TLS: for a replica's handshake,
 * and for MIGRATE. Each wait ends after `timeout_ms` of silence, or soon after `*cancelled` is set.
 * After a failure, `error` says why. Start with `Stream stream = {.timeout_ms = ...};`. */
#pragma once

#include "io/tls.h"

typedef struct Stream {
    int64_t timeout_ms;
    const _Atomic bool *cancelled; /* may be NULL */
    bool open;
    int fd; /* non-blocking */
    TlsSession *tls;
    Buffer input;
    size_t consumed;
    const char *error;
    bool timed_out;
} Stream;

/* Resolving a name may take long, and can't be cancelled. */
bool stream_connect(Stream *stream, const char *host, int port, bool use_tls);

bool stream_write(Stream *stream, Slice bytes);

/* The bytes that have been received and not yet consumed. */
static inline Slice stream_unread(const Stream *stream) {
    return slice_from(buffer_slice(&stream->input), stream->consumed);
}

static inline void stream_consume(Stream *stream, size_t length) {
    stream->consumed += length;
}

/* Waits until there are more unread bytes. Those already there may move. */
bool stream_fill(Stream *stream);

/* Consumes a line of at most 64 KiB, and gives it without its ending, valid until the next fill. */
bool stream_read_line(Stream *stream, Slice *line);

/* To hand the socket and session to another owner instead, clear `open` first. */
void stream_close(Stream *stream);

/* For a thread that has called counters_join() and used streams, last of all. */
void stream_end_thread(void);
