/* SORT and SORT_RO: ordering a list, set or sorted set, by its elements or by keys named after
 * them. */
#include <stdlib.h>

#include "acl/access.h"
#include "base/collation.h"
#include "base/real.h"
#include "commands/common/arguments.h"
#include "ds/sorting.h"
#include "types/hash.h"
#include "types/list.h"
#include "types/set.h"
#include "types/string.h"
#include "types/zset.h"

typedef struct SortOptions {
    bool descending, alpha;
    bool unsorted; /* BY a pattern that names the same key for all */
    int64_t offset, limit;
    const Slice *by, *store; /* NULL unless given */
    SliceList gets;
} SortOptions;

typedef struct Item {
    Slice element;
    Slice text;   /* what ALPHA compares; its data is NULL if BY found nothing */
    double score; /* what is compared otherwise */
} Item;

typedef struct Sorting {
    SortOptions options;
    Item *items;
    size_t count;
    Buffer elements; /* copies, packed: those of a set may exist only while they are visited */
    Buffer name;     /* of the key that a pattern stands for */
    bool ties_by_element;
} Sorting;

/* Options. */

static bool is_pattern_option(Slice word) {
    return slice_is(word, "by") || slice_is(word, "get");
}

static size_t values_of_option(Slice word) {
    return slice_is(word, "limit") ? 2 : is_pattern_option(word) || slice_is(word, "store");
}

/* In cluster mode, the sorted key's lock covers such a pattern's keys. */
static bool keeps_to_slot(Slice pattern, Slice key) {
    return placement == PLACED_BY_SLOT && pattern_slot(pattern) == (int)key_slot(key);
}

static bool may_follow_pattern(Call *call, const char *option, Slice pattern) {
    if (placement == PLACED_BY_SLOT && !slice_equal(pattern, S("#")) &&
        !keeps_to_slot(pattern, call->argv[1]) && !(call->scope->traits & SCOPE_REPLAY)) {
        reply_errorf(call->reply,
                     "ERR %s option of SORT denied in Cluster mode when keys formed by the pattern "
                     "may be in different slots.",
                     option);
        return false;
    }
    if (!client_is(call->client, CLIENT_RESTRICTED) || access_may_read_all_keys(call->client)) {
        return true;
    }
    reply_errorf(call->reply, "ERR %s option of SORT denied due to insufficient ACL permissions.",
                 option);
    return false;
}

/* `word` is followed by the values that it takes. */
static bool parse_option(Call *call, const Slice *word, SortOptions *options) {
    if (slice_is(*word, "asc") || slice_is(*word, "desc")) {
        options->descending = slice_is(*word, "desc");
    } else if (slice_is(*word, "alpha")) {
        options->alpha = true;
    } else if (slice_is(*word, "limit")) {
        return arg_integer(call, word[1], &options->offset) &&
               arg_integer(call, word[2], &options->limit);
    } else if (slice_is(*word, "store") && (call->command->flags & CMD_WRITE)) {
        options->store = &word[1];
    } else if (slice_is(*word, "by")) {
        options->by = &word[1];
        if (slice_contains(word[1], '*')) return may_follow_pattern(call, "BY", word[1]);
        options->unsorted = true;
    } else if (slice_is(*word, "get")) {
        slice_list_append(&options->gets, word[1]);
        return may_follow_pattern(call, "GET", word[1]);
    } else {
        return call_fail(call, ERROR_SYNTAX);
    }
    return true;
}

static bool parse_options(Call *call, SortOptions *options) {
    options->limit = -1;
    for (size_t i = 2; i < call->argc; i += 1 + values_of_option(call->argv[i])) {
        if (i + values_of_option(call->argv[i]) >= call->argc) return call_fail(call, ERROR_SYNTAX);
        if (!parse_option(call, &call->argv[i], options)) return false;
    }
    if (!options->gets.count) slice_list_append(&options->gets, S("#"));
    return true;
}

/* The part of so many results that LIMIT keeps. */
static Span limited(const SortOptions *options, size_t count) {
    size_t first = MIN((size_t)MAX(options->offset, 0), count), rest = count - first;
    return (Span){first, options->limit < 0 ? rest : MIN((size_t)options->limit, rest)};
}

/* Patterns. */

static const Slice NOTHING = {NULL, 0};

static Slice field_value(const Scope *scope, const Object *hash, Slice name) {
    Field field = {0};
    if (hash->type != TYPE_HASH || !hash_find(hash, name, &field)) return NOTHING;
    bool expired = field.deadline != NO_DEADLINE && scope_has_passed(scope, field.deadline);
    return expired ? NOTHING : field.value;
}

/* What a pattern stands for: "#" for the element itself, "a*b" for the string that is named by
 * putting the element for the star, and "a*b->c" for a field of such a hash. It stays valid until
 * the command writes. */
static Slice follow(Call *call, Sorting *sorting, Slice pattern, Slice element) {
    if (slice_equal(pattern, S("#"))) return element;
    const char *star = memchr(pattern.data, '*', pattern.length);
    if (!star) return NOTHING;
    Slice prefix = slice_head(pattern, (size_t)(star - pattern.data));
    Slice suffix = slice_from(pattern, prefix.length + 1);
    const char *arrow = memmem(suffix.data, suffix.length, "->", 2);
    Slice field = arrow ? slice_from(suffix, (size_t)(arrow + 2 - suffix.data)) : NOTHING;
    if (field.length) suffix.length = (size_t)(arrow - suffix.data);

    Buffer *name = &sorting->name;
    name->length = 0;
    buffer_append(name, prefix);
    buffer_append(name, element);
    buffer_append(name, suffix);
    Key key;
    key_open(&key, call->scope, call->scope->db, buffer_slice(name), KEY_READ);
    if (!key.object) return NOTHING;
    if (field.length) return field_value(call->scope, key.object, field);
    return key.object->type == TYPE_STRING ? string_value(key.object) : NOTHING;
}

/* Gathering the elements. */

static size_t length_of(const Object *source) {
    if (!source) return 0;
    if (source->type == TYPE_LIST) return list_length(source);
    return source->type == TYPE_SET ? set_size(source) : zset_length(source);
}

static void keep(Buffer *elements, Slice element) {
    size_t size = pack_size(element.length);
    pack_write(buffer_reserve(elements, size), element);
    elements->length += size;
}

/* The span counts from the far end if `backward`, which means nothing to a set. */
static void copy_elements(Buffer *out, const Object *source, Span span, bool backward) {
    if (source->type == TYPE_LIST) {
        ListWalk walk = list_walk(source, span.first, backward ? LIST_TAIL : LIST_HEAD);
        for (size_t i = 0; i < span.count; i++) keep(out, list_step(&walk));
    } else if (source->type == TYPE_ZSET) {
        size_t first = backward ? zset_length(source) - span.first - span.count : span.first;
        ZsetWalk walk = zset_walk_span(source, first, span.count, backward);
        for (ZsetEntry entry; zset_next(&walk, &entry);) keep(out, entry.member);
    } else {
        SetWalk walk = set_walk(source);
        Slice member;
        for (size_t i = 0; i < span.first + span.count && set_next(&walk, &member); i++) {
            if (i >= span.first) keep(out, member);
        }
    }
}

static void gather(Sorting *sorting, const Object *source, Span span, bool backward) {
    if (!span.count) return;
    copy_elements(&sorting->elements, source, span, backward);
    sorting->items = mem_alloc(span.count * sizeof(Item));
    sorting->count = span.count;
    const char *at = sorting->elements.data;
    for (size_t i = 0; i < span.count; i++) sorting->items[i] = (Item){.element = pack_read(&at)};
}

/* Ordering. */

static bool weigh(Call *call, Sorting *sorting) {
    const SortOptions *options = &sorting->options;
    bool all_numbers = true;
    for (size_t i = 0; i < sorting->count; i++) {
        Item *item = &sorting->items[i];
        item->text =
            options->by ? follow(call, sorting, *options->by, item->element) : item->element;
        if (options->alpha || !item->text.data) continue;
        all_numbers &= parse_double(item->text, &item->score);
    }
    return all_numbers || call_fail(call, "ERR One or more scores can't be converted into double");
}

static int compare_weights(const Item *a, const Item *b, const SortOptions *options) {
    if (!options->alpha) return (a->score > b->score) - (a->score < b->score);
    if (!a->text.data || !b->text.data) return !b->text.data - !a->text.data;
    /* What is stored must not depend on a locale, which a replica may not share. */
    return options->store ? slice_compare(a->text, b->text) : collation_compare(a->text, b->text);
}

/* The order is total, so that a replica stores the same list. */
static int compare_items(const void *left, const void *right, void *context) {
    const Item *a = left, *b = right;
    const Sorting *sorting = context;
    int order = compare_weights(a, b, &sorting->options);
    if (!order && sorting->ties_by_element) order = slice_compare(a->element, b->element);
    if (!order) return a->element.data < b->element.data ? -1 : 1;
    return (order < 0) != sorting->options.descending ? -1 : 1;
}

static double leading_number(const void *item, void *context) {
    double score = ((const Item *)item)->score;
    return ((const Sorting *)context)->options.descending ? -score : score;
}

static void sort_items(Sorting *sorting) {
    if (sorting->options.alpha) {
        qsort_r(sorting->items, sorting->count, sizeof(Item), compare_items, sorting);
    } else {
        sort_by_number(sorting->items, sorting->count, sizeof(Item),
                       (Ordering){leading_number, compare_items, sorting});
    }
}

/* Fills the items, and says which of them are the result. */
static bool arrange(Call *call, Sorting *sorting, const Object *source, Span *result) {
    SortOptions *options = &sorting->options;
    size_t length = length_of(source);
    bool is_set = source && source->type == TYPE_SET;
    /* A set has no order of its own that a replica would share. */
    if (options->unsorted && is_set && (options->store || (call->flags & CALL_IN_SCRIPT))) {
        options->unsorted = false;
        options->alpha = true;
        options->by = NULL;
    }
    *result = limited(options, length);
    if (options->unsorted) {
        gather(sorting, source, *result, options->descending);
        result->first = 0;
        return true;
    }
    gather(sorting, source, (Span){0, length}, false);
    if (!weigh(call, sorting)) return false;
    sorting->ties_by_element = is_set || !options->alpha;
    if (result->count) sort_items(sorting);
    return true;
}

/* The result. */

static Slice result_at(Call *call, Sorting *sorting, Span result, size_t index) {
    const SliceList *gets = &sorting->options.gets;
    Slice element = sorting->items[result.first + index / gets->count].element;
    return follow(call, sorting, gets->items[index % gets->count], element);
}

static void reply_result(Call *call, Sorting *sorting, Span result) {
    size_t count = result.count * sorting->options.gets.count;
    reply_array(call->reply, count);
    for (size_t i = 0; i < count; i++) {
        Slice value = result_at(call, sorting, result, i);
        if (value.data) {
            reply_bulk(call->reply, value);
        } else {
            reply_null(call->reply);
        }
    }
}

static void store_result(Call *call, Sorting *sorting, Span result) {
    size_t count = result.count * sorting->options.gets.count;
    Slice name = *sorting->options.store;
    ObjectRef list = {.object = count ? list_new(name) : NULL};
    for (size_t i = 0; i < count; i++) {
        Slice value = result_at(call, sorting, result, i);
        list_push(&list, LIST_TAIL, value.data ? &value : &S(""), 1);
    }
    Key key;
    call_open_any(call, &key, name, KEY_WRITE);
    if (count) {
        key_store(&key, list.object);
        key_changed_by(&key, count, EVENT_LIST, "sortstore");
    } else if (key.object) {
        key_delete(&key);
        key_changed(&key, EVENT_GENERIC, "del");
    }
    reply_integer(call->reply, (int64_t)count);
}

static bool open_source(Call *call, Key *key) {
    call_open_any(call, key, call->argv[1], KEY_READ);
    const Object *source = key->object;
    return !source || source->type == TYPE_LIST || source->type == TYPE_SET ||
           call_expect_type(call, key, TYPE_ZSET);
}

/* SORT key [BY pattern] [LIMIT offset count] [GET pattern ...] [ASC|DESC] [ALPHA] [STORE key] */
static void sort(Call *call) {
    Sorting sorting = {0};
    Key key;
    Span result;
    if (parse_options(call, &sorting.options) && open_source(call, &key) &&
        arrange(call, &sorting, key.object, &result)) {
        (sorting.options.store ? store_result : reply_result)(call, &sorting, result);
    }
    slice_list_free(&sorting.options.gets);
    mem_free(sorting.items);
    buffer_free(&sorting.elements);
    buffer_free(&sorting.name);
}

static bool reaches_any_key(const Slice *argv, size_t argc) {
    for (size_t i = 2; i + 1 < argc; i += 1 + values_of_option(argv[i])) {
        if (is_pattern_option(argv[i]) && slice_contains(argv[i + 1], '*') &&
            !keeps_to_slot(argv[i + 1], argv[1]))
            return true;
    }
    return false;
}

/* Of several STOREs, the last one counts. */
static bool find_keys_of_sort(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    const Slice *store = NULL;
    for (size_t i = 2; i + 1 < argc; i += 1 + values_of_option(argv[i])) {
        if (slice_is(argv[i], "store")) store = &argv[i + 1];
    }
    visit(argv[1], USE_RO | USE_ACCESS, context);
    if (store) visit(*store, USE_OW | USE_UPDATE, context);
    return true;
}

/* clang-format off */
#define SYNTAX "key [BY by-pattern] [LIMIT offset count] [GET get-pattern] ... [ASC|DESC] [ALPHA]"

static Command rows[] = {
    {.name = "sort", .run = sort, .arity = -2, .since = "1.0.0",
     .syntax = SYNTAX " [STORE destination]",
     .flags = CMD_WRITE | CMD_DENYOOM,
     .categories = ACL_SET | ACL_SORTEDSET | ACL_LIST | ACL_DANGEROUS,
     .keys = {KEY_AT(1, IS_READ), KEYS_ELSEWHERE(IS_READ), KEYS_ELSEWHERE(IS_OVERWRITTEN)},
     .find_keys = find_keys_of_sort, .needs_exclusive = reaches_any_key,
     .summary = "Orders the elements of a list, set or sorted set, and reads or stores them."},
    {.name = "sort_ro", .run = sort, .arity = -2, .since = "7.0.0", .syntax = SYNTAX,
     .flags = CMD_READONLY, .categories = ACL_SET | ACL_SORTEDSET | ACL_LIST | ACL_DANGEROUS,
     .keys = {KEY_AT(1, IS_READ), KEYS_ELSEWHERE(IS_READ)}, .needs_exclusive = reaches_any_key,
     .summary = "Reads the elements of a list, set or sorted set in order."},
};
/* clang-format on */
COMMAND_FAMILY("generic", rows);
