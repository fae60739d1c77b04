/* A crash explains itself: a fatal signal, which a failed check raises too, logs the version, the
 * command that was running and a stack trace, and then ends the process as it would have. */
#pragma once

void crash_init(void);

/* Gives the calling thread a second stack, on which even a stack overflow can be reported. */
void crash_prepare_thread(void);
