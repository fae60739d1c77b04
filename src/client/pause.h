/* Pauses: commands that one holds up stay unread in their client's input until it ends. */
#pragma once

#include "client/client.h"

typedef enum PauseReason {
    PAUSE_CLIENT,
    PAUSE_SHUTDOWN,
    PAUSE_FAILOVER,
    PAUSE_SLOT_EXPORT,
    PAUSE_REASONS
} PauseReason;
typedef enum PauseReach { PAUSE_NONE, PAUSE_WRITES, PAUSE_ALL } PauseReach;

/* These two need the exclusive gate. A second pause for a reason only lengthens or widens it. */
void pause_start(PauseReason reason, PauseReach reach, int64_t duration_ms);
void pause_end(PauseReason reason);

typedef struct Pause {
    PauseReason reason;
    PauseReach reach;
    int64_t until; /* monotonic milliseconds */
} Pause;

/* The one that reaches furthest. */
Pause pause_current(void);

/* That of the pause for this reason. */
PauseReach pause_reach(PauseReason reason);

/* The flags of the commands that are held up now. */
unsigned pause_concerns(void);

bool pause_holds(const Client *client, unsigned command_flags);

void pause_postpone(Client *client);

/* The same, for a wait that nobody asked for. Its commands run even if it hangs up meanwhile. */
void pause_defer(Client *client);

/* From any thread: has every postponed client try again. */
void pause_retry_postponed(void);

/* Inside the gate, now and then, on every worker: ends the pauses that are over, and lets this
 * worker's postponed clients try again if none is left. */
void pause_review(void);
