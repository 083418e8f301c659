"""Page components: summaries, charts, tables and claims, labelled with their origin."""

from collections.abc import Callable
from typing import Any

import streamlit as st

from evolab.charts.chart import Chart
from evolab.dashboard import catalogue
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.reports.claim import Claim, build_claims_table
from evolab.reports.comparison import Verdict
from evolab.reports.evidence import load_evidence
from evolab.reports.formats.latex import render_tables_latex
from evolab.reports.formats.runs_csv import format_runs_csv
from evolab.reports.registry import JOURNALLED_KINDS
from evolab.reports.result import ORIGIN_BUNDLED, ORIGIN_COMPUTED, ORIGIN_IMPORTED, JobResult
from evolab.reports.table import Table, slugify_title
lazy from evolab.reports.formats.html import render_html_report

_MAX_EXPANDED_ROWS, _MAX_ROWS, _MAX_CELLS = 14, 300, 4_000
_LONG_COMMAND_LENGTH = 1_200
_ORIGIN_COLOURS = {ORIGIN_BUNDLED: "gray", ORIGIN_COMPUTED: "blue", ORIGIN_IMPORTED: "orange"}
_VERDICT_BADGES = {
    Verdict.HOLDS: ":green-badge[:material/check: holds]",
    Verdict.FAILS: ":red-badge[:material/close: does not hold]",
    Verdict.UNDECIDED: ":orange-badge[:material/question_mark: undecided]",
}


def show_summary(text: str, key: str = "") -> None:
    st.container(key=f"answer{key}").markdown(escape_markdown(text))


def show_chart(
    title: str, figure: Chart, origin: str, note: str = "", published: bool = False, wide: bool = False
) -> None:
    """Show `figure` with a heading and a toolbar that saves it as SVG.

    `published` adds a badge for a chart that includes a paper's data. `wide` makes it scroll on narrow screens.
    """
    st.markdown(_format_heading(title, origin, published))
    config = {
        "displayModeBar": True,
        "displaylogo": False,
        "modeBarButtons": [["toImage"]],
        "toImageButtonOptions": {"format": "svg", "filename": slugify_title(title)},
    }
    container = st.container(key=f"wide-{title}") if wide else st
    container.plotly_chart(figure.to_unvalidated_figure(), config=config, key=f"chart-{title}", alt=title)
    if note:
        st.caption(escape_markdown(note))


def show_table(table: Table, origin: str, published: bool = False, collapsed: bool | None = None) -> None:
    """Show `table` with download buttons. If `collapsed` is None, collapse it above `_MAX_EXPANDED_ROWS` rows."""
    if collapsed is None:
        collapsed = len(table.rows) > _MAX_EXPANDED_ROWS
    with (
        st.expander(escape_markdown(f"{table.title} ({len(table.rows):,} rows)"))
        if collapsed
        else st.container()
    ):
        _show_table_heading(table, origin, published)
        rows = table.rows[: min(_MAX_ROWS, _MAX_EXPANDED_ROWS + _MAX_CELLS // len(table.columns))]
        st.html(f'<div class="evolab-table" tabindex="0">{table._replace(rows=rows).to_html()}</div>')
        truncation_note = (
            f" The downloads hold all {len(table.rows):,} rows." if len(table.rows) > len(rows) else ""
        )
        if table.note or truncation_note:
            st.caption(escape_markdown(table.note + truncation_note))


def show_claims(title: str, claims: list[Claim], origin: str, remarks: list[str] | None = None) -> None:
    _show_table_heading(build_claims_table(claims)._replace(title=title), origin, False)
    for claim, remark in zip(claims, remarks or [""] * len(claims), strict=True):
        with st.container(gap=None):
            st.markdown(f"{_VERDICT_BADGES[claim.verdict]} {escape_markdown(claim.text)}")
            st.caption(escape_markdown(f"{claim.evidence} {remark}"))


def show_provenance(result: JobResult, title: str = "Repeat or save this result") -> None:
    """Show the command that reproduces `result`, and its download buttons."""
    store = catalogue.get_store()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(_format_heading(title, result.origin, False), width="content")
        # Bundled tunings omit their runs, which are too large for the package.
        if (job := catalogue.find_finished_job(result)) or result.kind not in JOURNALLED_KINDS:
            journal = (lambda: store.iter_journal(job)) if job else tuple
            _show_download_button(
                "Raw runs (CSV)",
                lambda: format_runs_csv(result, journal()),
                f"evolab-{result.id}.csv",
                title,
            )
        _show_download_button(
            "Report (HTML)",
            lambda: render_html_report(load_evidence(store, result)),
            f"evolab-{result.id}.html",
            title,
        )
    height: Any = 120 if len(result.command) > _LONG_COMMAND_LENGTH else "content"
    st.code(result.command, language=None, wrap_lines=True, height=height)


def _show_table_heading(table: Table, origin: str, published: bool) -> None:
    with st.container(horizontal=True, vertical_alignment="center"):
        st.markdown(_format_heading(table.title, origin, published), width="content")
        with st.container(horizontal=True, width="content"):
            _show_download_button("CSV", table.to_csv, f"{slugify_title(table.title)}.csv")
            _show_download_button(
                "LaTeX", lambda: render_tables_latex(table), f"{slugify_title(table.title)}.tex"
            )


def _show_download_button(
    label: str, build_content: Callable[[], str], file_name: str, key_prefix: str = ""
) -> None:
    button_options: dict[str, Any] = {"type": "tertiary", "icon": ":material/download:", "on_click": "ignore"}
    st.download_button(
        label, build_content, file_name, key=f"download-{key_prefix}-{file_name}", **button_options
    )


def _format_heading(title: str, origin: str, published: bool) -> str:
    return f"**{escape_markdown(title)}** :{_ORIGIN_COLOURS[origin]}-badge[{origin}]" + (
        " :violet-badge[published]" if published else ""
    )
