#include "acl/log.h"

#include "base/clock.h"
#include "base/counters.h"
#include "base/lock.h"
#include "config/access.h"

enum {
    REPEAT_WINDOW_MS = 60 * MS_PER_SECOND,
    ENTRIES_SEARCHED = 10,
    LONGEST_NAME = 4 * KIB, /* a refused client must not be able to pin much memory */
    ENTRY_FIELDS = 10,
};

typedef struct Entry {
    ListNode node;
    Denial denial;
    const char *context;
    Slice *names; /* the object and the user */
    Buffer client;
    int64_t id, count, created_at, updated_at;
} Entry;

static const struct {
    const char *reason;
    Counter counter;
} denials[] = {
    [DENIED_DATABASE] = {"database", COUNT_DENIED_DB},
    [DENIED_COMMAND] = {"command", COUNT_DENIED_COMMAND},
    [DENIED_KEY] = {"key", COUNT_DENIED_KEY},
    [DENIED_CHANNEL] = {"channel", COUNT_DENIED_CHANNEL},
    [DENIED_AUTH] = {"auth", COUNT_DENIED_AUTH},
    [DENIED_CERTIFICATE] = {"tls-cert", COUNT_DENIED_TLS_CERT},
};

static Lock lock;
static ListNode entries; /* the oldest first */
static size_t entry_count;
static int64_t next_id;

void acl_log_trim(size_t length) {
    for (; entry_count > length; entry_count--) {
        Entry *entry = CONTAINER_OF(list_pop(&entries), Entry, node);
        mem_free(entry->names);
        buffer_free(&entry->client);
        mem_free(entry);
    }
}

static Entry *find_repeated(const Entry *new) {
    const ListNode *node = &entries;
    for (size_t i = 0; i < MIN(entry_count, ENTRIES_SEARCHED); i++) {
        node = node->previous;
        Entry *old = CONTAINER_OF(node, Entry, node);
        if (old->denial == new->denial && strcmp(old->context, new->context) == 0 &&
            new->created_at - old->updated_at <=
                REPEAT_WINDOW_MS &&slice_equal(old->names[0], new->names[0]) &&
            slice_equal(old->names[1], new->names[1])) {
            return old;
        }
    }
    return NULL;
}

static const char *context_of(const Call *call) {
    if (!call) return "toplevel";
    if (call->flags & CALL_IN_SCRIPT) return "lua";
    return client_is(call->client, CLIENT_IN_MULTI) ? "multi" : "toplevel";
}

void acl_log_add(const Call *call, Denial denial, Slice object, Slice user, Slice client) {
    counter_add(denials[denial].counter, 1);
    Slice names[] = {slice_head(object, LONGEST_NAME), slice_head(user, LONGEST_NAME)};
    Entry new = {
        .denial = denial, .context = context_of(call), .names = names, .created_at = clock_now()};
    lock_acquire(&lock);
    Entry *entry = find_repeated(&new);
    if (!entry) {
        new.names = mem_copy_slices(names, COUNT_OF(names));
        new.id = next_id++;
        entry = NEW(Entry);
        *entry = new;
        entry_count++;
    }
    entry->count++;
    entry->updated_at = new.created_at;
    buffer_reset(&entry->client);
    buffer_append(&entry->client, client);
    list_remove(&entry->node);
    list_append(&entries, &entry->node);
    acl_log_trim((size_t)access_settings.log_length);
    lock_release(&lock);
}

static void reply_entry(Reply *reply, const Entry *entry) {
    reply_map(reply, ENTRY_FIELDS);
    reply_number_field(reply, "count", entry->count);
    reply_text_field(reply, "reason", slice_of(denials[entry->denial].reason));
    reply_text_field(reply, "context", slice_of(entry->context));
    reply_text_field(reply, "object", entry->names[0]);
    reply_text_field(reply, "username", entry->names[1]);
    reply_text(reply, "age-seconds");
    reply_double(reply, (double)(clock_now() - entry->updated_at) / MS_PER_SECOND);
    reply_text_field(reply, "client-info", buffer_slice(&entry->client));
    reply_number_field(reply, "entry-id", entry->id);
    reply_number_field(reply, "timestamp-created", clock_to_unix(entry->created_at));
    reply_number_field(reply, "timestamp-last-updated", clock_to_unix(entry->updated_at));
}

void acl_log_reply(Reply *reply, size_t most) {
    size_t count = MIN(most, entry_count);
    const ListNode *node = &entries;
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) {
        node = node->previous;
        reply_entry(reply, CONTAINER_OF(node, Entry, node));
    }
}
