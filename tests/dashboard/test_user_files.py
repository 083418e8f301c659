"""File uploads, and the problems in a server's manifest."""

import sys

import pytest
from playwright.sync_api import expect

from evolab.experiments.compare import TABLE_STORE, CompareSpec
from evolab.experiments.solve import SolveSpec
from evolab.jobs import queue
from evolab.jobs.runner import run_job_to_completion
from evolab.readers.data_file import read_uploaded_file
from evolab.readers.results_table import read_results
from evolab.user_code import FunctionReference
from tests.dashboard.test_pages import get_chart_specs, get_page_text, open_page

MARKUP_NAMES_CSV = "problem;=1+1;<b>;a_b%;x|www.example.org\n" + "".join(
    f"{problem};{run},5;{run + 20};{run if run else ''};{'' if problem == 'g' else 7}\n"
    for problem in ("<i>f", "g", "h")
    for run in range(12)
)


@pytest.fixture(autouse=True)
def manifest(tmp_path, monkeypatch):
    (tmp_path / "mine.py").write_text("def ones(x): return x.sum()")
    (tmp_path / "a.cnf").write_text("p cnf 2 2\n1 0\n-2 0")
    (tmp_path / "evolab.toml").write_text(
        '[problems.ones]\nfunction = "mine.py:ones"\nbits = 30\ntarget = 30\n[problems.sat]\nfile = "a.cnf"'
    )
    monkeypatch.setenv("EVOLAB_OFFER", str(tmp_path))


@pytest.mark.parametrize(
    ("text", "query_params"),
    [
        (MARKUP_NAMES_CSV, {}),
        (MARKUP_NAMES_CSV, {"problem": "g", "protocol": "paper"}),
        (MARKUP_NAMES_CSV, {"problem": "g", "settings": "x%7Cwww.example.org"}),
        ("algorithm,value\na,1", {}),
        ("problem,a,b,c\nf,1,2,3\ng,1,3,2", {}),
    ],
)
def test_compare_page_with_markup_in_names_renders_them_escaped(store, text, query_params):
    table = TABLE_STORE.store_arrays("r.csv", read_results(read_uploaded_file("r.csv", text.encode())))
    app = open_page("compare", job=run_job_to_completion(store, CompareSpec(table=table)).id, **query_params)
    assert get_chart_specs(app)
    assert not app.warning
    outside_code = "".join(get_page_text(app).split("`")[::2])
    rendered_texts = [outside_code, *get_chart_specs(app), *(html.proto.body for html in app.get("html"))]
    assert not any(
        markup in rendered for rendered in rendered_texts for markup in ("<b>", "<i>", "\\u003cb\\u003e")
    )
    assert "www." not in outside_code


def test_repeat_after_file_change_runs_current_code_on_unused_seed(store, tmp_path, monkeypatch):
    monkeypatch.setattr(sys, "path", list(sys.path))
    monkeypatch.setattr(queue, "submit_job", lambda store, spec, **_: run_job_to_completion(store, spec))
    file = tmp_path / "mine.py"
    for seed in (1, 0, 0):
        run_job_to_completion(
            store,
            SolveSpec(
                problem="mine.py:ones",
                function=FunctionReference.from_text(f"{file}:ones"),
                bits=3,
                seed=seed,
            ),
        )

    def click_repeat():
        return (
            next(button for button in open_page("jobs").button if button.label == "Repeat on a new seed")
            .click()
            .run()
        )

    file.write_text("def ones(x): return 10 * x.sum()")
    assert not click_repeat().exception
    job = store.list_jobs()[0]
    assert (job.spec["seed"], store.get_final_result(job)["runs"][0]["best"]) == (2, 30)
    file.unlink()
    assert "No such file" in click_repeat().error[0].value


def upload_file(page, name, text):
    page.locator("input[type=file]").set_input_files(
        {"name": name, "mimeType": "text/plain", "buffer": text.encode()}
    )


@pytest.mark.slow
def test_forms_with_uploads_and_manifest_problems_submit_jobs(open_link, server, store):
    page = open_link("compare")
    page.get_by_role("button", name="Your results").click()
    upload_file(page, "bad.csv", "a,b\n1,2\n3,oops")
    expect(page.get_by_text("line 3: 'oops' is not a number")).to_be_visible()
    upload_file(page, "r.csv", MARKUP_NAMES_CSV)
    page.get_by_role("dialog").get_by_role("button", name="Compare", exact=True).click()
    expect(page.get_by_text("15 values are missing")).to_be_visible()

    page = open_link("portfolio")
    page.get_by_role("button", name="New run").click()
    page.get_by_text("Your own file").click()
    upload_file(page, "b.wcnf", "h 1 0\n2 -2 0")
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_text("Every clause holds")).to_be_visible()

    page.get_by_role("button", name="New run").click()
    page.get_by_text("One that this server offers").click()
    expect(page.get_by_text("This takes about 10 s")).to_be_visible()
    page.get_by_role("button", name="Start", exact=True).click()
    expect(page.get_by_text("The run reached its target")).to_be_visible()
    assert store.list_jobs()[0].spec["problem"] == "mine.py:ones"
    assert "Traceback" not in server.read_log()
