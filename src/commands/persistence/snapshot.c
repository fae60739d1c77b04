/* Commands that save the dump. */
#include "commands/common/arguments.h"
#include "persist/live_snapshot.h"
#include "persist/saving.h"

#define ERROR_SAVING "ERR Background save already in progress"
#define ERROR_NOT_SAVED "ERR The save failed. The log has the reason."

static void save(Call *call) {
    if (saving_is_in_background()) {
        reply_error(call->reply, ERROR_SAVING);
    } else if (saving_save()) {
        reply_ok(call->reply);
    } else {
        reply_error(call->reply, ERROR_NOT_SAVED);
    }
}

static void cancel_bgsave(Call *call) {
    if (saving_is_in_background()) {
        live_snapshot_cancel();
        reply_status(call->reply, "Background saving cancelled");
    } else if (saving_is_scheduled()) {
        saving_schedule(false);
        reply_status(call->reply, "Scheduled background saving cancelled");
    } else {
        reply_error(call->reply, "ERR Background saving is currently not in progress or scheduled");
    }
}

static void bgsave(Call *call) {
    bool may_wait = call->argc == 2 && slice_is(call->argv[1], "schedule");
    if (call->argc == 2 && slice_is(call->argv[1], "cancel")) {
        cancel_bgsave(call);
    } else if (call->argc > 1 && !may_wait) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else if (saving_is_in_background()) {
        reply_error(call->reply, ERROR_SAVING);
    } else if ((call->flags & CALL_IN_TRANSACTION) || (live_snapshot_job() && may_wait)) {
        /* A snapshot must not hold half of a transaction. */
        saving_schedule(true);
        reply_status(call->reply, "Background saving scheduled");
    } else if (live_snapshot_job()) {
        reply_error(call->reply, "ERR Another child process is active (AOF?): can't BGSAVE right "
                                 "now. Use BGSAVE SCHEDULE in order to schedule a BGSAVE whenever "
                                 "possible.");
    } else if (saving_save_in_background()) {
        reply_status(call->reply, "Background saving started");
    } else {
        reply_error(call->reply, ERROR_NOT_SAVED);
    }
}

static void lastsave(Call *call) {
    reply_integer(call->reply, saving_last_success());
}

/* clang-format off */
static Command rows[] = {
    {.name = "save", .run = save, .arity = 1, .since = "1.0.0",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_EXCLUSIVE | CMD_NO_MULTI,
     .summary = "Writes the dump while every client waits."},
    {.name = "bgsave", .run = bgsave, .arity = -1, .since = "1.0.0", .syntax = "[SCHEDULE|CANCEL]",
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_NO_ASYNC_LOADING | CMD_EXCLUSIVE,
     .summary = "Writes the dump while the server goes on."},
    {.name = "lastsave", .run = lastsave, .arity = 1, .since = "1.0.0",
     .flags = CMD_ANYTIME | CMD_FAST, .categories = ACL_ADMIN | ACL_DANGEROUS,
     .summary = "Tells when the dump was last saved, in Unix seconds.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("server", rows);
