#include "report/rates.h"

#include "base/clock.h"
#include "base/counters.h"
#include "stats/commands.h"

enum { SAMPLES = 16 };

typedef struct Sample {
    int64_t taken_at;
    uint64_t totals[RATES];
} Sample;

static Sample samples[SAMPLES];
static size_t sample_count;
static uint64_t rates[RATES];

void rates_sample(int64_t now_ms) {
    Sample *slot = &samples[sample_count % SAMPLES];
    Sample oldest = sample_count++ < SAMPLES ? samples[0] : *slot;
    *slot = (Sample){now_ms,
                     {stats_commands_processed(), counter_total(COUNT_INPUT_BYTES),
                      counter_total(COUNT_OUTPUT_BYTES), counter_total(COUNT_REPL_INPUT_BYTES),
                      counter_total(COUNT_REPL_OUTPUT_BYTES), counter_total(COUNT_LOOP_CYCLES),
                      counter_total(COUNT_LOOP_BUSY_NS)}};
    uint64_t elapsed = (uint64_t)MAX(now_ms - oldest.taken_at, 1);
    for (size_t i = 0; i < RATES; i++) {
        /* A total falls only when the statistics are reset. */
        uint64_t start = slot->totals[i] >= oldest.totals[i] ? oldest.totals[i] : 0;
        POKE(rates[i], (slot->totals[i] - start) * MS_PER_SECOND / elapsed);
    }
}

uint64_t rate_of(Rate rate) {
    return PEEK(rates[rate]);
}
