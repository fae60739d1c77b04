#include "base/counters.h"

#include "base/list.h"
#include "base/lock.h"

typedef struct Member {
    ListNode node;
    uint64_t *counters;
} Member;

_Thread_local uint64_t thread_counters[COUNTER_KINDS];
GaugeLine gauges[GAUGE_KINDS];

static _Thread_local Member self;
static Lock lock;
static ListNode members;
static uint64_t carried[COUNTER_KINDS]; /* counts of threads that left, less what was reset */

void counters_join(void) {
    self.counters = thread_counters;
    lock_acquire(&lock);
    list_append(&members, &self.node);
    lock_release(&lock);
}

void counters_leave(void) {
    lock_acquire(&lock);
    list_remove(&self.node);
    for (size_t i = 0; i < COUNTER_KINDS; i++) carried[i] += thread_counters[i];
    lock_release(&lock);
}

static uint64_t sum(size_t counter) {
    uint64_t total = carried[counter];
    LIST_FOR_EACH (node, &members) {
        total += PEEK(CONTAINER_OF(node, Member, node)->counters[counter]);
    }
    return total;
}

uint64_t counter_total(Counter counter) {
    lock_acquire(&lock);
    uint64_t total = sum(counter);
    lock_release(&lock);
    return total;
}

void counters_reset(void) {
    lock_acquire(&lock);
    for (size_t i = 0; i < COUNTER_KINDS; i++) {
        if (i != COUNT_CHANGES) carried[i] -= sum(i);
    }
    lock_release(&lock);
}
