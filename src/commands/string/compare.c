/* What two strings have in common. */
#include "commands/string/strings.h"
#include "ds/subsequence.h"

typedef struct Options {
    bool length_only, positions, run_lengths;
    int64_t shortest_run;
} Options;

static bool parse_options(Call *call, Options *options) {
    for (size_t i = 3; i < call->argc; i++) {
        Slice word = call->argv[i];
        if (slice_is(word, "len")) {
            options->length_only = true;
        } else if (slice_is(word, "idx")) {
            options->positions = true;
        } else if (slice_is(word, "withmatchlen")) {
            options->run_lengths = true;
        } else if (slice_is(word, "minmatchlen") && i + 1 < call->argc) {
            if (!arg_integer(call, call->argv[++i], &options->shortest_run)) return false;
        } else {
            return call_fail(call, ERROR_SYNTAX);
        }
    }
    return !(options->length_only && options->positions) ||
           call_fail(call, "ERR If you want both the length and indexes, please just use IDX.");
}

static bool read_strings(Call *call, Slice strings[2]) {
    bool fine = true;
    for (size_t i = 0; i < 2; i++) {
        Key key;
        call_open_any(call, &key, call->argv[1 + i], KEY_READ);
        fine &= !key.object || key.object->type == TYPE_STRING;
        strings[i] = fine && key.object ? string_value(key.object) : S("");
    }
    return fine || call_fail(call, "ERR The specified keys must contain string values");
}

/* Valkey's limit, which reckons four bytes a cell. It bounds the time as well as the memory. */
static bool check_size(Call *call, const Slice strings[2]) {
    __uint128_t cells = (__uint128_t)(strings[0].length + 1) * (strings[1].length + 1);
    return cells * sizeof(uint32_t) <= (uint64_t)network_settings.max_bulk_length ||
           call_fail(call, "ERR Insufficient memory, transient memory for LCS exceeds "
                           "proto-max-bulk-len");
}

static void reply_range(Reply *reply, size_t first, size_t length) {
    reply_array(reply, 2);
    reply_integer(reply, (int64_t)first);
    reply_integer(reply, (int64_t)(first + length - 1));
}

static void reply_positions(Reply *reply, Subsequence *common, const Options *options) {
    reply_map(reply, 2);
    reply_text(reply, "matches");
    ReplyGap gap = reply_leave_gap(reply);
    size_t runs = 0;
    for (CommonRun run; subsequence_previous_run(common, &run);) {
        if ((int64_t)run.length < options->shortest_run) continue;
        reply_array(reply, 2 + options->run_lengths);
        reply_range(reply, run.in_first, run.length);
        reply_range(reply, run.in_second, run.length);
        if (options->run_lengths) reply_integer(reply, (int64_t)run.length);
        runs++;
    }
    reply_fill_array(reply, gap, runs);
    reply_text(reply, "len");
    reply_integer(reply, (int64_t)common->length);
}

static void reply_content(Reply *reply, Subsequence *common) {
    char *content = mem_alloc(common->length + 1), *start = content + common->length;
    for (CommonRun run; subsequence_previous_run(common, &run);) {
        start -= run.length;
        memcpy(start, common->first.data + run.in_first, run.length);
    }
    reply_bulk(reply, (Slice){content, common->length});
    mem_free(content);
}

static void lcs(Call *call) {
    Slice strings[2];
    Options options = {0};
    if (!read_strings(call, strings) || !parse_options(call, &options)) return;
    if (!check_size(call, strings)) return;
    Subsequence common = subsequence_find(strings[0], strings[1]);
    if (options.positions) {
        reply_positions(call->reply, &common, &options);
    } else if (options.length_only) {
        reply_integer(call->reply, (int64_t)common.length);
    } else {
        reply_content(call->reply, &common);
    }
    subsequence_free(&common);
}

/* clang-format off */
static Command rows[] = {
    {.name = "lcs", .run = lcs, .arity = -3, .since = "7.0.0",
     .syntax = "key1 key2 [LEN] [IDX] [MINMATCHLEN length] [WITHMATCHLEN]",
     .flags = CMD_READONLY, .categories = ACL_STRING, .keys = {KEYS_FROM(1, 1, 1, IS_READ)},
     .summary = "Finds the longest sequence of bytes that two strings both contain in order."},
};
/* clang-format on */
COMMAND_FAMILY("string", rows);
