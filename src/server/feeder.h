/* Parses the input of a worker's runnable clients into windows, and has them run. */
#pragma once

#include "dispatch/window.h"

typedef struct Feeder {
    Window window;
    Request request;
    ListNode yielded; /* clients whose remaining commands are for the next turn */
    bool interrupted;
    Client *held;     /* whose command was running at the interruption */
    void *held_bytes; /* which that command's arguments may lie in */
} Feeder;

/* Outside the gate. Returns when every client has run all that it can, or has had its share and is
 * left runnable. */
void feeder_run(Feeder *feeder);

/* From inside a long command, before another feeder takes over: gives up the rest of the window,
 * and sets the running client aside until its command returns. */
void feeder_interrupt(Feeder *feeder);
