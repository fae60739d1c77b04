from tests.differential.generator import Family, unordered

family = Family(settings={"zset_max_listpack_entries": 16})

# Each map has its own neighbourhood: an ordinary one, the date line, the far north, the origin.
CENTRES = {"map:0": (13.4, 38.1), "map:1": (179.9, -17), "map:2": (25, 79), "map:3": (0, 0)}
METRES = {"m": 1, "KM": 1000, "ft": 0.3048, "mi": 1609.34, "yd": 1}


def key(g):
    return g.choice(["missing", "string:0"] if g.chance(0.06) else list(CENTRES))


def member(g):
    return f"place{g.randrange(24)}"


def point(g, near):
    if g.chance(0.01):
        return g.choice([[181, 0], [0, 86], ["x", 0], [0, "inf"]])
    longitude, latitude = CENTRES.get(near, (0, 0))
    spread = g.choice([0.01, 1, 4])
    return [round((longitude + g.uniform(-spread, spread) + 180) % 360 - 180, 9),
            round(latitude + g.uniform(-spread, spread), 9)]


def lengths(g, count):
    unit = g.choice(["yd"] if g.chance(0.02) else ["m", "KM", "ft", "mi"])
    metres = g.choice([0, -1, 1e3, 1e5, 1e5, 4e5, 4e5, 4e7])
    return [[g.uniform(metres / 2, metres) / METRES[unit] for _ in range(count)], unit]


def geoadd(g):
    name = key(g)
    return [name, g.options("NX", "XX", "CH", chance=0.15),
            g.some(lambda: [point(g, name), member(g)], 8)]


def around_point(g):
    name = key(g)
    return [name, point(g, name), lengths(g, 1)]


def around_member(g):
    return [key(g), member(g), lengths(g, 1)]


def area(g):
    name = key(g)
    origin = g.choice([["FROMMEMBER", member(g)], ["FROMLONLAT", point(g, name)]])
    size = g.choice([["BYRADIUS", lengths(g, 1)], ["BYBOX", lengths(g, 2)]])
    if g.chance(0.1):
        return [name, g.options(origin, size, ["FROMMEMBER", member(g)], ["BYRADIUS", 9, "km"],
                                chance=0.6)]
    if name != "map:1" and g.chance(0.25):
        count = g.randint(2, 6)
        return [name, "BYPOLYGON", count, [point(g, name) for _ in range(count)]]
    return [name, origin, size]


def extras(g, chance=0.4):
    return g.options("WITHDIST", "WITHHASH", "WITHCOORD", chance=chance)


def ordered(g):
    count = ["COUNT", g.integer(0, 6)]
    return g.choice(["ASC", "DESC", count, [count, "DESC"], ["COUNT", 99, "ANY", "ASC"]])


def store(g):
    return [g.options(ordered(g)), extras(g, 0.03),
            g.some(lambda: [g.choice(["STORE", "STOREDIST"]), f"found:{g.randrange(2)}"], 2)]


def add_searches(names, start):
    family.add(names, lambda g: [start(g), extras(g), ordered(g)], 2, garble=False)
    family.add(names, lambda g: [start(g), extras(g)], 2, unordered)


family.add("geoadd", geoadd, 10)
family.add("geopos geohash", lambda g: [key(g), g.some(lambda: member(g))], 2)
family.add("geodist", lambda g: [key(g), member(g), member(g), g.options(*METRES, chance=0.15)], 3)
add_searches("georadius georadius_ro", around_point)
add_searches("georadiusbymember georadiusbymember_ro", around_member)
add_searches("geosearch", area)
add_searches("geosearch", area)
family.add("georadius georadius_ro", lambda g: [around_point(g), store(g)], garble=False)
family.add("georadiusbymember", lambda g: [around_member(g), store(g)], garble=False)
family.add("geosearchstore", lambda g: [
    f"found:{g.randrange(2)}", area(g), g.options("STOREDIST", ordered(g)), extras(g, 0.03)], 3)
family.add("georadius", lambda g: [around_point(g), "ANY"], 0.2, garble=False)
family.add("zrange", lambda g: [f"found:{g.randrange(2)}", 0, -1, "WITHSCORES"], 3)
family.add("object|encoding", lambda g: [g.choice([key(g), "found:0"])])
family.add("del", lambda g: [key(g)], 0.3)
