#include "commands/server/debug_data.h"

#include <inttypes.h>
#include <stdio.h>

#include "persist/values.h"
#include "types/digest.h"
#include "types/list.h"

/* Tools expect the forty digits of a SHA-1, and all zeros where there is no data. */
static void reply_digest(Reply *reply, Digest digest) {
    char text[40 + 1];
    snprintf(text, sizeof text, "%024" PRIx64 "%016" PRIx64, (uint64_t)(digest >> 64),
             (uint64_t)digest);
    reply_status(reply, text);
}

static Digest digest_of_shard(const Shard *shard, int db) {
    Digest sum = 0;
    TableWalk walk = {.table = &shard->table};
    for (const Object *object; (object = table_next(&walk));) {
        Digest named = digest_extend(value_digest(object), object_key(object));
        sum += digest_extend(named, INTEGER_TEXT(db));
    }
    return sum;
}

void debug_digest(Call *call) {
    Digest sum = 0;
    for (int db = 0; db < database_count(); db++) {
        if (!database_size(db)) continue;
        for (size_t i = 0; i < partition_count; i++)
            sum += digest_of_shard(&databases[db]->shards[i], db);
    }
    reply_digest(call->reply, sum);
}

void debug_digest_value(Call *call) {
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        const Object *object = call_look_up(call, call->argv[i]).object;
        reply_digest(call->reply, object ? value_digest(object) : 0);
    }
}

static size_t serialized_length(const Object *object) {
    RdbWriter writer = {0};
    rdb_write_value(&writer, object);
    size_t length = writer.bytes.length;
    buffer_free(&writer.bytes);
    buffer_free(&writer.compressed);
    return length;
}

static void describe_usage(Buffer *text, const Object *object, int64_t now) {
    unsigned usage = object_usage(object);
    if (usage_mode & USAGE_FREQUENCY) {
        buffer_printf(text, " lfu_freq:%u lfu_access_time_minutes:%u", usage_frequency(object, now),
                      usage >> FREQUENCY_BITS);
    } else {
        buffer_printf(text, " lru:%u lru_seconds_idle:%" PRId64, usage,
                      usage_idle_seconds(object, now));
    }
}

/* Its blocks stand for the nodes of a quicklist. None is ever compressed. */
static void describe_chain(Buffer *text, const Chain *chain, bool fast) {
    buffer_printf(
        text, " ql_nodes:%zu ql_avg_node:%.2f ql_listpack_max:%" PRId64 " ql_compressed:0",
        chain->blocks, (double)chain->count / (double)chain->blocks, data_settings.list_block_size);
    if (fast) return;
    size_t bytes = 0;
    for (const ChainBlock *block = chain->first; block; block = block->next) {
        bytes += (size_t)(block->elements.end - block->elements.begin);
    }
    buffer_printf(text, " ql_uncompressed_size:%zu", bytes);
}

void debug_object(Call *call) {
    bool fast = call->argc == 4 && slice_is(call->argv[3], "fast");
    const Object *object = call_look_up(call, call->argv[2]).object;
    if (!object) {
        reply_error(call->reply, ERROR_NO_KEY);
        return;
    }
    Buffer text = {0};
    buffer_printf(&text, "Value at:%p refcount:1 encoding:%s", (const void *)object,
                  object_encoding(object));
    if (!fast) buffer_printf(&text, " serializedlength:%zu", serialized_length(object));
    describe_usage(&text, object, call->scope->now);
    if (object->type == TYPE_LIST && object->layout == LIST_CHAINED) {
        describe_chain(&text, object_body(object), fast);
    }
    reply_status_slice(call->reply, buffer_slice(&text));
    buffer_free(&text);
}
