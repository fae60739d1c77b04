"""Runs each fuzz target for a while, from inputs that the other tests' generators make.

usage: python3 -m tests.fuzz.run SECONDS [TARGET ...]. An input that fails is kept in build/fuzz/.
"""
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.differential.generator import all_families, groups
from tests.fuzz.bus import bus_inputs
from tests.fuzz.conversations import conversations, dictionary
from tests.support.resp import encode
from tests.support.servers import ROOT, Server

BUILD = ROOT / "build/fuzz"
FIXTURES = ROOT / "tests/fixtures"
# With this many edges, the entropic schedule spends more time choosing inputs than running them.
OPTIONS = ["-seed=1", "-timeout=60", "-max_len=16000", "-close_fd_mask=1", "-entropic=0"]


def sequences():
    for family in all_families().values():
        for seed in range(12):
            commands = (encode(*step.argv) for steps, _ in groups(family, seed, 25)
                        for step in steps)
            yield b"".join(command for command in commands if len(command) < 400)


def samples(folder):
    """From a real server: a payload of each type, two HyperLogLogs, and the commands' docs."""
    shutil.copy(FIXTURES / "dump-0.1.rdb", folder / "dump.rdb")
    server = Server(ROOT / "build/check/brisk-server", folder, {"save": ""}).start()
    try:
        client = server.connect()
        payloads = [client("DUMP", key)[:-8] for key in client("KEYS", "*")]
        payloads.append(client("FUNCTION", "DUMP")[:-8])
        client.pipeline([["PFADD", "sparse", *range(20)], ["PFADD", "dense", *range(5000)]])
        return payloads, client("MGET", "sparse", "dense"), server.connect(3)("COMMAND", "DOCS")
    finally:
        server.finish()


def seeds(payloads, counters, docs):
    commands = list(sequences())
    dump = (FIXTURES / "dump-0.1.rdb").read_bytes()
    parts = {path.suffix: path.read_bytes() for path in (FIXTURES / "appendonly-0.1").iterdir()}
    greeting, mark = b"+OK\r\n+OK\r\n\n", b"m" * 40
    full = greeting + b"+FULLRESYNC %s 12\r\n\n" % (b"a" * 40)
    return {
        "request": [each[:200] for each in commands] + [b'SET "a\\x41" \'b\'\r\n'],
        "commands": conversations(docs),
        "restore": payloads,
        # A checksum of zero is not checked, which lets mutations through.
        "dump": [dump[:-8] + bytes(8)] +
        [b"REDIS0011" + each[:1] + b"\x01k" + each[1:-2] + b"\xff" + bytes(8) for each in payloads],
        "aof": [parts[".aof"], parts[".rdb"] + parts[".aof"], *commands[::10]],
        "manifest": [parts[".manifest"]],
        "config": [
            b'port 1\nsave 60 1\nmaxmemory 1gb\nbind "a" b\nuser a on\nnotify-keyspace-events KEA\n'
            b"client-output-buffer-limit pubsub 1mb 2k 3\nreplicaof a 1\n",
            b'rename-command GET ""\nlog-format json\nshutdown-on-sigint save now\n'
            b'locale-collate C\n'
            b'proc-title-template "{title} {{ {port}"\nsyslog-facility user\nhash-seed a\n'
        ],
        "acl": [
            b"user a on >p ~k* %R~r &c +@all -get +config|get (+set ~s) db=1,2\nuser b nopass\n",
            b"user c -pfdebug +module|load -script|debug +@array +cluster|info\n"
        ],
        "hyperloglog": counters,
        "codecs": [
            b'{"a":[1,2.5,null,"\\u00e9"]}', b"\x82\xa1a\x93\x01\xcb12345678\xc0\xa1b\xc3",
            b">!4bHi3c2sc0fd|" + bytes(range(40))
        ],
        "metrics": [b"GET /metrics?a HTTP/1.1\r\nHost: a\r\n\r\n"],
        "handshake": [
            full + b"$200\r\n" + dump[:200], full + b"$EOF:%s\r\n%s%s" % (mark, dump[:200], mark),
            greeting + b"+CONTINUE %s\r\n" % (b"b" * 40), b"-NOAUTH no\r\n"
        ],
        "bus": bus_inputs(),
        "nodes": [path.read_bytes() for path in sorted((FIXTURES / "nodes-0.1").iterdir())] + [
            b"%s :1@2,h,nodename=n,tcp-port=3 myself,master - 0 0 1 connected 0-5 [7-<-%s]\n"
            b"%s ::1:4 slave,fail? %s 0 0 1 disconnected\nvars currentEpoch 2 lastVoteEpoch 1\n"
            % (b"a" * 40, b"b" * 40, b"b" * 40, b"a" * 40)
        ],
    }


def fuzz(target, inputs, words, seconds):
    with tempfile.TemporaryDirectory() as scratch:
        corpus = Path(scratch, "corpus")
        corpus.mkdir()
        for number, content in enumerate(inputs):
            (corpus / str(number)).write_bytes(content)
        Path(scratch, "words").write_bytes(words)
        options = [f"-max_total_time={seconds}", f"-artifact_prefix={BUILD}/{target}-", *OPTIONS]
        if target == "commands":
            # Its logs outlive an input, which would start a search for leaks after each. The
            # search at exit remains.
            options += ["-dict=words", "-detect_leaks=0"]
        result = subprocess.run(
            [BUILD / "brisk-fuzz", corpus, *options], cwd=scratch, capture_output=True, text=True,
            env={**os.environ, "BRISK_FUZZ_TARGET": target, "BRISK_NO_SLABS": "1"},
            errors="replace")
    if result.returncode:
        print(f"{target}: {result.stderr[-9000:]}", flush=True)
        return False
    runs, edges = re.search(r"#(\d+)\s+DONE\s+cov: (\d+)", result.stderr).groups()
    print(f"{target}: {int(runs):,} inputs reached {int(edges):,} edges", flush=True)
    return True


def main(seconds, *chosen):
    with tempfile.TemporaryDirectory() as folder:
        payloads, counters, docs = samples(Path(folder))
    inputs, words = seeds(payloads, counters, docs), dictionary(docs)
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        passed = list(pool.map(lambda target: fuzz(target, inputs[target], words, seconds),
                               chosen or inputs))
    print(f"fuzz: {sum(passed)} passed, {len(passed) - sum(passed)} failed")
    return 0 if all(passed) else 1


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))
