/* One run of a script, a function or a library's loading code, under a watchdog that lets the
 * server answer BUSY, and that ends the run if it is killed or takes too much memory or stack. */
#pragma once

#include "call/call.h"
#include "script/flags.h"
#include "script/vm.h"

/* Something compiled. */
typedef struct Routine {
    Vm *vm;
    int function;   /* a registry reference */
    unsigned flags; /* ScriptFlags */
    /* A function has one, and takes its keys and arguments as parameters. A script has NULL, and
     * finds them in KEYS and ARGV. */
    const char *name;
} Routine;

typedef struct ScriptRun {
    const Routine *routine;
    Call *call;               /* NULL while a library loads */
    const char *abort_reason; /* once set, the run only unwinds */
    const char *stack_start;
    int64_t watched_since_ms, served_at_ms; /* monotonic */
    int error_line;                         /* zero if unknown */
    unsigned audience;                      /* of its writes */
    uint8_t protocol;                       /* in which it sees replies */
    bool read_only;
    bool wrote;
    bool seeded;
    unsigned short random_state[3];
} ScriptRun;

/* NULL unless one is running. */
extern ScriptRun *running_script;

/* Answers EVAL, FCALL or one of their kin, whose third argument is `key_count`. */
void run_routine(Call *call, const Routine *routine, size_t key_count);

/* Runs a library's loading code. Otherwise appends what went wrong to `error`. */
bool run_loader(const Routine *loader, Buffer *error);

/* Answers SCRIPT KILL, or FUNCTION KILL. */
void run_kill(Call *call, bool as_function);

/* What a client is told while the running script keeps it waiting. */
const char *run_busy_refusal(void);

/* The rest is for C functions that scripts call. */

/* Raises an error if the C stack has grown too deep, which LuaJIT does not check. */
void run_check_depth(lua_State *lua);

/* Raises {err = message}. */
int run_raise(lua_State *lua, const char *message);

/* An empty buffer that no error can leak. It lasts until the next call of this. */
Buffer *run_scratch(void);

/* Makes room in that buffer for the caller to fill, or raises an error if it would be too much. */
char *run_extend(lua_State *lua, Buffer *scratch, size_t extra);
