/* The listening sockets. Worker 0 accepts, and deals the connections out to the workers in turn. */
#pragma once

#include "base/compiler.h"

/* On worker 0. Opens them as the settings say, and follows the settings from then on. False, after
 * logging why, on failure. */
bool listeners_open(void);

/* Logs the lines that test harnesses and start scripts wait for, in Valkey's words. */
void listeners_announce(void);

/* Removes the Unix socket's file. */
void listeners_clean_up(void);
