/* A client's life across the features that it may have joined. */
#pragma once

#include "client/client.h"

/* Inside the gate: makes a zeroed client one of this worker's. */
void session_open(Client *client, uint64_t id);

/* Inside the gate, holding no partition: undoes everything but the reply, which may be in flight.
 */
void session_close(Client *client);

/* Behind the exclusive gate: back to how it connected, as RESET does. */
void session_reset(Client *client);
