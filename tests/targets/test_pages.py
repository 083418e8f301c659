"""Dashboard pages for jobs on user targets, tested without a browser."""

import json
import warnings

import pytest

import evolab
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.reports.formats.html import render_html_report
from evolab.reports.links import PAGES_BY_KIND
from evolab.reports.result import JobResult
from tests.dashboard.test_pages import open_page
from tests.processes import wait_until

EDGE_CASE_PARAMETERS = (
    'x "" r (0, 1)\none "" c (only)\nsetting "" o ("<b>", "[a](b)")\nk "" i,log (1, 99) | x > 2'
)


def get_page_text(app):
    return " ".join(element.value for element in (*app.markdown, *app.caption))


def render_job_pages(store, job):
    """Render every page of `job` and return their text. Assert that no chart contains raw markup or NaN."""
    render_html_report(JobResult.from_job(job, store.get_final_result(job)))
    pages = {PAGES_BY_KIND[job.kind], "jobs"} | ({"parameters"} if job.kind != "own-review" else set())
    apps = [open_page(page, job=job.id) for page in sorted(pages)]
    for chart in (chart for app in apps for chart in app.get("plotly_chart")):
        assert "<i>" not in json.dumps(json.loads(chart.proto.spec)) and "NaN" not in chart.proto.spec
    return " ".join(map(get_page_text, apps))


@pytest.mark.slow
def test_pages_study_with_failures_and_markup_names_render(lab, store):
    lab.write_file("parameters.txt", EDGE_CASE_PARAMETERS)
    lab.write_target("assert seed % 9")
    start = """--start '{"<i>": {"x": 1, "one": "only", "setting": "<b>"}}'"""
    study = lab.run_tuning(f"low '<i>' --test setting --specialists --maximize --budget 250 {start}")
    page_text = render_job_pages(store, store.get_job(study["job"]))
    assert all(part in page_text for part in ("own specialist", "x matters most", "runs failed"))
    assert "own specialist" in get_page_text(open_page("specialists"))
    review = lab.run_tuning(f"low --review --budget 30 {start}")
    assert "the gain comes from x" in render_job_pages(store, store.get_job(review["job"]))


def test_pages_constant_cost_report_no_important_parameter(lab, store):
    lab.write_file("parameters.txt", EDGE_CASE_PARAMETERS)
    lab.write_file("bowl.py", "cost = lambda *run: 1")
    review = lab.run_tuning("--budget 100 --tuner revac --review")
    assert "Nothing mattered" in render_job_pages(store, store.get_job(review["tuning"]))
    assert "none to start from" in render_job_pages(store, store.get_job(review["job"]))


def test_pages_saved_pareto_front_render(store):
    def compute_cost(parameters, problem, seed):
        return abs(parameters["x"] - len(problem) / 4) / (seed % 50 > 0)

    with warnings.catch_warnings(action="ignore"):
        space = {"x": (0.0, 1.0), "<i>": [min, max]}
        result = evolab.tune(compute_cost, space, problems=["a", "<i>"], tuner="pareto", budget=610)
    job = store.get_job(result.save())
    assert "validated at" in render_job_pages(store, job)
    assert "on the front" in get_page_text(open_page("specialists", job=job.id))


def test_tune_form_manifest_target_starts_job(lab, store, monkeypatch):
    manifest_entry = 'function = "bowl.py:cost"\nparameters = "parameters.txt"\nproblems = ["low", "high"]'
    lab.write_file("evolab.toml", f"[targets.bowl]\n{manifest_entry}")
    monkeypatch.setenv("EVOLAB_OFFER", str(lab.path))
    monkeypatch.chdir(lab.path.parent)
    app = open_page("tune")
    next(button for button in app.button if button.label == "New tuning").click().run()
    assert app.selectbox[1].options[0] == "bowl" and not app.text_input
    next(field for field in app.number_input if field.label == "Runs in all").set_value(30).run()
    next(field for field in app.number_input if field.label == "Cost of a failed run").set_value(9.5).run()
    next(button for button in app.button if button.label == "Start").click().run()
    wait_until(lambda: store.list_jobs()[0].state == "done")
    assert store.list_jobs()[0].spec["target"]["failure_cost"] == 9.5
    assert (store.list_jobs()[0].title, len(lab.read_calls())) == ("bowl on low, high: 30 runs, seed 0", 30)


def click_repeat_button():
    return (
        next(element for element in open_page("jobs").button if element.label == "Repeat on a new seed")
        .click()
        .run()
    )


def test_repeat_button_after_file_edit_runs_current_files_with_new_seed(lab, store, monkeypatch):
    monkeypatch.setattr(queue, "submit_job", lambda store, spec, **_: run_job_to_completion(store, spec, 1))
    first = lab.run_tuning("low --test high --budget 30 --maximize --timeout 60 --start usual@x=0.9,mode=b")
    lab.invoke_json(f"jobs extend {first['job']} --budget 50 --threads 1")
    lab.write_file("bowl.py", "cost = lambda p, problem, seed: float(open('value').read())")
    lab.write_file("value", "7")
    lab.write_file("parameters.txt", 'x "" r (0.5, 1)\nmode "" c (b)')
    monkeypatch.chdir(lab.path.parent)
    assert not click_repeat_button().exception
    job = store.list_jobs()[0]
    assert job.command == first["command"].replace("--budget 30 --seed 0", "--budget 50 --seed 1")
    assert store.get_final_result(job)["best"]["validated"] == 7
    lab.write_file("parameters.txt", 'x "" r (0, 0.5)\nmode "" c (b)')
    assert "0.9" in click_repeat_button().error[0].value


def test_pages_saved_solve_result_render_without_rerun_buttons(lab, store):
    result = evolab.solve(lambda x: x.sum(), bits=12, target=12, runs=2)
    job = store.get_job(result.save("Mine"))
    assert (job.label, lab.invoke_json(f"jobs show {job.id}")["runs"][0]["best"]) == ("Mine", 12)
    show_result = lab.invoke_command(f"jobs show {job.id} --csv runs.csv --html report.html")
    assert f"Best string: {'1' * 12}" in show_result.stdout
    assert lab.invoke_command(f"jobs resume {job.id}").exit_code == 0
    for page in (PAGES_BY_KIND[job.kind], "jobs", "start"):
        buttons = {button.label for button in open_page(page, job=job.id).button}
        assert not buttons & {"Run each member alone", "Repeat on a new seed"}


def test_solve_result_save_of_existing_job_renames_it(store):
    result = evolab.solve("onemax:8")
    assert (result.save("Eight"), [job.label for job in store.list_jobs()]) == (result.job, ["Eight"])
