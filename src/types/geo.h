/* Places on a spherical Earth, kept as the scores of a sorted set. A score interleaves 26 bits of
 * longitude with 26 of latitude, so each cell of a coarser grid is one range of scores. Angles are
 * in degrees and lengths in metres. */
#pragma once

#include "base/compiler.h"

typedef struct GeoPoint {
    double longitude, latitude;
} GeoPoint;

/* Is it on the map? That ends some five degrees short of each pole. */
bool geo_is_valid(GeoPoint point);

uint64_t geo_encode(GeoPoint point);

/* The middle of the score's cell. Any score gives some valid point. */
GeoPoint geo_decode(double score);

/* Writes the standard base-32 geohash, without a NUL. */
enum { GEOHASH_LENGTH = 11 };
void geo_hash_text(GeoPoint point, char text[GEOHASH_LENGTH]);

double geo_distance(GeoPoint from, GeoPoint to);

typedef enum GeoShapeKind { GEO_NO_SHAPE, GEO_CIRCLE, GEO_BOX, GEO_POLYGON } GeoShapeKind;

typedef struct GeoShape {
    GeoShapeKind kind;
    GeoPoint centre;
    double half_width, half_height; /* of a circle, both are its radius */
    GeoPoint *vertices;             /* a polygon's edges are straight in longitude and latitude */
    size_t vertex_count;
} GeoShape;

GeoPoint geo_centroid(const GeoPoint *vertices, size_t count);

/* If the point is inside, also gives its distance from the centre. */
bool geo_contains(const GeoShape *shape, GeoPoint point, double *distance);

/* The scores from `low` up to, but without, `high`. */
typedef struct GeoRange {
    uint64_t low, high;
} GeoRange;

enum { GEO_MOST_RANGES = 32 };

/* Finds disjoint ranges, in order, that hold every point of the shape. Returns their count. */
size_t geo_cover(const GeoShape *shape, GeoRange ranges[GEO_MOST_RANGES]);
