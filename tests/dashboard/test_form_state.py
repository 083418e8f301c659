"""A form retains the user's edits when other fields change."""

from unittest import mock

from evolab.experiments.tune import DEFAULT_BUDGET_PER_PROBLEM, TuneSpec
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.published import FUNCTIONS
from tests.dashboard.test_jobs_page import click_button
from tests.dashboard.test_pages import open_page


def find_widget(app, kind, label):
    """The last match, since the dialog is drawn after the page's own pickers."""
    return [widget for widget in app.get(kind) if widget.label == label][-1]


def edit_widget(app, kind, label, value):
    find_widget(app, kind, label).set_value(value).run()
    assert not app.exception, app.exception[0].stack_trace


def open_generalist_form():
    app = open_page("jobs")
    click_button(app, "New tuning")
    edit_widget(app, "button_group", "Find", "A generalist")
    return app


def submit_form(app, store):
    with mock.patch.object(queue, "ensure_workers"):
        click_button(app, "Start")
    return store.list_jobs()[0].spec


def test_budget_without_an_edit_follows_the_problem_count():
    app = open_generalist_form()
    edit_widget(app, "multiselect", "Problems", list(FUNCTIONS[:2]))
    assert find_widget(app, "number_input", "Runs in all").value == 2 * DEFAULT_BUDGET_PER_PROBLEM


def test_tuning_form_after_removing_a_problem_submits_the_edits(store):
    app = open_generalist_form()
    edit_widget(app, "number_input", "Runs in all", 3000)
    edit_widget(app, "number_input", f"Weight of {FUNCTIONS[1]}", 4.0)
    edit_widget(app, "number_input", "Hiding seed", 7)
    edit_widget(app, "selectbox", "Tuner", "revac")
    edit_widget(app, "selectbox", "Combine the problems by", "mean")
    edit_widget(app, "text_area", "Starting points", "population_size=50\n\n mutation_rate=0.02 ")
    edit_widget(app, "multiselect", "Problems", list(FUNCTIONS[1:3]))
    for goal in ("A specialist", "A generalist"):
        edit_widget(app, "button_group", "Find", goal)
    spec = submit_form(app, store)
    assert spec["problems"] == list(FUNCTIONS[1:3])
    assert (spec["budget"], spec["tuner"], spec["aggregate"]) == (3000, "revac", "mean")
    assert (spec["weights"], spec["options"]["hide"]) == ([4.0, 1.0], 7)
    assert spec["start"] == ["population_size=50", "mutation_rate=0.02"]


def test_settings_field_when_a_tuning_finishes_retains_its_selection(store):
    app = open_page("compare")
    click_button(app, "New comparison")
    [field] = [widget for widget in app.multiselect if widget.key.startswith("field-Settings")]
    field.set_value(["generalist"]).run()
    run_job_to_completion(store, TuneSpec(problems=["sphere"], budget=100))
    assert app.run().multiselect(field.key).value == ["generalist"]
