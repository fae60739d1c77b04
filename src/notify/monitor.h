/* MONITOR. Clients start and stop behind the exclusive gate. */
#pragma once

#include "call/call.h"

void monitor_start(Client *client);
void monitor_stop(Client *client);

/* Shows the call to every monitor; while its locks are held, so that the order is true. */
void monitor_show(const Call *call);
