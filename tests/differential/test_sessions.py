"""Conversations of several clients, played to Brisk and to Valkey.

A line is a client's letter and its inline command. After each, every client's replies and pushes
are collected, up to a marker. Clients A and B speak RESP2, and X and Y RESP3; {B} is B's id.
"""
import pytest

SESSIONS = {
    "errors": """
        A client foo; A client; A client id 1; A config get; A get; A foo a b; A ping a b
        A auth x; A auth default x; A auth a b; A auth a b c; A hello 4; A hello x; A hello 2 foo
        A hello 2 setname "a b"; A select x; A select 99; A select 9999999999; A shutdown abort
        A config set foo 1; A config set timeout x; A config set timeout -1; A config set hz 1 hz 2
        A config set databases 3; A config set timeout 1 hz; A config set loglevel x
        A config set dir /; A config set protected-mode x; A config set notify-keyspace-events Q
        A config set client-output-buffer-limit "x 1 1 1"; A config set proto-max-bulk-len 1
        A config set client-output-buffer-limit "pubsub 1mb 2k 3"; X config get client-output-*
        A config set notify-keyspace-events KEAm; A config get notify-keyspace-events
        A config set notify-keyspace-events ng$xK; A config get NOTIFY-keyspace-events
        A config get slowlog-max-len; A config get latency-tracking-info-percentiles
        A slowlog get -2; A slowlog get 1 2; A commandlog get 1 x; A commandlog len x
        A latency graph none; A latency history none; X latency histogram none; A info none
        A scan x; A scan -1; A scan 0 count 0; A scan 0 type""",
    "command": """
        A command getkeys foo; A command getkeys ping; A command getkeys get
        A command getkeys msetex 3 a b; A command getkeys msetex 2 a b c d nx
        X command getkeysandflags set a b; X command getkeysandflags set a b get
        X command getkeysandflags rename a b; A command getkeys object encoding a
        A command getkeys spublish a b; A command info none; X command docs none
        A command list filterby pattern getd*; A command list filterby module x
        A command list x""",
    "client": """
        A client getname; A client setname "a b"; A client setname me; X client getname
        A client getname; A client setinfo foo x; A client setinfo lib-name "a b"
        A client setinfo LIB-VER 1; A client import-source on; A client capa redirect x
        A client pause x; A client pause -1; A client pause 0 x; A client unblock 1 x
        A client no-evict x; A client no-evict on; A client no-touch on; A client reply x
        A client kill 1.1.1.1:1; A client kill id 0; A client kill type x; A client kill user x
        A client kill maxage x; A client list id x; A client list flags Q; A client list idle -1
        A client list db 99; A client list capa x; A client list not-type x; A client kill a b c
        A client list name nobody; A reset; A client getname""",
    "replies off": """
        A client reply skip|set a 1|get a; A client reply off|incr a|nope|client reply on|get a
        A client reply skip|client reply skip|incr a|incr a; A client reply off|reset|get a""",
    "transactions": """
        A exec; A discard; A multi|multi|exec; A multi|watch a|exec; A multi|nope|set a 1|exec
        A multi|get|exec; A multi|exec x; A exec; A multi|set a 1|discard; A multi|exec
        X multi|set a x|incr a|select 1|set a 2|exec; X get a; A multi|monitor|exec
        A watch a; B set a 2; A multi|ping|exec; A watch a; B set b 2; A multi|ping|exec
        A watch a; A unwatch; B del a; A multi|ping|exec; A watch none; B flushall; A multi|exec
        B set a 1; A watch a; B flushdb; A multi|exec; X set a 1; A watch a; B swapdb 0 1
        A multi|exec; X watch a; A set a 3; X multi|exec; A watch a; B set a 3 nx; A multi|exec
        A watch a; B expire a 100; A multi|exec; A multi|set q 1|reset|get q""",
    "pubsub": """
        A unsubscribe; X punsubscribe; A sunsubscribe; A subscribe a b a; A get a; A client id
        A ping x; X subscribe a; X psubscribe a* ; X ssubscribe a; X get a; X ping
        B publish a hello; B spublish a there; X publish a self; Y publish ab other
        B pubsub numsub a b c; Y pubsub numsub a; B pubsub numpat; B pubsub channels b*
        B pubsub shardchannels; B pubsub shardnumsub a; B pubsub channels a b
        X multi|publish a 1|ping|exec; A unsubscribe b c; A unsubscribe; A get a
        X sunsubscribe; X reset; B publish a gone; Y multi|subscribe a|ssubscribe a|exec
        B config set notify-keyspace-events KEA; A psubscribe __key*; B set k v ex 100; B del k""",
    "tracking": """
        X client trackinginfo; X client getredir; X client caching yes; X client tracking maybe
        X client tracking on prefix a; X client tracking on bcast optin
        X client tracking on optin optout
        X client tracking on redirect 999999; X client tracking on; X client tracking on bcast
        X client caching yes; X mget a b; A set a 1; A set a 2; X set b 1; X get a; A flushall
        X client tracking on noloop; X get a; X set a 3; X get a; A del a; X client trackinginfo
        X client tracking off; X client tracking on optin; X get a; A set a 4
        X client caching yes|get a|get b; A mset a 5 b 5
        X client caching yes|multi|get a|get b|exec
        A set b 6; X client caching no; X client tracking on optout; X client tracking off
        X client tracking on optout; X client caching no|get c|get d; A mset c 1 d 1
        Y client tracking on bcast prefix a prefix ab; Y client tracking on bcast prefix user:
        Y client tracking on bcast prefix use; Y client trackinginfo; A set user:1 x; A set other x
        B subscribe __redis__:invalidate; A client tracking on redirect {B}; A get z; X set z 1""",
}


def play(server, session):
    clients = {name: server.connect(2 if name in "AB" else 3) for name in "ABXY"}
    ids = {name: client("CLIENT", "ID") for name, client in clients.items()}
    for line in filter(None, map(str.strip, session.replace("\n", ";").split(";"))):
        heard = {}
        clients[line[0]].socket.sendall(line[2:].format(**ids).replace("|", "\n").encode() + b"\n")
        for name in sorted(clients, key=lambda name: name != line[0]):
            heard[name] = []
            for marker in (b"first", b"second"):  # what a command causes may follow its pipeline
                clients[name].send("PING", marker)
                while marker not in repr(tree := clients[name].read_tree()).encode():
                    heard[name].append(tree)
        yield line, heard


@pytest.mark.parametrize("name", SESSIONS)
def test_session_agrees_with_valkey(name, server, valkey):
    pairs = zip(play(server, SESSIONS[name]), play(valkey, SESSIONS[name]))
    assert not [f"{ours} != {theirs[1]}" for ours, theirs in pairs if ours != theirs]
