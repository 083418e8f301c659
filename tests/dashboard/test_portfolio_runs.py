"""Which runs of a solve job the Portfolio page summarises, opens and offers for download."""

import numpy as np
import pytest

import evolab
from evolab.experiments.solve import SolveSpec
from evolab.jobs.runner import run_job_to_completion
from evolab.portfolio.settings import PortfolioSettings
from tests.dashboard.test_pages import get_chart_specs, get_page_text, open_page


def complete_solve_job(store, run_count):
    settings = PortfolioSettings(clock="work", max_evaluations=30)
    job = run_job_to_completion(store, SolveSpec(problem="nk:40", settings=settings, runs=run_count, seed=1))
    return job, store.get_final_result(job)["runs"]


def test_portfolio_page_with_50_runs_leads_with_the_best_and_opens_any(store):
    job, runs = complete_solve_job(store, 50)
    best = max(runs, key=lambda run: run["best"])
    app = open_page("portfolio", job=job.id)
    assert f"The best of 50 runs is run {runs.index(best) + 1}," in get_page_text(app)
    assert best["solution"] in [code.value for code in app.code]
    app = open_page("portfolio", job=job.id, run="50")
    assert runs[49]["solution"] in [code.value for code in app.code]
    assert get_chart_specs(app)
    assert not app.warning


@pytest.mark.parametrize("state", ["cancelled", "failed"])
def test_portfolio_page_of_a_stopped_job_shows_its_runs_and_downloads(store, state):
    job, _ = complete_solve_job(store, 4)
    with store.edit_job(job.id) as stored:
        stored.state = state
    app = open_page("portfolio", job=job.id)
    assert "The best of 4 runs" in get_page_text(app)
    assert "Raw runs (CSV)" in [button.proto.label for button in app.get("download_button")]


def test_portfolio_page_of_a_noisy_result_states_the_estimate():
    random = np.random.default_rng(0)
    result = evolab.solve(lambda bits: bits.sum() + random.normal(0, 3), 20, max_evaluations=500, runs=2)
    app = open_page("portfolio", job=result.save())
    assert "The fitness is noisy" in get_page_text(app)
    assert "UMDA" in get_chart_specs(app)[0]
