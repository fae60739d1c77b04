"""The command table says what Valkey's says, and the sequences leave none of it out."""
from tests.differential.generator import groups
from tests.differential.test_replies import COUNT, FAMILIES, SEED

FROM_REDIS = {b"xdelex", b"xackdel", b"delex", b"digest", b"increx", b"trimslots"}
# Valkey lacks these too. integration/test_hot_keys.py compares HOTKEYS with Redis.
FOR_INCIDENTS = (b"hotkeys", b"memory|top", b"memory|prefixes", b"latency|stalls")
# Their replies are the server's own, or they need a second server; other tests compare them.
NOT_GENERATED = {b"lolwut", b"memory|usage", b"migrate", b"dump", b"restore", b"clusterscan",
                 b"cluster|flushslot"}


def rows(client):
    def walk(commands):
        for *row, specs, subcommands in commands:
            specs = [{name: part
                      for name, part in spec.items() if name != b"notes"} for spec in specs]
            yield row[0], [*row, specs]
            yield from walk(subcommands)
    return dict(walk(client("COMMAND")))


def test_rows_agree_with_valkey(new_server, valkey):
    ours, theirs = rows(new_server().start().connect(3)), rows(valkey.connect(3))
    assert not [f"{row} != {theirs.get(name)}" for name, row in ours.items()
                if name not in FROM_REDIS and not name.startswith(FOR_INCIDENTS)
                and row != theirs.get(name)]


def test_rows_of_counters_and_digests_agree_with_redis(new_server, start_peer):
    ours, theirs = rows(new_server().start().connect(3)), rows(start_peer("redis").connect(3))
    for name in b"digest", b"increx", b"trimslots":
        assert ours[name] == theirs[name]


def test_every_command_is_documented(new_server):
    client = new_server().start().connect(3)
    docs = client("COMMAND", "DOCS")
    assert len(docs) == client("COMMAND", "COUNT")
    for name, row in rows(client).items():
        entry = client("COMMAND", "DOCS", name)[name]
        assert entry[b"summary"].endswith(b".") and entry[b"since"], name
        takes_arguments = abs(row[1]) > len(name.split(b"|")) and b"subcommands" not in entry
        assert b"arguments" in entry or not takes_arguments, name


def test_every_data_command_is_generated(new_server):
    generated = set()
    for family in FAMILIES.values():
        for steps, _ in groups(family, SEED, COUNT):
            for step in steps:
                generated |= {step.argv[0].lower(), b"|".join(step.argv[:2]).lower()}
    data_commands = {name for name, row in rows(new_server().start().connect(3)).items()
                     if {"write", "readonly"} & set(row[2])}
    assert data_commands - generated - FROM_REDIS - NOT_GENERATED == set()
