#include "call/command.h"

#include <stdlib.h>

#include "base/check.h"
#include "base/hashing.h"
#include "base/memory.h"
#include "call/foreign.h"
#include "keyspace/locks.h"

extern const CommandFamily *const first_family[] __asm__("__start_brisk_commands");
extern const CommandFamily *const families_end[] __asm__("__stop_brisk_commands");

enum { LONGEST_NAME = 32 };

const char *const acl_category_names[] = {
    "keyspace", "read",        "write",      "set",         "sortedset", "list",  "hash", "string",
    "bitmap",   "hyperloglog", "geo",        "stream",      "pubsub",    "admin", "fast", "slow",
    "blocking", "dangerous",   "connection", "transaction", "scripting", NULL,
};

const Command malformed_command = {.name = "NULL", .flags = CMD_MALFORMED, .ends_streak = 1};

QuickName quick_names[1 << QUICK_NAME_BITS];

static Command **rows;
static size_t row_count;
static Table top_level; /* by own names */
static const Command *renamed[MOST_COMMANDS];
static size_t renamed_count;

static Slice word_of(const void *command) {
    return ((const Command *)command)->word;
}

/* A container's subcommands sort right after it. */
static int by_name(const void *a, const void *b) {
    const char *x = (*(Command *const *)a)->name;
    const char *y = (*(Command *const *)b)->name;
    while (*x && *x == *y) x++, y++;
    return (*x == '|' ? 1 : *x) - (*y == '|' ? 1 : *y);
}

static unsigned implied_categories(const Command *command) {
    unsigned flags = command->flags;
    bool reads = command_reads_keys(command);
    return (flags & CMD_WRITE ? ACL_WRITE : 0) | (reads ? ACL_READ : 0) |
           (flags & CMD_ADMIN ? ACL_ADMIN | ACL_DANGEROUS : 0) |
           (flags & CMD_PUBSUB ? ACL_PUBSUB : 0) | (flags & CMD_FAST ? ACL_FAST : ACL_SLOW) |
           (flags & CMD_BLOCKING ? ACL_BLOCKING : 0);
}

static bool has_keys(const Command *command) {
    return command->keys[0].kind != KEYS_NONE && !(command->keys[0].use & USE_NOT_KEY);
}

static LockMode lock_mode_of(const Command *command) {
    const KeySpec *keys = command->keys;
    if (command->flags & CMD_EXCLUSIVE) return LOCK_EXCLUSIVE;
    if (command->flags & CMD_RUNS_SCRIPT) return LOCK_SCRIPT;
    if (command->needs_exclusive || (command->flags & CMD_RUNS_TRANSACTION)) return LOCK_KEYS;
    if (!has_keys(command)) return LOCK_NOTHING;
    bool one = command->first_key && keys[0].last == 0 && keys[1].kind == KEYS_NONE;
    return one ? LOCK_ONE_KEY : LOCK_KEYS;
}

static void derive(Command *command) {
    const KeySpec *keys = command->keys;
    for (size_t i = 0; i < MOST_KEY_SPECS && keys[i].kind != KEYS_NONE; i++) {
        if (!keyspec_is_fixed(&keys[i])) command->flags |= CMD_MOVABLE_KEYS;
    }
    command->flags |= CMD_EVERY;
    if (command->timing == SAMPLED_IF_FAST)
        command->timing =
            (command->flags & (CMD_FAST | CMD_BLOCKING)) == CMD_FAST ? SAMPLED : ALWAYS_TIMED;
    if (!command->syntax) command->syntax = "";
    command->categories |= implied_categories(command);
    if (!command->reach &&
        (has_keys(command) || (command->categories & (ACL_KEYSPACE | ACL_READ | ACL_WRITE)))) {
        command->reach = REACH_SELECTED_DB;
    }
    command->fewest_arguments = (size_t)abs(command->arity);
    command->most_extra_arguments = command->arity < 0 ? INT32_MAX : 0;
    if (keyspec_is_fixed(keys) && !(keys->use & USE_NOT_KEY)) command->first_key = keys->start;
    CHECK(command->first_key < command->fewest_arguments);
    command->lock_mode = lock_mode_of(command);
    bool only_reads =
        command_reads_keys(command) && !(command->flags & (CMD_BLOCKING | CMD_MAY_REPLICATE));
    command->access = only_reads ? TO_READ : TO_WRITE;
    command->ends_streak = command->lock_mode != LOCK_ONE_KEY;
}

static void index_row(size_t id) {
    Command *command = rows[id];
    const char *bar = strchr(command->name, '|');
    command->id = (unsigned)id;
    command->word = slice_of(bar ? bar + 1 : command->name);
    if (!bar) {
        CHECK(!command_find(command->word));
        table_insert(&top_level, hash_bytes(command->word), command, word_of);
        return;
    }
    const Command *container = command_find((Slice){command->name, (size_t)(bar - command->name)});
    CHECK(container);
    Command *parent = rows[container->id];
    if (!parent->subcommand_count++) parent->subcommands = &rows[id];
    command->parent = parent;
}

/* Zero for a name that does not fit. Two loads that may overlap cover one that does. */
static ALWAYS_INLINE uint64_t letters_of(Slice name) {
    const uint8_t *bytes = (const uint8_t *)name.data;
    if (name.length == 3) return bytes[0] | (unsigned)bytes[1] << 8 | (unsigned)bytes[2] << 16;
    if (name.length < 4 || name.length > QUICK_NAME_LONGEST) return 0;
    return load32(bytes) | (uint64_t)load32(bytes + name.length - 4) << 8 * (name.length - 4);
}

/* Of two names that want one slot, the first keeps it and the other takes the longer way. */
static void add_quick_name(const Command *command) {
    Slice word = command->word;
    if (command->parent || command->subcommand_count || slice_contains(word, '_')) return;
    if (!letters_of(word)) return;
    uint64_t folded = quick_name_fold(letters_of(word));
    QuickName *slot = quick_name_slot(folded);
    if (!slot->command) *slot = (QuickName){folded, command};
}

void commands_init(void) {
    for (const CommandFamily *const *family = first_family; family < families_end; family++) {
        rows = mem_resize(rows, (row_count + (*family)->count) * sizeof(void *));
        for (size_t i = 0; i < (*family)->count; i++) {
            Command *command = rows[row_count++] = &(*family)->rows[i];
            command->group = (*family)->group;
            derive(command);
        }
    }
    CHECK(rows && row_count <= MOST_COMMANDS);
    qsort(rows, row_count, sizeof(void *), by_name);
    for (size_t id = 0; id < row_count; id++) index_row(id);
    for (size_t id = 0; id < row_count; id++) add_quick_name(rows[id]);
}

size_t command_count(void) {
    return row_count;
}

const Command *command_at(size_t id) {
    return rows[id];
}

static const Command *find_by_own_name(Slice name) {
    char lower[LONGEST_NAME];
    if (name.length > sizeof lower) return NULL;
    for (size_t i = 0; i < name.length; i++) lower[i] = ascii_lower(name.data[i]);
    name.data = lower;
    return table_find(&top_level, hash_bytes(name), name, word_of);
}

const Command *command_find(Slice name) {
    const Command *command = find_by_own_name(name);
    if (LIKELY(command && !command->renamed)) return command;
    for (size_t i = 0; name.length && i < renamed_count; i++) {
        if (slice_equal_nocase(name, renamed[i]->new_name)) return renamed[i];
    }
    return NULL;
}

const char *command_rename(Slice from, Slice to) {
    const Command *found = command_find(from), *holder = command_find(to);
    if (!found && command_is_foreign(from) && !slice_contains(from, '|')) return NULL;
    if (!found) return "No such command in rename-command";
    if (holder && holder != found) return "Target command name already exists";
    Command *command = rows[found->id];
    if (!command->renamed) renamed[renamed_count++] = command;
    command->renamed = true;
    mem_free((char *)command->new_name.data);
    command->new_name = (Slice){mem_copy_text(to), to.length};
    QuickName *slot = quick_name_slot(quick_name_fold(letters_of(command->word)));
    if (slot->command == command) *slot = (QuickName){0};
    return NULL;
}

const Command *command_find_sub(const Command *container, Slice word) {
    for (size_t i = 0; i < container->subcommand_count; i++) {
        const Command *candidate = container->subcommands[i];
        if (slice_equal_nocase(word, candidate->word)) return candidate;
    }
    return NULL;
}

static const Command *find_full(Slice name, const Command *(*find)(Slice name)) {
    const char *bar = memchr(name.data, '|', name.length);
    if (!bar) return find(name);
    size_t split = (size_t)(bar - name.data);
    const Command *container = find(slice_head(name, split));
    return container ? command_find_sub(container, slice_from(name, split + 1)) : NULL;
}

const Command *command_find_full(Slice name) {
    return find_full(name, command_find);
}

const Command *command_find_own(Slice name) {
    return find_full(name, find_by_own_name);
}

static const Command *descend(const Command *top, const Slice *argv, size_t argc) {
    return top && top->subcommand_count && argc > 1 ? command_find_sub(top, argv[1]) : top;
}

const Command *command_resolve(const Slice *argv, size_t argc) {
    const Command *command = command_find_letters(letters_of(argv[0]), argv[0].length);
    return command ? command : descend(command_find(argv[0]), argv, argc);
}

static const Command *resolve_among_renamed(Slice *argv, size_t argc, bool stored) {
    const Command *top = stored ? find_by_own_name(argv[0]) : NULL;
    if (top) return descend(top, argv, argc);
    top = command_find(argv[0]);
    const Command *command = descend(top, argv, argc);
    if (command && top->renamed && command_accepts(command, argc)) argv[0] = top->word;
    return command;
}

const Command *command_resolve_to_run(Slice *argv, size_t argc, bool stored) {
    return renamed_count ? resolve_among_renamed(argv, argc, stored) : command_resolve(argv, argc);
}

bool command_visit_keys(const Command *command, const Slice *argv, size_t argc, KeyVisit visit,
                        void *context) {
    if (command->find_keys) return command->find_keys(argv, argc, visit, context);
    bool fits = true;
    for (size_t i = 0; i < MOST_KEY_SPECS && command->keys[i].kind != KEYS_NONE; i++) {
        const KeySpec *spec = &command->keys[i];
        if (!(spec->use & USE_NOT_KEY)) fits &= keyspec_visit(spec, argv, argc, visit, context);
    }
    return fits;
}
