#include "types/geo.h"

#include <math.h>
#include <stdlib.h>

enum { AXIS_BITS = 26, AXIS_CELLS = 1 << AXIS_BITS };

static const double last_longitude = 180, last_latitude = 85.05112878, pole = 90;
static const double earth_radius = 6372797.560856;
static const double degree = M_PI / 180;

/* Masks that keep every other run of 1, 2, 4, 8, 16 and 32 bits. */
static const uint64_t alternate_runs[] = {0x5555555555555555, 0x3333333333333333,
                                          0x0f0f0f0f0f0f0f0f, 0x00ff00ff00ff00ff,
                                          0x0000ffff0000ffff, 0x00000000ffffffff};

/* Moves bit n to bit 2n. */
static uint64_t spread(uint64_t bits) {
    for (int i = 4; i >= 0; i--) bits = (bits | bits << (1 << i)) & alternate_runs[i];
    return bits;
}

static uint32_t gather(uint64_t bits) {
    bits &= alternate_runs[0];
    for (int i = 0; i <= 4; i++) bits = (bits | bits >> (1 << i)) & alternate_runs[i + 1];
    return (uint32_t)bits;
}

static uint64_t interleave(uint32_t column, uint32_t row) {
    return spread(column) << 1 | spread(row);
}

/* Along an axis from -`last` to `last`. The very end falls in one cell more. */
static uint32_t cell_of(double angle, double last) {
    return (uint32_t)((angle + last) / (2 * last) * AXIS_CELLS);
}

static double middle_of(uint32_t cell, double last) {
    double low = -last + (double)cell / AXIS_CELLS * (2 * last);
    double high = -last + (cell + 1.0) / AXIS_CELLS * (2 * last);
    return MIN((low + high) / 2, last);
}

bool geo_is_valid(GeoPoint point) {
    return fabs(point.longitude) <= last_longitude && fabs(point.latitude) <= last_latitude;
}

uint64_t geo_encode(GeoPoint point) {
    return interleave(cell_of(point.longitude, last_longitude),
                      cell_of(point.latitude, last_latitude));
}

GeoPoint geo_decode(double score) {
    uint64_t bits = fabs(score) < 0x1p63 ? (uint64_t)(int64_t)score : 0;
    return (GeoPoint){middle_of(gather(bits >> 1), last_longitude),
                      middle_of(gather(bits), last_latitude)};
}

void geo_hash_text(GeoPoint point, char text[GEOHASH_LENGTH]) {
    enum { LETTER_BITS = 5 };
    static const char letters[] = "0123456789bcdefghjkmnpqrstuvwxyz";
    uint64_t bits =
        interleave(cell_of(point.longitude, last_longitude), cell_of(point.latitude, pole));
    for (int i = 0; i < GEOHASH_LENGTH; i++) {
        int shift = 2 * AXIS_BITS - (i + 1) * LETTER_BITS;
        text[i] = letters[shift < 0 ? 0 : bits >> shift & ((1 << LETTER_BITS) - 1)];
    }
}

static double meridian_distance(double from_latitude, double to_latitude) {
    return earth_radius * fabs(to_latitude * degree - from_latitude * degree);
}

/* The haversine formula. */
double geo_distance(GeoPoint from, GeoPoint to) {
    double across = sin((to.longitude * degree - from.longitude * degree) / 2);
    if (across == 0) return meridian_distance(from.latitude, to.latitude);
    double from_latitude = from.latitude * degree, to_latitude = to.latitude * degree;
    double along = sin((to_latitude - from_latitude) / 2);
    double haversine = along * along + cos(from_latitude) * cos(to_latitude) * across * across;
    return 2 * earth_radius * asin(sqrt(MIN(haversine, 1)));
}

/* The direction of the sum of the vertices, taken as vectors from the Earth's centre. */
GeoPoint geo_centroid(const GeoPoint *vertices, size_t count) {
    double x = 0, y = 0, z = 0;
    for (size_t i = 0; i < count; i++) {
        double longitude = vertices[i].longitude * degree, latitude = vertices[i].latitude * degree;
        x += cos(latitude) * cos(longitude);
        y += cos(latitude) * sin(longitude);
        z += sin(latitude);
    }
    return (GeoPoint){atan2(y, x) / degree, atan2(z, sqrt(x * x + y * y)) / degree};
}

/* A point is inside if a line from it to the east crosses an odd number of edges. */
static bool polygon_contains(const GeoShape *polygon, GeoPoint point) {
    bool inside = false;
    GeoPoint previous = polygon->vertices[polygon->vertex_count - 1];
    for (size_t i = 0; i < polygon->vertex_count; previous = polygon->vertices[i++]) {
        GeoPoint vertex = polygon->vertices[i];
        if ((vertex.latitude > point.latitude) == (previous.latitude > point.latitude)) continue;
        double share = (point.latitude - vertex.latitude) / (previous.latitude - vertex.latitude);
        double crossing = vertex.longitude + share * (previous.longitude - vertex.longitude);
        inside ^= point.longitude < crossing;
    }
    return inside;
}

/* The width is measured at the point's own latitude. */
static bool box_contains(const GeoShape *box, GeoPoint point) {
    return meridian_distance(point.latitude, box->centre.latitude) <= box->half_height &&
           geo_distance(point, (GeoPoint){box->centre.longitude, point.latitude}) <=
               box->half_width;
}

bool geo_contains(const GeoShape *shape, GeoPoint point, double *distance) {
    if (shape->kind == GEO_BOX && !box_contains(shape, point)) return false;
    if (shape->kind == GEO_POLYGON && !polygon_contains(shape, point)) return false;
    *distance = geo_distance(shape->centre, point);
    return shape->kind != GEO_CIRCLE || *distance <= shape->half_width;
}

/* Where it spans the 180th meridian, `west` or `east` lies beyond that. */
typedef struct Bounds {
    double west, east, south, north;
} Bounds;

static Bounds bounds_of_polygon(const GeoShape *polygon) {
    Bounds bounds = {last_longitude, -last_longitude, last_latitude, -last_latitude};
    for (size_t i = 0; i < polygon->vertex_count; i++) {
        GeoPoint vertex = polygon->vertices[i];
        bounds = (Bounds){MIN(bounds.west, vertex.longitude), MAX(bounds.east, vertex.longitude),
                          MIN(bounds.south, vertex.latitude), MAX(bounds.north, vertex.latitude)};
    }
    return bounds;
}

static Bounds bounds_of(const GeoShape *shape) {
    if (shape->kind == GEO_POLYGON) return bounds_of_polygon(shape);
    const double rounding = 1e-9;
    GeoPoint centre = shape->centre;
    double rise = shape->half_height / earth_radius / degree + rounding;
    Bounds bounds = {-last_longitude, last_longitude, MAX(centre.latitude - rise, -last_latitude),
                     MIN(centre.latitude + rise, last_latitude)};
    /* A width takes in the most longitude on the parallel nearest a pole. */
    double sine = sin(MIN(shape->half_width / earth_radius, M_PI) / 2) /
                  cos(MAX(-bounds.south, bounds.north) * degree);
    if (sine >= 1 - rounding) return bounds;
    double reach = 2 * asin(sine) / degree + rounding;
    bounds.west = centre.longitude - reach;
    bounds.east = centre.longitude + reach;
    return bounds;
}

/* Adds the cells that meet the bounds, from the finest grid of which that takes few enough. */
static size_t add_cells(Bounds bounds, GeoRange *ranges, size_t count) {
    enum { MOST_CELLS = GEO_MOST_RANGES / 2 };
    uint32_t west = cell_of(MAX(bounds.west, -last_longitude), last_longitude);
    uint32_t east = cell_of(MIN(bounds.east, last_longitude), last_longitude);
    uint32_t south = cell_of(bounds.south, last_latitude);
    uint32_t north = cell_of(bounds.north, last_latitude);
    unsigned shift = 0;
    for (; (uint64_t)(east - west + 1) * (north - south + 1) > MOST_CELLS; shift += 2) {
        west /= 2;
        east /= 2;
        south /= 2;
        north /= 2;
    }
    for (uint32_t column = west; column <= east; column++) {
        for (uint32_t row = south; row <= north; row++) {
            uint64_t cell = interleave(column, row);
            ranges[count++] = (GeoRange){cell << shift, (cell + 1) << shift};
        }
    }
    return count;
}

static int compare_ranges(const void *left, const void *right) {
    const GeoRange *a = left, *b = right;
    return (a->low > b->low) - (a->low < b->low);
}

size_t geo_cover(const GeoShape *shape, GeoRange ranges[GEO_MOST_RANGES]) {
    Bounds bounds = bounds_of(shape);
    size_t count = add_cells(bounds, ranges, 0);
    if (bounds.west < -last_longitude || bounds.east > last_longitude) {
        double turn = bounds.east > last_longitude ? -2 * last_longitude : 2 * last_longitude;
        bounds.west += turn;
        bounds.east += turn;
        count = add_cells(bounds, ranges, count);
    }
    qsort(ranges, count, sizeof *ranges, compare_ranges);
    size_t last = 0;
    for (size_t i = 1; i < count; i++) {
        if (ranges[i].low > ranges[last].high) ranges[++last] = ranges[i];
        ranges[last].high = MAX(ranges[last].high, ranges[i].high);
    }
    return last + 1;
}
