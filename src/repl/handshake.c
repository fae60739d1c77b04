#include "repl/handshake.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/mman.h>
#include <unistd.h>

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

#define WRITE_REQUEST(out, ...)                                                                    \
    do {                                                                                           \
        const Slice request[] = {__VA_ARGS__};                                                     \
        request_write(out, request, COUNT_OF(request));                                            \
    } while (0)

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

/* The snapshot. */

static void write_tag(const Handshake *handshake, char tag[TAG_SIZE]) {
    snprintf(tag, TAG_SIZE, "sync-%u", handshake->number);
}

static bool open_snapshot(Handshake *handshake) {
    if (handshake->dump_name) {
        char tag[TAG_SIZE];
        write_tag(handshake, tag);
        new_file_open(&handshake->snapshot, handshake->dump_name, tag);
    } else {
        handshake->snapshot.fd = memfd_create("brisk-sync", MFD_CLOEXEC);
    }
    handshake->has_snapshot = handshake->snapshot.fd >= 0;
    return handshake->has_snapshot ||
           fail(handshake, "storing the snapshot", slice_of(strerror(errno)));
}

static bool store(Handshake *handshake, Slice bytes) {
    if (!new_file_write(&handshake->snapshot, bytes)) {
        return fail(handshake, "storing the snapshot", slice_of(strerror(errno)));
    }
    stream_consume(&handshake->stream, bytes.length);
    counter_add(COUNT_REPL_INPUT_BYTES, bytes.length);
    handshake->received_bytes += (int64_t)bytes.length;
    handshake->heard_at = clock_monotonic_ms();
    return true;
}

static bool fill(Handshake *handshake) {
    return stream_fill(&handshake->stream) || fail_on_stream(handshake, "receiving the snapshot");
}

static bool receive_by_length(Handshake *handshake, int64_t length) {
    handshake->total_bytes = length;
    do {
        size_t left = (size_t)(length - handshake->received_bytes);
        if (!store(handshake, slice_head(stream_unread(&handshake->stream), left))) return false;
        if (handshake->received_bytes == length) return true;
    } while (fill(handshake));
    return false;
}

/* Nothing follows the mark until we acknowledge, so it is looked for only at the end. */
static bool receive_by_mark(Handshake *handshake, Slice announced) {
    char mark[MARK_LENGTH];
    memcpy(mark, announced.data, sizeof mark);
    do {
        Slice unread = stream_unread(&handshake->stream);
        if (unread.length < sizeof mark) continue;
        Slice content = slice_head(unread, unread.length - sizeof mark);
        if (!store(handshake, content)) return false;
        if (memcmp(content.data + content.length, mark, sizeof mark) != 0) continue;
        stream_consume(&handshake->stream, sizeof mark);
        return true;
    } while (fill(handshake));
    return false;
}

static bool receive_snapshot(Handshake *handshake) {
    const Slice marked = S("$EOF:");
    Slice header;
    int64_t length;
    handshake->stage = STAGE_RECEIVING;
    if (!read_answer(handshake, "awaiting the snapshot", &header) || !open_snapshot(handshake)) {
        return false;
    }
    if (slice_has_prefix(header, marked) && header.length == marked.length + MARK_LENGTH) {
        return receive_by_mark(handshake, slice_from(header, marked.length));
    }
    if (header.data[0] == '$' && parse_int64(slice_from(header, 1), &length) && length >= 0) {
        return receive_by_length(handshake, length);
    }
    return fail(handshake, "awaiting the snapshot", header);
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
    return receive_snapshot(handshake);
}

static void report(Handshake *handshake) {
    executor_post_chore(executor_at(0), handshake->done, 0,
                        (Slice){(const char *)&handshake, sizeof(Handshake *)});
}

bool handshake_talk(Handshake *handshake) {
    handshake->stage = STAGE_TALKING;
    return introduce(handshake) && ask_for_stream(handshake);
}

static void run(Handshake *handshake) {
    if (stream_connect(&handshake->stream, handshake->host, handshake->port, handshake->use_tls)) {
        handshake_talk(handshake);
    } else {
        fail_on_stream(handshake, "connecting");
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
        report(handshake);
        mem_publish();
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

static void add_introduction(Handshake *handshake, Slice option, Slice value) {
    WRITE_REQUEST(&handshake->introductions, S("REPLCONF"), option, value);
    handshake->introduction_count++;
}

static void write_requests(Handshake *handshake, bool take_over) {
    const ReplicationSettings *settings = &replication_settings;
    Slice user = slice_of(settings->primary_user), password = slice_of(settings->primary_password);
    if (password.length && user.length) {
        WRITE_REQUEST(&handshake->login, S("AUTH"), user, password);
    } else if (password.length) {
        WRITE_REQUEST(&handshake->login, S("AUTH"), password);
    }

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

    if (!history_is_kept()) {
        WRITE_REQUEST(&handshake->psync, S("PSYNC"), S("?"), S("-1"));
        return;
    }
    memcpy(handshake->point.id, history.id, sizeof history.id);
    Slice psync[] = {S("PSYNC"), slice_of(history.id), INTEGER_TEXT(history_offset() + 1),
                     S("FAILOVER")};
    request_write(&handshake->psync, psync, COUNT_OF(psync) - !take_over);
}

static bool receives_into_memory(void) {
    if (replication_settings.diskless_load != LOAD_DISKLESS_IF_EMPTY) {
        return replication_settings.diskless_load != LOAD_FROM_DISK;
    }
    for (int db = 0; db < database_count(); db++) {
        if (database_size(db)) return false;
    }
    return true;
}

Handshake *handshake_start(bool take_over, LetterReader done) {
    static unsigned started;
    Handshake *handshake = NEW(Handshake);
    handshake->stream =
        (Stream){replication_settings.timeout * MS_PER_SECOND, &handshake->cancelled};
    handshake->host = mem_copy_text(slice_of(replication_settings.primary_host));
    handshake->port = replication_settings.primary_port;
    handshake->use_tls = tls_settings.replication;
    if (!receives_into_memory()) {
        handshake->dump_name = mem_copy_text(slice_of(persistence_settings.dump_name));
    }
    handshake->number = ++started;
    handshake->done = done;
    write_requests(handshake, take_over);

    int error = hand_to_thread(handshake);
    if (error) {
        fail(handshake, "starting a thread", slice_of(strerror(error)));
        report(handshake);
    }
    return handshake;
}

void handshake_free(Handshake *handshake) {
    if (handshake->snapshot.path) {
        new_file_abandon(&handshake->snapshot);
    } else if (handshake->has_snapshot && !handshake->dump_name) {
        close(handshake->snapshot.fd);
    }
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
