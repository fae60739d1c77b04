/* Whether a profile permits a command. It reads only, so any worker may ask inside the gate. */
#pragma once

#include "acl/user.h"

/* When every selector refuses, the one that came furthest down this list is reported. */
typedef enum Denial {
    DENIED_NOTHING,
    DENIED_DATABASE,
    DENIED_COMMAND,
    DENIED_KEY,
    DENIED_CHANNEL,
    DENIED_AUTH,
    DENIED_CERTIFICATE,
} Denial;

typedef struct Refusal {
    Denial denial;
    unsigned passed; /* the keys, channels or databases that were permitted before this one */
    Slice object;    /* the key, channel, database or command */
} Refusal;

enum { ANY_DATABASE = -1 };

typedef struct Attempt {
    const Command *command;
    const Slice *argv; /* of the right arity */
    size_t argc;
    int db;
    bool reads_any_key; /* beyond those that it names */
} Attempt;

/* Fills in the refusal if it returns false. */
bool acl_permits(const Profile *profile, const Attempt *attempt, Refusal *refusal);

/* May it listen on this channel, or on this pattern of channels? */
bool acl_permits_topic(const Profile *profile, Slice name, bool is_pattern);
