"""The examples of docs/extending.md, applied verbatim to a copy of evolab."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]
CHECK_SCRIPT = """
import json
from pathlib import Path

import evolab
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.dashboard.test_pages import get_chart_specs, open_page


def get_form_options(page, button, job):
    app = open_page(page, job=job)
    assert get_chart_specs(app)
    next(widget for widget in app.button if widget.label == button).click().run()
    return {widget.label: widget.options for widget in [*app.selectbox, *app.multiselect]}


assert Path(evolab.__file__).is_relative_to(Path.cwd())
tuned = invoke_json("tune ring:30 --tuner random --budget 100 --evaluations 300")
solved = invoke_json("solve ring:30 --members one_plus_one --clock work")
print(json.dumps({
    "tuned": tuned,
    "solved": solved,
    "help": invoke_command("tune --help").stdout + invoke_command("solve --help").stdout,
    "error": invoke_expecting_input_error("solve rign:30"),
    "tune form": get_form_options("tune", "New tuning", tuned["job"]),
    "solve form": get_form_options("portfolio", "New run", solved["job"]),
}))
"""


def apply_examples(copy):
    page = (ROOT / "docs" / "extending.md").read_text(encoding="utf-8")
    blocks = re.findall(r"```(py|diff)\n# (\S+)\n(.*?)```", page, re.DOTALL)
    assert [kind for kind, *_ in blocks] == ["py", "diff"] * 3
    for kind, name, text in blocks:
        if kind == "diff":
            source, lines = (copy / name).read_text(encoding="utf-8"), text.splitlines()
            before, after = (
                "\n".join(line[1:] for line in lines if line[:1] in prefixes) for prefixes in (" ", " +")
            )
            assert source.count(before) == 1, name
            text = source.replace(before, after)
        (copy / name).write_text(text, encoding="utf-8")


def test_extension_examples_applied_work_in_cli_forms_and_jobs(tmp_path):
    copy = tmp_path.resolve() / "copy"
    for directory in ("docs", "evolab", "pages", "tests"):
        shutil.copytree(ROOT / directory, copy / directory)
    shutil.copy(ROOT / "app.py", copy)
    apply_examples(copy)
    environment = os.environ | {"PYTHONPATH": str(copy), "XDG_CACHE_HOME": str(tmp_path / "cache")}
    process = subprocess.run(
        [sys.executable, "-c", CHECK_SCRIPT], cwd=copy, env=environment, capture_output=True, text=True
    )
    assert process.returncode == 0, process.stderr
    output = json.loads(process.stdout)

    assert (output["tuned"]["tuner"], output["tuned"]["runs_used"]) == ("random", 100)
    assert 15 < output["tuned"]["best"]["validated"] <= 30
    (run,) = output["solved"]["runs"]
    assert (run["best"], run["winner"]) == (30, "one_plus_one") and len(set(run["solution"])) == 1
    assert re.search(r"pareto,\s+random", output["help"]) and "one_plus_one" in output["help"]
    assert "Did you mean ring:50?" in output["error"]
    assert "ring:50" in output["tune form"]["Problem"] and "ring:50" in output["solve form"]["Problem"]
    assert "Random search (random)" in output["tune form"]["Tuner"]
    assert "(1+1) EA" in output["solve form"]["Members"]
