/* What the geographic commands share. */
#pragma once

#include "commands/zset/zsets.h"
#include "types/geo.h"

/* A longitude and a latitude that are on the map. */
bool arg_geo_point(Call *call, const Slice words[2], GeoPoint *point);

/* M, KM, FT or MI. */
bool arg_geo_unit(Call *call, Slice word, double *metres);

void reply_geo_point(Reply *reply, GeoPoint point);

/* A string with four decimals, in either protocol. */
void reply_geo_distance(Reply *reply, double distance);

/* Where a member of the set is, if it is one. `object` may be NULL. */
bool geo_locate(const Object *object, Slice member, GeoPoint *point);
