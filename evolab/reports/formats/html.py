"""Export of a result as a self-contained HTML file."""

from html import escape

from evolab.reports.registry import REPORTS, build_report_content, iter_report_charts
from evolab.reports.report import MAX_CHARTED_PROBLEMS
from evolab.reports.result import JobResult
from evolab.reports.table import Table

_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; color: #222 }
section { overflow-x: auto }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
th, td { padding: 0.2rem 0.6rem; border-bottom: 1px solid #ddd; vertical-align: top }
pre { background: #f3f3f6; padding: 0.7rem; white-space: pre-wrap; overflow-wrap: anywhere }
.left { text-align: left } .right { text-align: right } small { color: #555 }
"""
_PLOTLY_CONFIG = {
    "displaylogo": False,
    "modeBarButtons": [["toImage"]],
    "toImageButtonOptions": {"format": "svg"},
}


def render_html_report(result: JobResult) -> str:
    """Return an HTML document with the summary, charts and tables of `result`, and Plotly embedded."""
    summary, tables = build_report_content(result)
    parts = [f"<h1>{escape(result.title)}</h1>", f"<p>{escape(summary)}</p>"]
    parts.append(
        f"<small>Job {result.id}, {result.origin}. To repeat it:</small><pre>{escape(result.command)}</pre>"
    )
    if (problem_count := REPORTS[result.kind].count_chartable_problems(result)) > MAX_CHARTED_PROBLEMS:
        parts.append(
            f"<p>The charts are of the first {MAX_CHARTED_PROBLEMS} of {problem_count:,} problems. The dashboard "
            "draws any.</p>"
        )
    for index, (title, chart) in enumerate(iter_report_charts(result)):
        figure = chart.to_figure().update_layout(template="plotly_white")
        figure_html = figure.to_html(config=_PLOTLY_CONFIG, include_plotlyjs=index == 0, full_html=False)
        parts.append(f"<h2>{escape(title)}</h2>{figure_html}")
    parts += [_render_table_section(table, "h2") for table in tables]
    return (
        '<!doctype html><html lang="en"><head><meta charset="utf-8">'
        f'<meta name="viewport" content="width=device-width"><title>{escape(result.title)}</title>'
        f"<style>{_STYLE}</style></head><body>{''.join(parts)}</body></html>"
    )


def render_html_fragment(result: JobResult) -> str:
    """Return the summary and tables of `result` as unstyled HTML, for a notebook."""
    summary, tables = build_report_content(result)
    sections = "".join(_render_table_section(table, "h4") for table in tables)
    return f'<div class="tex2jax_ignore mathjax_ignore"><p>{escape(summary)}</p>{sections}</div>'


def _render_table_section(table: Table, heading_tag: str) -> str:
    title = f"<{heading_tag}>{escape(table.title)}</{heading_tag}>"
    return f"{title}<section>{table.to_html()}</section><small>{escape(table.note)}</small>"
