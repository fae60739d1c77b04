"""Brisk and Valkey get the same ACL rules, and must describe and enforce them alike."""
import os
import random

from tests.support.resp import Error

SEED = int(os.environ.get("DIFFERENTIAL_SEED", 1))

SELECTOR_RULES = """
    ~* allkeys resetkeys ~a* ~b ~?x ~[ab]* %R~a* %W~a* %RW~b* %r~b %W~c %R~* ~ %R
    &* allchannels resetchannels &n* &news &?x
    alldbs alldbs resetdbs db=0 db=0 db=1,0,1 db=2,1 DB=0,2,100
    +@all +@all allcommands -@all nocommands +@read -@read +@WRITE -@write +@string -@fast +@pubsub
    -@dangerous +@connection -@slow +@keyspace +get -get +SET -set +mset +del +publish +subscribe
    +psubscribe +config -config +config|get -config|set +select +select|1 +echo|Hi -select +swapdb
""".split()
USER_RULES = ["on", "off", "nopass", "resetpass", ">one", ">two", "<one", "#" + "ab" * 32,
              "!" + "ab" * 32, "reset", "clearselectors", "skip-sanitize-payload",
              "sanitize-payload", ""]
BAD_RULES = """
    nope %~a %X~a %RR~a +nope -@nope +config|nope +config|get|a +get| -select|1 + +|a #12 !zz db=
    db=a db=-1 db=1, db=,1 db=99999999999 (on) (+nope) )
""".split() + ["~a b", "&a b"]
COMMANDS = [line.split() for line in """
    get a1; get b; get c; get ax; set a1 v; set c v; set c v get; strlen c; getdel a1; del a1 b c
    mset a1 v c v; mget b a1; exists a1 z; rename a1 b; expire c 5; ping; echo hi; echo no; dbsize
    publish news m; publish ax m; spublish other m; subscribe news ax; ssubscribe other
    psubscribe n*; psubscribe ne*; unsubscribe other; select 1; select 2; select 99; select x
    swapdb 0 1; swapdb 2 0; flushall; flushdb; config get x; config set x y; config help
    watch a1 c; multi; auth x; hello; keys *; object encoding c; acl whoami; nope; get; config nope
""".replace("\n", ";").split(";") if line.strip()]


def random_rules(chance):
    rules = []
    for _ in range(chance.randrange(7)):
        kind = chance.random()
        if kind < 0.15:
            selector = f"({' '.join(chance.choices(SELECTOR_RULES, k=chance.randrange(6)))})"
            rules += selector.split() if chance.random() < 0.5 else [selector]
        else:
            rules.append(chance.choice(
                BAD_RULES if kind < 0.18 else USER_RULES if kind < 0.35 else SELECTOR_RULES))
    return rules


def test_rules_are_described_and_judged_as_by_valkey(server, valkey):
    chance = random.Random(SEED)
    brisk, peer = server.connect(3), valkey.connect(3)
    for _ in range(300):
        batch = [["ACL", "SETUSER", "u", *random_rules(chance)], ["ACL", "LIST"],
                 ["ACL", "GETUSER", "u"], ["SELECT", chance.randrange(3)]]
        batch += [["ACL", "DRYRUN", "u", *command] for command in chance.sample(COMMANDS, 12)]
        if chance.random() < 0.1:
            batch.append(["ACL", "DELUSER", "u", "u", "nobody"])
        ours, theirs = brisk.pipeline_trees(batch), peer.pipeline_trees(batch)
        for command, our_reply, their_reply in zip(batch, ours, theirs):
            assert our_reply == their_reply, (command, theirs[1])


SESSION = """
    a acl cat; a acl cat nope; a acl cat a b; a acl genpass 0; a acl genpass 4097; a acl genpass x
    a acl genpass 1 2; a acl load; a acl save; a acl log x; a acl log -1; a acl log 1 2
    a acl deluser default; a acl getuser nope; a acl dryrun nope get; a acl setuser u (+get ~a
    a acl setuser u on >pw +@all -del %R~r* %W~w* &n* db=0,1; a acl users; b acl whoami
    b auth u no; b auth nobody pw; b hello 2 auth u no; b auth u pw; b acl whoami; b del r
    b get w; b get w; b set r 1; b set w 1; b set w 1 get; b get r; b publish x 1; b psubscribe ne*
    b select 2; b flushall; b swapdb 0 2; b move r 1; b select 1; b dbsize
    b multi; b get w; b exec; b multi; b get r; b set w 2; b publish n 1; b select 0
    a acl setuser u -set resetkeys resetchannels db=1; b exec; b ping
    a acl setuser u -exec; b multi; b exec; b ping; a acl setuser u off; b ping; b auth u pw
    b reset; b acl whoami; a config set requirepass pw; b ping; c ping; c hello; c auth no
    c auth pw; c ping; c reset; c ping; a acl list; a acl setuser default nopass; c ping; c auth pw
    a acl setuser default off; d ping; d auth default pw; a acl setuser default on
"""


def run_session(server):
    clients, replies = {}, []
    for line in filter(str.strip, SESSION.replace("\n", ";").split(";")):
        name, *command = line.split()
        if name not in clients:
            clients[name] = server.connect()
        replies.append((line, clients[name](*command)))
    log = [dict(zip(entry[::2], entry[1::2])) for entry in clients["a"]("ACL", "LOG", 100)]
    steady = b"count", b"reason", b"context", b"object", b"username", b"entry-id"
    counts = {name: value for name, value in clients["a"].info("stats").items()
              if name.startswith("acl_")}
    return [*replies, *([list(entry), *map(entry.get, steady)] for entry in log), counts]


def test_refusals_and_their_log_match_valkey(server, valkey):
    ours, theirs = run_session(server), run_session(valkey)
    for our_step, their_step in zip(ours, theirs):
        assert our_step == their_step
    assert len(ours) == len(theirs)


def test_every_command_needs_the_same_rights_as_in_valkey(server, valkey):
    brisk, peer = server.connect(), valkey.connect()
    rows = [row for top in brisk("COMMAND") for row in top[9] or [top]]
    users = {"no-db": "+@all ~* &* resetdbs", "reader": "+@all %R~*", "writer": "+@all %W~*",
             "keyless": "+@all"}
    for client in brisk, peer:
        for name, rules in users.items():
            assert client("ACL", "SETUSER", name, *rules.split()) == "OK"
    for name, arity, *_ in rows:
        words = name.split(b"|")
        words += [b"1"] * (abs(arity) - len(words))
        for user in users:
            # Valkey overlooks COPY's source database, and the key of a PFMERGE without sources.
            if (user, name) == ("no-db", b"copy") or name == b"pfmerge":
                continue
            theirs = peer("ACL", "DRYRUN", user, *words)
            if not isinstance(theirs, Error):
                assert brisk("ACL", "DRYRUN", user, *words) == theirs, (user, words)
