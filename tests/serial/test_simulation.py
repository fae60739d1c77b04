"""The cluster's state machine in the seeded simulator of tests/simulation/."""
import re
import subprocess

import pytest

from tests.support.servers import BRISK

SIMULATOR = BRISK.with_name("brisk-simulator")


def simulate(*options, status=0):
    result = subprocess.run([SIMULATOR, *map(str, options)], capture_output=True, text=True)
    assert result.returncode == status, result.stdout + result.stderr
    return result.stdout


def test_small_clusters_come_through_faults():
    elections = re.findall(r"elections=(\d+)", simulate("--seeds", 20))
    assert len(elections) == 20 and sum(map(int, elections)) > 20


def test_a_larger_cluster_comes_through_faults():
    assert "nodes=36 " in simulate("--nodes", 36)


def test_a_seed_replays_exactly():
    """Also when traced, after other seeds, and with another secret for the tables' hashes."""
    first, second = (line.partition(": ")[2] for line in simulate("--seeds", 2).splitlines())
    trace = simulate("--seed", 2, "--trace")
    assert first != second and trace.endswith(second + "\n")
    assert "Elected in epoch" in trace and trace == simulate("--seed", 2, "--trace")


@pytest.mark.parametrize("plant, seed, verdict", [
    ("unsaved-vote", 9, "voted twice in epoch"),
    ("forgotten-vote", 1, "voted twice in epoch"),
    ("forged-votes", 2, "both won slot"),
    ("no-candidate", 4, "after the loss of a minority"),
])
def test_a_planted_bug_is_caught(plant, seed, verdict):
    """A change to the state machine can change a seed's story. `--plant` with `--seeds 1000` then
    finds another."""
    simulate("--seed", seed)
    assert re.match(f"seed {seed}: FAILED: .*{verdict}",
                    simulate("--seed", seed, "--plant", plant, status=1))


def test_a_dead_primary_is_replaced_soon_after_the_node_timeout():
    """The time is simulated, and so the same on any machine."""
    figures = dict(re.findall(r"(\w+)=([\d.]+)", simulate("--measure", "--nodes", 10)))
    assert 15 < float(figures["failover"]) < 16 and 0 < float(figures["manual"]) < 1
