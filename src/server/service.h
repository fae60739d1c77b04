/* A feature's part in the server's life. server/service.c lists them in the order they start. */
#pragma once

#include "base/compiler.h"

/* Every member is optional. */
typedef struct Service {
    const char *name; /* under which its ticks' closings of the gate are counted */
    /* On worker 0, behind the exclusive gate, once the listeners are open. False, after logging
     * why, stops the start. */
    bool (*start)(void);
    /* On worker 0, outside the gate, `hz` times a second. */
    void (*tick)(void);
    /* On every worker, outside the gate, after a turn's commands and before their replies leave. */
    void (*before_send)(void);
    /* Behind the exclusive gate, given ShutdownOptions. False, after logging why, refuses. */
    bool (*stop)(unsigned options);
} Service;

bool services_start(void);
void services_tick(void);
void services_before_send(void);
bool services_stop(unsigned options);
