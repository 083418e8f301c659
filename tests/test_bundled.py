"""A failure here means that the algorithms changed. Run `evolab reproduce bundled evolab/bundled --force`."""

import itertools
import re

import pytest

from evolab.bundled import BUNDLED_DIRECTORY, build_bundled_specs, read_bundled_result
from evolab.errors import CancelledError
from evolab.experiments.compare import TABLE_STORE, CompareSpec
from evolab.experiments.context import InMemoryContext
from evolab.experiments.registry import SPEC_CLASSES
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.store import Store
from evolab.readers.data_file import read_uploaded_file
from evolab.readers.results_table import read_results
from evolab.reports.formats.html import render_html_report
from evolab.reports.formats.json_export import iter_raw_rows
from evolab.reports.result import JobResult


@pytest.mark.parametrize(("name", "spec"), build_bundled_specs().items())
def test_bundled_job_id_matches_current_spec(name, spec):
    assert read_bundled_result(name)[0].id == spec.id


def test_bundled_files_total_under_5_mb():
    assert sum(path.stat().st_size for path in BUNDLED_DIRECTORY.glob("*.xz")) < 5e6


def test_bundled_tuning_rerun_gives_same_samples():
    """If this fails, also increment `ALGORITHMS_VERSION`."""
    subjob = read_bundled_result("paper")[1]["repetitions"][0]["tunings"]["rosenbrock-specialist"]
    context, records = InMemoryContext(2), []

    def append_record(_, record):
        records.append(record)
        if len(records) == 150:
            raise CancelledError

    context.append_record = append_record
    with pytest.raises(CancelledError):
        SPEC_CLASSES["tune"](**subjob["spec"]).run(context)
    early_samples = list(
        itertools.takewhile(lambda entry: entry["runs_used"] <= 1500, subjob["result"]["sample"])
    )
    assert len(early_samples) > 20
    for bundled in early_samples:
        record = records[bundled["runs_used"] // 10 - 1]
        assert record["parameters"] == pytest.approx(bundled["parameters"])
        assert sum(record["best"][0]) / 10 == pytest.approx(bundled["estimated"])


def load_results_by_kind():
    tuning, portfolio, payoff = (
        JobResult.from_job(*read_bundled_result(name)) for name in ("paper", "portfolio", "payoff")
    )
    first_repetition = tuning.data["repetitions"][0]
    other_results = [
        tuning.build_subjob_result(first_repetition["tested"]),
        tuning.build_subjob_result(first_repetition["tunings"]["generalist"]),
        portfolio.build_subjob_result(portfolio.data["problems"]["htrap:243"]),
    ]
    other_results += [
        JobResult.from_job(*read_bundled_result(name)) for name in ("race", "review-generalist", "pareto")
    ]
    table = read_results(read_uploaded_file("r.csv", b"problem,a,b\nf,1,2\ng,4,3"))
    compare_job = run_job_to_completion(
        store := Store(), CompareSpec(table=TABLE_STORE.store_arrays("r.csv", table))
    )
    other_results.append(JobResult.from_job(compare_job, store.get_final_result(compare_job)))
    return {result.kind: result for result in [tuning, portfolio, payoff, *other_results]}


@pytest.mark.parametrize("kind", [kind for kind in SPEC_CLASSES if not kind.startswith("own-")])
def test_html_report_each_kind_is_self_contained(kind):
    report = render_html_report(load_results_by_kind()[kind])
    markup = re.sub(r"(<script[^>]*>).*?</script>", r"\1", report, flags=re.DOTALL)
    assert "<table>" in markup
    assert "Plotly.newPlot" in report
    assert not re.search(r"\b(src|href)=", markup)


@pytest.mark.parametrize(
    ("kind", "count"),
    [
        ("run", 35 * 200),
        ("solve", 3 * 30),
        ("portfolio-study", 5 * 3 * 30),
        ("tuning-study", (5 * 55 + 35) * 200),
    ],
)
def test_raw_rows_each_kind_include_all_runs(kind, count):
    rows = list(iter_raw_rows(load_results_by_kind()[kind]))
    assert len(rows) == count
    assert len({tuple(row) for row in rows}) == 1
