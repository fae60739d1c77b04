/* MIGRATE's connections to other servers. They block, as MIGRATE must to be atomic, and are kept
 * for a while, because keys are usually moved by the thousand. All of this needs the exclusive
 * gate. */
#pragma once

#include "base/buffer.h"

typedef struct MigrationLink MigrationLink;

/* A kept one, or a new one; `*kept` says which. NULL if it can't connect. The timeout is for each
 * wait. */
MigrationLink *migration_connect(Slice host, Slice port, int timeout_ms, bool *kept);

/* After either of these has failed, with errno set, the link must be closed. */
bool migration_send(MigrationLink *link, Slice bytes);

/* A reply of one line, without its line break. It is valid until the next. */
bool migration_receive(MigrationLink *link, Slice *line);

void migration_close(MigrationLink *link);

/* The first needs only the shared gate. */
bool migration_has_idle_links(void);
void migration_close_idle_links(void);
