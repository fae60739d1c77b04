/* Scripting's part in the server's life. */
#include "base/log.h"
#include "executor/executor.h"
#include "script/catalog.h"
#include "script/formats.h"
#include "server/service.h"

static bool start(void) {
    const char *problem = json_load();
    if (problem) {
        log_warning("Can't load lua-cjson for Lua 5.1, which scripts need: %s", problem);
        return false;
    }
    catalog_init();
    return true;
}

/* A signal can arrive in the middle of a busy script, and half a script must not be saved. */
static bool stop(unsigned options) {
    bool half_done = (busy_script && busy_script->wrote) || gate_has_any_aside();
    if (!half_done || (options & SHUTDOWN_NOSAVE)) return true;
    log_warning("Not stopping: a script is in the middle of its writes. SHUTDOWN NOSAVE would "
                "end it, and lose what has not been saved");
    return false;
}

const Service scripting_service = {.start = start, .stop = stop};
