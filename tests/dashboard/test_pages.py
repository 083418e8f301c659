"""The pages under Streamlit's `AppTest`, on edge-case results."""

import math
import re
import weakref
from pathlib import Path
from unittest import mock
from urllib.parse import parse_qsl, urlsplit

import pytest
from streamlit.testing.v1 import AppTest

from evolab.bundled import read_bundled_result
from evolab.dashboard import catalogue, heap_trimming
from evolab.dashboard.router import PAGE_ICONS, get_script_path
from evolab.experiments.named_setting import format_setting_text
from evolab.experiments.payoff import PayoffSpec
from evolab.experiments.race import RaceSpec
from evolab.experiments.review import ReviewSpec
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.tune import TuneSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.store import Store
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.options import ProblemOptions
from evolab.published import FUNCTIONS
from evolab.reports.links import PAGES_BY_KIND

ROOT = Path(__file__).parents[2]
SHORT_RUN_OPTIONS = ProblemOptions(evaluations=20)
EDGE_CASE_SPECS = [
    RunSpec(problems=["onemax:1"], options=ProblemOptions(evaluations=1), settings=["common-wisdom"], runs=1),
    RunSpec(
        problems=["onemax:2", "sphere"],
        settings=["generalist", "population_size=2", "a@offspring_size=9"],
        runs=12,
    ),
    RunSpec(
        problems=["ising:9"],
        options=SHORT_RUN_OPTIONS,
        settings=[f"population_size={size}" for size in range(2, 22)],
        runs=2,
    ),
    TuneSpec(problems=["onemax:2"], budget=100),
    TuneSpec(problems=["trap5:10", "ackley"], options=SHORT_RUN_OPTIONS, budget=200, weights=[1, 0]),
    SolveSpec(problem="onemax:1"),
    SolveSpec(problem="rastrigin", settings=PortfolioSettings(max_evaluations=1)),
    SolveSpec(problem="ising:400", settings=PortfolioSettings("hboa", max_evaluations=5000), runs=32),
    TuningStudySpec(budget=95, runs=30, tuning_seeds=2),
    TuneSpec(
        problems=["onemax:2", "sphere"],
        options=SHORT_RUN_OPTIONS,
        tuner="pareto",
        budget=610,
        start="population_size=2,crossover_points=1",
    ),
    TuneSpec(
        problems=["ackley", "sphere"], options=SHORT_RUN_OPTIONS, tuner="frace", budget=150
    ).extend_budget(300),
    TuneSpec(problems=["sphere"], options=SHORT_RUN_OPTIONS, budget=12),
    ReviewSpec(problems=["onemax:2", "sphere"], options=SHORT_RUN_OPTIONS, budget=24),
    RaceSpec(problems=["onemax:2", "sphere"], options=SHORT_RUN_OPTIONS, budget=400, tuning_seeds=2),
    SolveSpec(problem="onemax:20000", alone=True),
    SolveSpec(
        problem="ising:9", settings=PortfolioSettings("paper,default", max_evaluations=999), alone=True
    ),
    PayoffSpec(problems=["onemax:1", "ising:16"], options=SHORT_RUN_OPTIONS, budget=100, runs=1),
    PayoffSpec(problems=["trap5:150"], options=SHORT_RUN_OPTIONS, budget=100, runs=3, max_evaluations=20),
]


def open_page(page, **query_params):
    """Render `page` with `query_params`, run the jobs that it submits, and return the `AppTest`.

    The jobs run in this process, which avoids starting a worker.
    """
    app, store = AppTest.from_file(ROOT / "app.py", default_timeout=120), Store()
    existing_ids = {job.id for job in store.list_pending_jobs()}
    with mock.patch.object(queue, "ensure_workers"):
        app.run().switch_page(get_script_path(page)).run()
        app.query_params = query_params
        app.run()
        while new_jobs := [job for job in store.list_pending_jobs() if job.id not in existing_ids]:
            for job in new_jobs:
                run_job_to_completion(store, job)
            app.run()
    assert not app.exception, app.exception[0].stack_trace
    assert not app.error, app.error[0].value
    assert app.title[0].value == (ROOT / get_script_path(page)).read_text(encoding="utf-8").split('"""')[1]
    return app


def get_chart_specs(app):
    return [chart.proto.spec for chart in app.get("plotly_chart")]


def get_page_text(app):
    return " ".join(element.value for element in [*app.markdown, *app.caption])


def assert_page_rendered(app):
    assert get_chart_specs(app)
    assert not app.warning
    assert not re.search(r"\b(nan|inf|None)\b", get_page_text(app))


@pytest.mark.slow
@pytest.mark.parametrize("spec", EDGE_CASE_SPECS, ids=lambda spec: spec.title)
def test_pages_with_edge_case_result_render_and_release_it_after_eviction(store, spec):
    job = run_job_to_completion(store, spec)
    result_reference = weakref.ref(catalogue.load_result(job))
    for page in (PAGES_BY_KIND[job.kind], *(["parameters"] if "tun" in job.kind else [])):
        assert_page_rendered(open_page(page, job=job.id))
    assert_page_rendered(open_page(PAGES_BY_KIND[job.kind], job=job.id, protocol="paper"))
    assert_page_rendered(open_page("specialists"))
    assert_page_rendered(open_page("jobs", job=job.id))
    catalogue._load_final_result.cache.expire(math.inf)
    heap_trimming.trim_heap()
    assert result_reference() is None


@pytest.mark.parametrize(
    "spec",
    [EDGE_CASE_SPECS[0], EDGE_CASE_SPECS[3], EDGE_CASE_SPECS[5], EDGE_CASE_SPECS[8]],
    ids=lambda spec: spec.kind,
)
def test_page_of_job_cancelled_before_start_offers_resume(store, spec):
    job = queue.cancel_job(store, store.add_job(spec).id)
    app = open_page(PAGES_BY_KIND[job.kind], job=job.id)
    assert "cancelled at 0%" in app.text[0].value
    assert "Resume" in [button.label for button in app.button]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("page", "name", "value"),
    [
        ("start", "tuning_study", "nothing"),
        ("playground", "mutation_rate", "nan"),
        ("playground", "population_size", "1"),
        ("playground", "problem", "onemax:999999"),
        ("tune", "replay", "many"),
        ("parameters", "seed", "99"),
        ("specialists", "job", "tunings"),
        ("specialists", "weight-sphere", "-1"),
        ("compare", "settings", "generalist|nobody"),
        ("compare", "race", "moon"),
        ("portfolio", "run", "0"),
        ("jobs", "job", "abcdef"),
    ],
)
def test_page_with_invalid_query_parameter_warns_and_shows_default(page, name, value):
    app = open_page(page, **{name: value})
    assert ["not here" in warning.value for warning in app.warning] == [True]
    assert get_chart_specs(app) == get_chart_specs(open_page(page))


def test_pareto_view_with_weights_selects_front_point_without_new_jobs(store):
    front = read_bundled_result("pareto")[1]["front"]
    for column, problem in enumerate(FUNCTIONS):
        weights = {f"weight-{name}": str(int(name == problem)) for name in FUNCTIONS}
        best = min(front, key=lambda point: point["problems"][column]["validated"])
        assert open_page("specialists", job="bundled-pareto", **weights).code[0].value == format_setting_text(
            best["parameters"]
        )
    assert not store.list_jobs()


@pytest.mark.slow
def test_parameters_page_with_constant_cost_reports_no_important_parameter(store):
    job = run_job_to_completion(store, TuneSpec(problems=["onemax:2"], budget=100))
    assert "Nothing mattered" in get_page_text(open_page("parameters", job=job.id))


def test_portfolio_replay_at_early_position_omits_later_events():
    """In the bundled study's second run on Trap-5, ECGA eliminates UMDA after 37% of the time."""
    early, complete = (
        get_chart_specs(open_page("portfolio", run="2", replay=percent))[0] for percent in ("5", "100")
    )
    assert ["eliminated by ECGA" in chart for chart in (early, complete)] == [False, True]


def test_payoff_view_when_no_run_reaches_target_reports_it(store):
    app = open_page("compare", job=run_job_to_completion(store, EDGE_CASE_SPECS[-1]).id, goal="optimum")
    assert "there is no telling" in get_page_text(app)
    assert len(get_chart_specs(app)) == 1


def test_portfolio_page_with_bundled_results_states_overhead():
    assert "times its winner's own time, which is what that member takes alone" in get_page_text(
        open_page("portfolio")
    )
    assert "its best member alone, GI-GOMEA" in get_page_text(open_page("portfolio", job="bundled-default"))


def test_compare_page_with_large_job_has_bounded_payload(store):
    spec = RunSpec(
        problems=["sphere"], options=SHORT_RUN_OPTIONS, settings=["common-wisdom", "generalist"], runs=100_000
    )
    app = open_page("compare", job=run_job_to_completion(store, spec).id)
    assert any("100,000" in html.proto.body for html in app.get("html"))
    assert sum(map(len, get_chart_specs(app))) + sum(len(html.proto.body) for html in app.get("html")) < 1e6


def test_jobs_page_with_markup_in_name_and_note_escapes_it(store):
    name = "<img src=x> **=1+1** www.example.org"
    with store.edit_job(run_job_to_completion(store, EDGE_CASE_SPECS[0]).id) as job:
        job.name = job.note = name
    app = open_page("jobs")
    assert "example" not in get_page_text(app)
    assert not any(
        "<img" in content
        for content in [*get_chart_specs(app), *(html.proto.body for html in app.get("html"))]
    )
    assert any("&lt;img src=x&gt; **=1+1**" in html.proto.body for html in app.get("html"))


def test_jobs_page_when_job_is_added_retains_selection(store):
    first = run_job_to_completion(store, EDGE_CASE_SPECS[0])
    app = open_page("jobs")
    second = run_job_to_completion(store, EDGE_CASE_SPECS[1])
    next(button for button in app.button if button.label == "Delete").click().run()
    next(button for button in app.button if button.label == "Move to the bin").click().run()
    assert (store.find_job(first.id), store.find_job(second.id).state) == (None, "done")


def test_specialists_page_with_cancelled_tuning_offers_resume(store):
    job = queue.cancel_job(store, store.add_job(EDGE_CASE_SPECS[3]).id)
    app = open_page("specialists", job="tunings", tunings=job.id)
    assert not app.warning
    assert "Resume" in [button.label for button in app.button]


def test_repeat_button_on_finished_job_uses_next_unused_seed(store):
    run_job_to_completion(store, EDGE_CASE_SPECS[0])
    app = open_page("jobs")
    next(button for button in app.button if button.label == "Repeat on a new seed").click().run()
    assert [job.spec["seed"] for job in store.list_jobs()] == [1, 0]


@pytest.mark.slow
@pytest.mark.parametrize(
    "link",
    re.findall(r"\(http://localhost:8501/(\S*)\)", (ROOT / "docs" / "lesson.md").read_text(encoding="utf-8")),
)
def test_lesson_link_opens_and_binds_every_parameter(link):
    page, query_params = urlsplit(link).path or "start", dict(parse_qsl(urlsplit(link).query))
    assert page in PAGE_ICONS
    app = open_page(page, **query_params)
    assert get_chart_specs(app)
    assert not app.warning
    assert all(f"linked-{name}" in app.session_state for name in query_params), (
        "the page ignores a query parameter"
    )
