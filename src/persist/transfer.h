/* Where a snapshot's bytes go to and come from: a file, a socket, several sockets. */
#pragma once

#include <sys/types.h>

#include "base/slice.h"

typedef struct Sink {
    /* Takes all of the bytes, or returns false with errno set. */
    bool (*write)(void *context, Slice bytes);
    void *context;
} Sink;

typedef struct Source {
    /* Waits for at least one byte. Returns how many it stored, zero at the end, or -1 with errno
     * set. It is the place to call loading_advance(). */
    ssize_t (*read)(void *context, char *into, size_t most);
    void *context;
    uint64_t size; /* no more than this will come; zero if unknown */
} Source;
