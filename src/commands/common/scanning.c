#include "commands/common/scanning.h"

enum { USUAL_COUNT = 10 };

Scan scan_start(Call *call) {
    return (Scan){.reply = call->reply,
                  .wanted = USUAL_COUNT,
                  .type = -1,
                  .slot = NO_SLOT,
                  .body.protocol = 2};
}

bool scan_parse_cursor(Call *call, Slice text, Scan *scan) {
    *scan = scan_start(call);
    if (slice_has_prefix(text, S("+"))) text = slice_from(text, 1);
    return parse_uint64(text, &scan->cursor) || call_fail(call, "ERR invalid cursor");
}

static bool parse_type(Call *call, Slice name, Scan *scan) {
    for (scan->type = 0; scan->type < OBJECT_TYPES; scan->type++) {
        if (slice_is(name, object_type_name(scan->type))) return true;
    }
    reply_errorf(call->reply, "ERR unknown type name '%.*s'", SLICE_PRINT(name));
    return false;
}

static bool parse_slot(Call *call, Slice text, Scan *scan) {
    unsigned slot;
    if (scan->slot != NO_SLOT) return call_fail(call, "ERR SLOT option can only be specified once");
    if (!arg_slot(call, text, &slot)) return false;
    scan->slot = (int)slot;
    return true;
}

static bool parse_flag(Call *call, Slice option, const char *extra, Scan *scan) {
    scan->names_only = true;
    if (extra && slice_is(option, extra)) return true;
    if (slice_is(option, "novalues")) {
        return call_fail(call, "ERR NOVALUES option can only be used in HSCAN");
    }
    if (slice_is(option, "noscores")) {
        return call_fail(call, "ERR NOSCORES option can only be used in ZSCAN");
    }
    return call_fail(call, ERROR_SYNTAX);
}

bool scan_parse_options(Call *call, size_t first, const char *extra, Scan *scan) {
    bool takes_slot = extra && strcmp(extra, "slot") == 0;
    bool takes_type = takes_slot || (extra && strcmp(extra, "type") == 0);
    for (size_t i = first; i < call->argc; i++) {
        Slice option = call->argv[i];
        bool has_value = i + 1 < call->argc;
        if (has_value && slice_is(option, "count")) {
            int64_t count;
            if (!arg_integer(call, call->argv[++i], &count)) return false;
            if (count < 1) return call_fail(call, ERROR_SYNTAX);
            scan->wanted = (size_t)count;
        } else if (has_value && slice_is(option, "match")) {
            scan->pattern = slice_equal(call->argv[++i], S("*")) ? (Slice){0} : call->argv[i];
        } else if (has_value && takes_type && slice_is(option, "type")) {
            if (!parse_type(call, call->argv[++i], scan)) return false;
        } else if (has_value && takes_slot && slice_is(option, "slot")) {
            if (!parse_slot(call, call->argv[++i], scan)) return false;
        } else if (!parse_flag(call, option, takes_type ? NULL : extra, scan)) {
            return false;
        }
    }
    return true;
}

void scan_table(Scan *scan, const Table *table, TableVisit visit) {
    /* Buckets hold between one and six items; counting them is cheaper than counting items. */
    size_t per_step = MAX(table->count / ((size_t)table->mask + 1), 1);
    size_t visited = 0;
    do {
        scan->cursor = table_scan(table, (uint32_t)scan->cursor, visit, scan);
    } while (scan->cursor && (visited += per_step) < scan->wanted);
}

typedef struct KeyScan {
    Scan *scan;
    const Scope *scope;
} KeyScan;

static void add_key(void *item, void *context) {
    const KeyScan *keys = context;
    Scan *scan = keys->scan;
    const Object *object = item;
    if (scan->type >= 0 && object->type != (unsigned)scan->type) return;
    if (scope_sees_expired(keys->scope, object) || !scan_matches(scan, object_key(object))) return;
    scan_add(scan, object_key(object));
}

bool scan_keys(Scan *scan, Call *call, unsigned end) {
    Scope *scope = call->scope;
    /* A running script may yet save any key that is alive at its time. */
    if (!scope->exclusive) scope_catch_up(scope);
    KeyScan keys = {scan, scope};
    scan->cursor = database_scan(scope, scan->cursor, end, scan->wanted, add_key, &keys);
    if (LIKELY(scope->exclusive || !locks_are_interrupted())) return true;
    reply_clear(&scan->body);
    return call_abandon(call);
}

void scan_finish(Scan *scan) {
    scan_finish_at(scan, INTEGER_TEXT((int64_t)scan->cursor));
}

void scan_finish_at(Scan *scan, Slice cursor) {
    reply_array(scan->reply, 2);
    reply_bulk(scan->reply, cursor);
    reply_array(scan->reply, scan->elements);
    Buffer spill = {0};
    reply_raw(scan->reply, reply_flatten(&scan->body, &spill));
    buffer_free(&spill);
    reply_clear(&scan->body);
}
