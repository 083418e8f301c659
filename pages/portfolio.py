"""Where does the portfolio's time go?"""

import streamlit as st

from evolab.charts import portfolio as charts
from evolab.dashboard import catalogue, components, derived_data, dialogs, job_progress, pickers, url_state
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.forms.solve import show_solve_form, show_standalone_members_form
from evolab.dashboard.forms.studies import show_portfolio_study_form
from evolab.experiments.solve_runs import DETAILED_RUN_COUNT
from evolab.json_types import Json
from evolab.portfolio.labels import get_member_title
from evolab.reports import figures, portfolio, standalone_members
from evolab.reports.persistence import SAVED_SOLVE_KIND
from evolab.reports.portfolio_claims import SHARE_DIFFERENCE_NOTE, check_portfolio_claims
from evolab.reports.result import SOLVE_KINDS, JobResult


def show_timeline(result: JobResult, run: Json, share: float = 1.0) -> None:
    scheduling_note = portfolio.format_scheduling_note(result.data["settings"]["members"])
    note = f"{scheduling_note} Populations keep doubling, so no member needs a size from you. "
    chart = charts.build_timeline_chart(run, result.data["settings"]["clock"], share)
    components.show_chart(
        "Whose turn it is", chart, result.origin, note + portfolio.format_limit_note(result.data)
    )


@st.fragment
def show_replay(result: JobResult, run: Json) -> None:
    timeline_container = st.container()
    percent = url_state.bind_slider("Replay the run", "replay", 0, 100, 100, format="%d%%")
    with timeline_container:
        show_timeline(result, run, percent / 100)


def show_charts(result: JobResult, run: Json) -> None:
    data, origin, clock = result.data, result.origin, result.data["settings"]["clock"]
    time_column, evaluations_column = st.columns(2, gap="large")
    with time_column:
        components.show_chart(
            "Shares of time", charts.build_cumulative_shares_chart(run, clock, "clock_seconds"), origin
        )
    with evaluations_column:
        components.show_chart(
            "Shares of evaluations", charts.build_cumulative_shares_chart(run, clock, "evaluations"), origin
        )
    fitness_column, linkage_column = st.columns(2, gap="large")
    with fitness_column:
        note = (
            "The best mean fitness that any of a member's populations has had. A lone string counts as one."
        )
        components.show_chart(
            "Best average fitness",
            charts.build_best_average_chart(run, clock, data["maximise"], data["optimum"]),
            origin,
            note,
        )
    with linkage_column:
        if run["linkage"]:
            note = "Linkage is which bits belong together. A filled cell marks two bits that the model ties."
            components.show_chart(
                f"The linkage that {get_member_title(run['winner'])} learned",
                charts.build_linkage_chart(run, data["length"]),
                origin,
                note,
            )
        else:
            st.info(
                f"{get_member_title(run['winner'])} took the lead without tying any bits together, so there "
                "is no linkage to draw."
            )


def show_details(result: JobResult, run: Json) -> None:
    if "timeline" in run:
        show_charts(result, run)
    components.show_chart(
        "Shares in total", figures.build_total_shares_figure(result.data, run), result.origin
    )
    components.show_table(portfolio.build_members_table(run), result.origin)
    with st.expander("The best string of this run"):
        st.code(run["solution"], language=None, wrap_lines=True)


def show_overhead(result: JobResult) -> None:
    st.header("What did it cost over its best member?", anchor=False)
    components.show_summary(standalone_members.format_overhead_summary(result.data), key="-alone")
    if "alone" in result.data:
        components.show_table(standalone_members.build_standalone_table(result.data), result.origin)
    elif not result.has_imported_code:
        dialogs.show_dialog_button(
            "Run each member alone",
            lambda: show_standalone_members_form(result.spec),
            icon=":material/play_arrow:",
        )


def show_partial_result(result: JobResult) -> None:
    runs = portfolio.get_detailed_runs(result.data)
    run = next((run for run in runs if run["stop"] in (None, "cancelled")), runs[-1])
    components.show_summary(portfolio.format_runs_summary(result.data))
    if len(result.data["runs"]) > 1:
        st.caption(f"The charts follow run {portfolio.get_run_number(result.data, run)}.")
    show_timeline(result, run)
    show_details(result, run)


def load_result(entry: catalogue.CatalogueEntry) -> JobResult | None:
    """Return the result of a job that is done, or the partial result of one that has stopped."""
    job = entry.job
    if job and job.state != "done" and not job.is_pending and (partial := catalogue.load_result(job)):
        job_progress.show_progress(job)
        return partial
    return job_progress.poll_result(entry, show_partial_result)


def select_run(data: Json) -> Json:
    """Show the menu of runs, in which the best is the default, and return the selected run."""
    runs = data["runs"]
    if len(runs) == 1:
        return runs[0]
    best_number = str(portfolio.get_run_number(data, portfolio.find_best_run(data)))
    labels = {str(number): str(number) for number in range(1, len(runs) + 1)}
    labels[best_number] += " (best)"
    return runs[int(url_state.bind_selectbox("Run", "run", labels, best_number, width=140)) - 1]


st.title("Where does the portfolio's time go?")
headline = st.container()
toolbar = pickers.create_toolbar()
with toolbar:
    entry = pickers.select_entry((*SOLVE_KINDS, "portfolio-study"), "bundled-portfolio")
study = catalogue.get_bundled_result("bundled-portfolio")

if result := load_result(entry):
    with toolbar:
        if result.kind == "portfolio-study":
            study, subjobs = result, result.data["problems"]
            result = derived_data.get_subjob_result(
                study,
                subjobs[
                    url_state.bind_selectbox("Problem", "problem", list(subjobs), "trap5:150", width=150)
                ],
            )
        run = select_run(result.data)
    with headline:
        components.show_summary(portfolio.format_selected_run(result.data, run))
    if "timeline" in run:
        show_replay(result, run)
    else:
        st.caption(
            f"This run has no timeline: a job stores those of its first {DETAILED_RUN_COUNT} runs and its best."
        )
    show_details(result, run)
    if len(run["members"]) > 1 and result.kind != SAVED_SOLVE_KIND:
        show_overhead(result)
    if len(result.data["runs"]) > 1:
        st.header("All the runs", anchor=False)
        components.show_summary(compute_cached(portfolio.format_runs_summary, result), key="-runs")
        components.show_table(compute_cached(portfolio.build_runs_table, result), result.origin)
    components.show_provenance(result)

if result and portfolio.get_published_rows(result.data["problem"]):
    st.header("Beside the paper", anchor=False)
    components.show_table(compute_cached(portfolio.build_table_1, study), study.origin, published=True)
    components.show_claims("The paper's claims", compute_cached(check_portfolio_claims, study), study.origin)
    st.caption(SHARE_DIFFERENCE_NOTE)
    dialogs.show_dialog_button("Rerun the study", show_portfolio_study_form)

with toolbar:
    dialogs.show_dialog_button("New run", show_solve_form, type="primary")
