/* How CLIENT LIST and the logs describe a client. */
#pragma once

#include "client/client.h"

/* Its line in CLIENT LIST, without the newline. For its own worker or the exclusive gate. */
void client_describe(const Client *client, Buffer *out);
void client_describe_flags(const Client *client, Buffer *out);

/* What it takes up in buffers. */
size_t client_memory(const Client *client);
