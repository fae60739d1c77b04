/* brisk-simulator: runs the cluster's state machine through seeded faults, or measures it. It
 * prints a line for each seed, starting with the seed, so that even a crash names it. */
#include <getopt.h>
#include <inttypes.h>
#include <stdio.h>

#include "base/hashing.h"
#include "base/integer.h"
#include "faults.h"
#include "measure.h"
#include "referee.h"

static const char usage[] =
    "usage: brisk-simulator [--seed FIRST] [--seeds COUNT] [--nodes 3..2000] [--trace]\n"
    "                       [--plant unsaved-vote|forgotten-vote|forged-votes|no-candidate]\n"
    "       brisk-simulator --measure --nodes 3..2000 [--seed FIRST] [--seeds COUNT]\n";

static const char *const plant_names[PLANTS] = {
    [PLANT_NOTHING] = "nothing",
    [PLANT_UNSAVED_VOTE] = "unsaved-vote",
    [PLANT_FORGOTTEN_VOTE] = "forgotten-vote",
    [PLANT_FORGED_VOTES] = "forged-votes",
    [PLANT_NO_CANDIDATE] = "no-candidate",
};

typedef struct Options {
    uint64_t seed, seeds, nodes;
    Plant plant;
    bool measures, traces;
} Options;

static bool take_option(int letter, Options *options) {
    switch (letter) {
    case 's': return parse_uint64(slice_of(optarg), &options->seed);
    case 'c': return parse_uint64(slice_of(optarg), &options->seeds);
    case 'n':
        return parse_uint64(slice_of(optarg), &options->nodes) &&
               options->nodes >= FEWEST_MEMBERS && options->nodes <= MOST_MEMBERS;
    case 'p':
        for (options->plant = 0; options->plant < PLANTS; options->plant++) {
            if (strcmp(optarg, plant_names[options->plant]) == 0) return true;
        }
        return false;
    case 'm': return options->measures = true;
    case 't': return options->traces = true;
    default: return false;
    }
}

static bool parse_options(int argc, char **argv, Options *options) {
    static const struct option known[] = {
        {"seed", required_argument, NULL, 's'},
        {"seeds", required_argument, NULL, 'c'},
        {"nodes", required_argument, NULL, 'n'},
        {"plant", required_argument, NULL, 'p'},
        {"measure", no_argument, NULL, 'm'},
        {"trace", no_argument, NULL, 't'},
        {0},
    };
    for (int letter; (letter = getopt_long(argc, argv, "", known, NULL)) != -1;) {
        if (!take_option(letter, options)) return false;
    }
    return optind == argc && (options->nodes || !options->measures);
}

static void report_measures(World *world) {
    Measures measures = measure(world);
    if (world->violation.length) return;
    printf("messages=%.2f bytes=%.0f manual=%.3f failover=%.3f\n", measures.messages,
           measures.bytes, measures.manual_failover, measures.failover);
}

static void report_faults(World *world) {
    bool needed_fix = faults_play(world);
    if (world->violation.length) return;
    printf("nodes=%zu elections=%zu fixed=%d digest=%016" PRIx64 "\n", world->count,
           referee_elections(world->referee), needed_fix, world->digest);
}

static bool run(uint64_t seed, const Options *options) {
    printf("seed %" PRIu64 ":%c", seed, options->traces ? '\n' : ' ');
    fflush(stdout);
    World *world = (options->measures ? measure_new_world : faults_new_world)(seed, options->nodes);
    world->plant = options->plant;
    world->is_traced = options->traces;
    (options->measures ? report_measures : report_faults)(world);
    bool passed = !world->violation.length;
    if (!passed) printf("FAILED: %.*s\n", SLICE_PRINT(buffer_slice(&world->violation)));
    FOR_EACH_MEMBER (member, world) {
        if (!passed)
            member_trace(member, "Has saved\n%.*s", SLICE_PRINT(buffer_slice(&member->disk)));
    }
    world_free(world);
    return passed;
}

int main(int argc, char **argv) {
    Options options = {.seed = 1, .seeds = 1};
    if (!parse_options(argc, argv, &options)) {
        fputs(usage, stderr);
        return 2;
    }
    mem_init();
    hashing_init();
    bool passed = true;
    for (uint64_t i = 0; i < options.seeds; i++) passed &= run(options.seed + i, &options);
    return !passed;
}
