/* How a replica comes to replace its primary: by the votes of a quorum, after a failure or at an
 * operator's wish. */
#pragma once

#include "cluster/machine.h"

typedef enum FailoverManner {
    FAILOVER_IN_STEP,  /* once the primary has paused, and this replica has all its writes */
    FAILOVER_FORCED,   /* without the primary */
    FAILOVER_TAKEOVER, /* and without votes */
} FailoverManner;

/* CLUSTER FAILOVER, on a replica whose primary is known. */
void election_start_manually(Membership *self, FailoverManner manner);

/* The host has held writes back for a Handover, and has brought the offset up to date. */
void election_note_paused(Membership *self);

void election_end_handover(Membership *self);

/* Takes whatever step is due. It is cheap while there is no failover. */
void election_review(Membership *self);

/* Every message of a known node, once the view has taken it in. */
void election_hear(Membership *self, Node *sender, const Message *message);
