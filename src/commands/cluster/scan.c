/* CLUSTERSCAN: one scan over a whole cluster, in the order of slots.
 *
 * A cursor is "fingerprint-{tag}-position". Its tag routes it to the slot that comes next. A
 * position means something only to a server with the same hash secret, which the fingerprint
 * stands for; any other starts the slot again. */
#include <inttypes.h>
#include <pthread.h>

#include "commands/common/scanning.h"
#include "dispatch/routes.h"

/* A call reads at most so many slots, however few keys they have. */
enum { MOST_SLOTS_A_CALL = 4096, LONGEST_TAG = 3 };

static char tags[SLOT_COUNT][LONGEST_TAG + 1];

/* Every slot has a tag of three of these. */
static void find_tags(void) {
    static const char digits[] = "0123456789ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
    const unsigned base = sizeof digits - 1;
    for (unsigned number = base * base * base; number--;) {
        char tag[] = {digits[number / base / base], digits[number / base % base],
                      digits[number % base], '\0'};
        memcpy(tags[key_slot((Slice){tag, LONGEST_TAG})], tag, sizeof tag);
    }
}

static const char *tag_of(unsigned slot) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, find_tags);
    return tags[slot];
}

static uint32_t fingerprint(void) {
    return (uint32_t)hash_bytes(S("fingerprint")) | 1;
}

/* A slot of SLOT_COUNT ends the scan. */
static void finish_at(Scan *scan, unsigned slot, uint64_t position) {
    Buffer cursor = {0};
    if (slot == SLOT_COUNT) {
        buffer_append(&cursor, S("0"));
    } else {
        buffer_printf(&cursor, "%" PRIu32 "-{%s}-%" PRIu64, position ? fingerprint() : 0,
                      tag_of(slot), position);
    }
    scan_finish_at(scan, buffer_slice(&cursor));
    buffer_free(&cursor);
}

static bool split_at_dash(Slice *rest, Slice *part) {
    const char *dash = memchr(rest->data, '-', rest->length);
    if (!dash) return false;
    *part = slice_head(*rest, (size_t)(dash - rest->data));
    *rest = slice_from(*rest, part->length + 1);
    return true;
}

static bool parse_position(Call *call, Slice cursor, uint32_t *position) {
    Slice print, tag;
    uint64_t number;
    if (!split_at_dash(&cursor, &print) || !split_at_dash(&cursor, &tag) ||
        !parse_uint64(cursor, &number)) {
        return call_fail(call, "ERR Invalid cursor");
    }
    *position = slice_equal(print, INTEGER_TEXT(fingerprint())) ? (uint32_t)number : 0;
    return true;
}

/* The end of the slots from this one on that may be read along with it. */
static unsigned end_of_run(unsigned slot) {
    unsigned end = slot + 1, limit = MIN(slot + MOST_SLOTS_A_CALL, SLOT_COUNT);
    if (slot_states[slot] == SLOT_JUDGED) return end;
    while (end < limit && slot_states[end] == slot_states[slot]) end++;
    return end;
}

/* `only` is the one slot that is wanted, or NO_SLOT. */
static void go_on(Call *call, Scan *scan, unsigned slot, uint32_t position, int only) {
    unsigned end = only == NO_SLOT ? end_of_run(slot) : slot + 1;
    scan->cursor = (uint64_t)position * SLOT_COUNT + slot;
    if (!scan_keys(scan, call, end)) return;
    if (scan->cursor) {
        finish_at(scan, scan->cursor % SLOT_COUNT, scan->cursor / SLOT_COUNT);
    } else {
        finish_at(scan, only == NO_SLOT ? end : SLOT_COUNT, 0);
    }
}

/* CLUSTERSCAN cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot] */
static void clusterscan(Call *call) {
    Scan scan = scan_start(call);
    if (!call_is_in_cluster(call) || !scan_parse_options(call, 2, "slot", &scan)) return;
    bool starts = slice_equal(call->argv[1], S("0"));
    uint32_t position = 0;
    if (!starts && !parse_position(call, call->argv[1], &position)) return;
    int slot = (int)key_slot(call->argv[1]);
    if (!starts && scan.slot != NO_SLOT && scan.slot != slot) {
        reply_error(call->reply, "ERR Cursor slot mismatch with SLOT argument");
        return;
    }
    int matched = scan.pattern.data ? pattern_slot(scan.pattern) : NO_SLOT;
    int only = scan.slot == NO_SLOT ? matched : scan.slot;
    if ((matched != NO_SLOT && matched != only) || (!starts && only != NO_SLOT && only < slot)) {
        finish_at(&scan, SLOT_COUNT, 0);
    } else if (starts || only > slot) {
        finish_at(&scan, (unsigned)MAX(only, 0), 0);
    } else {
        go_on(call, &scan, (unsigned)slot, position, only);
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "clusterscan", .run = clusterscan, .arity = -2, .since = "9.1.0",
     .flags = CMD_READONLY | CMD_LOCKS_ITSELF, .categories = ACL_KEYSPACE,
     .keys = {KEY_AT(1, USE_NOT_KEY)}, .tips = TIP_VARIES " " TIP_ROUTE("special", "special"),
     .syntax = "cursor [MATCH pattern] [COUNT count] [TYPE type] [SLOT slot]",
     .summary = "Lists the keys of a whole cluster, a few at a call."},
};
/* clang-format on */
COMMAND_FAMILY("cluster", rows);
