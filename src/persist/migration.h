/* MIGRATE's connections to other servers. They block, as MIGRATE must to be atomic, and are kept
 * for a while, because keys are usually moved by the thousand. All of this needs the exclusive
 * gate. */
#pragma once

#include "io/stream.h"

typedef struct MigrationLink {
    Stream stream; /* once a use of it has failed, the link must be closed */
    char *host;    /* NULL while it is closed */
    int64_t port;
    int64_t used_at; /* zero while it is closed */
} MigrationLink;

/* A kept one, or a new one; `*kept` says which. NULL if it can't connect. The timeout is for each
 * wait. */
MigrationLink *migration_connect(Slice host, Slice port, int timeout_ms, bool *kept);

void migration_close(MigrationLink *link);

/* The first needs only the shared gate. */
bool migration_has_idle_links(void);
void migration_close_idle_links(void);
