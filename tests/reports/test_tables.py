"""Tests of table rendering, Markdown escaping and number formatting."""

import csv
import io

import pytest

from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.formatting import format_duration, format_number, format_p_value, format_truncated_list
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.table import PValue, Table

TABLE = Table(
    "A_b & c",
    [
        {"name": "=1+1", "value": -1 / 3},
        {"name": "<b>a_b%</b>\\x", "value": None},
        {"name": "[1]", "value": 1e-7},
    ],
    "α = 5%",
)


def test_csv_with_floats_and_formula_keeps_precision_and_escapes_formula():
    assert list(csv.reader(io.StringIO(TABLE.to_csv())))[:3] == [
        ["name", "value"],
        ["'=1+1", str(-1 / 3)],
        ["<b>a_b%</b>\\x", ""],
    ]


def test_p_value_when_tiny_is_displayed_as_upper_bound():
    table = Table("Pairs", [{"p": PValue(p_value)} for p_value in (0.0, 2e-300, 1e-7, 0.25)])
    assert table.format_column("p")[1:] == ["< 1e-15", "< 1e-15", "1e-7", "0.25"]
    assert table.to_csv().split()[1:] == ["0.0", "2e-300", "1e-07", "0.25"]
    assert r"\textless{} 1e-15" in render_tables_latex(table)
    assert (format_p_value(0.0), format_p_value(0.0312)) == ("p under 0.001", "p = 0.031")


def test_latex_with_special_characters_is_escaped_booktabs():
    assert [line.strip() for line in render_tables_latex(TABLE).splitlines()] == [
        r"\begin{table}",
        r"\caption{A\_b \& c. $\alpha$ = 5\%}",
        r"\label{tab:a-b-c}",
        r"\smallskip\centering",
        r"\begin{tabular}{lr}",
        r"\toprule",
        r"name & value \\",
        r"\midrule",
        r"=1+1 & -0.3333 \\",
        r"\textless{}b\textgreater{}a\_b\%\textless{}/b\textgreater{}\textbackslash{}x & -- \\",
        r"{[}1{]} & 1e-7 \\",
        r"\bottomrule",
        r"\end{tabular}",
        r"\end{table}",
    ]


def test_latex_with_long_text_wraps_columns():
    assert r"{p{0.44\linewidth}lp{0.44\linewidth}}" in render_tables_latex(
        Table("", [{"a": "word " * 9, "b": "x", "c": "word " * 50}])
    )


def test_html_with_markup_in_cell_escapes_it():
    assert "&lt;b&gt;a_b%" in TABLE.to_html()
    assert "<b>" not in TABLE.to_html()


@pytest.mark.parametrize(
    "text",
    ["![x](http://a/b)", "www.example.org", "http://a", "a@b.org", "$x$", "**b**", "a`b", ":smile:", "<b>"],
)
def test_escape_markdown_with_markup_returns_one_code_span(text):
    assert escape_markdown(text) == "`" + text.replace("`", "'") + "`"


def test_escape_markdown_with_mixed_sentence_quotes_only_markup_words():
    assert escape_markdown("On a@b.org <b>, P3 won [a](b c)") == "On `a@b.org <b>,` P3 won `[a](b` c)"


def test_escape_markdown_with_plain_sentence_adds_no_code_span():
    assert (
        escape_markdown("On trap5:150, mutation_rate is 5 ± 2 (α = 0.1).")
        == r"On trap5:150, mutation\_rate is 5 ± 2 (α = 0.1)."
    )


def test_number_and_duration_formats_across_magnitudes_round_correctly():
    assert [format_number(value) for value in (0, 0.12345, 999.96, 12345.6, 2.3284e-5, -1190.7, None)] == [
        "0",
        "0.1235",
        "1,000",
        "12,346",
        "2.328e-5",
        "-1,191",
        "–",
    ]
    assert [format_duration(seconds) for seconds in (0.0043, 0.0999, 1.94, 89.9, 95, 5399, 30783)] == [
        "4.3 ms",
        "0.10 s",
        "1.9 s",
        "90 s",
        "1.6 min",
        "90 min",
        "8.6 h",
    ]


def test_to_text_with_control_characters_gives_one_aligned_line_per_row():
    table = Table("", [{"name": "a\nb\x1b", "runs": 1000}, {"name": "longer", "runs": 2}])
    assert table.to_text().splitlines() == ["name     runs", "─" * 13, "a b     1,000", "longer      2"]


def test_format_truncated_list_with_many_items_gives_count_and_examples():
    assert format_truncated_list(["a", "b"], "problem") == "a and b"
    assert format_truncated_list(list("abcdefghi"), "problem") == "9 problems, such as a, b and c"
