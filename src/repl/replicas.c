#include "repl/replicas.h"

#include <errno.h>
#include <inttypes.h>
#include <unistd.h>

#include "base/clock.h"
#include "base/counters.h"
#include "base/log.h"
#include "base/own_line.h"
#include "client/pause.h"
#include "config/replication.h"
#include "repl/history.h"
#include "stats/slots.h"

enum {
    /* A shorter piece is cheaper to copy than to pin. */
    SHORTEST_PINNED = 2048,
    MOST_COPIED = 64 * 1024,
    TRANSFER_PIECE = 128 * 1024,
    TRANSFER_WINDOW = 1024 * 1024,
    TRANSFER_RETRY_MS = 1,
};

/* What the others know of a worker. */
typedef struct WorkerShare {
    size_t replica_count; /* gauge */
    _Atomic bool has_work;
} CACHE_ALIGNED WorkerShare;

ListNode replicas;

static size_t total_count;
static WorkerShare shares[MOST_WORKERS];
static OWN_LINE _Atomic int64_t announced_offset;
static _Thread_local Timer transfer_timer;

size_t replica_count(void) {
    return PEEK(total_count);
}

static WorkerShare *share_of(const Replica *replica) {
    return &shares[replica->client->address.executor->index];
}

static void take_a_turn(uint64_t unused, Slice content) {
}

static void nudge(Executor *executor) {
    if (!atomic_exchange(&shares[executor->index].has_work, true)) {
        executor_post_task(executor, take_a_turn, 0, S(""));
    }
}

void replica_nudge(const Replica *replica) {
    nudge(replica->client->address.executor);
}

static size_t output_limit(void) {
    size_t limit = client_class_limit(CLASS_REPLICA);
    return limit ? limit : SIZE_MAX;
}

/* Coming and going. */

static char *ip_of(const Client *client) {
    const char *name = client->peer_name, *colon = strrchr(name, ':');
    Slice ip = colon ? (Slice){name, (size_t)(colon - name)} : slice_of(name);
    return mem_copy_text(*name == '[' ? (Slice){name + 1, ip.length - 2} : ip);
}

Replica *replica_of(Client *client) {
    if (!client->replica) {
        client->replica = NEW(Replica);
        *client->replica =
            (Replica){client, .ip = ip_of(client), .source = -1, .applied = -1, .synced = -1};
    }
    return client->replica;
}

void replica_attach(Replica *replica) {
    replica->state = REPLICA_WAITING;
    replica->attached_at = replica->heard_at = replica->acknowledged_at = clock_monotonic_ms();
    client_set(replica->client, CLIENT_REPLICA);
    replica->client->reply.limit = output_limit();
    list_append(&replicas, &replica->node);
    BUMP(total_count, 1);
    slot_stats_replicas++;
    BUMP(share_of(replica)->replica_count, 1);
}

bool replica_resume(Replica *replica, int64_t offset) {
    /* More than its limit at once would only have it dropped, and ask again. */
    if ((size_t)(history_offset() - offset) > output_limit()) return false;
    if (!journal_open_in_backlog(&replica->cursor, (uint64_t)offset)) return false;
    replica_attach(replica);
    replica->state = REPLICA_ONLINE;
    replica->applied = offset;
    replica_nudge(replica);
    return true;
}

static void close_source(Replica *replica) {
    if (replica->source >= 0) close(replica->source);
    replica->source = -1;
    if (replica->tap) tap_close_reading(replica->tap);
    replica->tap = NULL;
}

static void stop_feeding(Replica *replica) {
    POKE(replica->state, REPLICA_DISMISSED);
    journal_close(&replica->cursor);
    close_source(replica);
    buffer_free(&replica->words);
}

void replica_dismiss(Replica *replica, const char *reason) {
    if (replica->state == REPLICA_DISMISSED) return;
    log_notice("Disconnecting replica %s:%" PRId64 ": %s", replica->ip, replica->port, reason);
    stop_feeding(replica);
    client_kill(replica->client);
}

void replicas_dismiss_all(const char *reason) {
    FOR_EACH_REPLICA (replica) replica_dismiss(replica, reason);
}

void replica_forget(Replica *replica) {
    if (list_is_linked(&replica->node)) {
        log_notice("Replica %s:%" PRId64 " has gone", replica->ip, replica->port);
        stop_feeding(replica);
        list_remove(&replica->node);
        POKE(total_count, total_count - 1);
        slot_stats_replicas--;
        POKE(share_of(replica)->replica_count, share_of(replica)->replica_count - 1);
    }
    replica->client->replica = NULL;
    mem_free(replica->ip);
    mem_free(replica);
}

/* Acknowledgements. */

void replica_acknowledged(Replica *replica, int64_t applied, int64_t synced) {
    POKE(replica->applied, MAX(replica->applied, applied));
    POKE(replica->synced, MAX(replica->synced, synced));
    POKE(replica->acknowledged_at, clock_monotonic_ms());
    if (replica->state == REPLICA_LOADING) replica_nudge(replica);
}

int64_t replica_lag(const Replica *replica) {
    return (clock_monotonic_ms() - PEEK(replica->acknowledged_at)) / MS_PER_SECOND;
}

int64_t replicas_keeping_up(void) {
    int64_t count = 0;
    FOR_EACH_REPLICA (replica) {
        count +=
            replica_is_online(replica) && replica_lag(replica) <= replication_settings.most_lag;
    }
    return count;
}

bool replicas_have_caught_up(void) {
    FOR_EACH_REPLICA (replica) {
        if (replica_is_online(replica) && replica->uses_psync &&
            replica->applied < history_offset()) {
            return false;
        }
    }
    return true;
}

static void tell_all(Slice record) {
    journal_append(&(Records){record, ANY_DB, ANY_DB, FOR_REPLICAS});
}

void replicas_ask_for_offsets(void) {
    if (replica_count()) tell_all(S("*3\r\n$8\r\nREPLCONF\r\n$6\r\nGETACK\r\n$1\r\n*\r\n"));
}

static bool has_spoken(const Replica *replica) {
    return PEEK(replica->client->total_input) != replica->heard_bytes ||
           (!replica->uses_psync && PEEK(replica->state) == REPLICA_ONLINE);
}

static bool is_overdue(const Replica *replica, int64_t now_ms) {
    return now_ms - PEEK(replica->heard_at) > replication_settings.timeout * MS_PER_SECOND;
}

bool replicas_are_steady(int64_t now_ms) {
    FOR_EACH_REPLICA (replica) {
        if (PEEK(replica->state) != REPLICA_ONLINE) return false;
        if (is_overdue(replica, now_ms) && !has_spoken(replica)) return false;
    }
    return true;
}

static void review(Replica *replica, int64_t now_ms) {
    ReplicaState state = PEEK(replica->state);
    bool has_nothing_to_read = state == REPLICA_WAITING || state == REPLICA_SAVING;
    if (has_nothing_to_read) buffer_append_byte(&replica->words, '\n');
    replica_nudge(replica);
    if (has_nothing_to_read || has_spoken(replica)) {
        POKE(replica->heard_at, now_ms);
        replica->heard_bytes = PEEK(replica->client->total_input);
    }
    if (is_overdue(replica, now_ms)) {
        replica_dismiss(replica, "it was silent for longer than repl-timeout");
    } else if (state != REPLICA_ONLINE && replica->cursor.block &&
               (uint64_t)history_offset() - replica->cursor.offset +
                       (replica->tap ? tap_excess(replica->tap) : 0) >
                   output_limit()) {
        counter_add(COUNT_OUTPUT_LIMIT_DISCONNECTIONS, 1);
        replica_dismiss(replica, "the writes during its sync passed client-output-buffer-limit");
    }
}

void replicas_review(int64_t now_ms) {
    static int64_t seconds_since_ping;
    FOR_EACH_REPLICA (replica) review(replica, now_ms);
    /* For a failover or a shutdown the offset stands still, so that replicas can reach it. */
    if (!replica_count() || pause_current().reason != PAUSE_CLIENT) {
        seconds_since_ping = 0;
    } else if (++seconds_since_ping >= replication_settings.ping_period) {
        seconds_since_ping = 0;
        tell_all(S("*1\r\n$4\r\nPING\r\n"));
    }
}

/* Feeding. */

static void send_bytes(Replica *replica, Blob *holder, Slice bytes) {
    /* Once it lags, copies would count toward maxmemory, which the journal's own bytes don't. */
    if (bytes.length < SHORTEST_PINNED && reply_unsent(&replica->client->reply) < MOST_COPIED) {
        reply_raw(&replica->client->reply, bytes);
    } else {
        reply_raw_pinned(&replica->client->reply, holder, bytes);
    }
    client_touch(replica->client);
}

static void end_transfer(Replica *replica) {
    bool ends_by_mark = replica->tap;
    close_source(replica);
    POKE(replica->acknowledged_at, clock_monotonic_ms());
    if (replica->snapshot_only) {
        stop_feeding(replica);
        client_set(replica->client, CLIENT_LEAVING);
        client_touch(replica->client);
    } else {
        POKE(replica->state, ends_by_mark ? REPLICA_LOADING : REPLICA_ONLINE);
    }
}

static void give_up_on(Replica *replica) {
    stop_feeding(replica);
    client_drop(replica->client);
}

/* These two return whether there may be more to read right now. */

static bool transfer_from_tap(Replica *replica, size_t most) {
    Slice bytes;
    Blob *holder = tap_take(replica->tap, most, &bytes);
    POKE(replica->heard_at, clock_monotonic_ms());
    if (!holder) {
        if (tap_is_drained(replica->tap)) end_transfer(replica);
        return false;
    }
    send_bytes(replica, holder, bytes);
    blob_release(holder);
    return true;
}

static bool transfer_from_file(Replica *replica, size_t most) {
    Blob *piece = blob_new(most);
    ssize_t length = pread(replica->source, piece->data, most, replica->source_at);
    POKE(replica->heard_at, clock_monotonic_ms());
    if (length > 0) {
        replica->source_at += length;
        piece = blob_exempt(mem_resize(piece, sizeof *piece + (size_t)length));
        piece->length = (size_t)length;
        send_bytes(replica, piece, blob_slice(piece));
    } else if (length == 0) {
        end_transfer(replica);
    } else if (errno != EINTR) {
        log_warning("Can't read the snapshot for replica %s: %s", replica->ip, strerror(errno));
        give_up_on(replica);
    }
    blob_release(piece);
    return length > 0;
}

static void retry_transfers(Timer *timer) {
    shares[this_executor->index].has_work = true;
}

/* The snapshot is read only as fast as the replica takes it. */
static void transfer(Replica *replica) {
    const Reply *reply = &replica->client->reply;
    size_t window = MIN(TRANSFER_WINDOW, output_limit() / 2 + 1);
    if (replica->tap && tap_excess(replica->tap) > output_limit()) {
        log_notice("Disconnecting replica %s:%" PRId64 ": %s", replica->ip, replica->port,
                   "its snapshot passed client-output-buffer-limit");
        counter_add(COUNT_OUTPUT_LIMIT_DISCONNECTIONS, 1);
        give_up_on(replica);
        return;
    }
    bool flowing = false;
    while (reply_unsent(reply) < window) {
        size_t most = MIN(TRANSFER_PIECE, window - reply_unsent(reply));
        flowing = (replica->tap ? transfer_from_tap : transfer_from_file)(replica, most);
        if (!flowing) break;
    }
    if (flowing) {
        replica_nudge(replica);
    } else {
        timer_start(&transfer_timer, TRANSFER_RETRY_MS, retry_transfers);
    }
}

static void send_journal(Replica *replica) {
    JournalCursor *cursor = &replica->cursor;
    for (uint64_t end = journal_offset(FOR_REPLICAS); cursor->offset < end;) {
        Blob *holder;
        Slice bytes = journal_read(cursor, SIZE_MAX, &holder);
        send_bytes(replica, holder, bytes);
    }
}

static void feed(Replica *replica) {
    if (replica->words.length) {
        reply_raw(&replica->client->reply, buffer_slice(&replica->words));
        buffer_free(&replica->words);
        client_touch(replica->client);
    }
    if (replica->state == REPLICA_TRANSFERRING) transfer(replica);
    if (replica->state == REPLICA_LOADING && replica->applied >= 0) {
        POKE(replica->state, REPLICA_ONLINE);
    }
    if (replica->state == REPLICA_ONLINE) send_journal(replica);
}

/* The first worker to see that the stream has grown tells those who have replicas. */
static void announce_growth(void) {
    int64_t offset = history_offset();
    if (offset == announced_offset || offset == atomic_exchange(&announced_offset, offset)) return;
    for (size_t i = 0; i < executor_count(); i++) {
        if (!PEEK(shares[i].replica_count)) continue;
        if (i == this_executor->index) {
            shares[i].has_work = true;
        } else {
            nudge(executor_at(i));
        }
    }
}

void replicas_feed(void) {
    if (LIKELY(!replica_count())) return;
    announce_growth();
    WorkerShare *share = &shares[this_executor->index];
    if (!share->has_work) return;
    share->has_work = false;
    executor_enter_to_serve();
    FOR_EACH_REPLICA (replica) {
        if (share_of(replica) == share && !client_is(replica->client, CLIENT_CLOSING))
            feed(replica);
    }
    executor_leave();
}
