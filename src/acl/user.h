/* A user: how it logs in, what it may do, and the rules that say so. */
#pragma once

#include "acl/shortcut.h"
#include "ds/map.h"

/* Zeroed, it permits nothing and can't log in. */
typedef struct Profile {
    Selector *selectors; /* one must permit the whole of a command; the first has no parentheses */
    size_t selector_count;
    Terms passwords; /* their SHA-256, in hexadecimal */
    bool enabled;
    bool needs_no_password;
    bool skips_sanitizing; /* only remembered: Brisk checks every payload */
    bool unrestricted;
    Shortcut shortcut; /* from the first selector */
} Profile;

/* A record of a Map. Clients point to it, so a change replaces its profile and not the record. */
typedef struct User {
    MapEntry entry;
    Profile profile;
    const char *label; /* the name as a C string, once the user is in force */
    bool changed;      /* its clients have yet to be reconsidered */
} User;

/* It is off, and has no password, command or key. */
Profile profile_new(void);
Profile profile_copy(const Profile *profile);
void profile_free(Profile *profile);

typedef struct RuleError {
    const char *reason;
    Buffer rule;     /* a selector is put together from its words; the caller frees it */
    size_t position; /* of its first word, counted from 1 */
    bool unclosed;   /* it opens a selector that never ends */
} RuleError;

/* Applies rules in order. After a failure, the profile is fit only to be freed. */
bool profile_apply(Profile *profile, const Slice *rules, size_t count, RuleError *error);

/* Makes this its only password; an empty one makes it need none. */
void profile_set_password(Profile *profile, Slice password);

/* Takes the same time whichever password is given, and however close it comes. */
bool profile_admits(const Profile *profile, Slice password);

enum { MOST_PROFILE_FLAGS = 3 };

/* Its rules that are single words, such as "on". Returns how many there are. */
size_t profile_flags(const Profile *profile, const char *flags[MOST_PROFILE_FLAGS]);

/* Appends "user name rules...", which rebuilds it. */
void user_describe(const User *user, Buffer *out);

/* Returns NULL, or why a user can't have this name. */
const char *user_name_fault(Slice name);

/* A map's users, sorted by name, in an array that ends with NULL and that the caller frees. */
const User **users_sorted(const Map *users);
void users_free(Map *users);
