"""The fast path hides nothing."""
import re

from tests.support.servers import wait_until


def figures(line):
    return {name: float(value) for name, value in (pair.split("=") for pair in line.split(","))}


def test_calls_are_exact_over_all_workers(server, client):
    for _ in range(8):
        server.connect().pipeline([["GET", "a"], ["SET", "a", "x"]] * 1234
                                  + [["INCR", "a"], ["GET"], ["NOPE"]])
    info = client.info("everything")
    get, incr = figures(info["cmdstat_get"]), figures(info["cmdstat_incr"])
    assert (get["calls"], get["rejected_calls"], get["failed_calls"]) == (9872, 8, 0)
    assert (incr["calls"], incr["failed_calls"]) == (8, 8)
    assert get["usec"] > 0
    assert (info["errorstat_ERR"], info["total_error_replies"]) == ("count=24", 24)
    assert (info["keyspace_hits"], info["keyspace_misses"]) == (9871, 1)
    assert info["total_commands_processed"] == 2 * 9872 + 8
    histogram = server.connect(3)("LATENCY", "HISTOGRAM", "get")[b"get"]
    counts = list(histogram[b"histogram_usec"].values())
    assert counts == sorted(counts) and counts[-1] == histogram[b"calls"] == 9872

    client("CONFIG", "RESETSTAT")
    assert list(client.info("commandstats", "errorstats")) == ["cmdstat_config|resetstat"]
    assert client.info("stats")["keyspace_hits"] == 0


def test_a_rare_command_is_timed(client):
    client("STRLEN", "a")
    assert figures(client.info("latencystats")["latency_percentiles_usec_strlen"])["p50"] > 0


def test_a_low_threshold_times_every_command(client):
    client.pipeline([["GET", "warm"]] * 500)
    client("CONFIG", "SET", "slowlog-max-len", 1000, "slowlog-log-slower-than", 0)
    client.pipeline(["GET", n] for n in range(700))
    entries = client("SLOWLOG", "GET", -1)
    assert [entry[3] for entry in entries[:700]] == [[b"GET", b"%d" % n]
                                                     for n in range(699, -1, -1)]


def test_a_cheap_command_made_slow_by_its_size_is_logged(client):
    client("CONFIG", "SET", "slowlog-log-slower-than", 1000)
    client("SET", "medium", "x" * 12000)
    untimed = [["SET", "a", 1], ["MGET", "a"]] * 100
    client.pipeline(untimed + [["MGET", *["medium"] * 1200]] + untimed +
                    [["SET", "a", "x" * 30_000_000]])
    logged = [entry[3] for entry in client("SLOWLOG", "GET", -1)]
    assert [b"SET", b"a", b"x" * 128 + b"... (29999872 more bytes)"] in logged
    assert [b"MGET", *[b"medium"] * 30, b"... (1170 more arguments)"] in logged


def test_large_requests_and_replies_are_logged_as_valkey_logs_them(server, valkey):
    logs = []
    for client in (server.connect(), valkey.connect()):
        client("CLIENT", "SETNAME", "me")
        client.pipeline([["SET", "big", "x" * 2**20], ["GET", "big"], ["SET", "small", "x" * 200]])
        client("CONFIG", "SET", "commandlog-reply-larger-than", 150)
        client.pipeline([["GET", "none"]] * 200 + [["GET", "small"]])
        client("CONFIG", "SET", "commandlog-reply-larger-than", -1)
        client("GET", "big")
        logs.append([[(entry[0], entry[2], entry[3], entry[5])
                      for entry in client("COMMANDLOG", "GET", -1, kind)]
                     for kind in ("large-request", "large-reply")])
    assert logs[0] == logs[1] and [len(log) for log in logs[0]] == [1, 2]


def test_the_latency_monitor(client):
    client("CONFIG", "SET", "latency-monitor-threshold", 20)
    client("DEBUG", "SLEEP", 0.03)
    [(event, _, latest, worst, _, _)] = client("LATENCY", "LATEST")
    assert event == b"command" and worst == latest >= 30
    assert len(client("LATENCY", "HISTORY", "command")) == 1
    assert b"#" in client("LATENCY", "GRAPH", "command") and b"command: 1" in client(
        "LATENCY", "DOCTOR")
    assert client("LATENCY", "RESET") == 1 and client("LATENCY", "LATEST") == []


def test_peak_memory_is_sampled_without_info(client):
    client("SET", "big", "x" * 20_000_000)
    started = client("TIME")
    wait_until(lambda: int(client("TIME")[0]) > int(started[0]) + 1)
    client("DEL", "big")
    assert client.info("memory")["used_memory_peak"] > 20_000_000


def test_info_keeps_valkeys_order(client, valkey):
    def names(text):
        return re.findall(r"^(# \w+|[a-z_0-9]+(?=:))", text.decode(), re.MULTILINE)

    ours, theirs = names(client("INFO")), names(valkey.connect()("INFO", "all"))
    assert set(ours) - set(theirs) == {"brisk_version", "redis_mode"}
    assert [name for name in ours if name in theirs] == [
        name for name in dict.fromkeys(theirs) if name in ours]


def test_monitor_shows_commands_quoted_and_secrets_hidden(server, client):
    monitor = server.connect()
    assert monitor("MONITOR") == "OK"
    client.pipeline([["SELECT", 2], ["SET", 'a"\n', b"\xff"], ["AUTH", "default", "secret"],
                     ["CONFIG", "GET", "hz"], ["MULTI"], ["PING"], ["EXEC"]])
    lines = [
        re.fullmatch(r"\d+\.\d{6} \[2 127.0.0.1:\d+\] (.*)", monitor.read())[1] for _ in range(6)
    ]
    assert lines == ['"SELECT" "2"', r'"SET" "a\"\n" "\xff"', '"AUTH" "(redacted)" "(redacted)"',
                     '"MULTI"', '"PING"', '"EXEC"']
