/* Failure detection: from one node's suspicion to a quorum's verdict, and whether the cluster can
 * serve. */
#pragma once

#include "cluster/machine.h"

/* On every tick: suspects the node if it has been silent for too long. */
void failure_watch(Membership *self, Node *node);

/* What `reporter` says of it in gossip. */
void failure_hear_report(Membership *self, Node *node, const Node *reporter, bool failing);

/* Another node has counted a quorum. */
void failure_hear_verdict(Membership *self, Node *node);

/* It has answered a ping. */
void failure_hear_answer(Membership *self, Node *node);

/* Those of the reports that are still valid. */
size_t failure_count_reports(Membership *self, Node *node);

/* Works out `is_down` and `quorum`. */
void failure_review_health(Membership *self);
