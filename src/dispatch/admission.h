/* Whether a command may run.
 *
 * What is forbidden is decided once for a window, as a Clearance, and a call that it covers pays a
 * few tests. Any other is judged in full, in the order in which Valkey refuses. */
#pragma once

#include "dispatch/reject.h"
#include "dispatch/rights.h"
#include "dispatch/room.h"

/* The layers above refuse commands through guards, which are asked in this order. */
typedef enum GuardStage {
    GUARD_DISK,
    GUARD_REDIRECT, /* asked only about clients with CLIENT_REDIRECTABLE, and not inside scripts */
    GUARD_REPLICATION,
    GUARD_LOADING,
    GUARD_STAGES,
} GuardStage;

/* The members are called inside the gate, and not about a primary's commands. */
typedef struct Guard {
    /* The flags of the commands that it may refuse. Only an exclusive command may add to them. */
    unsigned (*concerns)(void);
    /* Returns true, or the result of call_reject(). `flags` are the command's, or those that a
     * transaction or script stands for. */
    bool (*admit)(Call *call, unsigned flags);
    /* For GUARD_REDIRECT, during a pause: is the call to wait for its end, unjudged? */
    bool (*defers)(const Call *call, unsigned flags);
} Guard;

/* Behind the exclusive gate. NULL disarms it. */
void admission_set_guard(GuardStage stage, const Guard *guard);

/* It holds until the gate is left, or a call that it does not cover or an exclusive one has run. */
typedef struct Clearance {
    unsigned states;     /* that a covered client has, but for CLIENT_RESTRICTED */
    unsigned barred;     /* the flags of the commands that must be judged in full */
    unsigned redirected; /* the same, for a client that takes redirects */
    unsigned watched;    /* all these, and the flags of those that need room or may be deferred */
    size_t ceiling;      /* see room_ceiling() */
} Clearance;

Clearance clearance_for_clients(void);
Clearance clearance_for_primary(const Client *primary);

static ALWAYS_INLINE bool clearance_covers(const Clearance *clearance, const Call *call) {
    const Client *client = call->client;
    unsigned states = client->states ^ clearance->states;
    unsigned flags = call->command->flags & clearance->watched;
    if (LIKELY(!(states | flags))) return true;
    if ((states & ~(unsigned)CLIENT_RESTRICTED) | (flags & clearance->barred)) return false;
    if ((flags & CMD_MAY_GROW) && mem_used() > clearance->ceiling) return false;
    if ((flags & clearance->redirected) && (client->traits & CLIENT_REDIRECTABLE)) return false;
    return !states || rights_suffice(call);
}

typedef enum Verdict { VERDICT_RUN, VERDICT_REJECTED, VERDICT_POSTPONE } Verdict;

/* For a client's own command, holding no partition. */
Verdict admission_judge(Call *call);

/* For a script, or a command in one, that does what `flags` say. Returns true, or the result of
 * call_reject(). */
bool admission_judge_in_script(Call *call, unsigned flags);

/* Does a setting such as enable-debug-command, a Permission, let this client through? */
bool admission_permits(int permission, const Client *client);
