#include "persist/aof_guard.h"

#include "base/log.h"
#include "client/client.h"
#include "client/push.h"
#include "persist/aof_tail.h"
#include "persist/disk_guard.h"

static uint64_t outages;
static _Atomic uint64_t outage; /* the number of the one that has writes refused, or zero */

/* The outage for which this worker has no reply left from before the refusals began. */
static _Thread_local uint64_t drained_for;

static void note_drained(uint64_t number, Slice unused) {
    drained_for = number;
}

/* The turn that runs this task also reads the last of the earlier letters. */
static void drain(uint64_t number, Slice unused) {
    executor_post_task(this_executor, note_drained, number, S(""));
}

bool aof_guard_is_stale(void) {
    return (tail_status().error != 0) != (outage != 0);
}

void aof_guard_update(void) {
    int error = tail_status().error;
    if (error && !outage) {
        log_warning("Refusing writes: the append-only file failed: %s", strerror(error));
        Buffer reply = {0};
        buffer_printf(&reply, "MISCONF Errors writing to the AOF file: %s", strerror(error));
        disk_guard_set(DISK_APPEND_ONLY, buffer_text(&reply));
        buffer_free(&reply);
        outage = ++outages;
        for (size_t i = 0; i < executor_count(); i++) {
            executor_post_task(executor_at(i), drain, outages, S(""));
        }
    } else if (!error && outage) {
        log_warning("Taking writes again: the append-only file no longer lacks any");
        disk_guard_set(DISK_APPEND_ONLY, NULL);
        outage = 0;
    }
}

static COLD void withhold_replies(void) {
    if (drained_for && drained_for == outage) return;
    executor_stop_others();
    aof_guard_update();
    executor_leave();
    LIST_FOR_EACH (node, &this_executor->touched) {
        Client *client = CONTAINER_OF(node, Client, touched);
        if (reply_unsent(&client->reply) && !client_is(client, CLIENT_REPLICA | CLIENT_PRIMARY)) {
            client_drop(client);
        }
    }
}

/* A push is posted before the write that caused it is journalled, but its sender keeps the order of
 * pushes locked until then. */
static void wait_for_senders_of_pushes(void) {
    Scope passing = {.exclusive = this_executor->alone};
    push_lock_order(&passing);
    push_unlock_order(&passing);
}

void aof_guard_replies(void) {
    if (!list_is_empty(&this_executor->touched)) wait_for_senders_of_pushes();
    if (UNLIKELY(!tail_commit())) withhold_replies();
}
