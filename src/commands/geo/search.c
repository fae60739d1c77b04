/* Finding the members inside a circle, a box or a polygon: GEOSEARCH and the older GEORADIUS. */
#include <stdlib.h>

#include "base/real.h"
#include "commands/geo/geo.h"

enum Extras { WITH_DISTANCE = 1 << 0, WITH_HASH = 1 << 1, WITH_POINT = 1 << 2 };

typedef enum Order { UNSORTED, NEAREST_FIRST, FARTHEST_FIRST } Order;
typedef enum Origin { NO_ORIGIN, FROM_MEMBER, FROM_POINT } Origin;

/* Which command's options apply. */
typedef enum Dialect { RADIUS, RADIUS_READ_ONLY, SEARCH, SEARCH_STORE } Dialect;

typedef struct Search {
    Call *call;
    Dialect dialect;
    const Object *set; /* NULL if the key is missing */
    size_t next;       /* the first argument not yet parsed */
    Origin origin;
    GeoShape shape;
    double unit; /* in metres */
    unsigned extras;
    Order order;
    size_t limit; /* zero for none */
    bool any;     /* the first matches found will do */
    const Slice *destination;
    bool stores_distances;
} Search;

typedef struct Match {
    ZsetEntry entry;
    double distance; /* in the search's unit */
} Match;

static const Slice *take(Search *search, size_t count) {
    search->next += count;
    return search->call->argv + search->next - count;
}

/* Takes the keyword if it is next, and at least so many values follow it. */
static bool take_keyword(Search *search, const char *keyword, size_t values) {
    const Call *call = search->call;
    bool found = search->next + values < call->argc && slice_is(call->argv[search->next], keyword);
    search->next += found;
    return found;
}

static bool parse_member(Search *search) {
    Slice member = *take(search, 1);
    search->origin = FROM_MEMBER;
    if (!search->set || geo_locate(search->set, member, &search->shape.centre)) return true;
    reply_errorf(search->call->reply, "ERR member %.*s does not exist", SLICE_PRINT(member));
    return false;
}

static bool parse_point(Search *search) {
    search->origin = FROM_POINT;
    return arg_geo_point(search->call, take(search, 2), &search->shape.centre);
}

static bool parse_circle(Search *search) {
    Call *call = search->call;
    const Slice *words = take(search, 2);
    double radius;
    if (!parse_double(words[0], &radius)) return call_fail(call, "ERR need numeric radius");
    if (radius < 0) return call_fail(call, "ERR radius cannot be negative");
    if (!arg_geo_unit(call, words[1], &search->unit)) return false;
    search->shape.kind = GEO_CIRCLE;
    search->shape.half_width = search->shape.half_height = radius * search->unit;
    return true;
}

static bool parse_box(Search *search) {
    Call *call = search->call;
    const Slice *words = take(search, 3);
    double width, height;
    if (!parse_double(words[0], &width)) return call_fail(call, "ERR need numeric width");
    if (!parse_double(words[1], &height)) return call_fail(call, "ERR need numeric height");
    if (width < 0 || height < 0) return call_fail(call, "ERR height or width cannot be negative");
    if (!arg_geo_unit(call, words[2], &search->unit)) return false;
    search->shape.kind = GEO_BOX;
    search->shape.half_width = width * search->unit / 2;
    search->shape.half_height = height * search->unit / 2;
    return true;
}

static bool parse_polygon(Search *search) {
    Call *call = search->call;
    GeoShape *shape = &search->shape;
    int64_t count;
    if (!arg_between(call, *take(search, 1), INT32_MIN, INT32_MAX, "ERR invalid number of vertices",
                     &count)) {
        return false;
    }
    if (count < 3 || (size_t)count > (call->argc - search->next) / 2) {
        return call_fail(call, "ERR GEOSEARCH BYPOLYGON must have at least 3 vertices");
    }
    shape->kind = GEO_POLYGON;
    shape->vertex_count = (size_t)count;
    shape->vertices = mem_resize(shape->vertices, shape->vertex_count * sizeof(GeoPoint));
    for (size_t i = 0; i < shape->vertex_count; i++) {
        if (!arg_geo_point(call, take(search, 2), &shape->vertices[i])) return false;
    }
    shape->centre = geo_centroid(shape->vertices, shape->vertex_count);
    return true;
}

/* An origin or a shape may be given again, but not one of another kind. A polygon has no origin. */
static bool parse_area(Search *search) {
    Origin origin = search->origin;
    GeoShapeKind kind = search->shape.kind;
    if (kind != GEO_POLYGON) {
        if (origin != FROM_POINT && take_keyword(search, "frommember", 1)) {
            return parse_member(search);
        }
        if (origin != FROM_MEMBER && take_keyword(search, "fromlonlat", 2)) {
            return parse_point(search);
        }
        if (kind != GEO_BOX && take_keyword(search, "byradius", 2)) return parse_circle(search);
        if (kind != GEO_CIRCLE && take_keyword(search, "bybox", 3)) return parse_box(search);
    }
    if (!origin && (!kind || kind == GEO_POLYGON) && take_keyword(search, "bypolygon", 2)) {
        return parse_polygon(search);
    }
    return call_fail(search->call, ERROR_SYNTAX);
}

static bool parse_limit(Search *search) {
    int64_t limit;
    if (!arg_integer(search->call, *take(search, 1), &limit)) return false;
    search->limit = (size_t)limit;
    return limit > 0 || call_fail(search->call, "ERR COUNT must be > 0");
}

static bool parse_option(Search *search) {
    if (take_keyword(search, "withdist", 0)) {
        search->extras |= WITH_DISTANCE;
    } else if (take_keyword(search, "withhash", 0)) {
        search->extras |= WITH_HASH;
    } else if (take_keyword(search, "withcoord", 0)) {
        search->extras |= WITH_POINT;
    } else if (take_keyword(search, "any", 0)) {
        search->any = true;
    } else if (take_keyword(search, "asc", 0)) {
        search->order = NEAREST_FIRST;
    } else if (take_keyword(search, "desc", 0)) {
        search->order = FARTHEST_FIRST;
    } else if (take_keyword(search, "count", 1)) {
        return parse_limit(search);
    } else if (search->dialect == RADIUS &&
               (take_keyword(search, "store", 1) || take_keyword(search, "storedist", 1))) {
        search->destination = take(search, 1);
        search->stores_distances = slice_is(search->destination[-1], "storedist");
    } else if (search->dialect == SEARCH_STORE && take_keyword(search, "storedist", 0)) {
        search->stores_distances = true;
    } else {
        return search->dialect >= SEARCH ? parse_area(search)
                                         : call_fail(search->call, ERROR_SYNTAX);
    }
    return true;
}

static bool parse_options(Search *search) {
    Call *call = search->call;
    while (search->next < call->argc) {
        if (!parse_option(search)) return false;
    }
    if (search->destination && search->extras) {
        reply_errorf(call->reply,
                     "ERR %s is not compatible with WITHDIST, WITHHASH and WITHCOORD options",
                     search->dialect == RADIUS ? "STORE option in GEORADIUS" : "GEOSEARCHSTORE");
        return false;
    }
    bool lacks_origin = !search->origin && search->shape.kind != GEO_POLYGON;
    if (search->dialect >= SEARCH && (lacks_origin || !search->shape.kind)) {
        reply_errorf(call->reply, "ERR exactly one of %s can be specified for %.*s",
                     lacks_origin ? "FROMMEMBER or FROMLONLAT" : "BYRADIUS, BYBOX and BYPOLYGON",
                     SLICE_PRINT(call->argv[0]));
        return false;
    }
    if (search->limit && !search->any && !search->order) search->order = NEAREST_FIRST;
    return search->limit || !search->any ||
           call_fail(call, "ERR the ANY argument requires COUNT argument");
}

static size_t count_below(const Object *set, uint64_t score) {
    return zset_count_before(set, &(Cut){CUT_BY_SCORE, .score = (double)score});
}

/* Appends a Match for each member inside the shape, in the set's order. */
static void collect(const Search *search, Buffer *matches) {
    GeoRange ranges[GEO_MOST_RANGES];
    size_t range_count = geo_cover(&search->shape, ranges);
    size_t wanted = search->any ? search->limit : SIZE_MAX;
    for (size_t i = 0; i < range_count && wanted; i++) {
        size_t first = count_below(search->set, ranges[i].low);
        size_t end = count_below(search->set, ranges[i].high);
        ZsetWalk walk = zset_walk_span(search->set, first, end - first, false);
        for (Match match; wanted && zset_next(&walk, &match.entry);) {
            GeoPoint point = geo_decode(match.entry.score);
            if (!geo_contains(&search->shape, point, &match.distance)) continue;
            match.distance /= search->unit;
            buffer_append(matches, (Slice){(const char *)&match, sizeof match});
            wanted--;
        }
    }
}

static int nearest_first(const void *left, const void *right) {
    const Match *a = left, *b = right;
    if (a->distance != b->distance) return a->distance < b->distance ? -1 : 1;
    return zset_compare_entries(&a->entry, &b->entry);
}

static int farthest_first(const void *left, const void *right) {
    const Match *a = left, *b = right;
    return a->distance == b->distance ? nearest_first(a, b) : nearest_first(b, a);
}

static void reply_matches(const Search *search, const Match *matches, size_t count) {
    Reply *reply = search->call->reply;
    unsigned extras = search->extras;
    reply_array(reply, count);
    for (size_t i = 0; i < count; i++) {
        const Match *match = &matches[i];
        if (extras) reply_array(reply, 1 + (size_t)__builtin_popcount(extras));
        reply_bulk(reply, match->entry.member);
        if (extras & WITH_DISTANCE) reply_geo_distance(reply, match->distance);
        if (extras & WITH_HASH) reply_integer(reply, (int64_t)match->entry.score);
        if (extras & WITH_POINT) reply_geo_point(reply, geo_decode(match->entry.score));
    }
}

static void store_matches(const Search *search, const Match *matches, size_t count) {
    ZsetEntry *entries = mem_alloc(count * sizeof *entries);
    for (size_t i = 0; i < count; i++) {
        entries[i] = matches[i].entry;
        if (search->stores_distances) entries[i].score = matches[i].distance;
    }
    Slice name = *search->destination;
    zset_store(search->call, name, zset_of_entries(name, entries, count),
               search->dialect == RADIUS ? "georadiusstore" : "geosearchstore");
    mem_free(entries);
}

static void answer(const Search *search) {
    Buffer found = {0};
    if (search->set) collect(search, &found);
    Match *matches = (Match *)found.data;
    size_t count = found.length / sizeof(Match);
    if (search->order && count > 1) {
        qsort(matches, count, sizeof(Match),
              search->order == NEAREST_FIRST ? nearest_first : farthest_first);
    }
    if (search->limit) count = MIN(count, search->limit);
    (search->destination ? store_matches : reply_matches)(search, matches, count);
    buffer_free(&found);
}

/* `parse_start` takes the arguments that have fixed places after the key, if there are any. */
static void run_search(Call *call, Dialect dialect, bool (*parse_start)(Search *)) {
    Search search = {call, dialect, .next = 1, .unit = 1};
    if (dialect == SEARCH_STORE) search.destination = take(&search, 1);
    Key key;
    if (!call_read(call, &key, *take(&search, 1), TYPE_ZSET)) return;
    search.set = key.object;
    if ((!parse_start || parse_start(&search)) && parse_options(&search)) answer(&search);
    mem_free(search.shape.vertices);
}

static bool parse_circle_at_point(Search *search) {
    return parse_point(search) && parse_circle(search);
}

/* Valkey does not look at the radius if the key is missing. */
static bool parse_circle_at_member(Search *search) {
    if (search->set) return parse_member(search) && parse_circle(search);
    take(search, 3);
    return true;
}

static void georadius(Call *call) {
    run_search(call, RADIUS, parse_circle_at_point);
}

static void georadius_ro(Call *call) {
    run_search(call, RADIUS_READ_ONLY, parse_circle_at_point);
}

static void georadiusbymember(Call *call) {
    run_search(call, RADIUS, parse_circle_at_member);
}

static void georadiusbymember_ro(Call *call) {
    run_search(call, RADIUS_READ_ONLY, parse_circle_at_member);
}

static void geosearch(Call *call) {
    run_search(call, SEARCH, NULL);
}

static void geosearchstore(Call *call) {
    run_search(call, SEARCH_STORE, NULL);
}

/* Of several destinations the last is written, and the specs would find only the first. */
static bool find_radius_keys(const Slice *argv, size_t argc, KeyVisit visit, void *context) {
    enum { FIRST_OPTION = 5 }; /* or, in GEORADIUS, the unit */
    visit(argv[1], USE_RO | USE_ACCESS, context);
    for (size_t i = FIRST_OPTION; i + 1 < argc; i++) {
        if (slice_is(argv[i], "store") || slice_is(argv[i], "storedist")) {
            visit(argv[++i], USE_OW | USE_UPDATE, context);
        }
    }
    return true;
}

/* clang-format off */
#define UNIT "<M|KM|FT|MI>"
#define ORDER " [ASC|DESC] [COUNT count [ANY]]"
#define EXTRAS " [WITHCOORD] [WITHDIST] [WITHHASH]"
#define STORE " [STORE destination|STOREDIST destination]"
#define AREA "[FROMMEMBER member|FROMLONLAT longitude latitude] <BYRADIUS radius " UNIT \
             "|BYBOX width height " UNIT "|BYPOLYGON vertices <longitude latitude> ...>"

static Command rows[] = {
    {.name = "geosearch", .run = geosearch, .arity = -7, .since = "6.2.0",
     .syntax = "key " AREA ORDER EXTRAS,
     .flags = CMD_READONLY, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Finds the members inside a circle, a box or a polygon."},
    {.name = "geosearchstore", .run = geosearchstore, .arity = -8, .since = "6.2.0",
     .syntax = "destination source " AREA ORDER " [STOREDIST]",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_GEO,
     .keys = {KEY_AT(1, IS_OVERWRITTEN), KEY_AT(2, IS_READ)},
     .summary = "Copies the members inside a circle, a box or a polygon to a key of their own."},
    {.name = "georadius", .run = georadius, .arity = -6, .since = "3.2.0",
     .syntax = "key longitude latitude radius " UNIT EXTRAS ORDER STORE,
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_GEO,
     .keys = {KEY_AT(1, IS_READ), KEYS_AFTER("STORE", 6, 0, 0, IS_OVERWRITTEN),
             KEYS_AFTER("STOREDIST", 6, 0, 0, IS_OVERWRITTEN)},
     .find_keys = find_radius_keys,
     .summary = "Finds or copies the members near a point."},
    {.name = "georadius_ro", .run = georadius_ro, .arity = -6, .since = "3.2.10",
     .syntax = "key longitude latitude radius " UNIT EXTRAS ORDER,
     .flags = CMD_READONLY, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Finds the members near a point."},
    {.name = "georadiusbymember", .run = georadiusbymember, .arity = -5, .since = "3.2.0",
     .syntax = "key member radius " UNIT EXTRAS ORDER STORE,
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_GEO,
     .keys = {KEY_AT(1, IS_READ), KEYS_AFTER("STORE", 5, 0, 0, IS_OVERWRITTEN),
             KEYS_AFTER("STOREDIST", 5, 0, 0, IS_OVERWRITTEN)},
     .find_keys = find_radius_keys,
     .summary = "Finds or copies the members near another."},
    {.name = "georadiusbymember_ro", .run = georadiusbymember_ro, .arity = -5, .since = "3.2.10",
     .syntax = "key member radius " UNIT EXTRAS ORDER,
     .flags = CMD_READONLY, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Finds the members near another."},
};
/* clang-format on */
COMMAND_FAMILY("geo", rows);
