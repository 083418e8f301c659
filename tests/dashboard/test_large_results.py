"""The pages on results ten times the typical size."""

import json

import pytest

import evolab
from evolab.dashboard import catalogue
from evolab.experiments.run import RunSpec
from evolab.jobs.runner import run_job_to_completion
from evolab.problems.options import ProblemOptions
from evolab.reports.comparison import Comparison
from evolab.reports.figures import build_matrix_figure
from tests.dashboard.test_pages import get_chart_specs, open_page

PROBLEMS = [f"onemax:{bits}" for bits in range(2, 202)]
SPACE = {f"x{index}": (0.0, 1.0) for index in range(50)}


def compute_cost(values, problem, seed):
    return (values["x49"] - 0.3) ** 2 + len(problem) * (seed % 7) / 1e4


def get_payload_size(app):
    return sum(map(len, get_chart_specs(app))) + sum(len(html.proto.body) for html in app.get("html"))


def get_charted_parameters(app):
    return [chart.proto.alt for chart in app.get("plotly_chart") if chart.proto.alt in SPACE]


def test_parameters_page_with_50_parameters_charts_top_ranked_or_selected():
    job = evolab.tune(compute_cost, SPACE, problems=["a"], tuner="revac", budget=400, repeats=1).save()
    app = open_page("parameters", job=job)
    assert (len(get_charted_parameters(app)), get_charted_parameters(app)[0]) == (12, "x49")
    assert get_payload_size(app) < 5e5
    assert get_charted_parameters(open_page("parameters", job=job, parameters="x30|x31")) == ["x30", "x31"]


@pytest.mark.parametrize(("problem_count", "tick_count", "is_annotated"), [(20, 20, True), (200, 20, False)])
def test_matrix_with_many_problems_omits_annotations_and_limits_ticks(
    store, problem_count, tick_count, is_annotated
):
    options, settings = ProblemOptions(evaluations=20), ["common-wisdom", "population_size=9"]
    job = run_job_to_completion(
        store, RunSpec(problems=PROBLEMS[:problem_count], options=options, settings=settings, runs=2)
    )
    figure = json.loads(
        build_matrix_figure(Comparison(catalogue.load_result(job).data), {}).to_figure().to_json()
    )
    assert len(figure["layout"]["xaxis"]["ticktext"]) == tick_count
    assert ("texttemplate" in figure["data"][0]) == is_annotated
    assert get_payload_size(open_page("compare", job=job.id)) < 2e5
