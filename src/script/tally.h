/* The statistics of a tentative run's commands, which count only if it does not start again. Each
 * worker has one tally. */
#pragma once

#include "client/client.h"

/* Runs a command as dispatch_nested() does. Returns false if there was no room to note it. */
bool tally_dispatch(Call *call);

/* Each of these empties it. */
void tally_commit(Client *client);
void tally_discard(void);
