/* HRANDFIELD. */
#include "base/random.h"
#include "commands/hash/hashes.h"
#include "ds/sample.h"

#define ERROR_RANGE "ERR value is out of range"

enum {
    /* Drawing from a table beats listing it while at most this share of it is wanted. */
    DRAW_ONE_IN = 3,
    SPARE_DRAWS = 32,
};

typedef struct Sample {
    Field *fields;
    size_t count;
} Sample;

static Slice name_of(const void *field) {
    return ((const Field *)field)->name;
}

/* Draws fields one by one. Returns false if too many draws were of no use. */
static bool draw(const Key *key, size_t wanted, bool distinct, Sample *sample) {
    Table seen = {0};
    *sample = (Sample){mem_alloc(wanted * sizeof(Field))};
    for (size_t draws = 2 * wanted + SPARE_DRAWS; draws > 0 && sample->count < wanted; draws--) {
        Field *field = &sample->fields[sample->count];
        hash_random(key->object, field);
        if (field_has_expired(key->scope, field)) continue;
        if (distinct && wanted > 1) {
            uint64_t hash = hash_bytes(field->name);
            if (table_find(&seen, hash, field->name, name_of)) continue;
            table_insert(&seen, hash, field, name_of);
        }
        sample->count++;
    }
    table_free(&seen, NULL);
    if (sample->count < wanted) mem_free(sample->fields);
    return sample->count == wanted;
}

static Sample list_live_fields(const Key *key) {
    Sample sample = {mem_alloc(hash_length(key->object) * sizeof(Field))};
    HashWalk walk = hash_walk(key->object);
    for (Field field; hash_next(&walk, &field);) {
        if (!field_has_expired(key->scope, &field)) sample.fields[sample.count++] = field;
    }
    return sample;
}

/* The next of a reply's fields. A sample of distinct ones is shuffled as far as it is used. */
static const Field *choose(Sample *sample, size_t index, size_t wanted, bool distinct) {
    if (!distinct) return &sample->fields[random_below(sample->count)];
    Field *next = &sample->fields[index];
    if (wanted >= sample->count) return next;
    Field *other = next + random_below(sample->count - index), chosen = *other;
    *other = *next;
    *next = chosen;
    return next;
}

typedef enum Shape { BARE_NAME, NAMES, NAMES_AND_VALUES } Shape;

static bool fits_reply(const Sample *sample, size_t wanted, Shape shape) {
    if (sample->count == 0 || wanted <= sample->count) return true;
    size_t bytes = 0;
    for (const Field *field = sample->fields; field < sample->fields + sample->count; field++) {
        bytes += field->name.length + (shape == NAMES_AND_VALUES ? field->value.length : 0);
    }
    return sample_fits_reply(wanted, bytes / sample->count);
}

static void reply_sample(Reply *reply, const Key *key, size_t wanted, bool distinct, Shape shape) {
    Sample sample = {0};
    bool drawn = false;
    if (key->object && wanted > 0) {
        bool few = hash_table(key->object) && wanted <= hash_length(key->object) / DRAW_ONE_IN;
        drawn = (few || wanted == 1) && draw(key, wanted, distinct, &sample);
        if (!drawn) sample = list_live_fields(key);
    }
    if (distinct || sample.count == 0) wanted = MIN(wanted, sample.count);
    bool nested = shape == NAMES_AND_VALUES && reply_is_resp3(reply);
    if (!fits_reply(&sample, wanted, shape)) {
        reply_error(reply, ERROR_RANGE);
        wanted = 0;
    } else if (shape != BARE_NAME) {
        reply_array(reply, shape == NAMES || nested ? wanted : 2 * wanted);
    } else if (wanted == 0) {
        reply_null(reply);
    }
    for (size_t i = 0; i < wanted && !reply->overflowed; i++) {
        const Field *field = drawn ? &sample.fields[i] : choose(&sample, i, wanted, distinct);
        if (nested) reply_array(reply, 2);
        reply_bulk(reply, field->name);
        if (shape == NAMES_AND_VALUES) reply_bulk(reply, field->value);
    }
    mem_free(sample.fields);
}

/* HRANDFIELD key [count [WITHVALUES]], where a negative count allows repeats. */
static void hrandfield(Call *call) {
    Key key;
    int64_t count = 1;
    Shape shape = call->argc == 2 ? BARE_NAME : call->argc == 3 ? NAMES : NAMES_AND_VALUES;
    if (shape != BARE_NAME && !arg_sample_count(call, "withvalues", &count)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_HASH)) return;
    reply_sample(call->reply, &key, (size_t)(count < 0 ? -count : count), count > 0, shape);
}

/* clang-format off */
static Command rows[] = {
    {.name = "hrandfield", .run = hrandfield, .arity = -2, .since = "6.2.0",
     .syntax = "key [count [WITHVALUES]]",
     .flags = CMD_READONLY, .categories = ACL_HASH, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Picks fields of a hash at random.", .tips = TIP_VARIES},
};
/* clang-format on */
COMMAND_FAMILY("hash", rows);
