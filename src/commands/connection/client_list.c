/* CLIENT LIST and CLIENT KILL, and the filters that they share. */
#include <stdlib.h>

#include "acl/access.h"
#include "commands/common/arguments.h"
#include "session/describe.h"

typedef enum FilterKind {
    BY_ID,
    BY_TYPE,
    BY_ADDRESS,
    BY_LOCAL_ADDRESS,
    BY_USER,
    BY_FLAGS,
    BY_NAME,
    BY_LIBRARY,
    BY_LIBRARY_VERSION,
    BY_DB,
    BY_CAPABILITY,
    BY_IP,
    /* These have no NOT- form. */
    BY_AGE,
    BY_IDLE,
    BY_SKIPPING_SELF,
    FILTER_KINDS,
} FilterKind;

static const char *const filter_names[FILTER_KINDS] = {
    "id",      "type", "addr", "laddr", "user",   "flags", "name",   "lib-name",
    "lib-ver", "db",   "capa", "ip",    "maxage", "idle",  "skipme",
};

enum { TYPE_PRIMARY = CLIENT_CLASSES };

typedef struct Filter {
    const Slice *values; /* NULL if it is not in use; only ID has more than one */
    size_t count;
    int64_t number;
} Filter;

typedef struct Selection {
    Filter filters[2][FILTER_KINDS]; /* to match, and not to match */
    const Client *self;
    Client **clients;
    size_t count;
} Selection;

static bool parse_type(Call *call, Slice name, int64_t *type) {
    static const char *const names[] = {"normal", "replica", "pubsub", "primary",
                                        "",       "slave",   "",       "master"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        *type = (int64_t)i % (TYPE_PRIMARY + 1);
        if (name.length && slice_is(name, names[i])) return true;
    }
    reply_errorf(call->reply, "ERR Unknown client type '%.*s'", SLICE_PRINT(name));
    return false;
}

static bool check_letters(Call *call, Slice given, Slice known, const char *what) {
    for (size_t i = 0; i < given.length; i++) {
        if (slice_contains(known, given.data[i])) continue;
        reply_errorf(call->reply, "ERR Unknown %s found in the provided filter: %.*s", what,
                     SLICE_PRINT(given));
        return false;
    }
    return true;
}

static bool parse_seconds(Call *call, Slice text, const char *what, int64_t *seconds) {
    bool is_number = parse_int64(text, seconds);
    if (is_number && *seconds > 0) return true;
    reply_errorf(call->reply, "ERR %s %s", what,
                 is_number ? "should be greater than 0" : "is not an integer or out of range");
    return false;
}

static bool parse_db(Call *call, Slice text, int64_t *db) {
    if (!parse_int64(text, db)) return call_fail(call, "ERR DB is not an integer or out of range");
    if (*db >= 0 && *db < database_count()) return true;
    reply_errorf(call->reply, "ERR DB number should be between 0 and %d", database_count() - 1);
    return false;
}

/* ID takes as many numbers as follow it. */
static bool parse_ids(Call *call, Filter *filter) {
    int64_t id;
    for (filter->count = 0; filter->values + filter->count < call->argv + call->argc &&
                            parse_int64(filter->values[filter->count], &id);
         filter->count++) {
        if (id < 1) return call_fail(call, "ERR client-id should be greater than 0");
    }
    return filter->count || call_fail(call, ERROR_SYNTAX);
}

static bool parse_filter(Call *call, FilterKind kind, Filter *filter) {
    Slice value = filter->values[0];
    switch (kind) {
    case BY_ID: return parse_ids(call, filter);
    case BY_TYPE: return parse_type(call, value, &filter->number);
    case BY_FLAGS: return check_letters(call, value, S("OSMPxbtRBdcuAUreTIiEN"), "flags");
    case BY_CAPABILITY: return check_letters(call, value, S("r"), "capa");
    case BY_DB: return parse_db(call, value, &filter->number);
    case BY_AGE:
    case BY_IDLE: return parse_seconds(call, value, filter_names[kind], &filter->number);
    case BY_SKIPPING_SELF:
        filter->number = slice_is(value, "yes");
        return filter->number || slice_is(value, "no") || call_fail(call, ERROR_SYNTAX);
    case BY_USER:
        if (access_user_exists(value)) return true;
        reply_errorf(call->reply, "ERR No such user '%.*s'", SLICE_PRINT(value));
        return false;
    default: return true;
    }
}

static bool parse_filters(Call *call, Selection *selection) {
    for (size_t i = 2; i < call->argc;) {
        Slice name = call->argv[i++];
        bool negated = slice_is(slice_head(name, 4), "not-");
        FilterKind kind = 0, end = negated ? BY_AGE : FILTER_KINDS;
        while (kind < end && !slice_is(slice_from(name, negated ? 4 : 0), filter_names[kind]))
            kind++;
        if (kind == end || i == call->argc) return call_fail(call, ERROR_SYNTAX);
        Filter *filter = &selection->filters[negated][kind];
        *filter = (Filter){&call->argv[i], 1};
        if (!parse_filter(call, kind, filter)) return false;
        i += filter->count;
    }
    return true;
}

static bool has_id(const Client *client, const Filter *filter) {
    Slice id = INTEGER_TEXT((int64_t)client->address.id);
    for (size_t i = 0; i < filter->count; i++) {
        if (slice_equal(filter->values[i], id)) return true;
    }
    return false;
}

static bool has_flags(const Client *client, Slice wanted) {
    Buffer flags = {0};
    client_describe_flags(client, &flags);
    bool all = true;
    for (size_t i = 0; i < wanted.length; i++)
        all &= slice_contains(buffer_slice(&flags), wanted.data[i]);
    buffer_free(&flags);
    return all;
}

static bool has_ip(const Client *client, Slice ip) {
    const char *peer = client->peer_name;
    bool bracketed = peer[0] == '[';
    return slice_equal(
        (Slice){peer + bracketed, (size_t)(strrchr(peer, ':') - peer) - 2 * (size_t)bracketed}, ip);
}

static bool is_labelled(const char *label, Slice value) {
    return label && slice_equal(slice_of(label), value);
}

static int64_t seconds_since(int64_t moment) {
    return (clock_monotonic_ms() - moment) / MS_PER_SECOND;
}

static bool matches(const Selection *selection, const Client *client, FilterKind kind,
                    const Filter *filter) {
    Slice value = filter->values[0];
    switch (kind) {
    case BY_ID: return has_id(client, filter);
    case BY_TYPE:
        return filter->number ==
               (client_is(client, CLIENT_PRIMARY) ? TYPE_PRIMARY : (int)client_class(client));
    case BY_ADDRESS: return is_labelled(client->peer_name, value);
    case BY_LOCAL_ADDRESS: return is_labelled(client->local_name, value);
    case BY_USER: return is_labelled(access_user_name(client), value);
    case BY_FLAGS: return has_flags(client, value);
    case BY_NAME: return is_labelled(client->name, value);
    case BY_LIBRARY: return is_labelled(client->library_name, value);
    case BY_LIBRARY_VERSION: return is_labelled(client->library_version, value);
    case BY_DB: return client->db == filter->number;
    case BY_CAPABILITY: return !value.length || (client->traits & CLIENT_REDIRECTABLE);
    case BY_IP: return has_ip(client, value);
    case BY_AGE: return seconds_since(client->created_at) >= filter->number;
    case BY_IDLE: return seconds_since(PEEK(client->active_at)) >= filter->number;
    default: return !filter->number || client != selection->self;
    }
}

static void select_client(Client *client, void *context) {
    Selection *selection = context;
    for (size_t negated = 0; negated < 2; negated++) {
        for (FilterKind kind = 0; kind < FILTER_KINDS; kind++) {
            const Filter *filter = &selection->filters[negated][kind];
            if (filter->values && matches(selection, client, kind, filter) == negated) return;
        }
    }
    selection->clients[selection->count++] = client;
}

static int by_id(const void *a, const void *b) {
    uint64_t x = (*(Client *const *)a)->address.id, y = (*(Client *const *)b)->address.id;
    return (x > y) - (x < y);
}

/* The caller frees `selection->clients`. */
static void gather(Selection *selection) {
    size_t most = 0;
    for (size_t i = 0; i < executor_count(); i++) most += executor_at(i)->clients.count;
    selection->clients = mem_alloc(most * sizeof(void *));
    clients_visit(select_client, selection);
    qsort(selection->clients, selection->count, sizeof(void *), by_id);
}

static void list(Call *call) {
    Selection selection = {.self = call->client};
    if (!parse_filters(call, &selection)) return;
    gather(&selection);
    Buffer text = {0};
    for (size_t i = 0; i < selection.count; i++) {
        client_describe(selection.clients[i], &text);
        buffer_append_byte(&text, '\n');
    }
    reply_verbatim(call->reply, buffer_slice(&text));
    buffer_free(&text);
    mem_free(selection.clients);
}

static void kill_clients(Call *call) {
    Selection selection = {.self = call->client};
    bool by_address_alone = call->argc == 3;
    selection.filters[0][by_address_alone ? BY_ADDRESS : BY_SKIPPING_SELF] =
        (Filter){&call->argv[2], 1, true};
    if (!by_address_alone && !parse_filters(call, &selection)) return;
    gather(&selection);
    for (size_t i = 0; i < selection.count; i++) client_kill(selection.clients[i]);
    mem_free(selection.clients);
    if (!by_address_alone) {
        reply_integer(call->reply, (int64_t)selection.count);
    } else if (selection.count) {
        reply_ok(call->reply);
    } else {
        reply_error(call->reply, "ERR No such client");
    }
}

/* clang-format off */
#define FILTERS \
    "[ID client-id ...] [TYPE type] [ADDR ip:port] [LADDR ip:port] [USER username] [FLAGS flags] " \
    "[NAME name] [LIB-NAME name] [LIB-VER version] [DB db] [CAPA capabilities] [IP ip] " \
    "[MAXAGE seconds] [IDLE seconds] [SKIPME yes-or-no]"

static Command rows[] = {
    {.name = "client|list", .run = list, .arity = -2, .since = "2.4.0", .syntax = FILTERS,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE, .categories = ACL_CONNECTION,
     .summary = "Describes the connections that pass every filter; NOT- inverts most filters.",
     .tips = TIP_VARIES},
    {.name = "client|kill", .run = kill_clients, .arity = -3, .since = "2.4.0",
     .syntax = "[ip:port] " FILTERS,
     .flags = CMD_ADMIN | CMD_NOSCRIPT | CMD_ANYTIME | CMD_EXCLUSIVE, .categories = ACL_CONNECTION,
     .summary = "Closes the connections that pass every filter."},
};
/* clang-format on */
COMMAND_FAMILY("connection", rows);
