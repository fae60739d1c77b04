#include "persist/aof_replay.h"

#include <errno.h>
#include <inttypes.h>

#include "base/log.h"
#include "config/aof.h"
#include "dispatch/dispatch.h"
#include "persist/aof_reader.h"
#include "persist/loading.h"
#include "persist/snapshot.h"

enum { LONGEST_QUOTE = 200, MOST_WARNINGS = 10 };

/* Commands run a window at a time, as clients' do, so that their cache misses overlap. */
typedef struct Replay {
    AofReader reader;
    Client client;
    Window window;
    Buffer *error;
    uint64_t failures; /* of commands that were passed over */
} Replay;

static COLD bool refuse(Replay *replay, const Call *call, Slice reason) {
    return aof_reader_fail(&replay->reader, call->raw.data, replay->error, "%.*s: %.*s",
                           SLICE_PRINT(slice_head(call->argv[0], LONGEST_QUOTE)),
                           SLICE_PRINT(slice_head(reason, LONGEST_QUOTE)));
}

/* Valkey starts on a file with a command that fails, so its users may have such files. */
static COLD bool pass_over(Replay *replay, const Call *call, Slice reason) {
    if (aof_settings.on_failed_replay == FAILED_REPLAY_STOPS) {
        refuse(replay, call, reason);
        buffer_printf(replay->error, " (and propagation-error-behavior is panic)");
        return false;
    }
    if (replay->failures++ < MOST_WARNINGS) {
        log_warning("== CRITICAL == %s, at offset %" PRIu64 ": going on after %s failed: %.*s",
                    replay->reader.path, aof_reader_offset_of(&replay->reader, call->raw.data),
                    call->command->name, SLICE_PRINT(slice_head(reason, LONGEST_QUOTE)));
    }
    return true;
}

/* Up to Redis 6, files hold scripts as well as their effects. */
static bool belongs_in_file(const Command *command) {
    return (command->flags & (CMD_WRITE | CMD_MAY_REPLICATE | CMD_SELECTS_DATABASE)) ||
           (command->categories & ACL_SCRIPTING);
}

static bool apply(Replay *replay, Call *call) {
    if (call->command == &malformed_command) {
        return refuse(replay, call, S("unknown command, or wrong number of arguments"));
    }
    /* Transactions are whole and nobody is looking, so MULTI and EXEC have nothing left to do. */
    if (call->command->flags & (CMD_OPENS_TRANSACTION | CMD_RUNS_TRANSACTION)) return true;
    if (!belongs_in_file(call->command)) return refuse(replay, call, S("not a write"));
    size_t earlier_replies = reply_unsent(call->reply);
    call->scope->db = call->client->db;
    dispatch_nested(call);
    if (LIKELY(!(call->flags & CALL_FAILED))) return true;
    Buffer spill = {0};
    Slice reply = slice_from(reply_flatten(call->reply, &spill), earlier_replies + S("-").length);
    Slice reason = slice_head(reply, reply.length - S("\r\n").length);
    /* What follows a failed SELECT would land in another database. */
    bool misleads = call->command->flags & CMD_SELECTS_DATABASE;
    bool goes_on = (misleads ? refuse : pass_over)(replay, call, reason);
    buffer_free(&spill);
    return goes_on;
}

static bool run_window(Replay *replay) {
    Window *window = &replay->window;
    Scope *scope = this_executor->scope;
    scope_set_time(scope, clock_advance());
    scope->traits = SCOPE_REPLAY | SCOPE_NO_EXPIRY;
    window_prefetch(window);
    bool applied = true;
    for (size_t i = 0; applied && i < window->count; i++) {
        applied = apply(replay, &window->calls[i]);
    }
    dispatch_finish(scope);
    scope->traits = 0;
    reply_clear(&replay->client.reply);
    window->count = window->arguments_used = 0;
    return applied;
}

static bool replay_run(Replay *replay, Slice run) {
    Window *window = &replay->window;
    while (run.length) {
        const char *start = run.data;
        const SliceList *record = aof_reader_take(&replay->reader, &run);
        Slice *argv = record->items;
        if (!record->count) continue;
        bool fits = record->count <= WINDOW_ARGUMENTS - window->arguments_used;
        if (fits) {
            argv = memcpy(window->arguments + window->arguments_used, argv,
                          record->count * sizeof(Slice));
            window->arguments_used += record->count;
        }
        call_prepare(&window->calls[window->count++], this_executor->scope, &replay->client, argv,
                     record->count, (Slice){start, (size_t)(run.data - start)}, 0);
        if ((!fits || window->count == WINDOW_CALLS) && !run_window(replay)) return false;
    }
    return run_window(replay);
}

static bool cut_torn_end(AofReader *reader, Buffer *error) {
    const char *tear = reader->window.data;
    if (!aof_settings.load_truncated) {
        return aof_reader_fail(reader, tear, error,
                               "the last record or transaction is torn, and aof-load-truncated "
                               "does not allow cutting it");
    }
    uint64_t offset = aof_reader_offset(reader);
    bool cut = aof_reader_cut(reader);
    if (cut) {
        log_warning("%s, at offset %" PRIu64 ": cut a torn last record or transaction of %" PRIu64
                    " bytes",
                    reader->path, offset, reader->size - offset);
    } else {
        aof_reader_fail(reader, tear, error, "can't cut the torn end: %s", strerror(errno));
    }
    return cut;
}

static bool replay_part(Replay *replay, bool is_first, bool is_last) {
    AofReader *reader = &replay->reader;
    /* Whatever has expired, a later command may have met it alive. */
    SnapshotLoad load = {reader->path, .keep_expired = true};
    if (is_first && reader->has_snapshot && !snapshot_load_file(reader->fd, &load, replay->error)) {
        return false;
    }
    replay->client.db = 0;
    for (Slice run; aof_reader_next(reader, &run, replay->error);) {
        if (!replay_run(replay, run)) return false;
        loading_advance(run.length);
    }
    return aof_reader_judge(reader, is_last, replay->error) &&
           (!reader->torn || cut_torn_end(reader, replay->error));
}

bool aof_replay(const Manifest *manifest, Buffer *error) {
    static char name[] = "append-only file";
    Replay *replay = NEW(Replay);
    /* Like a primary's, its commands are not questioned. */
    replay->client = (Client){.states = CLIENT_PRIMARY,
                              .reply.protocol = 2,
                              .address.executor = this_executor,
                              .fd = -1,
                              .peer_name = name,
                              .local_name = name};
    replay->error = error;
    loading_begin(manifest_size(manifest));
    bool loaded = true;
    for (size_t i = 0, parts_read = 0; loaded && i < manifest->count; i++) {
        const Part *part = &manifest->parts[i];
        if (part->kind == PART_HISTORY) continue;
        log_notice("Loading %s", part->path);
        loaded = aof_reader_open(&replay->reader, part->path, error) &&
                 replay_part(replay, parts_read++ == 0, part == manifest_last(manifest));
        aof_reader_close(&replay->reader);
    }
    loading_end();
    if (loaded && replay->failures) {
        log_warning("== CRITICAL == Commands of the append-only file that failed: %" PRIu64
                    ". The data may differ from what was written",
                    replay->failures);
    }
    mem_free(replay);
    return loaded;
}
