#include "keyspace/locks.h"

#include <limits.h>
#include <unistd.h>

#include "base/check.h"
#include "base/clock.h"
#include "base/counters.h"
#include "base/lock.h"
#include "base/own_line.h"
#include "base/pages.h"

enum {
    /* Until then newcomers may overtake a sleeper, which saves waiting for it to wake. */
    STARVING_NS = NS_PER_MS,
    NAP_US = 50,
    TOKEN_SPIN_NS = 40 * NS_PER_US,
    LOSSES_BEFORE_TOKEN = 3,
};

/* Eight share a cache line. Keys scatter over them, so a line of its own would make a lock no
 * likelier to be in this core's cache, and all of them eight times as large. */
typedef struct FairLock {
    _Atomic uint16_t held;
    _Atomic uint16_t starving; /* while some are, only they may take it */
    _Atomic uint32_t awaited;  /* set before a waiter's last look, and read after a release */
} FairLock;

/* The partitions that one worker is reading. */
typedef struct ReadList {
    _Atomic uint32_t count;
    _Atomic uint32_t awaited;
    _Atomic uint16_t partitions[MOST_READ_AT_ONCE];
} CACHE_ALIGNED ReadList;

/* One worker's own record. */
typedef struct Holder {
    ReadList *reads;
    size_t read_count, written_count;
    bool has_token;
    bool may_skip;                       /* what it is waiting for */
    _Atomic uint32_t *_Atomic sleeps_on; /* the one member that others read */
    uint64_t written_bits[MOST_PARTITIONS / 64];
    uint16_t written[MOST_PARTITIONS];
} CACHE_ALIGNED Holder;

static FairLock locks[MOST_PARTITIONS] CACHE_ALIGNED;
static struct { FairLock lock; } CACHE_ALIGNED token;
static struct {
    _Atomic bool interrupted;
    _Atomic unsigned long_holders;
} CACHE_ALIGNED scripts;
OWN_LINE _Atomic int64_t token_time = INT64_MAX;
static ReadList *read_lists, *read_lists_end;
static Holder *holders;
static _Thread_local Holder *self;

void locks_init(size_t workers) {
    read_lists = pages_map_sparse(workers * sizeof *read_lists);
    read_lists_end = read_lists + workers;
    holders = pages_map_sparse(workers * sizeof *holders);
    for (size_t i = 0; i < workers; i++) holders[i].reads = &read_lists[i];
}

void locks_join(size_t worker) {
    self = &holders[worker];
}

void partition_prefetch(Claim claim) {
    if (claim & TO_READ) {
        PREFETCH(&locks[claim_partition(claim)]);
    } else {
        PREFETCH_TO_WRITE(&locks[claim]);
    }
}

/* Sleeping. */

/* After a release and a fence. */
static void wake(_Atomic uint32_t *awaited) {
    if (UNLIKELY(*awaited) && atomic_exchange(awaited, false)) futex_wake(awaited, INT_MAX);
}

/* With `awaited` set. Returns false if the wait is to end. One that may skip only naps, since
 * nobody would wake it when the holder turns out to be a long script. */
static bool sleep_on(_Atomic uint32_t *awaited) {
    if (self->may_skip) {
        usleep(NAP_US);
        return !scripts.interrupted && !scripts.long_holders;
    }
    self->sleeps_on = awaited;
    if (!scripts.interrupted) futex_wait(awaited, true);
    self->sleeps_on = NULL;
    return !scripts.interrupted;
}

/* One that set `awaited` after the interrupter cleared it must clear it again, or another that had
 * looked just before the interruption would sleep on. */
static void stop_waiting(_Atomic uint32_t *awaited) {
    if (UNLIKELY(scripts.interrupted)) wake(awaited);
}

void locks_interrupt(bool on) {
    scripts.interrupted = on;
    for (ptrdiff_t i = 0; on && i < read_lists_end - read_lists; i++) {
        _Atomic uint32_t *awaited = holders[i].sleeps_on;
        if (awaited) wake(awaited);
    }
}

bool locks_are_interrupted(void) {
    return scripts.interrupted;
}

void locks_note_long_holder(bool running) {
    scripts.long_holders += running ? 1U : -1U;
}

/* One lock. */

static bool grab(FairLock *lock) {
    return !atomic_exchange(&lock->held, true);
}

static bool take(FairLock *lock) {
    return !lock->starving && grab(lock);
}

static void count_wait(int64_t since_ns) {
    counter_add(COUNT_LOCK_WAITS, 1);
    counter_add(COUNT_LOCK_WAIT_NS, (uint64_t)(clock_monotonic_ns() - since_ns));
}

static bool sleep_for(FairLock *lock, int64_t since_ns) {
    bool starving = false, taken;
    for (lock->awaited = true; !(taken = (starving ? grab : take)(lock)); lock->awaited = true) {
        if (!sleep_on(&lock->awaited)) break;
        if (starving || clock_monotonic_ns() - since_ns < STARVING_NS) continue;
        starving = true;
        lock->starving++;
    }
    if (starving) lock->starving--;
    if (!taken) wake(&lock->awaited); /* it may have been keeping others from a free lock */
    stop_waiting(&lock->awaited);
    return taken;
}

static NOINLINE bool wait_for(FairLock *lock) {
    int64_t since_ns = clock_monotonic_ns();
    int spin = 0;
    while (spin < SPIN_LIMIT && (lock->held || !take(lock))) {
        spin_pause();
        spin++;
    }
    bool taken = spin < SPIN_LIMIT || sleep_for(lock, since_ns);
    count_wait(since_ns);
    return taken;
}

static bool acquire(FairLock *lock) {
    chaos_stumble();
    return LIKELY(take(lock)) || wait_for(lock);
}

static void release(FairLock *lock) {
    lock->held = false;
    wake(&lock->awaited);
}

/* What this thread holds. */

static ALWAYS_INLINE bool writes(const Holder *holder, unsigned partition) {
    return holder->written_bits[partition / 64] >> (partition % 64) & 1;
}

static ALWAYS_INLINE void note_written(Holder *holder, unsigned partition) {
    holder->written_bits[partition / 64] |= (uint64_t)1 << (partition % 64);
    holder->written[holder->written_count++] = (uint16_t)partition;
}

static bool lists(const ReadList *list, size_t count, unsigned partition) {
    while (count && list->partitions[count - 1] != partition) count--;
    return count;
}

static ALWAYS_INLINE void list_read(Holder *holder, unsigned partition) {
    atomic_store_explicit(&holder->reads->partitions[holder->read_count++], (uint16_t)partition,
                          memory_order_release);
}

bool partition_is_held(Claim claim) {
    unsigned partition = claim_partition(claim);
    return writes(self, partition) ||
           ((claim & TO_READ) && lists(self->reads, self->read_count, partition));
}

/* Gives up all but the first so many of each kind, for the price of one fence. */
static void release_beyond(Holder *holder, size_t read_count, size_t written_count) {
    const uint16_t *first = holder->written + written_count;
    const uint16_t *end = holder->written + holder->written_count;
    bool had_reads = holder->read_count > read_count;
    holder->read_count = read_count;
    holder->written_count = written_count;
    if (had_reads) {
        atomic_store_explicit(&holder->reads->count, (uint32_t)read_count, memory_order_release);
    }
    for (const uint16_t *each = first; each < end; each++) {
        holder->written_bits[*each / 64] &= ~((uint64_t)1 << (*each % 64));
        atomic_store_explicit(&locks[*each].held, false, memory_order_release);
    }
    atomic_thread_fence(memory_order_seq_cst);
    if (had_reads) wake(&holder->reads->awaited);
    for (const uint16_t *each = first; each < end; each++) wake(&locks[*each].awaited);
}

void partitions_unlock(void) {
    chaos_stumble();
    release_beyond(self, 0, 0);
    if (UNLIKELY(self->has_token)) {
        self->has_token = false;
        atomic_store_explicit(&token_time, INT64_MAX, memory_order_release);
        release(&token.lock);
    }
}

/* Other workers' reads. */

static NOINLINE bool outwait_reader(ReadList *list, unsigned partition) {
    int64_t since_ns = clock_monotonic_ns();
    for (int spin = 0; spin < SPIN_LIMIT && lists(list, list->count, partition); spin++) {
        spin_pause();
    }
    bool patient = true;
    while (patient && lists(list, list->count, partition)) {
        list->awaited = true;
        patient = !lists(list, list->count, partition) || sleep_on(&list->awaited);
    }
    stop_waiting(&list->awaited);
    count_wait(since_ns);
    return patient;
}

/* With the lock held, which turns new readers away. */
static bool outwait_readers(const Holder *holder, unsigned partition) {
    if (chaos_removes(CHAOS_READERS)) return true;
    for (ReadList *list = read_lists; list < read_lists_end; list++) {
        if (list == holder->reads || !lists(list, list->count, partition)) continue;
        if (!outwait_reader(list, partition)) return false;
    }
    return true;
}

static size_t index_of(const Claim *claims, size_t count, unsigned partition) {
    size_t index = 0;
    while (index < count && claim_partition(claims[index]) != partition) index++;
    return index;
}

/* Of claims that this thread has just locked, the first that somebody is reading, or `count`. */
static size_t first_being_read(const Holder *holder, const Claim *claims, size_t count) {
    if (chaos_removes(CHAOS_READERS)) return count;
    for (const ReadList *list = read_lists; list < read_lists_end; list++) {
        if (list == holder->reads) continue;
        for (size_t i = list->count; i--;) {
            unsigned partition = list->partitions[i];
            if (UNLIKELY(writes(holder, partition))) count = index_of(claims, count, partition);
        }
    }
    return count;
}

/* Taking several. */

/* Takes claims until one is seen to be busy, and returns how many. Those are not yet certain. A
 * reader whose list is full takes the lock, as a writer would. */
static ALWAYS_INLINE size_t take_hopefully(Holder *holder, const Claim *claims, size_t count) {
    for (size_t i = 0; i < count; i++) {
        unsigned partition = claim_partition(claims[i]);
        if (writes(holder, partition) || (i && claims[i] == claims[i - 1])) continue;
        if ((claims[i] & TO_READ) && LIKELY(holder->read_count < MOST_READ_AT_ONCE)) {
            if (UNLIKELY(locks[partition].held) && !partition_is_held(claims[i])) return i;
            list_read(holder, partition);
        } else {
            if (UNLIKELY(!take(&locks[partition]))) return i;
            note_written(holder, partition);
        }
    }
    return count;
}

/* Publishes the reads from the `first` on. Returns the first claim that a writer took meanwhile, or
 * `count`. */
static size_t first_being_written(Holder *holder, size_t first, const Claim *claims, size_t count) {
    ReadList *list = holder->reads;
    list->count = (uint32_t)holder->read_count;
    chaos_stumble();
    for (size_t i = first; i < holder->read_count; i++) {
        unsigned partition = list->partitions[i];
        if (UNLIKELY(locks[partition].held) && !writes(holder, partition) &&
            !lists(list, first, partition)) {
            return index_of(claims, count, partition);
        }
    }
    return count;
}

/* Takes the longest run of claims from the start that needs no waiting, and returns its length. */
static size_t try_leading(Holder *holder, const Claim *claims, size_t count) {
    size_t read_count = holder->read_count, written_count = holder->written_count;
    for (;;) {
        size_t taken = count = take_hopefully(holder, claims, count);
        if (holder->read_count > read_count) {
            count = first_being_written(holder, read_count, claims, count);
        }
        if (holder->written_count > written_count) count = first_being_read(holder, claims, count);
        if (LIKELY(count == taken)) return count;
        release_beyond(holder, read_count, written_count);
    }
}

bool partition_try_lock(Claim claim) {
    return partition_is_held(claim) || try_leading(self, &claim, 1);
}

/* A reader that must wait queues for the lock like a writer, and lets go once it is listed. */
bool partition_lock(Claim claim) {
    Holder *holder = self;
    unsigned partition = claim_partition(claim);
    ASSERT(!holder->read_count &&
           (holder->has_token ? claim == partition : !holder->written_count));
    if (writes(holder, partition) || ((claim & TO_READ) && try_leading(holder, &claim, 1)))
        return true;
    if (!acquire(&locks[partition])) return false;
    if (claim & TO_READ) {
        list_read(holder, partition);
        holder->reads->count = (uint32_t)holder->read_count;
        release(&locks[partition]);
        return true;
    }
    note_written(holder, partition);
    if (LIKELY(outwait_readers(holder, partition))) return true;
    release_beyond(holder, 0, holder->written_count - 1);
    return false;
}

bool partition_lock_or_skip(Claim claim) {
    if (scripts.long_holders) return partition_try_lock(claim);
    self->may_skip = true;
    bool held = partition_lock(claim);
    self->may_skip = false;
    return held;
}

size_t partitions_lock_leading(const Claim *claims, size_t count) {
    chaos_stumble();
    size_t held = try_leading(self, claims, count);
    if (LIKELY(held)) return held;
    if (!partition_lock(claims[0])) return 0;
    return 1 + try_leading(self, claims + 1, count - 1);
}

bool partitions_lock_with_token(const Claim *claims, size_t count) {
    const Holder *holder = self;
    bool held = holder->has_token || token_take();
    for (size_t i = 0; held && i < count; i++) {
        unsigned partition = claim_partition(claims[i]);
        held = writes(holder, partition) || partition_lock((Claim)partition);
    }
    if (UNLIKELY(!held)) partitions_unlock();
    return held;
}

bool partitions_lock_all(const Claim *claims, size_t count) {
    chaos_stumble();
    for (unsigned losses = 1;; losses++) {
        size_t held = try_leading(self, claims, count);
        if (LIKELY(held == count)) return true;
        partitions_unlock();
        if (losses == LOSSES_BEFORE_TOKEN) break;
        if (!partition_lock(claims[held])) return false;
    }
    return partitions_lock_with_token(claims, count);
}

void partitions_read_if_free(const Claim *claims, size_t count, bool *free) {
    Holder *holder = self;
    ASSERT(count <= MOST_READ_AT_ONCE && !holder->read_count && !holder->written_count);
    for (size_t i = 0; i < count; i++) list_read(holder, claim_partition(claims[i]));
    holder->reads->count = (uint32_t)count;
    for (size_t i = 0; i < count; i++) free[i] = !locks[claim_partition(claims[i])].held;
}

/* Waking a sleeper would cost its holder a good part of a streak of short scripts. */
static NOINLINE bool spin_for_token(void) {
    for (int64_t until = clock_monotonic_ns() + TOKEN_SPIN_NS; clock_monotonic_ns() < until;) {
        if (!token.lock.held && take(&token.lock)) return true;
        spin_pause();
    }
    return false;
}

bool token_take(void) {
    ASSERT(!self->has_token && !self->read_count && !self->written_count);
    chaos_stumble();
    return self->has_token = take(&token.lock) || spin_for_token() || wait_for(&token.lock);
}

bool token_try(void) {
    return self->has_token = self->has_token || take(&token.lock);
}

/* Whoever misses the store has read the clock before it, and so no later time than is returned. */
int64_t token_freeze_time(void) {
    ASSERT(self->has_token);
    int64_t now = clock_now();
    if (token_time == now) return now; /* the script before it in a streak has said so */
    if (!chaos_removes(CHAOS_SCRIPT_TIME)) token_time = now;
    atomic_thread_fence(memory_order_seq_cst);
    return clock_now();
}
