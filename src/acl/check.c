#include "acl/check.h"

#include "base/glob.h"
#include "base/integer.h"
#include "keyspace/database.h"

static bool refuse(Refusal *refusal, Denial denial, Slice object) {
    refusal->denial = denial;
    refusal->object = object;
    return false;
}

/* Databases. */

static bool has_database(const Selector *selector, int64_t db) {
    for (size_t i = 0; i < selector->databases.count; i++) {
        if (selector->databases.items[i].tag == db) return true;
    }
    return db == ANY_DATABASE && selector->databases.count;
}

/* What names no database passes, for the command to refuse in its own words. */
static bool check_named_database(const Selector *selector, Slice name, Refusal *refusal) {
    int64_t db;
    return !parse_int64(name, &db) || db < 0 || db >= database_count() ||
           has_database(selector, db) || refuse(refusal, DENIED_DATABASE, name);
}

/* The numbers ascend and don't repeat, so the last database is in its own place only if all are. */
static bool has_every_database(const Selector *selector) {
    size_t last = (size_t)database_count() - 1;
    return last < selector->databases.count && selector->databases.items[last].tag == last;
}

static bool check_databases(const Selector *selector, const Attempt *attempt, Refusal *refusal) {
    const Slice *argv = attempt->argv;
    unsigned reach = attempt->command->reach;
    if ((reach & REACH_DB_IN_FIRST) && !check_named_database(selector, argv[1], refusal)) {
        return false;
    }
    if ((reach & REACH_DB_IN_SECOND) && !check_named_database(selector, argv[2], refusal)) {
        refusal->passed = 1;
        return false;
    }
    bool permitted = reach & REACH_EVERY_DB
                         ? has_every_database(selector)
                         : !(reach & REACH_SELECTED_DB) || has_database(selector, attempt->db);
    for (size_t i = 4; (reach & REACH_DB_IN_OPTION) && i < attempt->argc; i++) {
        if (slice_is(argv[i - 1], "db")) {
            permitted &= check_named_database(selector, argv[i], refusal);
        }
    }
    return permitted || refuse(refusal, DENIED_DATABASE, argv[0]);
}

/* Commands. */

static bool has_first_argument(const Selector *selector, const Attempt *attempt) {
    const Command *command = attempt->command;
    for (size_t i = 0; attempt->argc > 1 && i < selector->first_arguments.count; i++) {
        const Term *rule = &selector->first_arguments.items[i];
        if (rule->tag == command->id &&
            slice_equal_nocase(slice_from(rule->text, command->word.length + 1),
                               attempt->argv[1])) {
            return true;
        }
    }
    return false;
}

static bool check_command(const Selector *selector, const Attempt *attempt, Refusal *refusal) {
    const Command *command = attempt->command;
    return selector_has_command(selector, command) || (command->flags & CMD_NO_AUTH) ||
           has_first_argument(selector, attempt) ||
           refuse(refusal, DENIED_COMMAND, slice_of(command->name));
}

/* Keys. */

static ALWAYS_INLINE bool matches(const Term *pattern, Slice name) {
    return pattern->stem ? slice_has_prefix(name, (Slice){pattern->text.data, pattern->stem})
                         : glob_match(pattern->text, name);
}

static ALWAYS_INLINE bool has_key(const Selector *selector, Slice key, unsigned use) {
    unsigned needed =
        (use & USES_THAT_READ ? MAY_READ : 0) | (use & USES_THAT_WRITE ? MAY_WRITE : 0);
    for (size_t i = 0; i < selector->keys.count; i++) {
        const Term *pattern = &selector->keys.items[i];
        if ((pattern->tag & needed) == needed && matches(pattern, key)) return true;
    }
    return false;
}

typedef struct KeyCheck {
    const Selector *selector;
    Refusal *refusal;
} KeyCheck;

static void check_key(Slice key, unsigned use, void *context) {
    const KeyCheck *check = context;
    if (check->refusal->denial) return;
    if (has_key(check->selector, key, use)) {
        check->refusal->passed++;
    } else {
        refuse(check->refusal, DENIED_KEY, key);
    }
}

/* Arguments that hide their keys pass, since the command refuses them. */
static bool check_keys(const Selector *selector, const Attempt *attempt, Refusal *refusal) {
    const Command *command = attempt->command;
    if (attempt->reads_any_key) {
        const Term *star = terms_find(&selector->keys, S("*"));
        if (!star || !(star->tag & MAY_READ)) return refuse(refusal, DENIED_KEY, S("*"));
    }
    if (command->lock_mode == LOCK_ONE_KEY && !command->find_keys) {
        Slice key = attempt->argv[command->first_key];
        return has_key(selector, key, command->keys[0].use) || refuse(refusal, DENIED_KEY, key);
    }
    command_visit_keys(command, attempt->argv, attempt->argc, check_key,
                       &(KeyCheck){selector, refusal});
    return !refusal->denial;
}

/* Channels. */

/* Whether one pattern lies within another is hard to tell, so a pattern must be granted as it is.
 */
static bool has_topic(const Selector *selector, Slice name, bool is_pattern) {
    if (selector->all_channels) return true;
    if (is_pattern) return terms_find(&selector->channels, name);
    for (size_t i = 0; i < selector->channels.count; i++) {
        if (matches(&selector->channels.items[i], name)) return true;
    }
    return false;
}

static bool check_channels(const Selector *selector, const Attempt *attempt, Refusal *refusal) {
    unsigned reach = attempt->command->reach;
    size_t end = reach & REACH_CHANNEL_IN_FIRST ? 2 : attempt->argc;
    for (size_t i = 1; i < end; i++, refusal->passed++) {
        if (!has_topic(selector, attempt->argv[i], reach & REACH_PATTERNS)) {
            return refuse(refusal, DENIED_CHANNEL, attempt->argv[i]);
        }
    }
    return true;
}

bool acl_permits_topic(const Profile *profile, Slice name, bool is_pattern) {
    for (size_t i = 0; i < profile->selector_count; i++) {
        if (has_topic(&profile->selectors[i], name, is_pattern)) return true;
    }
    return false;
}

/* The whole. */

static bool check_selector(const Selector *selector, const Attempt *attempt, Refusal *refusal) {
    if (!selector->all_databases && !check_databases(selector, attempt, refusal)) return false;
    if (!check_command(selector, attempt, refusal)) return false;
    if (attempt->command->reach & REACH_ANY_CHANNEL) {
        return check_channels(selector, attempt, refusal);
    }
    return selector->all_keys || check_keys(selector, attempt, refusal);
}

static bool is_further(const Refusal *a, const Refusal *b) {
    return a->denial != b->denial ? a->denial > b->denial : a->passed > b->passed;
}

bool acl_permits(const Profile *profile, const Attempt *attempt, Refusal *refusal) {
    for (size_t i = 0; i < profile->selector_count; i++) {
        Refusal this_one = {0};
        if (check_selector(&profile->selectors[i], attempt, &this_one)) return true;
        if (i == 0 || is_further(&this_one, refusal)) *refusal = this_one;
    }
    if (!profile->selector_count) refuse(refusal, DENIED_COMMAND, slice_of(attempt->command->name));
    return false;
}
