/* What a loop and its back end both deal in: links, and the events that befall them. */
#pragma once

#include "base/blob.h"

enum {
    LOOP_HEADROOM = 1984, /* free bytes before received data, where an earlier tail can go */
    LOOP_MOST_EVENTS = 256,
    LOOP_MOST_VECTORS = 256,
};

/* A connected, non-blocking socket, embedded in its owner. The rest belongs to the loop. */
typedef struct Link {
    int fd;
    bool greedy;  /* set by the owner: it may receive a megabyte in a turn, not just a buffer */
    bool paused;  /* see loop_pause() */
    bool sending; /* a send is unfinished, and EVENT_SENT will follow */
    bool ended;   /* nothing more will be received */
    bool closing;
    bool throttled;
    bool receiving;            /* the kernel has a request to */
    uint8_t operations;        /* that the kernel has yet to complete */
    uint8_t burst;             /* buffers filled in a row */
    struct Link *next_in_line; /* for a buffer, or for its EVENT_RELEASED */
} Link;

typedef enum EventKind {
    EVENT_RECEIVED,
    EVENT_SENT,     /* `length` more bytes, perhaps none, have left; the link can send again */
    EVENT_ENDED,    /* the peer sends no more, though it may still listen */
    EVENT_FAILED,   /* the link is of no more use */
    EVENT_RELEASED, /* after loop_close(): the link and what it was sending may be freed */
} EventKind;

typedef struct Event {
    EventKind kind;
    Link *link;
    char *data;
    size_t length;
} Event;

/* What one poll found. A poll from inside another's turn uses a batch of its own. */
typedef struct EventBatch {
    size_t count;
    bool watches_ready;
    char *arena;   /* read buffers, for a back end that has none of its own */
    Blob *surplus; /* what a greedy link had beyond its buffer, or NULL */
    Event events[LOOP_MOST_EVENTS];
} EventBatch;
