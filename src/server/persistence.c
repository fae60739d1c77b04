/* The service that loads the dump, and saves it by rule and at shutdown. */
#include "config/persistence.h"

#include "base/log.h"
#include "executor/executor.h"
#include "persist/live_snapshot.h"
#include "persist/loading.h"
#include "persist/migration.h"
#include "persist/saving.h"
#include "server/service.h"

static void tick(void) {
    migration_close_idle_links();
    executor_enter();
    if (saving_is_due()) {
        executor_enter_exclusive();
        if (saving_is_due()) saving_save_in_background();
    }
    executor_leave();
}

static bool save_before_stopping(void) {
    if (!server_is_busy()) return saving_save();
    log_warning("Can't save halfway through a script. Let it finish: SHUTDOWN NOSAVE would lose "
                "what has not been saved");
    return false;
}

static bool stop(unsigned options) {
    /* What is in memory during a load must not replace the file that has all of it. */
    bool saves = (persistence_settings.save_rules.count || (options & SHUTDOWN_SAVE)) &&
                 !(options & SHUTDOWN_NOSAVE) && !loading_is_active();
    if (saves && !save_before_stopping() && !(options & SHUTDOWN_FORCE)) {
        log_warning("Not stopping, because the data could not be saved");
        return false;
    }
    live_snapshot_cancel();
    return true;
}

const Service persistence_service = {
    .name = "persistence",
    .start = saving_start,
    .tick = tick,
    .stop = stop,
};
