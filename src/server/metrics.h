/* The metrics port: INFO's figures over HTTP, under the names that redis_exporter gives them. */
#pragma once

#include "client/client.h"

/* Outside the gate, when a client of that port has sent more. Answers once its request is whole. */
void metrics_serve(Client *client);
