/* The command table. One row drives a command's lookup, arity, locking, prefetch, access control
 * and COMMAND's replies. Rows stand beside their handlers, in src/commands/. */
#pragma once

#include "call/keyspec.h"
#include "types/object.h"

typedef struct Call Call;

enum CommandFlags {
    /* Those that COMMAND lists, in its order. */
    CMD_WRITE = 1 << 0,
    CMD_READONLY = 1 << 1,
    CMD_DENYOOM = 1 << 2,
    CMD_ADMIN = 1 << 3,
    CMD_PUBSUB = 1 << 4,
    CMD_NOSCRIPT = 1 << 5,
    CMD_BLOCKING = 1 << 6,
    CMD_LOADING = 1 << 7,
    CMD_STALE = 1 << 8,
    CMD_SKIP_MONITOR = 1 << 9,
    CMD_SKIP_LOG = 1 << 10,
    CMD_ASKING = 1 << 11, /* as if ASKING came first, which matters only in a cluster */
    CMD_FAST = 1 << 12,
    CMD_NO_AUTH = 1 << 13,
    CMD_NO_MANDATORY_KEYS = 1 << 14,
    CMD_NO_ASYNC_LOADING = 1 << 15,
    CMD_NO_MULTI = 1 << 16,
    CMD_MOVABLE_KEYS = 1 << 17, /* derived from the specs */
    CMD_ALLOW_BUSY = 1 << 18,

    /* How it runs. With neither of the first two, it locks the partitions of its keys. */
    CMD_EXCLUSIVE = 1 << 19,    /* alone, behind the exclusive gate */
    CMD_LOCKS_ITSELF = 1 << 20, /* one partition at a time */
    CMD_MAY_REPLICATE = 1 << 21,
    CMD_UNQUEUED = 1 << 22,         /* runs at once inside MULTI */
    CMD_ALLOW_SUBSCRIBER = 1 << 23, /* of RESP2 */
    CMD_DEBUGGING = 1 << 24,        /* needs enable-debug-command */
    CMD_RUNS_TRANSACTION = 1 << 25, /* and is judged by the commands of that */
    CMD_RUNS_SCRIPT = 1 << 26,
    CMD_SELECTS_DATABASE = 1 << 27,
    CMD_CHECKS_HEALTH = 1 << 28, /* so it fails while the disk does */
    CMD_EVERY = 1 << 29,         /* derived for every row, so that a mask can meet them all */
    CMD_MALFORMED = 1 << 30,     /* see malformed_command */
    CMD_OPENS_TRANSACTION = 1U << 31,

    CMD_ANYTIME = CMD_LOADING | CMD_STALE,
};

/* In ACL CAT's order. Those that follow from the flags are added to a row's own. */
enum AclCategories {
    ACL_KEYSPACE = 1 << 0,
    ACL_READ = 1 << 1,
    ACL_WRITE = 1 << 2,
    ACL_SET = 1 << 3,
    ACL_SORTEDSET = 1 << 4,
    ACL_LIST = 1 << 5,
    ACL_HASH = 1 << 6,
    ACL_STRING = 1 << 7,
    ACL_BITMAP = 1 << 8,
    ACL_HYPERLOGLOG = 1 << 9,
    ACL_GEO = 1 << 10,
    ACL_STREAM = 1 << 11,
    ACL_PUBSUB = 1 << 12,
    ACL_ADMIN = 1 << 13,
    ACL_FAST = 1 << 14,
    ACL_SLOW = 1 << 15,
    ACL_BLOCKING = 1 << 16,
    ACL_DANGEROUS = 1 << 17,
    ACL_CONNECTION = 1 << 18,
    ACL_TRANSACTION = 1 << 19,
    ACL_SCRIPTING = 1 << 20,
};

/* By bit; ends with NULL. */
extern const char *const acl_category_names[];

/* What a command reaches besides its keys, for access control. A row that gives none reaches the
 * selected database if it has keys or is in a category of the keyspace. */
enum Reach {
    REACH_SELECTED_DB = 1 << 0,
    REACH_EVERY_DB = 1 << 1,
    REACH_DB_IN_FIRST = 1 << 2,
    REACH_DB_IN_SECOND = 1 << 3,
    REACH_DB_IN_OPTION = 1 << 4,
    REACH_CHANNEL_IN_FIRST = 1 << 5,
    REACH_CHANNELS = 1 << 6,
    REACH_PATTERNS = 1 << 7,
    REACH_ANY_CHANNEL = REACH_CHANNEL_IN_FIRST | REACH_CHANNELS | REACH_PATTERNS,
};

enum { MOST_COMMANDS = 1024 };

/* A command of constant time is timed only now and then. */
typedef enum Timing { SAMPLED_IF_FAST, SAMPLED, ALWAYS_TIMED } Timing;

typedef enum LockMode {
    LOCK_NOTHING,
    LOCK_ONE_KEY,
    LOCK_KEYS,
    LOCK_SCRIPT, /* the handler locks, and the dispatcher unlocks */
    LOCK_EXCLUSIVE,
} LockMode;

typedef struct Command Command;
struct Command {
    const char *name;        /* lower case; a subcommand is "client|list" */
    void (*run)(Call *call); /* NULL for a mere container of subcommands */
    int arity;               /* counting the name; negative for "at least" */
    unsigned flags;
    unsigned categories;
    KeySpec keys[MOST_KEY_SPECS];
    unsigned reach;
    Timing timing;
    bool deprecated;
    const char *since;
    /* Its arguments, from which COMMAND DOCS and HELP are made: words in capitals are literal,
     * [optional], <one|other>, and "..." repeats what stands before it. */
    const char *syntax;
    const char *summary;

    const char *tips; /* apart by spaces */
    /* Replaces the specs where they can't be exact. Returns false for unfit arguments. */
    bool (*find_keys)(const Slice *argv, size_t argc, KeyVisit visit, void *context);
    /* Do these arguments take it beyond its keys? */
    bool (*needs_exclusive)(const Slice *argv, size_t argc);
    /* Starts loading what it will need of its first key's body. `object` is that key's for now,
     * and may be of any type. */
    void (*prefetch)(const Call *call, const Object *object);

    /* Derived by commands_init(): */
    unsigned id;
    unsigned first_key;   /* zero unless its place is fixed */
    unsigned ends_streak; /* nonzero unless it has just one key */
    LockMode lock_mode;
    unsigned access; /* to its keys' partitions: TO_READ or TO_WRITE */
    size_t fewest_arguments, most_extra_arguments;
    const char *group;
    Slice word; /* the name as typed: "list" for "client|list" */
    const Command *parent;
    Command *const *subcommands;
    size_t subcommand_count;

    /* Set by command_rename(): */
    bool renamed;
    Slice new_name; /* empty if clients have none for it */
};

#define TIP_UNORDERED "nondeterministic_output_order"
#define TIP_VARIES "nondeterministic_output"
#define TIP_ROUTE(request, response) "request_policy:" request " response_policy:" response

typedef struct CommandFamily {
    const char *group;
    Command *rows;
    size_t count;
} CommandFamily;

/* Adds a file's rows to the table. The linker gathers them, so no list has to be kept in step. */
#define COMMAND_FAMILY(group, rows)                                                                \
    static const CommandFamily *const rows##_family                                                \
        __attribute__((used, section("brisk_commands"))) = &(const CommandFamily) {                \
        group, rows, COUNT_OF(rows)                                                                \
    }

void commands_init(void);

/* Stands in for a command that is unknown or has the wrong number of arguments. */
extern const Command malformed_command;

/* Every row, subcommands too, sorted by name. An id is an index here. */
size_t command_count(void);
const Command *command_at(size_t id);

/* Before any command runs: gives clients another name for a command, or none if `to` is empty.
 * Access rules, statistics and the journal keep to its own. Returns NULL, or why not. */
const char *command_rename(Slice from, Slice to);

/* Has it, or its container, lost its name to command_rename()? */
static inline bool command_is_withdrawn(const Command *command) {
    const Command *top = command->parent ? command->parent : command;
    return top->renamed && !top->new_name.length;
}

/* A top-level command by the name that clients use, in any letter case, or NULL. */
const Command *command_find(Slice name);
const Command *command_find_sub(const Command *container, Slice word);

/* The same by full name, such as "client|list". The second goes by commands' own names. */
const Command *command_find_full(Slice name);
const Command *command_find_own(Slice name);

/* The row that these arguments call for: a subcommand's if they name one. NULL if unknown. */
const Command *command_resolve(const Slice *argv, size_t argc);

/* The same for arguments that are about to run. If they fit, the command's own name replaces a new
 * one among them, so that what is stored loads whatever the names are by then. `stored` is for what
 * comes from a primary or a file: own names, unless Valkey wrote it. */
const Command *command_resolve_to_run(Slice *argv, size_t argc, bool stored);

static inline bool command_accepts(const Command *command, size_t argc) {
    return argc - command->fewest_arguments <= command->most_extra_arguments;
}

/* Can it be part of a transaction or a script only behind the exclusive gate? */
static inline bool command_needs_gate(const Command *command, const Slice *argv, size_t argc) {
    return (command->flags & (CMD_EXCLUSIVE | CMD_LOCKS_ITSELF)) ||
           (command->needs_exclusive && command->needs_exclusive(argv, argc));
}

/* A script's reads are those of the commands that it calls. */
static inline bool command_reads_keys(const Command *command) {
    return (command->flags & (CMD_READONLY | CMD_RUNS_SCRIPT)) == CMD_READONLY;
}

/* Visits the keys, but not shard channels. Returns false if the arguments hide them. */
bool command_visit_keys(const Command *command, const Slice *argv, size_t argc, KeyVisit visit,
                        void *context);

/* Nearly every name is at most eight letters, which fit one word and so are found with one
 * multiplication and one comparison. */
enum { QUICK_NAME_BITS = 12, QUICK_NAME_LONGEST = 8 };

typedef struct QuickName {
    uint64_t folded;
    const Command *command;
} QuickName;

extern QuickName quick_names[1 << QUICK_NAME_BITS];

static ALWAYS_INLINE uint64_t quick_name_fold(uint64_t letters) {
    return letters | 0x2020202020202020;
}

static ALWAYS_INLINE QuickName *quick_name_slot(uint64_t folded) {
    return &quick_names[folded * 0x9e3779b97f4a7c15 >> (64 - QUICK_NAME_BITS)];
}

/* NULL leaves the question to command_resolve(). It never returns a container. */
static ALWAYS_INLINE const Command *command_find_letters(uint64_t letters, size_t length) {
    uint64_t folded = quick_name_fold(letters);
    const QuickName *slot = quick_name_slot(folded);
    return slot->folded == folded && slot->command->word.length == length ? slot->command : NULL;
}

/* The same for a name in a RESP request, whose headers let its word be read from its end. A name
 * that is too long or empty makes some word, but matches no length. */
static ALWAYS_INLINE const Command *command_find_in_request(Slice name) {
    uint64_t letters = load64(name.data + name.length - 8) >> (-8 * name.length % 64);
    return command_find_letters(letters, name.length);
}
