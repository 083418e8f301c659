"""The form for comparing a user's own results."""

from typing import Any

import streamlit as st
from streamlit.typing import UploadedFile

from evolab.dashboard import dialogs, permissions
from evolab.dashboard.forms import fields
from evolab.dashboard.forms.uploads import read_upload, show_uploader, store_upload
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.experiments.compare import TABLE_STORE, CompareSpec, DirectionRequiredError, MixedDirectionsError
from evolab.readers.results_table import read_headings, read_results

_LONG_FORMAT_EXAMPLE = "algorithm,problem,value\nGA,sphere,0.31\nDE,sphere,0.12\nGA,sphere,0.28"
_WIDE_FORMAT_EXAMPLE = "problem,GA,DE\nsphere,0.31,0.12\nsphere,0.28,0.15\nackley,2.10,1.94"
_AUTOMATIC = "automatic"
_DIRECTIONS = {_AUTOMATIC: None, "lower": False, "higher": True}


@dialogs.define_dialog("Compare your own results")
def show_upload_form() -> None:
    long_column, wide_column = st.columns(2)
    long_column.caption("A row for each run:")
    long_column.code(_LONG_FORMAT_EXAMPLE, language=None)
    wide_column.caption("Or a column for each algorithm:")
    wide_column.code(_WIDE_FORMAT_EXAMPLE, language=None)
    help_text = "The problem column may be absent. An empty cell or NA is counted as missing, never as zero."
    file = show_uploader("A CSV or Excel file", help_text)
    direction = st.segmented_control(
        "Better values are",
        list(_DIRECTIONS),
        default=_AUTOMATIC,
        required=True,
        help="Automatic takes the direction from evolab's exports and from a column named direction. Otherwise "
        "lower is better, but a heading such as accuracy needs your choice.",
    )
    table = None if file is None else _read_table(file)
    spec = None
    if table is not None:
        try:
            spec = CompareSpec(table=table, maximise=_DIRECTIONS[direction])
        except DirectionRequiredError as error:
            st.warning(
                escape_markdown(f"{error.reason} Choose above whether lower or higher values are better.")
            )
        except MixedDirectionsError:
            st.warning("This file has both maximised and minimised problems. Choose automatic.")
    if st.button("Compare", type="primary", width="stretch", disabled=spec is None) and spec:
        with st.spinner("Comparing…"):
            fields.start_job(permissions.run_or_submit_job, spec)


def _read_table(file: UploadedFile) -> str | None:
    """Show the column selectors, and return the key of the table that they select."""
    messages, selectors = st.container(), st.container()
    sheet = None
    if not file.name.lower().endswith((".csv", ".tsv", ".txt")):
        sheet = selectors.text_input("Sheet", placeholder="the first with a table") or None
    with messages:
        headings = read_upload(file, "headings", read_headings, sheet)
    if headings is None:
        return None
    left, right = selectors.columns(2)
    common_options: dict[str, Any] = {"options": headings, "placeholder": "automatic"}
    algorithms = left.multiselect(
        "Algorithm columns (`--algorithm`)",
        help="One column of algorithm names, or a column of values for each algorithm.",
        **common_options,
    )
    problems = right.multiselect(
        "Problem columns (`--problem`)", help="Columns that name or describe the problem.", **common_options
    )
    value = left.selectbox(
        "Value column (`--value`)", index=None, help="Of a table with a row for each run.", **common_options
    )
    ignored = right.multiselect("Columns to leave out (`--ignore`)", headings, placeholder="none")
    with messages:
        return store_upload(
            file, "table", TABLE_STORE, read_results, value, sheet, algorithms, problems, ignored
        )
