"""Keys and stalls in the metrics, and the dashboard and alert rules against what is served."""
import collections
import json
import re

from tests.integration.test_metrics import scrape
from tests.support.cluster import start_node
from tests.support.servers import ROOT, free_port, wait_until

FOLDER = ROOT / "packaging/monitoring"
PROMETHEUS_ADDS = {"job", "instance"}


def start(new_server, **settings):
    return new_server(io_threads=2, metrics_port=free_port(), hotkeys_window_seconds=3600,
                      **settings).start()


def series(server, *metrics):
    return {name: value for name, value in scrape(server.settings["metrics_port"]).items()
            if name.startswith(metrics)}


def test_key_names_need_a_setting_and_are_escaped_and_few(new_server):
    server = start(new_server)
    client, name = server.connect(), b'se"cret\\\n\xff' + b"n" * 200
    client.pipeline([["SET", f"secret:{i}", "x"] for i in range(10)])
    client.pipeline([["MSET", name, "x" * 9000]] * 200)
    assert "cret" not in str(series(server, "redis_")) + str(client("INFO", "everything"))
    levels = series(server, "redis_hottest_key_qps", "redis_biggest_key_bytes")
    assert levels["redis_hottest_key_qps"] > 0
    assert levels["redis_biggest_key_bytes"] == client("MEMORY", "USAGE", name)

    assert "between 0 and 16" in client("CONFIG", "SET", "metrics-key-names", 17)
    client("CONFIG", "SET", "metrics-key-names", 3)
    labels = r'{db="db0",key="se\"cret\\x5c\\x0a\\xff' + "n" * 118 + '... (82 more bytes)"}'
    for metric in "redis_hot_key_qps", "redis_big_key_bytes":
        named = series(server, metric)
        assert len(named) == 3 and max(named, key=named.get) == metric + labels


def test_names_that_are_alike_once_cut_make_one_series(new_server):
    server = start(new_server, metrics_key_names=16)
    client = server.connect()
    for last, size in ("a", 1000), ("b", 5000):
        client("SET", "n" * 200 + last, "v" * size)
    assert len(series(server, "redis_hot_key_qps")) == 1
    biggest = client("MEMORY", "USAGE", "n" * 200 + "b")
    assert list(series(server, "redis_big_key_bytes").values()) == [biggest]


def test_looking_closes_no_gate(new_server):
    server = start(new_server, metrics_key_names=16)
    client = server.connect()
    client("SET", "key", 1)
    for request in "HOTKEYS GET", "MEMORY TOP", "MEMORY PREFIXES", "LATENCY STALLS", "MEMORY STATS":
        assert isinstance(client(*request.split()), list)
    assert re.findall(r"\w+\|\w+", str(series(server, "redis_gate_closings"))) == ["memory|stats"]


def queries():
    """Each expression, with the text that may name the labels of its result."""
    dashboard = json.loads((FOLDER / "dashboard.json").read_text())
    yield dashboard["templating"]["list"][-1]["query"], ""
    for panel in dashboard["panels"]:
        for target in panel["targets"]:
            yield target["expr"], target["legendFormat"]
    for rule in (FOLDER / "alerts.yml").read_text().split("- alert:")[1:]:
        yield re.search(r"expr:(.*?)\n +(?:for|labels):.*summary:(.*)", rule, re.DOTALL).groups()


def test_the_dashboard_and_the_alerts_name_only_what_is_served(new_server):
    primary = start(new_server, metrics_key_names=1, repl_diskless_sync_delay=0)
    replica, node = start(new_server), start_node(new_server, metrics_port=free_port()).server
    client = primary.connect()
    replica.connect()("REPLICAOF", "127.0.0.1", primary.port)
    client.pipeline([["SET", "key", 1], ["CONFIG", "SET", "maxmemory", 1], ["SET", "key", 2],
                     ["CONFIG", "SET", "maxmemory", 0], ["DEBUG", "SLEEP", 0]])
    wait_until(lambda: "online" in str(series(primary, "redis_connected_slave_lag")))
    served = collections.defaultdict(set)
    for name in (name for server in (primary, replica, node) for name in series(server, "redis_")):
        served[name.split("{")[0]] |= set(re.findall(r'(\w+)="(.*?)"', name))

    checked = set()
    for expression, text in queries():
        metrics = re.findall(r"(redis_\w+)(\{.*?\})?", expression)
        known = set(PROMETHEUS_ADDS)
        for metric, matchers in metrics:
            assert metric in served
            for label, value in re.findall(r'(\w+)="(.*?)"', matchers):
                assert label in PROMETHEUS_ADDS or (label, value) in served[metric], metric
            known |= {label for label, _ in served[metric]}
            checked.add(metric)
        assert set(re.findall(r"\{\{ ?(?:\$labels\.)?(\w+) ?\}\}", text)) <= known, expression
    everything = "".join(path.read_text() for path in FOLDER.iterdir())
    assert checked == set(re.findall(r"redis_\w+", everything))
