/* One run of a script, a function or a library's loading code, under a watchdog that lets the
 * server answer BUSY, and that ends the run if it is killed or takes too much memory or stack. */
#pragma once

#include "script/context.h"

/* For the commands that ask about it or end it. NULL but in the interludes of one that is busy. */
extern ScriptRun *busy_script;

/* Answers EVAL, FCALL or one of their kin, whose third argument is `key_count`. */
void run_routine(Call *call, Routine *routine, size_t key_count);

/* Runs a library's loading code. Otherwise appends what went wrong to `error`. */
bool run_loader(Routine *loader, struct Library *library, Buffer *error);

/* Answers SCRIPT KILL, or FUNCTION KILL. */
void run_kill(Call *call, bool as_function);

/* What a client is told while the busy script keeps it waiting. */
const char *run_busy_refusal(void);
