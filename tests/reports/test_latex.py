"""Tests of LaTeX export from the CLI and from Python. The tables are compiled if pdflatex is installed."""

import re
import shutil
import subprocess

import pytest

import evolab
from evolab.bundled import read_bundled_result
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.registry import build_report_content
from evolab.reports.result import JobResult
from evolab.reports.table import Table
from tests.commands import invoke_command
from tests.test_docs import DOCUMENT_TEXTS, ROOT

LONG_TABLE = Table("Long", [{"run": run, "σ": run / 7} for run in range(700)])
WIDE_TABLE = Table(
    "Wide", [{"setting": name} | {f"problem_{index}": index / 7 for index in range(30)} for name in "ab"]
)


@pytest.fixture
def tuning_result():
    return evolab.tune(
        lambda setting, problem, seed: setting["σ_0"] + seed % 7 / 100,
        {"σ_0": (0.0, 1.0)},
        problems=["a&b", "100%"],
        budget=60,
        start={"usual": {"σ_0": 0.9}},
    )


def test_latex_export_from_python_and_cli_is_identical(tuning_result, tmp_path):
    assert (
        invoke_command(f"jobs show {tuning_result.save()} --latex '{tmp_path / 'tables.tex'}'").exit_code == 0
    )
    assert (tmp_path / "tables.tex").read_text(encoding="utf-8") == tuning_result.latex()
    assert r"$\sigma$\_0 & " in tuning_result.latex("The tuned setting")
    single_table = tuning_result.latex("The winner on each problem")
    assert single_table.count(r"\begin{table}") == 1
    assert r"validated & standard error & usual & its standard error \\" in single_table
    with pytest.raises(evolab.InputError, match="Choose from: The tuned setting"):
        tuning_result.latex("winner")


def test_latex_table_split_across_floats_keeps_every_cell_and_one_label():
    assert re.findall(r"^ +(\d+) &", render_tables_latex(LONG_TABLE), re.MULTILINE) == [
        str(run) for run in range(700)
    ]
    wide_latex = render_tables_latex(WIDE_TABLE)
    assert re.findall(r"problem\\_(\d+)", wide_latex) == [str(index) for index in range(30)]
    assert (
        wide_latex.count("setting &") == wide_latex.count(r"\begin{table}") > wide_latex.count(r"\label") == 1
    )


@pytest.mark.skipif(not shutil.which("pdflatex"), reason="It needs pdflatex.")
def test_latex_example_in_docs_compiles_without_overflow(tuning_result, tmp_path):
    studies = [
        build_report_content(JobResult.from_job(*read_bundled_result(name))).tables
        for name in ("textbook", "portfolio")
    ]
    (tmp_path / "tables.tex").write_text(
        tuning_result.latex() + render_tables_latex(*studies[0], *studies[1], WIDE_TABLE, LONG_TABLE),
        encoding="utf-8",
    )
    paper = re.search(r"```latex\n(.*?)```", DOCUMENT_TEXTS[ROOT / "docs" / "commands.md"], re.DOTALL)[1]
    (tmp_path / "paper.tex").write_text(paper)
    command = ["pdflatex", "-draftmode", "-halt-on-error", "-interaction=nonstopmode", "paper.tex"]
    process = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, errors="replace")
    assert process.returncode == 0, process.stdout
    assert not re.findall(r"Overfull.*|Float too large.*", process.stdout)
    assert "{tab:the-tuned-setting}" in (tmp_path / "paper.aux").read_text()
