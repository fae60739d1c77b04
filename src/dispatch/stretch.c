#include "dispatch/stretch.h"

#include "client/share.h"
#include "stats/commands.h"

enum {
    /* What a command costs beyond its handler's time: parsing, and finding its key. */
    OVERHEAD_NS = 50,
    /* Another worker takes some tens of microseconds to wake. */
    LEAST_SHARED_NS = 100 * NS_PER_US,
    MOST_BYTES = 8 * 1024 * 1024,
};

typedef struct Write {
    uint32_t offset, cost_ns;
    unsigned partition;
} Write;

/* A command's recent cost on this worker, which is reckoned anew for each stretch. */
typedef struct Estimate {
    uint64_t stretch;
    uint64_t calls, ns; /* its statistics at that time */
    uint32_t cost_ns;   /* zero until it has been timed */
} Estimate;

/* There is one primary, and so one worker in here. */
static Estimate estimates[MOST_COMMANDS];
static uint64_t stretch_number;

static uint64_t included[MOST_PARTITIONS / 64];

/* Partitions that some command uses together are a group, as in a union-find. Each has the XOR of
 * its number and that of another in its group, so zeroed, all are alone. */
static uint16_t links[MOST_PARTITIONS];

static uint32_t cost_of(const Command *command) {
    Estimate *estimate = &estimates[command->id];
    if (LIKELY(estimate->stretch == stretch_number)) return estimate->cost_ns;
    const CommandStats *stats = stats_of(command);
    uint64_t cost_ns = estimate->cost_ns;
    if (stats->sampled_calls > estimate->calls && stats->sampled_ns >= estimate->ns) {
        cost_ns = OVERHEAD_NS +
                  (stats->sampled_ns - estimate->ns) / (stats->sampled_calls - estimate->calls);
    }
    *estimate = (Estimate){stretch_number, stats->sampled_calls, stats->sampled_ns,
                           (uint32_t)MIN(cost_ns, SHARE_NS)};
    return estimate->cost_ns;
}

static unsigned group_of(unsigned partition) {
    while (links[partition]) {
        links[partition] ^= links[partition ^ links[partition]];
        partition ^= links[partition];
    }
    return partition;
}

static unsigned include(unsigned partition) {
    included[partition / 64] |= (uint64_t)1 << partition % 64;
    return partition;
}

/* Includes the partitions of its keys, as one group. False if it needs more than those. */
static bool include_keys(const Call *call, unsigned *first) {
    const Command *command = call->command;
    if (LIKELY(command->lock_mode == LOCK_ONE_KEY)) {
        *first = include(partition_of(key_hash(call->argv[command->first_key])));
        return true;
    }
    LockPlan *plan = &this_executor->plan;
    lockplan_reset(plan);
    lockplan_add(plan, command, call->argv, call->argc);
    if (plan->exclusive || !lockplan_count(plan)) return false;
    *first = group_of(include(lockplan_claims(plan)[0]));
    for (size_t i = 1; i < lockplan_count(plan); i++) {
        unsigned group = group_of(include(lockplan_claims(plan)[i]));
        links[group] = (uint16_t)(group ^ *first);
    }
    return true;
}

/* Leaves none included, and all alone. */
static void move_included_to(LockPlan *plan) {
    for (unsigned word = 0; word < partition_count / 64; word++) {
        for (; included[word]; included[word] &= included[word] - 1) {
            unsigned partition = word * 64 + (unsigned)__builtin_ctzll(included[word]);
            lockplan_add_partition(plan, partition);
            links[partition] = 0;
        }
    }
}

static bool is_plain_write(const Command *command) {
    return (command->flags & (CMD_WRITE | CMD_BLOCKING | CMD_RUNS_SCRIPT)) == CMD_WRITE;
}

/* Lists the writes, and ends `requests` after the last that is in no unfinished transaction. */
static void scan(Stretch *stretch, Client *primary, Slice *argv, Buffer *writes) {
    Slice input = slice_head(input_pending(&primary->input), MOST_BYTES);
    const char *at = input.data, *end = at + input.length, *next;
    int64_t budget_ns = (int64_t)executor_count() * SHARE_NS;
    size_t argc, whole = 0;
    bool in_transaction = false;
    stretch->requests.data = at;
    for (; budget_ns > 0 && (next = request_parse_quick(at, end, argv, WINDOW_ARGUMENTS, &argc));
         at = next) {
        Call call;
        call_prepare(&call, NULL, primary, argv, argc, (Slice){0}, 0);
        const Command *command = call.command;
        if (LIKELY(is_plain_write(command))) {
            Write *write = (Write *)buffer_reserve(writes, sizeof(Write));
            write->offset = (uint32_t)(at - input.data);
            write->cost_ns = cost_of(command);
            if (!write->cost_ns || !include_keys(&call, &write->partition)) break;
            writes->length += sizeof(Write);
            budget_ns -= write->cost_ns;
        } else if (command->flags &
                   (in_transaction ? CMD_RUNS_TRANSACTION : CMD_OPENS_TRANSACTION)) {
            *(in_transaction ? &stretch->closing : &stretch->opening) = command;
            stretch->transactions += in_transaction;
            in_transaction = !in_transaction;
        } else {
            break;
        }
        if (in_transaction) continue;
        stretch->requests.length = (size_t)(next - input.data);
        whole = writes->length;
    }
    writes->length = whole;
}

/* A counting sort. False if too little of the work lies outside the longest lane. */
static bool sort_into_lanes(Stretch *stretch, Write *writes, size_t count) {
    uint32_t next[LANES] = {0};
    int64_t lane_ns[LANES] = {0}, all_ns = 0, longest_ns = 0;
    for (Write *write = writes; write < writes + count; write++) {
        write->partition = group_of(write->partition);
        next[write->partition % LANES]++;
        lane_ns[write->partition % LANES] += write->cost_ns;
    }
    for (size_t lane = 0; lane < LANES; lane++) {
        stretch->lane_starts[lane + 1] = stretch->lane_starts[lane] + next[lane];
        next[lane] = stretch->lane_starts[lane];
        all_ns += lane_ns[lane];
        longest_ns = MAX(longest_ns, lane_ns[lane]);
    }
    if (all_ns - longest_ns < MAX(LEAST_SHARED_NS, all_ns / 4)) return false;
    stretch->offsets = mem_alloc((count + LANE_LOOKAHEAD) * sizeof *stretch->offsets);
    memset(stretch->offsets + count, 0, LANE_LOOKAHEAD * sizeof *stretch->offsets);
    for (const Write *write = writes; write < writes + count; write++) {
        stretch->offsets[next[write->partition % LANES]++] = write->offset;
    }
    return true;
}

bool stretch_measure(Stretch *stretch, Client *primary, Slice *argv) {
    Buffer writes = {0};
    stretch_number++;
    scan(stretch, primary, argv, &writes);
    bool worthwhile = writes.length &&
                      sort_into_lanes(stretch, (Write *)writes.data, writes.length / sizeof(Write));
    buffer_free(&writes);
    move_included_to(&stretch->plan);
    if (!worthwhile) stretch_free(stretch);
    return worthwhile;
}

void stretch_free(Stretch *stretch) {
    lockplan_free(&stretch->plan);
    mem_free(stretch->offsets);
    *stretch = (Stretch){0};
}
