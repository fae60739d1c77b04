#include "repl/handshake.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#include "base/background.h"
#include "base/clock.h"
#include "base/counters.h"
#include "base/integer.h"
#include "base/version.h"
#include "config/network.h"
#include "config/persistence.h"
#include "config/replication.h"
#include "config/tls.h"
#include "executor/executor.h"
#include "keyspace/database.h"
#include "repl/history.h"
#include "resp/request.h"

enum { MARK_LENGTH = REPLICATION_ID_LENGTH, TAG_SIZE = 24, LONGEST_QUOTE = 200 };
enum { KEEP_ALIVE_MS = 500 };

static bool fail(Handshake *handshake, const char *step, Slice reason) {
    buffer_printf(&handshake->error, "%s: %.*s", step,
                  SLICE_PRINT(slice_head(reason, LONGEST_QUOTE)));
    return false;
}

static bool fail_on_stream(Handshake *handshake, const char *step) {
    return fail(handshake, step, slice_of(handshake->stream.error));
}

/* Passes over the empty lines that keep the link alive while the primary gets ready. */
static bool read_answer(Handshake *handshake, const char *step, Slice *answer) {
    do {
        if (!stream_read_line(&handshake->stream, answer)) return fail_on_stream(handshake, step);
        handshake->heard_at = clock_monotonic_ms();
    } while (!answer->length);
    return true;
}

static bool ask(Handshake *handshake, const char *step, Slice request, Slice *answer) {
    if (!stream_write(&handshake->stream, request)) return fail_on_stream(handshake, step);
    return read_answer(handshake, step, answer);
}

static bool introduce(Handshake *handshake) {
    Slice answer;
    if (handshake->login.length) {
        if (!ask(handshake, "AUTH", buffer_slice(&handshake->login), &answer)) return false;
        if (answer.data[0] != '+') return fail(handshake, "AUTH", slice_from(answer, 1));
    }
    for (size_t i = 0; i < handshake->introduction_count; i++) {
        Slice requests = i == 0 ? buffer_slice(&handshake->introductions) : S("");
        if (!ask(handshake, "REPLCONF", requests, &answer)) return false;
    }
    return true;
}

/* Receiving the snapshot. */

static void write_tag(const Handshake *handshake, char tag[TAG_SIZE]) {
    snprintf(tag, TAG_SIZE, "sync-%u", handshake->number);
}

/* What has arrived and is sure to be part of the snapshot. Nothing follows a mark until we
 * acknowledge, so it is looked for only at the end. */
static Slice content_at_hand(Handshake *handshake) {
    Slice unread = stream_unread(&handshake->stream);
    if (!handshake->has_mark) {
        handshake->has_ended = handshake->received_bytes == handshake->total_bytes;
        return slice_head(unread, (size_t)(handshake->total_bytes - handshake->received_bytes));
    }
    if (unread.length == MARK_LENGTH && memcmp(unread.data, handshake->mark, MARK_LENGTH) == 0) {
        stream_consume(&handshake->stream, MARK_LENGTH);
        handshake->has_ended = true;
    }
    return slice_head(unread, unread.length - MIN(unread.length, MARK_LENGTH));
}

/* Valid until the next call. It is empty only at the end, or after a failure. */
static Slice receive(Handshake *handshake, size_t most) {
    while (!handshake->has_ended && !handshake->error.length) {
        Slice piece = slice_head(content_at_hand(handshake), most);
        if (piece.length) {
            stream_consume(&handshake->stream, piece.length);
            counter_add(COUNT_REPL_INPUT_BYTES, piece.length);
            handshake->received_bytes += (int64_t)piece.length;
            handshake->heard_at = clock_monotonic_ms();
            return piece;
        }
        if (!handshake->has_ended && !stream_fill(&handshake->stream)) {
            fail_on_stream(handshake, "receiving the snapshot");
        }
    }
    return S("");
}

static bool store_snapshot(Handshake *handshake) {
    char tag[TAG_SIZE];
    write_tag(handshake, tag);
    bool stored = new_file_open(&handshake->file, handshake->dump_name, tag);
    for (Slice piece; stored && (piece = receive(handshake, SIZE_MAX)).length;) {
        stored = new_file_write(&handshake->file, piece);
    }
    if (!stored) fail(handshake, "storing the snapshot", slice_of(strerror(errno)));
    return !handshake->error.length;
}

static bool await_snapshot(Handshake *handshake) {
    const Slice marked = S("$EOF:");
    Slice header;
    int64_t length;
    handshake->stage = STAGE_RECEIVING;
    if (!read_answer(handshake, "awaiting the snapshot", &header)) return false;
    if (slice_has_prefix(header, marked) && header.length == marked.length + MARK_LENGTH) {
        slice_copy(handshake->mark, slice_from(header, marked.length));
        handshake->has_mark = true;
    } else if (header.data[0] == '$' && parse_int64(slice_from(header, 1), &length) &&
               length >= 0) {
        handshake->total_bytes = length;
    } else {
        return fail(handshake, "awaiting the snapshot", header);
    }
    handshake->has_snapshot = true;
    return !handshake->dump_name || store_snapshot(handshake);
}

/* The answer is "+CONTINUE [id]" or "+FULLRESYNC id offset". */
static bool ask_for_stream(Handshake *handshake) {
    const Slice partial = S("+CONTINUE"), full = S("+FULLRESYNC ");
    ReplicationPoint *point = &handshake->point;
    Slice answer;
    if (!ask(handshake, "PSYNC", buffer_slice(&handshake->psync), &answer)) return false;
    if (slice_has_prefix(answer, partial) && point->id[0]) {
        if (answer.length == partial.length + 1 + REPLICATION_ID_LENGTH) {
            slice_copy(point->id, slice_from(answer, partial.length + 1));
        }
        return true;
    }
    size_t offset_at = full.length + REPLICATION_ID_LENGTH + 1;
    int64_t offset;
    if (!slice_has_prefix(answer, full) || answer.length <= offset_at ||
        !parse_int64(slice_from(answer, offset_at), &offset) || offset < 0) {
        return fail(handshake, "PSYNC", slice_from(answer, answer.data[0] == '-'));
    }
    memcpy(point->id, answer.data + full.length, REPLICATION_ID_LENGTH);
    point->offset = (uint64_t)offset;
    return await_snapshot(handshake);
}

bool handshake_talk(Handshake *handshake) {
    handshake->stage = STAGE_TALKING;
    return introduce(handshake) && ask_for_stream(handshake);
}

static void post(Handshake *handshake, LetterReader chore) {
    executor_post_chore(executor_at(0), chore, 0,
                        (Slice){(const char *)&handshake, sizeof(Handshake *)});
}

/* Loading the snapshot. */

/* So that the primary doesn't give up on a long load. If it has, the load goes on all the same: the
 * next link can continue from it. */
static void keep_alive(Handshake *handshake) {
    int64_t now = clock_monotonic_ms();
    if (now - handshake->spoke_at < KEEP_ALIVE_MS) return;
    handshake->spoke_at = now;
    stream_write(&handshake->stream, S("\n"));
}

static ssize_t read_from_file(void *context, char *into, size_t most) {
    Handshake *handshake = context;
    if (handshake->cancelled) return 0;
    keep_alive(handshake);
    ssize_t length = pread(handshake->file.fd, into, most, handshake->loaded_bytes);
    if (length > 0) handshake->loaded_bytes += length;
    return length;
}

static void rewind_file(void *context) {
    ((Handshake *)context)->loaded_bytes = 0;
}

static ssize_t read_from_socket(void *context, char *into, size_t most) {
    Handshake *handshake = context;
    Slice piece = receive(handshake, most);
    slice_copy(into, piece);
    handshake->loaded_bytes += (int64_t)piece.length;
    return (ssize_t)piece.length;
}

static Source source_of(Handshake *handshake) {
    if (handshake->dump_name) return (Source){read_from_file, handshake, handshake->file.written};
    return (Source){read_from_socket, handshake, (uint64_t)handshake->total_bytes};
}

static bool have_server_prepare(Handshake *handshake) {
    post(handshake, handshake->chores.prepare);
    for (;; keep_alive(handshake)) {
        int64_t until_ms = clock_unix_us() / (US_PER_SECOND / MS_PER_SECOND) + KEEP_ALIVE_MS;
        struct timespec until = {until_ms / MS_PER_SECOND, until_ms % MS_PER_SECOND * NS_PER_MS};
        if (sem_timedwait(&handshake->may_proceed, &until) == 0) break;
    }
    return !handshake->cancelled && !handshake->error.length;
}

void handshake_proceed(Handshake *handshake) {
    sem_post(&handshake->may_proceed);
}

static void load_snapshot(Handshake *handshake) {
    Source source = source_of(handshake);
    SnapshotLoad *load = &handshake->load;
    *load = (SnapshotLoad){.name = "the primary's snapshot", .keep_expired = true};
    handshake->spoke_at = clock_monotonic_ms();
    if (handshake->dump_name && handshake->old_data == OLD_DATA_DROPPED) {
        handshake->staged =
            snapshot_verify(source, rewind_file, executor_count(), load, &handshake->error);
        if (!handshake->staged) return;
        rewind_file(handshake);
    }
    if (!have_server_prepare(handshake)) return;
    if (handshake->staged) snapshot_discard(handshake->staged);

    Buffer damage = {0};
    handshake->staged = snapshot_stage(source, executor_count(), load, &damage);
    /* A link that broke is the better reason for data that ends early. */
    if (!handshake->error.length) buffer_append(&handshake->error, buffer_slice(&damage));
    buffer_free(&damage);
    while (receive(handshake, SIZE_MAX).length) continue; /* up to the mark */
}

static void run(Handshake *handshake) {
    if (!stream_connect(&handshake->stream, handshake->host, handshake->port, handshake->use_tls)) {
        fail_on_stream(handshake, "connecting");
    } else if (handshake_talk(handshake) && handshake->has_snapshot) {
        load_snapshot(handshake);
    }
}

/* Threads stay for the next attempt. There is a second only if a cancelled one is slow to end, as
 * when it is resolving a name. */
static struct {
    pthread_mutex_t lock;
    pthread_cond_t has_work;
    ListNode queue;
    size_t idle; /* and not yet spoken for */
} threads = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static _Noreturn void *serve(void *unused) {
    pthread_setname_np(pthread_self(), "brisk-link");
    counters_join();
    pthread_mutex_lock(&threads.lock);
    for (;;) {
        while (list_is_empty(&threads.queue)) pthread_cond_wait(&threads.has_work, &threads.lock);
        Handshake *handshake = CONTAINER_OF(list_pop(&threads.queue), Handshake, queued);
        pthread_mutex_unlock(&threads.lock);
        run(handshake);
        mem_publish();
        post(handshake, handshake->chores.done);
        pthread_mutex_lock(&threads.lock);
        threads.idle++;
    }
}

/* Returns zero, or the error of starting a thread. */
static int hand_to_thread(Handshake *handshake) {
    pthread_mutex_lock(&threads.lock);
    int error = 0;
    if (threads.idle) {
        threads.idle--;
    } else {
        error = pthread_create(&(pthread_t){0}, NULL, serve, NULL);
    }
    if (!error) list_append(&threads.queue, &handshake->queued);
    pthread_cond_signal(&threads.has_work);
    pthread_mutex_unlock(&threads.lock);
    return error;
}

/* Getting ready, on a worker. */

char handshake_node_id[REPLICATION_ID_LENGTH + 1];

static void add_introduction(Handshake *handshake, Slice option, Slice value) {
    WRITE_REQUEST(&handshake->introductions, S("REPLCONF"), option, value);
    handshake->introduction_count++;
}

void handshake_write_login(Buffer *out) {
    const ReplicationSettings *settings = &replication_settings;
    Slice user = slice_of(settings->primary_user), password = slice_of(settings->primary_password);
    if (password.length && user.length) {
        WRITE_REQUEST(out, S("AUTH"), user, password);
    } else if (password.length) {
        WRITE_REQUEST(out, S("AUTH"), password);
    }
}

static void write_requests(Handshake *handshake, bool take_over) {
    const ReplicationSettings *settings = &replication_settings;
    handshake_write_login(&handshake->login);
    int64_t port =
        handshake->use_tls && tls_settings.port ? tls_settings.port : network_settings.port;
    add_introduction(handshake, S("listening-port"),
                     INTEGER_TEXT(settings->announce_port ? settings->announce_port : port));
    if (*settings->announce_ip) {
        add_introduction(handshake, S("ip-address"), slice_of(settings->announce_ip));
    }
    add_introduction(handshake, S("capa"), S("eof"));
    add_introduction(handshake, S("capa"), S("psync2"));
    add_introduction(handshake, S("version"), S(VALKEY_COMPATIBLE_VERSION));
    if (*handshake_node_id)
        add_introduction(handshake, S("set-cluster-node-id"), slice_of(handshake_node_id));

    if (!history_is_kept()) {
        WRITE_REQUEST(&handshake->psync, S("PSYNC"), S("?"), S("-1"));
        return;
    }
    memcpy(handshake->point.id, history.id, sizeof history.id);
    Slice psync[] = {S("PSYNC"), slice_of(history.id), INTEGER_TEXT(history_offset() + 1),
                     S("FAILOVER")};
    request_write(&handshake->psync, psync, COUNT_OF(psync) - !take_over);
}

static void plan_load(Handshake *handshake) {
    DisklessLoad way = (DisklessLoad)replication_settings.diskless_load;
    bool drops = way == LOAD_DISKLESS_FLUSHING || databases_have_keys();
    handshake->old_data = way == LOAD_DISKLESS_ASIDE ? OLD_DATA_SERVED
                          : drops                    ? OLD_DATA_DROPPED
                                                     : OLD_DATA_NONE;
    if (way == LOAD_FROM_DISK || (way == LOAD_DISKLESS_IF_EMPTY && drops)) {
        handshake->dump_name = mem_copy_text(slice_of(persistence_settings.dump_name));
    }
}

Handshake *handshake_start(bool take_over, HandshakeChores chores) {
    static unsigned started;
    Handshake *handshake = NEW(Handshake);
    handshake->stream =
        (Stream){replication_settings.timeout * MS_PER_SECOND, &handshake->cancelled};
    handshake->host = mem_copy_text(slice_of(replication_settings.primary_host));
    handshake->port = replication_settings.primary_port;
    handshake->use_tls = tls_settings.replication;
    plan_load(handshake);
    sem_init(&handshake->may_proceed, 0, 0);
    handshake->number = ++started;
    handshake->chores = chores;
    write_requests(handshake, take_over);

    int error = hand_to_thread(handshake);
    if (error) {
        fail(handshake, "starting a thread", slice_of(strerror(error)));
        post(handshake, handshake->chores.done);
    }
    return handshake;
}

static void discard(void *staged) {
    snapshot_discard(staged);
}

void handshake_free(Handshake *handshake) {
    if (handshake->file.path) new_file_abandon(&handshake->file);
    if (handshake->staged) background_run(discard, handshake->staged);
    sem_destroy(&handshake->may_proceed);
    stream_close(&handshake->stream);
    buffer_free(&handshake->error);
    buffer_free(&handshake->login);
    buffer_free(&handshake->introductions);
    buffer_free(&handshake->psync);
    mem_free(handshake->host);
    mem_free(handshake->dump_name);
    mem_free(handshake);
}

void handshake_remove_files(const Handshake *handshake) {
    char tag[TAG_SIZE];
    write_tag(handshake, tag);
    if (handshake->dump_name) new_file_remove_leftover(handshake->dump_name, tag, getpid());
}
