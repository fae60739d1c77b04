/* A session of HOTKEYS START: which keys take the most time, and the most network bytes. While it
 * runs every call is timed. It changes behind the exclusive gate, and is read inside the gate. */
#pragma once

#include "call/call.h"
#include "keyspace/slot.h"
#include "stats/tally.h"

typedef enum Measure { MEASURE_NS, MEASURE_BYTES, MEASURES } Measure;

typedef struct ProfilePlan {
    bool wanted[MEASURES];
    int64_t key_count;
    int64_t seconds; /* zero for no end */
    int64_t one_in;  /* the share of calls whose keys are tallied */
    bool by_slot;    /* only calls in `slots` are */
    bool slots[SLOT_COUNT];
} ProfilePlan;

typedef enum ProfileState { PROFILE_NONE, PROFILE_RUNNING, PROFILE_STOPPED } ProfileState;

extern ProfileState key_profile_state;

void key_profile_start(const ProfilePlan *plan);
void key_profile_stop(void);
void key_profile_discard(void);

/* Has a running session used up its time? */
bool key_profile_is_overdue(void);

/* For each call while it runs. The cost is divided evenly among the call's keys. */
void key_profile_charge(const Call *call, int64_t duration_ns, size_t reply_bytes);

/* Of the calls that have keys, ever fewer. The last is what their keys were charged. */
typedef enum Stage { STAGE_ALL, STAGE_IN_SLOTS, STAGE_SAMPLED, STAGE_CHARGED, STAGES } Stage;

typedef struct ProfileSummary {
    const ProfilePlan *plan;
    int64_t started_unix_ms, duration_ms;
    int64_t user_ms, system_ms; /* of the process */
    uint64_t totals[STAGES][MEASURES];
} ProfileSummary;

/* These two need a session, running or stopped. The second is as tally_rank(), for at most the
 * plan's count. */
ProfileSummary key_profile_summary(void);
size_t key_profile_rank(Measure measure, RankedKey *top);
