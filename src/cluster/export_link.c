#include "cluster/export_link.h"

#include <poll.h>

#include "base/counters.h"
#include "base/integer.h"
#include "base/thread.h"
#include "call/command.h"
#include "config/cluster.h"
#include "config/replication.h"
#include "config/tls.h"
#include "executor/executor.h"
#include "repl/handshake.h"
#include "repl/tap.h"
#include "resp/request.h"

enum {
    PIECE_BYTES = 256 * KIB,
    /* Under steady writes the journal is never read to its very end. */
    NEGLIGIBLE_BYTES = 256 * KIB,
    LONGEST_STEP = 64 * KIB,
    LONGEST_QUOTE = 200,
    IDLE_MS = 1,
};

/* How far the server lets it go. */
typedef enum Leave { MAY_WAIT, MAY_SEND, MAY_SAY_PAUSED, MAY_GRANT } Leave;

/* How far it has gone. */
typedef enum Stage { SENDING_SNAPSHOT, SENDING_WRITES, SAID_PAUSED, GRANTED } Stage;

struct ExportLink {
    _Atomic unsigned holders; /* the server and the thread */
    _Atomic bool closed, has_failed;
    _Atomic Leave leave;
    _Atomic LinkReport report;
    _Atomic uint64_t read_to; /* in the journal, or UINT64_MAX while it is not being read */
    _Atomic size_t held_bytes;
    _Atomic int64_t acknowledged_at;
    Buffer failure;

    /* Fixed before the thread starts: */
    SlotSet slots;
    char ip[NODE_IP_SIZE];
    int port;
    bool use_tls;
    int64_t tolerated_bytes; /* negative for any number */
    Buffer login, establish;
    LetterReader news;

    /* Fixed by export_link_start_sending(), and then the thread's: */
    Tap *snapshot;
    JournalCursor cursor;

    /* The thread's own: */
    Stream stream;
    Stage stage;
    bool is_asked_to_pause;
    int64_t heard_at, spoke_at;
    Request request;
    RequestProgress progress; /* in `unsorted` */
    Buffer unsorted;          /* of the journal: the start of a record */
    int journal_db, sent_db;
    Buffer picked;
    Tap *writes; /* those that are picked, until they are sent */
};

static void let_go(ExportLink *link) {
    if (--link->holders) return;
    journal_close(&link->cursor);
    if (link->snapshot) tap_close_reading(link->snapshot);
    buffer_free(&link->failure);
    buffer_free(&link->login);
    buffer_free(&link->establish);
    mem_free(link);
}

static void post_news(const ExportLink *link) {
    executor_post_chore(executor_at(0), link->news, 0, S(""));
}

static void report(ExportLink *link, LinkReport report) {
    link->report = report;
    post_news(link);
}

static bool fail(ExportLink *link, const char *what, Slice why) {
    buffer_printf(&link->failure, "%s: %.*s", what, SLICE_PRINT(slice_head(why, LONGEST_QUOTE)));
    return false;
}

static bool fail_on_stream(ExportLink *link) {
    if (link->stream.timed_out) return fail(link, MESSAGE_TIMED_OUT, S("see repl-timeout"));
    return fail(link,
                "Connection lost to target. Check CLUSTER GETSLOTMIGRATIONS on the target "
                "node for more information",
                slice_of(link->stream.error));
}

static bool send_bytes(ExportLink *link, Slice bytes) {
    counter_add(COUNT_SLOT_EXPORT_BYTES, bytes.length);
    return stream_write(&link->stream, bytes) || fail_on_stream(link);
}

static bool say(ExportLink *link, const char *step) {
    Buffer words = {0};
    move_write_step(&words, step);
    bool sent = send_bytes(link, buffer_slice(&words));
    buffer_free(&words);
    link->spoke_at = clock_monotonic_ms();
    return sent;
}

/* Opening. */

static bool ask(ExportLink *link, const Buffer *request, const char *refused) {
    Slice answer;
    if (!send_bytes(link, buffer_slice(request))) return false;
    if (!stream_read_line(&link->stream, &answer)) return fail_on_stream(link);
    return slice_has_prefix(answer, S("+")) || fail(link, refused, answer);
}

static bool establish(ExportLink *link) {
    if (!stream_connect(&link->stream, link->ip, link->port, link->use_tls))
        return fail(link, "Unable to connect to target node", slice_of(link->stream.error));
    if (link->login.length && !ask(link, &link->login, "Failed to AUTH to target node"))
        return false;
    if (!ask(link, &link->establish, "Received error during handshake to target")) return false;
    link->heard_at = clock_monotonic_ms();
    /* The target's replicas get the stream as it is, whatever database they were in. */
    return say(link, "ACK") && send_bytes(link, S("*2\r\n$6\r\nSELECT\r\n$1\r\n0\r\n"));
}

/* Picking the slots' writes out of the journal. */

typedef struct Sorting {
    const SlotSet *slots;
    bool has_moving, has_staying;
} Sorting;

static void sort_key(Slice name, unsigned use, void *context) {
    Sorting *sorting = context;
    *(slot_set_has(sorting->slots, key_slot(name)) ? &sorting->has_moving : &sorting->has_staying) =
        true;
}

/* MULTI and EXEC have no keys. They are not missed, since nobody sees the slots yet. */
static bool sort_record(ExportLink *link, Slice record) {
    Slice *argv = link->request.arguments.items;
    size_t argc = link->request.arguments.count;
    const Command *command = argc ? command_resolve_to_run(argv, argc, true) : NULL;
    if (!command || !command_accepts(command, argc)) return true;
    int64_t db;
    if ((command->flags & CMD_SELECTS_DATABASE) && parse_int64(argv[1], &db))
        link->journal_db = (int)db;
    Sorting sorting = {&link->slots};
    command_visit_keys(command, argv, argc, sort_key, &sorting);
    if (!sorting.has_moving) return true;
    if (sorting.has_staying) return fail(link, "A write spans moving and other slots", argv[0]);
    if (link->sent_db != link->journal_db)
        WRITE_REQUEST(&link->picked, S("SELECT"), INTEGER_TEXT(link->journal_db));
    link->sent_db = link->journal_db;
    buffer_append(&link->picked, record);
    return true;
}

static void put_in_tap(Tap *tap, Slice bytes) {
    Blob *piece = blob_exempt(blob_new(bytes.length));
    slice_copy(piece->data, bytes);
    tap_put(tap, piece);
    blob_release(piece);
}

static bool sort_whole_records(ExportLink *link) {
    Slice rest = buffer_slice(&link->unsorted);
    while (rest.length && request_parse(&link->request, rest, (RequestLimits){INT64_MAX},
                                        &link->progress) == PARSE_DONE) {
        if (!sort_record(link, slice_head(rest, link->request.size))) return false;
        rest = slice_from(rest, link->request.size);
        link->progress = (RequestProgress){0};
    }
    if (rest.length < link->unsorted.length) memmove(link->unsorted.data, rest.data, rest.length);
    link->unsorted.length = rest.length;
    if (!rest.length) buffer_reset(&link->unsorted);
    if (link->picked.length) put_in_tap(link->writes, buffer_slice(&link->picked));
    link->held_bytes += link->picked.length;
    buffer_reset(&link->picked);
    return true;
}

/* Up to where it ends now. */
static bool read_journal(ExportLink *link) {
    for (uint64_t end = journal_offset(FOR_REPLICAS); link->cursor.offset < end;) {
        Blob *holder;
        Slice bytes = journal_read(&link->cursor, PIECE_BYTES, &holder);
        if (!bytes.length) break;
        buffer_append(&link->unsorted, bytes);
        if (!sort_whole_records(link)) return false;
        link->read_to = link->cursor.offset;
    }
    return true;
}

static size_t unsent_bytes(ExportLink *link) {
    uint64_t read_to = link->read_to, end = journal_offset(FOR_REPLICAS);
    return link->held_bytes + (end - MIN(end, read_to));
}

/* Sending. */

/* `*sent` is zero if nothing was waiting. */
static bool send_piece(ExportLink *link, Tap *tap, size_t *sent) {
    Slice bytes = {0};
    Blob *holder = tap_take(tap, PIECE_BYTES, &bytes);
    *sent = bytes.length;
    if (!holder) return true;
    bool good = send_bytes(link, bytes);
    blob_release(holder);
    return good;
}

static bool send_snapshot(ExportLink *link, bool *is_busy) {
    size_t sent;
    if (!read_journal(link) || !send_piece(link, link->snapshot, &sent)) return false;
    *is_busy = sent;
    if (!tap_is_drained(link->snapshot)) return true;
    link->stage = SENDING_WRITES;
    return say(link, "SNAPSHOT-EOF");
}

static bool send_writes(ExportLink *link, bool *is_busy) {
    bool is_paused = link->leave == MAY_SAY_PAUSED;
    if (!read_journal(link)) return false;
    for (size_t sent; link->held_bytes; link->held_bytes -= sent) {
        if (!send_piece(link, link->writes, &sent)) return false;
    }
    size_t unsent = unsent_bytes(link);
    *is_busy = unsent > NEGLIGIBLE_BYTES;
    if (is_paused) {
        link->read_to = UINT64_MAX;
        journal_close(&link->cursor);
        link->stage = SAID_PAUSED;
        return say(link, "PAUSED");
    }
    bool is_close = !*is_busy || unsent <= (uint64_t)link->tolerated_bytes;
    if (link->is_asked_to_pause && is_close && link->report < LINK_WANTS_PAUSE)
        report(link, LINK_WANTS_PAUSE);
    return true;
}

static bool send_what_is_due(ExportLink *link, bool *is_busy) {
    /* The snapshot's pieces may end inside a command, and they are a sign of life themselves. */
    bool is_between_commands = link->leave == MAY_WAIT || link->stage != SENDING_SNAPSHOT;
    if (is_between_commands && clock_monotonic_ms() - link->spoke_at >= MOVE_ACKNOWLEDGING_MS &&
        !say(link, "ACK")) {
        return false;
    }
    if (link->leave == MAY_WAIT) return true;
    if (link->stage == SENDING_SNAPSHOT) return send_snapshot(link, is_busy);
    if (link->stage == SENDING_WRITES) return send_writes(link, is_busy);
    if (link->stage == GRANTED || link->leave != MAY_GRANT) return true;
    link->stage = GRANTED;
    return say(link, "FAILOVER-GRANTED");
}

/* Listening. */

static bool hear_step(ExportLink *link, Slice step) {
    if (slice_is(step, "ack")) {
        link->acknowledged_at = clock_unix_us() / US_PER_SECOND;
    } else if (slice_is(step, "request-pause") && link->stage == SENDING_WRITES) {
        link->is_asked_to_pause = true;
    } else if (slice_is(step, "request-failover") && link->stage == SAID_PAUSED) {
        report(link, LINK_WANTS_GRANT);
    } else if (!slice_is(step, "capa")) {
        return fail(link, "Unexpected state machine transition", step);
    }
    return true;
}

static bool hear_whole_steps(ExportLink *link) {
    for (Slice unread; (unread = stream_unread(&link->stream)).length;) {
        ParseStatus status = request_parse(&link->request, unread, (RequestLimits){LONGEST_STEP},
                                           &(RequestProgress){0});
        if (status == PARSE_INCOMPLETE && unread.length <= LONGEST_STEP) break;
        const SliceList *words = &link->request.arguments;
        if (status != PARSE_DONE || words->count < 3 || !slice_is(words->items[1], "syncslots"))
            return fail(link, "The target sent no step of a slot migration", unread);
        if (!hear_step(link, words->items[2])) return false;
        stream_consume(&link->stream, link->request.size);
    }
    return true;
}

static bool listen_to_target(ExportLink *link, int wait_ms) {
    Stream *stream = &link->stream;
    if (poll(&(struct pollfd){stream->fd, POLLIN}, 1, wait_ms) > 0) {
        if (!stream_fill(stream)) return fail_on_stream(link);
        link->heard_at = clock_monotonic_ms();
    }
    stream->timed_out = clock_monotonic_ms() - link->heard_at > stream->timeout_ms;
    return stream->timed_out ? fail_on_stream(link) : hear_whole_steps(link);
}

static void give_up(ExportLink *link) {
    buffer_text(&link->failure);
    link->has_failed = true;
    post_news(link);
    let_go(link);
}

static void *run(void *argument) {
    ExportLink *link = argument;
    pthread_setname_np(pthread_self(), "brisk-export");
    counters_join();
    link->writes = tap_new();
    bool good = establish(link);
    if (good) report(link, LINK_ESTABLISHED);
    while (good && !link->closed) {
        bool is_busy = false;
        good = send_what_is_due(link, &is_busy) && listen_to_target(link, is_busy ? 0 : IDLE_MS);
    }
    stream_close(&link->stream);
    request_free(&link->request);
    buffer_free(&link->unsorted);
    buffer_free(&link->picked);
    tap_close_writing(link->writes);
    tap_close_reading(link->writes);
    give_up(link);
    stream_end_thread();
    return NULL;
}

/* The snapshot's outlet. */

typedef struct TapOutlet {
    Outlet outlet;
    Tap *tap;
} TapOutlet;

static Tap *tap_of(Outlet *outlet) {
    return ((TapOutlet *)outlet)->tap;
}

static bool write_to_tap(Outlet *outlet, Slice bytes) {
    put_in_tap(tap_of(outlet), bytes);
    return true;
}

static bool is_congested(Outlet *outlet) {
    return tap_is_congested(tap_of(outlet));
}

static bool finish(Outlet *outlet) {
    tap_finish(tap_of(outlet));
    return true;
}

static void free_outlet(Outlet *outlet) {
    tap_close_writing(tap_of(outlet));
    mem_free(outlet);
}

/* The server's side. */

ExportLink *export_link_open(const Move *move, const NodeAddress *target, LetterReader news) {
    ExportLink *link = NEW(ExportLink);
    link->holders = 2;
    link->read_to = UINT64_MAX;
    link->slots = move->slots;
    memcpy(link->ip, target->ip, NODE_IP_SIZE);
    link->use_tls = tls_settings.replication;
    link->port = link->use_tls ? target->tls_port : target->port;
    link->tolerated_bytes = cluster_settings.migration_failover_bytes;
    link->news = news;
    link->stream = (Stream){replication_settings.timeout * MS_PER_SECOND, &link->closed};
    link->sent_db = ANY_DB;
    handshake_write_login(&link->login);
    move_write_establish(&link->establish, move);
    int error = thread_try(run, link);
    if (error) {
        fail(link, "Unable to start a thread", slice_of(strerror(error)));
        give_up(link);
    }
    return link;
}

LinkStatus export_link_status(ExportLink *link) {
    return (LinkStatus){
        .report = link->report,
        .failure = link->has_failed ? link->failure.data : NULL,
        .unsent_bytes = unsent_bytes(link) + (link->snapshot ? tap_excess(link->snapshot) : 0),
        .acknowledged_at = link->acknowledged_at,
    };
}

Outlet *export_link_start_sending(ExportLink *link) {
    journal_open(&link->cursor, FOR_REPLICAS);
    journal_forget_db(FOR_REPLICAS);
    link->read_to = link->cursor.offset;
    TapOutlet *outlet = NEW(TapOutlet);
    link->snapshot = tap_new();
    *outlet = (TapOutlet){{write_to_tap, is_congested, finish, NULL, free_outlet}, link->snapshot};
    link->leave = MAY_SEND;
    return &outlet->outlet;
}

void export_link_note_paused(ExportLink *link) {
    link->leave = MAY_SAY_PAUSED;
}

void export_link_grant(ExportLink *link) {
    link->leave = MAY_GRANT;
}

void export_link_close(ExportLink *link) {
    link->closed = true;
    let_go(link);
}
