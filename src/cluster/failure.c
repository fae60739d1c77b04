#include "cluster/failure.h"

#include "cluster/outbox.h"

/* In node timeouts. */
enum { REPORT_LIFETIME = 2, VOTER_QUARANTINE = 2 };

enum { SHORTEST_REJOIN_MS = 500, LONGEST_REJOIN_MS = 5000 };

size_t failure_count_reports(Membership *self, Node *node) {
    int64_t oldest = self->now - REPORT_LIFETIME * self->settings.node_timeout;
    for (size_t i = node->report_count; i--;) {
        const FailureReport *report = &node->reports[i];
        if (report->time < oldest || !node_is_voter(report->reporter))
            node->reports[i] = node->reports[--node->report_count];
    }
    if (!node->report_count) {
        mem_free(node->reports);
        node->reports = NULL;
    }
    return node->report_count;
}

static void mark_failed(Membership *self, Node *node) {
    node->flags = (node->flags & ~(unsigned)NODE_SUSPECT) | NODE_FAILED;
    node->failed_at = self->now;
    self->changes |= CHANGED_FILE | CHANGED_HEALTH;
}

static void seek_verdict(Membership *self, Node *node) {
    if (!node_is(node, NODE_SUSPECT)) return;
    if (self->changes & CHANGED_HEALTH) failure_review_health(self);
    if (failure_count_reports(self, node) + node_is_voter(self->view.myself) < self->quorum) return;
    machine_log(self, LOG_NOTICE, "Node %s has failed, as a quorum agrees", node->id.text);
    mark_failed(self, node);
    outbox_declare_failed(self, node);
}

void failure_watch(Membership *self, Node *node) {
    int64_t silence = self->now - MAX(node->awaited_since, node->heard_at);
    if (!node->awaited_since || silence <= self->settings.node_timeout ||
        node_is(node, NODE_FAILING | NODE_HANDSHAKE)) {
        return;
    }
    machine_log(self, LOG_VERBOSE, "Node %s does not answer", node->id.text);
    node->flags |= NODE_SUSPECT;
    self->has_suspects = true;
    self->changes |= CHANGED_HEALTH;
    /* Its replicas have the most use for the verdict. Told at once, they reach it without waiting
     * for the next round of pings. */
    if (node_is_voter(self->view.myself)) {
        FOR_EACH_REPLICA_OF (replica, node) outbox_ping(self, replica->link, MESSAGE_PONG);
    }
    seek_verdict(self, node);
}

void failure_hear_report(Membership *self, Node *node, const Node *reporter, bool failing) {
    node_drop_report(node, reporter);
    if (!failing || !node_is_voter(reporter)) return;
    node->reports = mem_resize(node->reports, (node->report_count + 1) * sizeof(FailureReport));
    node->reports[node->report_count++] = (FailureReport){reporter, self->now};
    seek_verdict(self, node);
}

void failure_hear_verdict(Membership *self, Node *node) {
    if (node_is(node, NODE_FAILED | NODE_MYSELF | NODE_HANDSHAKE)) return;
    machine_log(self, LOG_NOTICE, "Node %s has failed, as another reports", node->id.text);
    mark_failed(self, node);
}

void failure_hear_answer(Membership *self, Node *node) {
    node->pong_at = self->now;
    node->awaited_since = 0;
    if (!node_is(node, NODE_FAILING)) return;
    if (node_is(node, NODE_FAILED)) {
        /* Its replicas are given the time to finish an election. */
        if (node_is_voter(node) &&
            self->now - node->failed_at <= VOTER_QUARANTINE * self->settings.node_timeout) {
            return;
        }
        machine_log(self, LOG_NOTICE, "Node %s is back", node->id.text);
        self->changes |= CHANGED_FILE;
    }
    node->flags &= ~(unsigned)NODE_FAILING;
    self->changes |= CHANGED_HEALTH;
}

void failure_review_health(Membership *self) {
    ViewTotals totals = view_totals(&self->view);
    self->changes &= ~(unsigned)CHANGED_HEALTH;
    self->has_suspects = totals.suspect_nodes;
    self->quorum = totals.voters / 2 + 1;
    bool in_minority = totals.voters - totals.suspect_voters - totals.failed_voters < self->quorum;
    if (in_minority && totals.voters) {
        int64_t delay =
            MIN(MAX(self->settings.node_timeout, SHORTEST_REJOIN_MS), LONGEST_REJOIN_MS);
        self->serves_from = MAX(self->serves_from, self->now + delay);
    }
    bool has_gaps = totals.assigned_slots - totals.failed_slots < SLOT_COUNT;
    bool waits =
        self->is_down && node_is(self->view.myself, NODE_PRIMARY) && self->now < self->serves_from;
    bool is_down = in_minority || (has_gaps && self->settings.needs_full_coverage) || waits;
    if (is_down == self->is_down) return;
    self->is_down = is_down;
    self->changes |= CHANGED_ROUTES;
    machine_log(self, is_down ? LOG_WARNING : LOG_NOTICE, "Cluster state changed: %s",
                is_down ? "fail" : "ok");
}
