#include "dispatch/reject.h"

#include "session/transaction.h"
#include "stats/commands.h"

bool call_reject(Call *call, const char *format, ...) {
    Buffer message = {0};
    va_list arguments;
    va_start(arguments, format);
    buffer_vprintf(&message, format, arguments);
    va_end(arguments);

    call->flags |= CALL_FAILED;
    if (call->command != &malformed_command && !call->scope->tentative)
        stats_of(call->command)->rejected++;
    bool nested = call->flags & CALL_NESTED;
    if (!nested && (call->command->flags & CMD_RUNS_TRANSACTION)) {
        const char *reason = buffer_text(&message);
        transaction_discard(call->client);
        reply_errorf(call->reply, "EXECABORT Transaction discarded because of: %s",
                     strncmp(reason, "ERR ", 4) == 0 ? reason + 4 : reason);
    } else {
        if (!nested && call->client->transaction) call->client->transaction->spoiled = true;
        reply_error_slice(call->reply, buffer_slice(&message));
    }
    buffer_free(&message);
    return false;
}

bool call_turn_away(Call *call, const char *message) {
    if (!(call->command->flags & CMD_RUNS_TRANSACTION)) return call_reject(call, "%s", message);
    transaction_discard(call->client);
    call->flags |= CALL_FAILED;
    stats_of(call->command)->rejected++;
    return call_fail(call, message);
}
