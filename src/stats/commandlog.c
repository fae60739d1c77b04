#include "stats/commandlog.h"

#include "config/setting.h"
#include "stats/commands.h"
#include "stats/latency.h"

enum { MOST_ARGUMENTS = 32, LONGEST_ARGUMENT = 128, HEAVY_BYTES = 16 * 1024 };

CommandLog command_logs[COMMAND_LOG_KINDS];
HeavySizes heavy_sizes;
static Lock lock;

static const char *apply_settings(void) {
    const int64_t *thresholds = general_settings.log_threshold;
    heavy_sizes.request = MIN((size_t)thresholds[COMMAND_LOG_LARGE_REQUEST], HEAVY_BYTES);
    heavy_sizes.reply = MIN((size_t)thresholds[COMMAND_LOG_LARGE_REPLY], HEAVY_BYTES);
    for (size_t i = 0; i < executor_count(); i++) stats_restart_sampling(executor_at(i));
    for (CommandLogKind kind = 0; kind < COMMAND_LOG_KINDS; kind++) {
        commandlog_trim(kind, (size_t)general_settings.log_length[kind]);
    }
    return NULL;
}

void commandlog_init(void) {
    for (size_t kind = 0; kind < COMMAND_LOG_KINDS; kind++) {
        setting_on_change(&general_settings.log_threshold[kind], apply_settings);
        setting_on_change(&general_settings.log_length[kind], apply_settings);
    }
    apply_settings();
}

void commandlog_trim(CommandLogKind kind, size_t keep) {
    for (CommandLog *log = &command_logs[kind]; log->count > keep; log->count--) {
        CommandLogEntry *oldest = CONTAINER_OF(list_pop(&log->entries), CommandLogEntry, node);
        mem_free(oldest->argv);
        mem_free(oldest);
    }
}

static void abridge(const Call *call, Caller caller, CommandLogEntry *entry) {
    Buffer texts[MOST_ARGUMENTS] = {0};
    Slice shown[MOST_ARGUMENTS + 2];
    size_t count = entry->argc = MIN(call->argc, MOST_ARGUMENTS);
    for (size_t i = 0; i < count; i++) {
        Slice argument = call_shown(call, i);
        if (i + 1 == count && count < call->argc) {
            buffer_printf(&texts[i], "... (%zu more arguments)", call->argc - i);
        } else if (argument.length > LONGEST_ARGUMENT) {
            buffer_append(&texts[i], slice_head(argument, LONGEST_ARGUMENT));
            buffer_printf(&texts[i], "... (%zu more bytes)", argument.length - LONGEST_ARGUMENT);
        }
        shown[i] = texts[i].length ? buffer_slice(&texts[i]) : argument;
    }
    shown[count] = slice_of(caller.address ? caller.address : "");
    shown[count + 1] = slice_of(caller.name ? caller.name : "");
    entry->argv = mem_copy_slices(shown, count + 2);
    for (size_t i = 0; i < count; i++) buffer_free(&texts[i]);
}

static COLD void add_entry(const Call *call, Caller caller, CommandLogKind kind, size_t measure) {
    if (call->command->flags & CMD_SKIP_LOG) return;
    CommandLogEntry *entry = NEW(CommandLogEntry);
    entry->unix_seconds = clock_unix_seconds();
    entry->measure = (int64_t)measure;
    abridge(call, caller, entry);
    CommandLog *log = &command_logs[kind];
    lock_acquire(&lock);
    entry->id = log->next_id++;
    list_append(&log->entries, &entry->node);
    log->count++;
    commandlog_trim(kind, (size_t)general_settings.log_length[kind]);
    lock_release(&lock);
}

CommandLogSummary commandlog_summary(CommandLogKind kind) {
    const CommandLog *log = &command_logs[kind];
    CommandLogSummary summary = {0};
    lock_acquire(&lock);
    if (log->count) {
        const CommandLogEntry *latest = CONTAINER_OF(log->entries.previous, CommandLogEntry, node);
        summary = (CommandLogSummary){log->count, latest->id, latest->measure};
    }
    lock_release(&lock);
    return summary;
}

void commandlog_consider(const Call *call, Caller caller, int64_t duration_ns, size_t reply_size) {
    size_t measures[COMMAND_LOG_KINDS] = {(size_t)duration_ns / NS_PER_US, call->raw.length,
                                          reply_size};
    for (CommandLogKind kind = 0; kind < COMMAND_LOG_KINDS; kind++) {
        /* Unsigned, a threshold of -1 is never reached. */
        if (UNLIKELY(measures[kind] >= (size_t)general_settings.log_threshold[kind])) {
            add_entry(call, caller, kind, measures[kind]);
        }
    }
    if (UNLIKELY(duration_ns >= NS_PER_MS)) {
        latency_record(call->command->flags & CMD_FAST ? "fast-command" : "command",
                       duration_ns / NS_PER_MS);
    }
}
