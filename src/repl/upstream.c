#include "repl/upstream.h"

#include <errno.h>
#include <inttypes.h>

#include "base/background.h"
#include "base/integer.h"
#include "base/log.h"
#include "config/persistence.h"
#include "config/replication.h"
#include "persist/aof.h"
#include "persist/aof_tail.h"
#include "persist/libraries.h"
#include "persist/live_snapshot.h"
#include "persist/loading.h"
#include "persist/saving.h"
#include "repl/failover.h"
#include "repl/history.h"
#include "repl/hooks.h"
#include "repl/replicas.h"
#include "session/transaction.h"

enum { RETRY_MS = 1000, ACKNOWLEDGING_MS = 1000, LONGEST_QUOTE = 200 };

Upstream upstream;
UpstreamHooks upstream_hooks;

/* Worker 0's own. */
static struct {
    Buffer transaction;  /* the bytes since MULTI */
    size_t exempt_bytes; /* of those and of the queued commands, in GAUGE_LINK_BYTES */
    Buffer failure;
    bool owes_acknowledgement;
    int64_t spoke_at;
    /* The stream is on disk up to `synced`, and up to `mark` once the file is up to `file_mark`. */
    int64_t synced, mark;
    uint64_t file_mark;
} own;

/* They change behind the exclusive gate. */
static struct {
    bool loading;       /* the handshake's snapshot */
    bool has_libraries; /* of that snapshot, already */
    bool outdates_file; /* the append-only file is of data that has gone */
} full_sync;

/* Nothing may be appended to an outdated file. It stays until there is other data to write. */
static void end_load(void) {
    if (full_sync.loading) loading_end();
    full_sync.loading = full_sync.has_libraries = false;
    if (full_sync.outdates_file) aof_suspend();
}

static void renew_file(void) {
    if (full_sync.outdates_file) aof_resume();
    full_sync.outdates_file = false;
}

int upstream_db(void) {
    return upstream.client ? upstream.client->db : upstream.db;
}

ReplicationPoint upstream_locate(void) {
    /* A command has just failed, and the link is about to halt. */
    if (upstream_is_up() && own.failure.length) return (ReplicationPoint){0};
    ReplicationPoint point = history_locate(upstream_db());
    /* The primary's FLUSHALL saves once it has been applied, and before it is counted. */
    const Call *call = this_executor->call;
    if (call && call->client == upstream.client) point.offset += call->raw.length;
    return point;
}

static void exempt_transaction(const Transaction *queued) {
    size_t bytes = own.transaction.capacity + (queued ? queued->queue.capacity : 0);
    gauge_add(GAUGE_LINK_BYTES, (int64_t)bytes - (int64_t)own.exempt_bytes);
    own.exempt_bytes = bytes;
}

static void drop_transaction(void) {
    buffer_free(&own.transaction);
    exempt_transaction(NULL);
}

static void disconnect(void) {
    if (upstream.handshake) {
        upstream.handshake->cancelled = true;
        end_load();
    }
    if (upstream_is_up()) upstream.down_since = clock_monotonic_ms();
    if (upstream.client && !client_is(upstream.client, CLIENT_CLOSING))
        client_kill(upstream.client);
    upstream.db = upstream_db();
    upstream.handshake = NULL;
    upstream.client = NULL;
}

/* An error that only repeats the last is not logged again. */
static void go_down(const char *error) {
    if (!upstream.error || strcmp(error, upstream.error) != 0) {
        log_warning("No link to the primary %s:%d: %s", replication_settings.primary_host,
                    replication_settings.primary_port, error);
    }
    client_set_label(&upstream.error, slice_of(error));
    disconnect();
}

static void prepare_for_snapshot(uint64_t unused, Slice content);
static void take_over_from_handshake(uint64_t unused, Slice content);

static void attempt(bool take_over) {
    upstream.next_attempt = clock_monotonic_ms() + RETRY_MS;
    upstream.handshake = handshake_start(
        take_over, (HandshakeChores){prepare_for_snapshot, take_over_from_handshake});
}

void upstream_restart(void) {
    disconnect();
    mem_free(upstream.error);
    upstream = (Upstream){.db = upstream.db};
    if (replication_settings.primary_host) {
        attempt(failover_state() == FAILOVER_HANDING_OVER);
    } else {
        renew_file();
    }
}

void upstream_forget(const Client *client) {
    if (client == upstream.client || !upstream.client) drop_transaction();
    if (client == upstream.client) go_down("the connection was closed");
}

/* Acknowledging. */

static void say(Slice words) {
    reply_raw(&upstream.client->reply, words);
    client_touch(upstream.client);
    own.spoke_at = clock_monotonic_ms();
}

static void set_mark(void) {
    own.mark = history_offset();
    own.file_mark = journal_offset(FOR_FILE);
}

static bool advance_synced(void) {
    int64_t before = own.synced;
    if (!aof_is_complete() || aof_synced_offset() < own.file_mark) return false;
    own.synced = own.mark;
    set_mark();
    if (aof_synced_offset() >= own.file_mark) own.synced = own.mark;
    return own.synced != before;
}

static void acknowledge(void) {
    advance_synced();
    Slice words[] = {S("REPLCONF"), S("ACK"), INTEGER_TEXT(history_offset()), S("FACK"),
                     INTEGER_TEXT(own.synced)};
    Buffer request = {0};
    request_write(&request, words, COUNT_OF(words) - (own.synced < 0 ? 2 : 0));
    say(buffer_slice(&request));
    buffer_free(&request);
    own.owes_acknowledgement = false;
}

void upstream_owe_acknowledgement(void) {
    own.owes_acknowledgement = true;
}

void upstream_report_sync(void) {
    if (upstream_is_up() && advance_synced()) acknowledge();
}

/* What the file can't take would pile up in memory. The primary has a limit for that. */
static void review_pause(void) {
    bool paused = tail_status().error != 0;
    if (paused == upstream.paused) return;
    upstream.paused = paused;
    log_warning("%s the link to the primary", paused ? "Pausing" : "Resuming");
    client_set_label(&upstream.error,
                     slice_of(paused ? "paused until the append-only file can be written" : ""));
}

static bool is_silent(int64_t now_ms) {
    return now_ms - upstream.heard_at > replication_settings.timeout * MS_PER_SECOND;
}

bool upstream_keep_alive(int64_t now_ms) {
    if (upstream.handshake || upstream.halted) return !upstream.handshake;
    bool pause_holds = upstream.paused == (tail_status().error != 0);
    if (!upstream.client) return pause_holds && (upstream.paused || now_ms < upstream.next_attempt);
    bool may_be_unread = upstream.paused || client_is_behind(upstream.client);
    if (may_be_unread || upstream.client->total_input != upstream.heard_bytes) {
        POKE(upstream.heard_at, now_ms);
    }
    upstream.heard_bytes = upstream.client->total_input;
    if (now_ms - own.spoke_at >= ACKNOWLEDGING_MS) acknowledge();
    return pause_holds && !is_silent(now_ms);
}

void upstream_review(int64_t now_ms) {
    /* A forced failover may need a full sync, and is over as soon as that is granted. */
    if (upstream.handshake && upstream.handshake->stage == STAGE_RECEIVING)
        failover_hear_answer(true);
    if (upstream.handshake && full_sync.loading)
        loading_report((uint64_t)upstream.handshake->loaded_bytes);
    if (upstream.handshake || upstream.halted) return;
    review_pause();
    if (!upstream.client) {
        if (now_ms >= upstream.next_attempt && !upstream.paused) attempt(false);
        return;
    }
    if (is_silent(now_ms)) go_down("it was silent for longer than repl-timeout");
}

/* Applying the stream. */

void upstream_note_error(const Call *call, Slice message) {
    if (call->client != upstream.client || own.failure.length) return;
    client_drop(call->client);
    counter_add(COUNT_UNEXPECTED_ERROR_REPLIES, 1);
    buffer_printf(&own.failure, "stopped at offset %" PRId64 ", unable to apply %.*s: %.*s",
                  history_offset(), SLICE_PRINT(slice_head(call->argv[0], LONGEST_QUOTE)),
                  SLICE_PRINT(slice_head(message, LONGEST_QUOTE)));
}

/* Part of a transaction may have been applied, so the data is in no state that has a name. */
static COLD void halt(Client *client) {
    executor_stop_others();
    mailbox_read(&this_executor->letters); /* the rest of the window must see them */
    if (client != upstream.client) return;
    go_down(buffer_text(&own.failure));
    upstream.halted = true;
    replicas_dismiss_all("this server has stopped following its primary");
    history_abandon();
}

void upstream_pass_on(Client *client, Slice requests) {
    if (UNLIKELY(client != upstream.client)) return;
    if (UNLIKELY(own.failure.length)) {
        halt(client);
        return;
    }
    if (client->transaction || own.transaction.length) {
        buffer_append(&own.transaction, requests);
        exempt_transaction(client->transaction);
        if (client->transaction) return;
        journal_relay(buffer_slice(&own.transaction));
        buffer_reset(&own.transaction);
        exempt_transaction(NULL);
    } else {
        journal_relay(requests);
    }
    if (UNLIKELY(own.owes_acknowledgement)) acknowledge();
}

/* From the handshake to the stream. */

static Handshake *handshake_in(Slice content) {
    Handshake *handshake;
    memcpy(&handshake, content.data, sizeof(Handshake *));
    return handshake;
}

static void let_go_of_data(void) {
    replicas_dismiss_all("the data has been replaced");
    history_abandon();
    full_sync.outdates_file = true;
    live_snapshot_cancel(); /* whatever it is writing, it is of the old data */
}

/* The files keep the old data until there is new data to replace it. */
static bool drop_data(Handshake *handshake) {
    if (!handshake->staged) {
        libraries_clear();
    } else if (!snapshot_install_libraries(handshake->staged, &handshake->error)) {
        return false;
    }
    full_sync.has_libraries = handshake->staged != NULL;
    log_notice("Dropping the old data to make room for the primary's");
    let_go_of_data();
    snapshot_install_nothing();
    saving_forget_changes();
    return true;
}

static void begin_load(Handshake *handshake) {
    failover_hear_answer(true);
    if (handshake->old_data == OLD_DATA_DROPPED && !drop_data(handshake)) return;
    uint64_t size = MAX(handshake->file.written, (uint64_t)handshake->total_bytes);
    (handshake->old_data == OLD_DATA_SERVED ? loading_begin_async : loading_begin)(size);
    full_sync.loading = true;
}

/* Background chores run in order, so the old data is free by now. It goes back to the system, since
 * the new data's large blocks come from other arenas, and its small ones may differ in number. */
static void proceed_once_free(void *handshake) {
    mem_purge(true);
    handshake_proceed(handshake);
}

static void prepare_for_snapshot(uint64_t unused, Slice content) {
    Handshake *handshake = handshake_in(content);
    executor_enter_exclusive();
    if (!handshake->cancelled) begin_load(handshake);
    executor_leave();
    mem_publish();
    background_run(proceed_once_free, handshake);
}

/* A file that is not kept goes with its handshake. */
static void keep_as_dump(NewFile *file) {
    bool persists = persistence_settings.save_rules.count || aof_is_on();
    if (persistence_settings.delete_sync_files && !persists) return;
    if (new_file_commit(file)) {
        saving_forget_changes();
    } else {
        log_warning("Can't keep the primary's snapshot as the dump: %s", strerror(errno));
    }
}

static bool install_snapshot(Handshake *handshake) {
    if (!full_sync.has_libraries &&
        !snapshot_install_libraries(handshake->staged, &handshake->error)) {
        return false;
    }
    let_go_of_data();
    snapshot_install_keys(handshake->staged);
    if (open_slot_hooks.adopt) open_slot_hooks.adopt(snapshot_open_slots(handshake->staged));
    end_load();
    history_adopt(&handshake->point);
    const ReplicationPoint *label = &handshake->load.labels.replication;
    upstream.db = label->id[0] ? label->db : 0;
    if (handshake->file.path) keep_as_dump(&handshake->file);
    renew_file();
    log_notice("Loaded %zu keys from the primary", handshake->load.keys_loaded);
    return true;
}

static void come_up(Handshake *handshake, Client *client) {
    if (strcmp(handshake->point.id, history.id) != 0) {
        history_branch(handshake->point.id);
        replicas_dismiss_all("the history has a new id");
    }
    upstream.handshake = NULL;
    upstream.client = client;
    log_notice("Following the primary %s:%d from offset %" PRId64 ", after a %s sync",
               handshake->host, handshake->port, history_offset(),
               handshake->has_snapshot ? "full" : "partial");
    client->db = upstream.db;
    client_set_label(&upstream.error, S(""));
    upstream.heard_at = clock_monotonic_ms();
    drop_transaction();
    buffer_free(&own.failure);
    own.synced = -1;
    set_mark();
    acknowledge();
    client_schedule(client);
}

/* Takes the socket and the bytes that came after the handshake. */
static Client *adopt(Stream *stream) {
    Client *client = upstream_hooks.adopt(stream);
    stream->open = false;
    Slice unread = stream_unread(stream);
    if (client && unread.length) {
        input_add(&client->input, (char *)unread.data, unread.length, 0);
        input_keep(&client->input);
        counter_add(COUNT_REPL_INPUT_BYTES, unread.length);
    }
    return client;
}

static void conclude(Handshake *handshake) {
    failover_hear_answer(!handshake->error.length || handshake->stage == STAGE_RECEIVING);
    if (handshake->error.length || (handshake->has_snapshot && !install_snapshot(handshake))) {
        go_down(buffer_text(&handshake->error));
        return;
    }
    Client *client = adopt(&handshake->stream);
    if (client) {
        come_up(handshake, client);
    } else {
        go_down("the connection could not be served");
    }
}

static void take_over_from_handshake(uint64_t unused, Slice content) {
    Handshake *handshake = handshake_in(content);
    executor_enter_exclusive();
    if (!handshake->cancelled) conclude(handshake);
    executor_leave();
    handshake_free(handshake);
}
