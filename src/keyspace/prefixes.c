#include "keyspace/prefixes.h"

#include <math.h>

#include "base/random.h"
#include "keyspace/big_keys.h"
#include "keyspace/key.h"

typedef struct Poll {
    const Scope *scope;
    const PrefixQuery *query;
    Map *prefixes;
    double stride, next; /* in buckets, the second from the start of the table at hand */
    int db;
    size_t bucket; /* counts those that were read */
} Poll;

double estimate_error(const Estimate *estimate) {
    return 2 * sqrt(estimate->variance);
}

/* Horvitz and Thompson's estimator. A bucket is drawn whole, so it is its sum that is squared. */
static void estimate_add(Estimate *estimate, double amount, double stands_for) {
    estimate->value += amount * stands_for;
    estimate->variance +=
        stands_for * (stands_for - 1) * amount * (amount + 2 * estimate->in_bucket);
    estimate->in_bucket += amount;
}

static Slice prefix_of(Slice name, const PrefixQuery *query) {
    Slice head = slice_head(name, LONGEST_PREFIX), delimiter = query->delimiter;
    size_t length = 0;
    for (size_t depth = 0; depth < query->depth; depth++) {
        const char *found =
            memmem(head.data + length, head.length - length, delimiter.data, delimiter.length);
        if (!found) break;
        length = (size_t)(found - head.data) + delimiter.length;
    }
    return slice_head(head, length);
}

static void add_key(Poll *poll, const Object *object, size_t bytes, double stands_for) {
    char name[sizeof poll->db + LONGEST_PREFIX];
    memcpy(name, &poll->db, sizeof poll->db);
    char *end = slice_copy(name + sizeof poll->db, prefix_of(object_key(object), poll->query));
    Prefix *prefix =
        map_obtain(poll->prefixes, (Slice){name, (size_t)(end - name)}, sizeof *prefix);
    prefix->db = poll->db;
    prefix->text = slice_from(prefix->entry.name, sizeof poll->db);
    if (prefix->last_bucket != poll->bucket) prefix->keys.in_bucket = prefix->bytes.in_bucket = 0;
    prefix->last_bucket = poll->bucket;
    estimate_add(&prefix->keys, 1, stands_for);
    estimate_add(&prefix->bytes, (double)bytes, stands_for);
}

static void add_listed(int db, const Object *object, size_t bytes, void *poll) {
    add_key(poll, object, bytes, 1);
}

static void add_sampled(void *object, void *context) {
    Poll *poll = context;
    if (scope_sees_expired(poll->scope, object)) return;
    const BigList *listed = &databases[poll->db]->summary.biggest;
    if (poll->stride > 1 && big_list_has(listed, key_hash(object_key(object)))) return;
    add_key(poll, object, big_list_weigh(object) + OBJECT_SLOT_BYTES, poll->stride);
}

/* During a resize, a step of a scan covers a bucket of the smaller array. */
static void sample_table(Poll *poll, const Table *table) {
    if (!table->count) return;
    double buckets = 1.0 + (table->retiring ? MIN(table->mask, table->retiring_mask) : table->mask);
    while (poll->next < buckets) {
        poll->bucket++;
        table_scan(table, (uint32_t)poll->next, add_sampled, poll);
        poll->next += poll->stride;
    }
    poll->next -= buckets;
}

static size_t count_keys(const Scope *scope) {
    size_t keys = 0;
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        FOR_EACH_SHARD (partition, databases[db]) {
            if (!scope_lock_or_skip(scope, partition | TO_READ)) continue;
            keys += databases[db]->shards[partition].table.count;
            scope_unlock(scope);
        }
    }
    return keys;
}

void prefixes_estimate(const Scope *scope, const PrefixQuery *query, Map *prefixes) {
    double stride = fmax((double)count_keys(scope) / (double)query->samples, 1);
    Poll poll = {scope, query, prefixes, stride, stride * (double)(random_next() >> 11) * 0x1p-53};
    for (int db = database_next_used(0); db < database_count(); db = database_next_used(db + 1)) {
        poll.db = db;
        if (stride > 1) big_keys_review(scope, db, add_listed, &poll);
        FOR_EACH_SHARD (partition, databases[db]) {
            if (!scope_lock_or_skip(scope, partition | TO_READ)) continue;
            sample_table(&poll, &databases[db]->shards[partition].table);
            scope_unlock(scope);
        }
    }
}
