#include "client/pause.h"

#include "keyspace/key.h"

static Pause pauses[PAUSE_REASONS];

Pause pause_current(void) {
    Pause widest = {0};
    for (size_t i = 0; i < PAUSE_REASONS; i++) {
        Pause pause = pauses[i];
        if (pause.reach > widest.reach ||
            (pause.reach == widest.reach && pause.until > widest.until)) {
            widest = pause;
        }
    }
    return widest;
}

PauseReach pause_reach(PauseReason reason) {
    return pauses[reason].reach;
}

void pause_start(PauseReason reason, PauseReach reach, int64_t duration_ms) {
    int64_t now = clock_monotonic_ms();
    int64_t until = now + MIN(duration_ms, INT64_MAX - now);
    Pause *pause = &pauses[reason];
    *pause = (Pause){reason, MAX(pause->reach, reach), MAX(pause->until, until)};
    server_states |= SERVER_PAUSED;
    expiry_holds |= HOLD_PAUSE;
}

static void resume_postponed(uint64_t unused, Slice content) {
    for (ListNode *node; (node = list_pop(&this_executor->postponed));) {
        Client *client = CONTAINER_OF(node, Client, postponed);
        client_clear(client, CLIENT_POSTPONED | CLIENT_DEFERRED);
        client_schedule(client);
    }
}

void pause_retry_postponed(void) {
    for (size_t i = 0; i < executor_count(); i++) {
        executor_post_task(executor_at(i), resume_postponed, 0, S(""));
    }
}

void pause_end(PauseReason reason) {
    pauses[reason] = (Pause){0};
    if (pause_current().reach == PAUSE_NONE) {
        server_states &= ~(unsigned)SERVER_PAUSED;
        expiry_holds &= ~(unsigned)HOLD_PAUSE;
    }
    pause_retry_postponed();
}

unsigned pause_concerns(void) {
    if (LIKELY(!(server_states & SERVER_PAUSED))) return 0;
    return pause_current().reach == PAUSE_ALL ? CMD_EVERY : CMD_WRITE | CMD_MAY_REPLICATE;
}

static bool is_paused_only_for(PauseReason reason) {
    for (PauseReason other = 0; other < PAUSE_REASONS; other++) {
        if (other != reason && pauses[other].reach) return false;
    }
    return true;
}

bool pause_holds(const Client *client, unsigned command_flags) {
    if (!(command_flags & pause_concerns()) || client_is(client, CLIENT_REPLICA)) return false;
    /* Or two nodes that send each other slots would wait for each other. */
    return !(client->traits & CLIENT_BRINGS_SLOTS) || !is_paused_only_for(PAUSE_SLOT_EXPORT);
}

void pause_postpone(Client *client) {
    client_set(client, CLIENT_POSTPONED);
    list_append(&this_executor->postponed, &client->postponed);
}

void pause_defer(Client *client) {
    pause_postpone(client);
    client_set(client, CLIENT_DEFERRED);
}

static bool is_over(PauseReason reason) {
    return pauses[reason].reach != PAUSE_NONE && pauses[reason].until <= clock_monotonic_ms();
}

void pause_review(void) {
    for (PauseReason reason = 0; reason < PAUSE_REASONS; reason++) {
        if (!is_over(reason)) continue;
        executor_enter_exclusive();
        if (is_over(reason)) pause_end(reason);
    }
    if (!(server_states & SERVER_PAUSED)) resume_postponed(0, S(""));
}
