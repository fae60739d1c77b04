/* Storing places and reading them back: GEOADD, GEOPOS, GEOHASH and GEODIST. */
#include "commands/geo/geo.h"

#include <math.h>

#include "base/real.h"

bool arg_geo_point(Call *call, const Slice words[2], GeoPoint *point) {
    if (!arg_double(call, words[0], &point->longitude)) return false;
    if (!arg_double(call, words[1], &point->latitude)) return false;
    if (geo_is_valid(*point)) return true;
    reply_errorf(call->reply, "ERR invalid longitude,latitude pair %f,%f", point->longitude,
                 point->latitude);
    return false;
}

bool arg_geo_unit(Call *call, Slice word, double *metres) {
    static const struct {
        const char *name;
        double metres;
    } units[] = {{"m", 1}, {"km", 1000}, {"ft", 0.3048}, {"mi", 1609.34}};
    for (size_t i = 0; i < COUNT_OF(units); i++) {
        *metres = units[i].metres;
        if (slice_is(word, units[i].name)) return true;
    }
    return call_fail(call, "ERR unsupported unit provided. please use M, KM, FT, MI");
}

/* A double, but with 17 decimals. */
static void reply_coordinate(Reply *reply, double degrees) {
    char storage[LONG_DOUBLE_TEXT_SIZE];
    Slice text = long_double_text(storage, degrees);
    if (reply_is_resp3(reply)) {
        reply_raw(reply, S(","));
        reply_raw(reply, text);
        reply_raw(reply, S("\r\n"));
    } else {
        reply_bulk(reply, text);
    }
}

void reply_geo_point(Reply *reply, GeoPoint point) {
    reply_array(reply, 2);
    reply_coordinate(reply, point.longitude);
    reply_coordinate(reply, point.latitude);
}

void reply_geo_distance(Reply *reply, double distance) {
    enum { SCALE = 10000 };
    int64_t scaled = llrint(distance * SCALE);
    char text[2 * INTEGER_TEXT_SIZE];
    char *point = format_int64(text, scaled / SCALE);
    char *end = format_int64(point, SCALE + scaled % SCALE); /* the leading 1 keeps any zeros */
    *point = '.';
    reply_bulk(reply, (Slice){text, (size_t)(end - text)});
}

bool geo_locate(const Object *object, Slice member, GeoPoint *point) {
    double score;
    if (!zset_score(object, member, &score)) return false;
    *point = geo_decode(score);
    return true;
}

static bool parse_places(Call *call, const Slice *triples, size_t count, ZsetEntry *entries) {
    for (size_t i = 0; i < count; i++) {
        GeoPoint point;
        if (!arg_geo_point(call, triples + 3 * i, &point)) return false;
        entries[i] = (ZsetEntry){triples[3 * i + 2], (double)geo_encode(point)};
    }
    return true;
}

/* The first `kept` arguments, but for the name, and then the entries. */
static void replicate_as_zadd(Call *call, size_t kept, const ZsetEntry *entries, size_t count) {
    Slice *record = mem_alloc((kept + 2 * count) * sizeof *record);
    char *digits = mem_alloc(count * INTEGER_TEXT_SIZE);
    memcpy(record, call->argv, kept * sizeof *record);
    record[0] = S("ZADD");
    for (size_t i = 0; i < count; i++) {
        record[kept + 2 * i] =
            integer_text(digits + i * INTEGER_TEXT_SIZE, (int64_t)entries[i].score);
        record[kept + 2 * i + 1] = entries[i].member;
    }
    call_replicate_as(call, record, kept + 2 * count);
    mem_free(digits);
    mem_free(record);
}

static void geoadd(Call *call) {
    const unsigned rivals = ZSET_ONLY_NEW | ZSET_ONLY_EXISTING;
    unsigned options = 0;
    size_t first = 2;
    for (; first < call->argc; first++) {
        unsigned option = zadd_option_named(call->argv[first]) & (rivals | ZADD_COUNT_UPDATES);
        if (!option) break;
        options |= option;
    }
    size_t count = (call->argc - first) / 3;
    if (count == 0 || (call->argc - first) % 3 || (options & rivals) == rivals) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    ZsetEntry *entries = mem_alloc(count * sizeof *entries);
    if (parse_places(call, call->argv + first, count, entries) &&
        zadd_entries(call, entries, count, options) && call_replicates()) {
        replicate_as_zadd(call, first, entries, count);
    }
    mem_free(entries);
}

/* key member ... */
static void describe_members(Call *call, void (*describe)(Reply *, GeoPoint),
                             void (*reply_missing)(Reply *)) {
    Key key;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    reply_array(call->reply, call->argc - 2);
    for (size_t i = 2; i < call->argc; i++) {
        GeoPoint point;
        if (geo_locate(key.object, call->argv[i], &point)) {
            describe(call->reply, point);
        } else {
            reply_missing(call->reply);
        }
    }
}

static void geopos(Call *call) {
    describe_members(call, reply_geo_point, reply_null_array);
}

static void reply_geohash(Reply *reply, GeoPoint point) {
    char text[GEOHASH_LENGTH];
    geo_hash_text(point, text);
    reply_bulk(reply, (Slice){text, sizeof text});
}

static void geohash(Call *call) {
    describe_members(call, reply_geohash, reply_null);
}

static void geodist(Call *call) {
    double unit = 1;
    Key key;
    GeoPoint from, to;
    if (call->argc > 5) {
        reply_error(call->reply, ERROR_SYNTAX);
        return;
    }
    if (call->argc == 5 && !arg_geo_unit(call, call->argv[4], &unit)) return;
    if (!call_read(call, &key, call->argv[1], TYPE_ZSET)) return;
    if (geo_locate(key.object, call->argv[2], &from) &&
        geo_locate(key.object, call->argv[3], &to)) {
        reply_geo_distance(call->reply, geo_distance(from, to) / unit);
    } else {
        reply_null(call->reply);
    }
}

/* clang-format off */
static Command rows[] = {
    {.name = "geoadd", .run = geoadd, .arity = -5, .since = "3.2.0",
     .syntax = "key [NX|XX] [CH] <longitude latitude member> ...",
     .flags = CMD_WRITE | CMD_DENYOOM, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_UPDATED)},
     .summary = "Puts members on a map, which is a sorted set."},
    {.name = "geopos", .run = geopos, .arity = -2, .since = "3.2.0", .syntax = "key [member ...]",
     .flags = CMD_READONLY, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads where members are."},
    {.name = "geohash", .run = geohash, .arity = -2, .since = "3.2.0",
     .syntax = "key [member ...]",
     .flags = CMD_READONLY, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Reads where members are, as standard geohashes."},
    {.name = "geodist", .run = geodist, .arity = -4, .since = "3.2.0",
     .syntax = "key member1 member2 [M|KM|FT|MI]",
     .flags = CMD_READONLY, .categories = ACL_GEO, .keys = {KEY_AT(1, IS_READ)},
     .summary = "Measures how far apart two members are."},
};
/* clang-format on */
COMMAND_FAMILY("geo", rows);
