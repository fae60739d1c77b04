/* MIGRATE's talk with another server. It waits for the network and touches no keys, so any thread
 * may do it. Connections are kept for a while, because keys are usually moved by the thousand. */
#pragma once

#include "base/buffer.h"

typedef struct Shipment {
    char *host;
    int64_t port;
    int64_t timeout_ms; /* for each wait */
    bool use_tls;
    Buffer opening; /* AUTH and SELECT */
    size_t opening_count;
    Buffer requests; /* one for each key */
    size_t request_count;

    /* Results: */
    bool *accepted;      /* for each request */
    Buffer refusal;      /* the reply for the target's first error */
    const char *failure; /* what the connection failed at, or NULL */
} Shipment;

/* Sends the requests, and forgets them. More may then be added and sent. */
void shipment_send(Shipment *shipment);
void shipment_free(Shipment *shipment);

void migration_close_idle_links(void);
