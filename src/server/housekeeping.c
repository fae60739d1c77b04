#include "server/housekeeping.h"

#include "base/background.h"
#include "base/clock.h"
#include "base/memory.h"
#include "report/rates.h"

static int64_t next_purge;

static void purge(void *unused) {
    mem_purge(false);
}

void housekeeping_tick(int64_t now_ms) {
    mem_sample_peak();
    rates_sample(now_ms);
    if (now_ms < next_purge) return;
    next_purge = now_ms + MS_PER_SECOND;
    background_run(purge, NULL);
}
