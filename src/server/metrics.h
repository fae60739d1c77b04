/* The metrics port: the figures for Prometheus, and the probes of an orchestrator. */
#pragma once

#include "client/client.h"

/* Outside the gate, when a client of that port has sent more. Answers once its request is whole. */
void metrics_serve(Client *client);
