"""The arithmetic behind the benchmark's summary and verdicts, and its plan of rows."""
import pytest

from bench import latency, report, results, throughput
from bench.render import deployed_workloads, workloads

CONDITIONS = results.Conditions(machine="a machine", commit="abc", options="--rounds 1")


@pytest.fixture
def run_with(tmp_path, monkeypatch):
    monkeypatch.setattr(results, "FILE", tmp_path / "bench.json")

    def run(ratios, fresh=False):
        kept = results.Results(CONDITIONS, fresh)
        for row, ratio in ratios.items():
            kept.add("throughput", 1, throughput.HEADER, [row, f"{ratio}x"])
        return kept

    return run


def test_a_family_has_one_vote_however_many_rows(run_with):
    page = report.page(run_with({"hexpire-5/p10": 9, "hgetex-5/p10": 9, "hsetex-5/p10": 9,
                                 "get-16/p10": 1, "production-get-16/p10": 50}))
    assert "| Every family, pipelined | 4 | 3.00x | 9.00x | 1.00x, get-16/p10 |" in page
    assert page.index("| Production set-up, pipelined | 1 | 50.00x") < page.index("| Every family")
    assert "## Latency" not in page and "{" not in page


def test_runs_add_up_and_the_later_figure_counts(run_with):
    def ratios(kept):
        return {score.row: score.ratio for score in report.scores(kept)}

    run_with({"get-16/p1": 3, "set-16/p1": 2})
    assert ratios(run_with({"get-16/p1": 1})) == {"get-16/p1": 1, "set-16/p1": 2}
    assert ratios(run_with({"hello/p1": 4}, fresh=True)) == {"hello/p1": 4}


def test_a_verdict_needs_enough_rounds_won():
    def winning(rounds):
        return latency.estimate_median([0.5] * rounds + [2] * (40 - rounds))

    # Of 40 tosses, 27 or more heads come 1.9% of the time, and 26 or more 4.0%.
    assert latency.verdict([winning(27), winning(40)]) == "better"
    assert latency.verdict([winning(26), winning(40)]) == "not distinguishable"
    assert latency.verdict([winning(14), winning(40)]) == "not distinguishable"
    assert latency.verdict([winning(13), winning(40)]) == "worse"


@pytest.mark.parametrize("replica", [False, True])
def test_every_row_runs_once_and_none_on_data_that_another_has_altered(replica):
    sittings = list(throughput.sittings(throughput.Plan(1, 1, 1, True, lambda row: True), replica))
    assert sorted(row.name for rows in sittings for row in rows) == sorted(
        row for name, workload in {**workloads(), **deployed_workloads()}.items()
        for row in throughput.rows_of(name, workload, replica))
    assert not [row.name for rows in sittings for row in rows
                if throughput.alters_data(row.workload) and row.workload is not rows[-1].workload]
