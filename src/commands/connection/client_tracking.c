/* CLIENT: the subcommands of client-side caching. */
#include "commands/common/arguments.h"
#include "notify/tracking.h"

static bool parse_redirect(Call *call, Slice text, TrackingOptions *options) {
    int64_t id;
    if (options->redirect.id)
        return call_fail(call, "ERR A client can only redirect to a single other client");
    if (!arg_integer(call, text, &id)) return false;
    const Client *target = client_find((uint64_t)id);
    if (!target) return call_fail(call, "ERR The client ID you want redirect to does not exist");
    options->redirect = target->address;
    return true;
}

static bool parse_options(Call *call, TrackingOptions *options, SliceList *prefixes) {
    for (size_t i = 3; i < call->argc; i++) {
        Slice word = call->argv[i];
        bool has_value = i + 1 < call->argc;
        bool *flag = slice_is(word, "bcast")    ? &options->broadcast
                     : slice_is(word, "optin")  ? &options->opt_in
                     : slice_is(word, "optout") ? &options->opt_out
                     : slice_is(word, "noloop") ? &options->no_loop
                                                : NULL;
        if (flag) {
            *flag = true;
        } else if (has_value && slice_is(word, "prefix")) {
            slice_list_append(prefixes, call->argv[++i]);
        } else if (!has_value || !slice_is(word, "redirect")) {
            return call_fail(call, ERROR_SYNTAX);
        } else if (!parse_redirect(call, call->argv[++i], options)) {
            return false;
        }
    }
    return true;
}

static bool check_modes(Call *call, const TrackingOptions *wanted, bool has_prefixes) {
    const TrackingOptions *current =
        call->client->tracker ? &call->client->tracker->options : wanted;
    if (has_prefixes && !wanted->broadcast) {
        return call_fail(call, "ERR PREFIX option requires BCAST mode to be enabled");
    }
    if (current->broadcast != wanted->broadcast) {
        return call_fail(call,
                         "ERR You can't switch BCAST mode on/off before disabling tracking for "
                         "this client, and then re-enabling it with a different mode.");
    }
    if (wanted->broadcast && (wanted->opt_in || wanted->opt_out)) {
        return call_fail(call, "ERR OPTIN and OPTOUT are not compatible with BCAST");
    }
    if (wanted->opt_in && wanted->opt_out) {
        return call_fail(call, "ERR You can't specify both OPTIN mode and OPTOUT mode");
    }
    if ((wanted->opt_in && current->opt_out) || (wanted->opt_out && current->opt_in)) {
        return call_fail(call,
                         "ERR You can't switch OPTIN/OPTOUT mode before disabling tracking for "
                         "this client, and then re-enabling it with a different mode.");
    }
    return true;
}

static bool check_apart(Call *call, Slice prefix, Slice other, const char *whose) {
    if (!slice_has_prefix(prefix, other) && !slice_has_prefix(other, prefix)) return true;
    reply_errorf(call->reply,
                 "ERR Prefix '%.*s' overlaps with %s prefix '%.*s'. Prefixes for a single client "
                 "must not overlap.",
                 SLICE_PRINT(prefix), whose, SLICE_PRINT(other));
    return false;
}

static bool check_prefixes(Call *call, const SliceList *prefixes) {
    const Tracker *tracker = call->client->tracker;
    for (size_t i = 0; i < prefixes->count; i++) {
        Slice prefix = prefixes->items[i];
        TableWalk walk = tracker ? map_walk(&tracker->prefixes) : (TableWalk){0};
        for (const MapEntry *own; tracker && (own = table_next(&walk));) {
            if (!check_apart(call, prefix, own->name, "an existing")) return false;
        }
        for (size_t j = i + 1; j < prefixes->count; j++) {
            if (!check_apart(call, prefix, prefixes->items[j], "another provided")) return false;
        }
    }
    return true;
}

static bool switch_tracking(Call *call, SliceList *prefixes) {
    TrackingOptions options = {0};
    if (!parse_options(call, &options, prefixes)) return false;
    if (slice_is(call->argv[2], "off")) {
        tracking_stop(call->client);
        return true;
    }
    if (!slice_is(call->argv[2], "on")) return call_fail(call, ERROR_SYNTAX);
    if (!check_modes(call, &options, prefixes->count) || !check_prefixes(call, prefixes))
        return false;
    if (options.redirect.id) client_find(options.redirect.id)->traits |= CLIENT_REDIRECT_TARGET;
    tracking_start(call->client, options);
    if (options.broadcast && !prefixes->count) tracking_add_prefix(call->client, S(""));
    for (size_t i = 0; i < prefixes->count; i++)
        tracking_add_prefix(call->client, prefixes->items[i]);
    return true;
}

static void tracking(Call *call) {
    SliceList prefixes = {0};
    if (switch_tracking(call, &prefixes)) reply_ok(call->reply);
    slice_list_free(&prefixes);
}

static void caching(Call *call) {
    Tracker *tracker = call->client->tracker;
    bool yes = slice_is(call->argv[2], "yes");
    if (!tracker) {
        reply_error(call->reply, "ERR CLIENT CACHING can be called only when the client is in "
                                 "tracking mode with OPTIN or OPTOUT mode enabled");
    } else if (!yes && !slice_is(call->argv[2], "no")) {
        reply_error(call->reply, ERROR_SYNTAX);
    } else if (yes ? !tracker->options.opt_in : !tracker->options.opt_out) {
        reply_errorf(call->reply,
                     "ERR CLIENT CACHING %s is only valid when tracking is enabled in %s mode.",
                     yes ? "YES" : "NO", yes ? "OPTIN" : "OPTOUT");
    } else {
        tracker->caching = true;
        reply_ok(call->reply);
    }
}

static void getredir(Call *call) {
    reply_integer(call->reply, tracking_redirect_of(call->client));
}

static void reply_flags(Reply *reply, const Tracker *tracker, bool on) {
    const TrackingOptions *options = &tracker->options;
    const char *const flags[] = {
        on ? "on" : "off",
        options->broadcast ? "bcast" : NULL,
        options->opt_in ? "optin" : NULL,
        options->opt_in && tracker->caching ? "caching-yes" : NULL,
        options->opt_out ? "optout" : NULL,
        options->opt_out && tracker->caching ? "caching-no" : NULL,
        options->no_loop ? "noloop" : NULL,
        tracker->target_lost ? "broken_redirect" : NULL,
    };
    size_t count = 0;
    for (size_t i = 0; i < COUNT_OF(flags); i++) count += flags[i] != NULL;
    reply_set(reply, count);
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        if (flags[i]) reply_text(reply, flags[i]);
    }
}

static void trackinginfo(Call *call) {
    static const Tracker none;
    const Tracker *tracker = call->client->tracker ? call->client->tracker : &none;
    reply_map(call->reply, 3);
    reply_text(call->reply, "flags");
    reply_flags(call->reply, tracker, tracker != &none);
    reply_text(call->reply, "redirect");
    getredir(call);
    reply_text(call->reply, "prefixes");
    reply_array(call->reply, map_count(&tracker->prefixes));
    TableWalk walk = map_walk(&tracker->prefixes);
    for (const MapEntry *prefix; (prefix = table_next(&walk));)
        reply_bulk(call->reply, prefix->name);
}

/* clang-format off */
static Command rows[] = {
    {.name = "client|tracking", .run = tracking, .arity = -3, .since = "6.0.0",
     .syntax = "<ON|OFF> [REDIRECT client-id] [PREFIX prefix] ... [BCAST] [OPTIN] [OPTOUT] "
               "[NOLOOP]",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE, .categories = ACL_CONNECTION,
     .summary = "Asks to be told when keys that this connection may have cached change."},
    {.name = "client|caching", .run = caching, .arity = 3, .since = "6.0.0", .syntax = "<YES|NO>",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Says whether the next command's keys are tracked."},
    {.name = "client|getredir", .run = getredir, .arity = 2, .since = "6.0.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME | CMD_ALLOW_BUSY, .categories = ACL_CONNECTION,
     .summary = "Tells which connection gets this one's invalidations."},
    {.name = "client|trackinginfo", .run = trackinginfo, .arity = 2, .since = "6.2.0",
     .flags = CMD_NOSCRIPT | CMD_ANYTIME, .categories = ACL_CONNECTION,
     .summary = "Describes this connection's tracking."},
};
/* clang-format on */
COMMAND_FAMILY("connection", rows);
