#include "cluster/election.h"

#include <inttypes.h>

#include "cluster/failure.h"
#include "cluster/outbox.h"
#include "cluster/ownership.h"

enum {
    LONGEST_STEP_MS = 500,
    STEPS_PER_TIMEOUT = 30,
    SHORTEST_ELECTION_MS = 2000,
    /* A primary stays paused this much longer than its replica tries, for the news of a late win.
     */
    LONGEST_GRACE_MS = 1000,
};

/* Manual failover. */

void election_end_handover(Membership *self) {
    if (self->handover.successor) self->changes |= CHANGED_PAUSE;
    if (self->handover.may_start) self->election = (Election){0};
    self->handover = (Handover){0};
}

void election_start_manually(Membership *self, FailoverManner manner) {
    if (manner == FAILOVER_TAKEOVER) {
        machine_log(self, LOG_NOTICE, "Taking over without votes, as a client asked");
        ownership_bump_epoch(self);
        ownership_take_over(self);
        return;
    }
    machine_log(self, LOG_NOTICE, "Starting a manual failover");
    self->election = (Election){0};
    self->handover = (Handover){.deadline = self->now + self->settings.manual_failover_timeout,
                                .final_offset = -1,
                                .may_start = manner == FAILOVER_FORCED};
    if (manner == FAILOVER_IN_STEP)
        outbox_signal(self, self->view.myself->primary->link, MESSAGE_MANUAL_FAILOVER);
}

static void hear_wish_to_take_over(Membership *self, Node *replica) {
    if (replica->primary != self->view.myself || !node_is(replica->primary, NODE_PRIMARY)) return;
    machine_log(self, LOG_NOTICE, "Replica %s asks for a manual failover", replica->id.text);
    int64_t timeout = self->settings.manual_failover_timeout;
    self->handover.deadline = self->now + timeout + MIN(timeout, LONGEST_GRACE_MS);
    self->handover.successor = replica;
    self->changes |= CHANGED_PAUSE;
}

void election_note_paused(Membership *self) {
    if (!self->handover.successor) return;
    self->handover.is_paused = true;
    outbox_ping(self, self->handover.successor->link, MESSAGE_PING);
}

static void review_handover(Membership *self) {
    Handover *handover = &self->handover;
    if (self->now > handover->deadline) {
        machine_log(self, LOG_WARNING, "The manual failover has timed out");
        election_end_handover(self);
    } else if (!handover->successor && !handover->may_start &&
               self->offset == handover->final_offset && self->data_age != NEVER_SYNCED) {
        handover->may_start = true;
        self->election = (Election){0};
    }
}

/* Standing. */

/* Replicas with more data go first. */
static size_t rank_among_siblings(const Membership *self) {
    const Node *myself = self->view.myself;
    size_t rank = 0;
    FOR_EACH_REPLICA_OF (sibling, myself->primary) {
        if (node_is(sibling, NODE_MYSELF | NODE_NO_FAILOVER | NODE_FAILED)) continue;
        rank += sibling->offset > self->offset ||
                (sibling->offset == self->offset && node_id_compare(&sibling->id, &myself->id) < 0);
    }
    return rank;
}

/* Shards that have failed together take turns, since a voter has one vote in an epoch. */
static size_t rank_among_shards(const Membership *self) {
    size_t rank = 0;
    FOR_EACH_NODE (node, &self->view) {
        rank += node_is(node, NODE_FAILED) && node_is_voter(node) && node->first_replica &&
                node_id_compare(&node->shard, &self->view.myself->shard) < 0;
    }
    return rank;
}

/* Then their offsets are final, and no sibling will turn out to have more. */
static bool siblings_know_of_failure(const Membership *self) {
    FOR_EACH_REPLICA_OF (sibling, self->view.myself->primary) {
        if (!node_is(sibling, NODE_MYSELF | NODE_FAILED | NODE_KNOWS_PRIMARY_FAILED)) return false;
    }
    return true;
}

static int64_t step_ms(const Membership *self) {
    return MIN(self->settings.node_timeout / STEPS_PER_TIMEOUT, LONGEST_STEP_MS);
}

static void plan(Membership *self, bool is_retry) {
    int64_t step = step_ms(self);
    size_t rank = rank_among_siblings(self);
    int64_t delay = step * (int64_t)(1 + 2 * rank + rank_among_shards(self)) +
                    (int64_t)machine_random(self, (uint64_t)step + 1);
    self->election = (Election){.starts_at = self->now + delay, .rank = rank, .is_retry = is_retry};
    outbox_announce_in_shard(self);
}

static void ask_for_votes(Membership *self, bool forced) {
    self->election.starts_at = self->now;
    self->election.epoch = ++self->view.current_epoch;
    machine_log(self, LOG_NOTICE, "Asking for votes in epoch %" PRIu64, self->election.epoch);
    machine_save(self);
    outbox_request_votes(self, forced);
}

static void await_turn(Membership *self) {
    Election *election = &self->election;
    size_t rank = rank_among_siblings(self);
    if (rank > election->rank) {
        election->starts_at += 2 * step_ms(self) * (int64_t)(rank - election->rank);
        election->rank = rank;
    }
    /* The best replica need not wait. Its request may outrun the verdict, so it forces the vote. */
    bool is_best =
        !rank && !election->is_retry && siblings_know_of_failure(self) && !rank_among_shards(self);
    if (self->handover.may_start || is_best) {
        ask_for_votes(self, true);
    } else if (self->now >= election->starts_at) {
        ask_for_votes(self, false);
    }
}

static void win(Membership *self) {
    Node *myself = self->view.myself;
    machine_log(self, LOG_NOTICE, "Elected in epoch %" PRIu64, self->election.epoch);
    myself->config_epoch = MAX(myself->config_epoch, self->election.epoch);
    ownership_take_over(self);
    machine_save(self);
}

static bool has_cause(const Membership *self) {
    const Node *myself = self->view.myself;
    if (!myself->primary) return false;
    return self->handover.may_start ||
           (node_is(myself->primary, NODE_FAILED) && myself->primary->slot_count &&
            !node_is(myself, NODE_NO_FAILOVER));
}

static bool abstains(Membership *self) {
    int64_t oldest = self->settings.oldest_data;
    if (self->handover.may_start || !oldest || self->data_age <= oldest) return false;
    if (!self->election.has_abstained)
        machine_log(self, LOG_WARNING, "Not standing for election: this replica's data is too old");
    self->election.has_abstained = true;
    return true;
}

void election_review(Membership *self) {
    Election *election = &self->election;
    if (self->handover.deadline) review_handover(self);
    if (!has_cause(self)) {
        *election = (Election){0};
        return;
    }
    if (abstains(self)) return;
    int64_t length = MAX(2 * self->settings.node_timeout, SHORTEST_ELECTION_MS);
    if (!election->starts_at || self->now - election->starts_at > 2 * length)
        plan(self, election->starts_at);
    if (!election->epoch) await_turn(self);
    if (!election->votes || self->now - election->starts_at > length) return;
    if (self->changes & CHANGED_HEALTH) failure_review_health(self);
    if (election->votes >= self->quorum) win(self);
}

/* A voter answers in the epoch of the request. */
static void hear_vote(Membership *self, Node *voter, const Message *message) {
    Election *election = &self->election;
    if (!election->epoch || message->current_epoch != election->epoch || !node_is_voter(voter) ||
        voter->voted_in == election->epoch) {
        return;
    }
    voter->voted_in = election->epoch;
    election->votes++;
}

/* Voting. */

static const char *objection_to(Membership *self, const Node *candidate, const Message *request) {
    if (request->current_epoch < self->view.current_epoch) return "its epoch is over";
    if (request->current_epoch <= self->view.last_vote_epoch) return "this epoch's vote is cast";
    if (!candidate->primary) return "it is not known as a replica";
    if (!node_is(candidate->primary, NODE_FAILED) && !(request->flags & MESSAGE_FORCES_VOTE))
        return "its primary has not failed";
    const Node *rival = ownership_find_rival(self, candidate->primary, request);
    if (!rival) return NULL;
    outbox_update(self, node_any_link(candidate), rival);
    return "its slots have a later owner";
}

static void hear_request(Membership *self, const Node *candidate, const Message *request) {
    if (!node_is_voter(self->view.myself)) return;
    const char *objection = objection_to(self, candidate, request);
    if (!objection) {
        self->view.last_vote_epoch = request->current_epoch;
        if (!machine_save(self)) objection = "the vote can't be saved";
    }
    machine_log(self, LOG_NOTICE, "%s for %s in epoch %" PRIu64 "%s%s",
                objection ? "Not voting" : "Voting", candidate->id.text, request->current_epoch,
                objection ? ": " : "", objection ? objection : "");
    if (!objection) outbox_signal(self, node_any_link(candidate), MESSAGE_VOTE);
}

void election_hear(Membership *self, Node *sender, const Message *message) {
    Handover *handover = &self->handover;
    if (handover->deadline && sender == self->view.myself->primary &&
        (message->flags & MESSAGE_PAUSED)) {
        handover->final_offset = MAX(handover->final_offset, message->offset);
    }
    /* Another has won this epoch, so there is no use in waiting for votes. */
    if (self->election.epoch && !*message->primary.text &&
        message->config_epoch >= self->election.epoch) {
        self->election = (Election){0};
    }
    switch (message->type) {
    case MESSAGE_VOTE_REQUEST: hear_request(self, sender, message); break;
    case MESSAGE_VOTE: hear_vote(self, sender, message); break;
    case MESSAGE_MANUAL_FAILOVER: hear_wish_to_take_over(self, sender); break;
    default: break;
    }
}
