"""Fuzz targets for dashboard pages: query parameters and uploaded tables."""

import logging
from pathlib import Path
from urllib.parse import parse_qsl

from streamlit.testing.v1 import AppTest

from evolab.dashboard.router import get_script_path
from evolab.errors import InputError
from evolab.jobs.runner import run_job_to_completion
from evolab.jobs.store import Store
from tests.fuzz.data_files import TABLE_KEYWORDS, TABLE_SAMPLES, build_compare_spec
from tests.fuzz.harness import FuzzTarget
from tests.fuzz.mutation import build_text_target, encode_text, mutate_text

_LINKS = [
    "playground?problem=sphere&suite=shifted&preset=generalist&population_size=20&mutation_rate=0.013",
    "playground?offspring_size=3&crossover_points=2&crossover_rate=0.5&tournament_size=4&protocol=paper",
    "start?tuning_study=bundled-textbook&portfolio_study=bundled-portfolio&protocol=paper",
    "tune?job=bundled-tuning&replay=40&protocol=paper",
    "tune?job=bundled-race&problem=sphere",
    "parameters?job=bundled-paper&seed=1&tuning=generalist&problem=ackley",
    "specialists?job=bundled-shifted&seed=0&weight-sphere=3&weight-ackley=0&tunings=a|b",
    "specialists?job=bundled-pareto&weight-sphere=10&weight-rastrigin=0",
    "compare?job=bundled-paper-tuned&problem=sphere&settings=generalist|common-wisdom&baseline=generalist&target=1",
    "compare?job=bundled-payoff&race=rastrigin&goal=optimum",
    "portfolio?job=bundled-portfolio&problem=trap5:150&run=2&replay=50",
    "jobs?job=0123456789ab",
]
_PARSED_LINKS = [(link.partition("?")[0], parse_qsl(link.partition("?")[2])) for link in _LINKS]
_ALL_QUERY_PARAMETERS = [pair for _, pairs in _PARSED_LINKS for pair in pairs]


def _generate_link(rng):
    """Return a page and its query parameters, one or two of which are mutated or belong to another page."""
    page, pairs = rng.choice(_PARSED_LINKS)
    values = dict(pairs)
    for _ in range(rng.randint(1, 2)):
        if rng.random() < 0.5:
            values.update([rng.choice(_ALL_QUERY_PARAMETERS)])
        else:
            name = rng.choice(list(values))
            text = mutate_text(rng, [values[name]], " ".join(value for _, value in _ALL_QUERY_PARAMETERS))
            values[name] = encode_text(text).decode(errors="replace")
    return page, values


def _check_link(case, _):
    """Render the page of `case`. A warning or error, as for a fallback to a default, counts as a rejection."""
    logging.disable(logging.ERROR)  # Streamlit also logs the errors that the page shows.
    page, values = case
    app = AppTest.from_file(Path(__file__).parents[2] / "app.py", default_timeout=900)
    app.switch_page(get_script_path(page))
    app.query_params = values
    app.run()
    assert not app.exception, "\n".join([*app.exception[0].stack_trace[-2:], app.exception[0].message])
    assert app.title, "No page was drawn."
    if alerts := [*app.error, *app.warning]:
        raise InputError(alerts[0].value)


def _check_table_page(text, directory):
    job = run_job_to_completion(Store(), build_compare_spec(encode_text(text)))
    _check_link(("compare", {"job": job.id}), directory)


FUZZ_TARGETS = {
    "links": FuzzTarget(_generate_link, _check_link, _PARSED_LINKS[0]),
    "tables-drawn": build_text_target(TABLE_SAMPLES, _check_table_page, TABLE_KEYWORDS),
}
