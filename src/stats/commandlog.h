/* The logs of slow commands, large requests and large replies. */
#pragma once

#include "base/list.h"
#include "call/call.h"
#include "config/general.h"

typedef struct CommandLogEntry {
    ListNode node;
    int64_t id, unix_seconds;
    int64_t measure; /* microseconds or bytes */
    size_t argc;
    Slice *argv; /* abridged, and followed by the client's address and name */
} CommandLogEntry;

typedef struct CommandLog {
    ListNode entries; /* oldest first */
    size_t count;
    int64_t next_id;
} CommandLog;

/* To be read behind the exclusive gate. */
extern CommandLog command_logs[COMMAND_LOG_KINDS];

typedef struct CommandLogSummary {
    size_t count;
    int64_t latest_id, latest_measure; /* zero if it is empty */
} CommandLogSummary;

/* For anybody inside the gate. */
CommandLogSummary commandlog_summary(CommandLogKind kind);

/* Sizes from which even an untimed command needs a closer look. */
typedef struct HeavySizes {
    size_t request, reply;
} HeavySizes;

extern HeavySizes heavy_sizes;

/* False if commandlog_consider() would record nothing. */
static inline bool commandlog_may_want(const Call *call, int64_t duration_ns, size_t reply_size) {
    size_t slow_us = (size_t)general_settings.log_threshold[COMMAND_LOG_SLOW];
    return duration_ns >= NS_PER_MS || (size_t)duration_ns / NS_PER_US >= slow_us ||
           call->raw.length >= heavy_sizes.request || reply_size >= heavy_sizes.reply;
}

/* Takes up the settings, and follows them from then on. */
void commandlog_init(void);

/* Either may be NULL. */
typedef struct Caller {
    const char *address, *name;
} Caller;

/* Logs the call wherever it reaches a threshold. */
void commandlog_consider(const Call *call, Caller caller, int64_t duration_ns, size_t reply_size);

/* Behind the exclusive gate: keeps only the newest entries. */
void commandlog_trim(CommandLogKind kind, size_t keep);
