#include "dispatch/key_sampling.h"

#include "keyspace/big_keys.h"
#include "stats/hot_keys.h"

typedef struct Sample {
    const Call *call;
    unsigned weight; /* zero if it says nothing of how hot its keys are */
} Sample;

static NOINLINE void weigh_key(const Call *call, Slice name, uint64_t hash) {
    const Scope *scope = call->scope;
    if (!scope_holds(scope, hash, TO_READ)) return;
    const Object *object = call_has_found(call, name)
                               ? call->probe.ref.object
                               : key_look_up(scope, scope->db, name, hash).object;
    if (object) big_keys_notice(scope->db, hash, object);
}

static ALWAYS_INLINE void take_key(Sample sample, Slice name, uint64_t hash) {
    const Call *call = sample.call;
    if (call->command->flags & CMD_WRITE) weigh_key(call, name, hash);
    if (sample.weight) hot_keys_add(call->scope->db, name, hash, sample.weight);
}

static void take_any_key(Slice name, unsigned use, void *sample) {
    take_key(*(const Sample *)sample, name, key_hash(name));
}

/* A script's keys are those of the commands that it calls. */
static NOINLINE void take_any_keys(Sample sample) {
    const Call *call = sample.call;
    if (call->command->flags & CMD_RUNS_SCRIPT) return;
    command_visit_keys(call->command, call->argv, call->argc, take_any_key, &sample);
}

/* The usual call has one key, which its window has hashed. */
static ALWAYS_INLINE void take(Sample sample) {
    const Call *call = sample.call;
    const Command *command = call->command;
    if (!command->ends_streak && call->probe.name.data == call->argv[command->first_key].data) {
        take_key(sample, call->probe.name, call->probe.ref.hash);
    } else {
        take_any_keys(sample);
    }
}

void key_sampling_unusual(const Call *call) {
    if (call->command->flags & CMD_WRITE) take((Sample){call});
}

void key_sampling_timed(const Call *call, unsigned calls, bool unusual) {
    if (call->command->keys[0].kind == KEYS_NONE) return;
    unsigned weight = hot_keys_choose(call->scope->now, calls);
    if (weight) {
        take((Sample){call, weight});
    } else if (unusual) {
        key_sampling_unusual(call);
    }
}
