"""Which setting is best for these problems?"""

import streamlit as st

from evolab.charts.tuning import build_density_chart
from evolab.dashboard import components, dialogs, job_progress, pickers, reviews, url_state
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.forms.tune import show_extend_form, show_race_form, show_tune_form
from evolab.dashboard.markdown_escaping import escape_markdown
from evolab.dashboard.router import get_script_path
from evolab.experiments.cross_evaluation import build_cross_evaluation
from evolab.experiments.registry import EXTENDABLE_SPEC_CLASSES
from evolab.experiments.tune import get_tuned_setting_name
from evolab.published import COMMON_WISDOM
from evolab.reports import race, tuning, user_tuning
from evolab.reports.comparison import Comparison
from evolab.reports.evidence import apply_evidence
from evolab.reports.pairwise_comparison import build_common_wisdom_table
from evolab.reports.parameters import get_tuner_name, has_relevance
from evolab.reports.result import REVIEW_KINDS, TUNING_KINDS, JobResult
from evolab.reports.result_cache import get_or_compute
from evolab.reports.review import format_review_summary
from evolab.reports.table import Table
from evolab.reports.tuning_figures import build_race_figure, build_search_figure, build_validation_figure
from evolab.stats.protocols import ComparisonProtocol
from evolab.tuning.registry import TUNERS


def show_search(result: JobResult) -> None:
    traits = TUNERS[get_tuner_name(result.data)].traits
    note = f"{traits.title}. {traits.description} The best estimates are partly luck, so the winner is run afresh."
    components.show_chart("The search", compute_cached(build_search_figure, result), result.origin, note)


def show_densities(result: JobResult, frame: int) -> None:
    relevance_note = " A density narrows only if its parameter matters." if has_relevance(result.data) else ""
    runs = result.data["frames"][frame]["runs_used"]
    note = f"After {runs:,} runs. It starts out looking everywhere, as the dotted line shows.{relevance_note}"
    components.show_chart(
        "Where the tuner looks for each parameter",
        compute_cached(build_density_chart, result, frame),
        result.origin,
        note,
    )


def show_partial_result(result: JobResult) -> None:
    components.show_summary(
        tuning.format_tuning_summary(result.data) + user_tuning.format_total_failures(result.data)
    )
    search, densities = st.columns([3, 2], gap="large")
    with search:
        show_search(result)
    with densities:
        show_densities(result, -1)


@st.fragment
def show_replay(result: JobResult) -> None:
    percent = url_state.bind_slider("Replay the search", "replay", 0, 100, 100, format="%d%%")
    show_densities(result, round(percent / 100 * (len(result.data["frames"]) - 1)))


def poll_cross_evaluation(result: JobResult) -> JobResult | None:
    """Return the test runs of a built-in tuning's best setting and common wisdom, or None until they finish."""
    if tuning.is_user_target(result.data):
        return None
    if entry.test_result or entry.job is None:
        return entry.test_result
    return job_progress.poll_auxiliary_job(
        build_cross_evaluation({result.id: (result.spec, result.data)}).spec
    )


def build_other_problems_table(
    test_result: JobResult, tuned_problems: tuple[str, ...], protocol: ComparisonProtocol
) -> Table | None:
    """Build the table against common wisdom on the problems outside `tuned_problems`, or return None if none.

    The headline already covers `tuned_problems`.
    """
    if not (other_problems := [name for name in test_result.data["problems"] if name not in tuned_problems]):
        return None
    comparison = Comparison(
        test_result.data, protocol, [COMMON_WISDOM, get_tuned_setting_name(tuned_problems)], other_problems
    )
    return build_common_wisdom_table(comparison, ())._replace(title="Against common wisdom on other problems")


def show_tuning(stored: JobResult) -> None:
    problems, overview = tuple(stored.data["problems"]), st.container()
    test_result = poll_cross_evaluation(stored)
    if test_result and (
        table := get_or_compute(build_other_problems_table, test_result, problems, pickers.select_protocol())
    ):
        components.show_table(table, test_result.origin)
    if review := reviews.poll_review(stored):
        reviews.show_budget_curve(review, reviews.select_problem(problems))
    result = get_or_compute(apply_evidence, stored, review, test_result)
    data = result.data
    with headline:
        components.show_summary(
            tuning.format_tuning_summary(data) + user_tuning.format_user_tuning_summary(data)
        )
        for note in data.get("notes", ()):
            st.caption(escape_markdown(note))
    with overview:
        show_search(result)
        if data.get("front"):
            query_params = {"job": st.query_params.get("job", result.id)}
            st.page_link(
                get_script_path("specialists"),
                label="Move along its front",
                icon=":material/east:",
                query_params=query_params,
            )
        components.show_table(compute_cached(tuning.build_best_setting_table, result), result.origin)
        if len(problems) > 1:
            components.show_table(compute_cached(tuning.build_problems_table, result), result.origin)
        for table in user_tuning.build_user_tuning_tables(data):
            components.show_table(table, result.origin)
    st.header("How was it found?", anchor="found")
    densities, validation = st.columns(2, gap="large")
    with densities:
        show_replay(result)
    with validation:
        note = f"To validate a setting is to run it again on new seeds. {tuning.format_validation_note(data)}"
        components.show_chart(
            "Estimated against validated", build_validation_figure(data), result.origin, note
        )
    if data["plan"]["choosing"]:
        components.show_table(tuning.build_finalists_table(data), result.origin)
    if result.kind in EXTENDABLE_SPEC_CLASSES and result.is_current and not result.has_imported_code:
        with toolbar:
            dialogs.show_dialog_button(
                "Give it more runs", lambda: show_extend_form(stored), icon=":material/more_time:"
            )
    components.show_provenance(result)


def show_review(result: JobResult) -> None:
    with headline:
        components.show_summary(format_review_summary(result.data))
    problem = reviews.select_problem(result.data["problems"])
    reviews.show_budget_curve(result, problem)
    reviews.show_ablation(result, problem)
    components.show_provenance(result)


def show_race(result: JobResult) -> None:
    with headline:
        components.show_summary(race.format_race_summary(result.data, result.spec))
    note = (
        "The setting that each tuner would have returned after so many runs, scored on fresh seeds. A point is the "
        "mean over the tuning seeds, ± one standard error."
    )
    components.show_chart(
        "The race",
        build_race_figure(result.data, reviews.select_problem(result.data["problems"])),
        result.origin,
        note,
    )
    components.show_table(race.build_race_table(result.data, result.spec), result.origin)
    st.caption(
        "\n\n".join(
            f"**{name}**: {TUNERS[name].traits.title}. {TUNERS[name].traits.description}"
            for name in result.data["tuners"]
        )
    )
    components.show_provenance(result)


st.title("Which setting is best for these problems?")
headline = st.container()
toolbar = pickers.create_toolbar()
VIEWS = (
    dict.fromkeys(TUNING_KINDS, show_tuning)
    | dict.fromkeys(REVIEW_KINDS, show_review)
    | dict.fromkeys(("race", "own-race"), show_race)
)
with toolbar:
    entry = pickers.select_entry(tuple(VIEWS), "bundled-tuning")
    dialogs.show_dialog_button("New tuning", show_tune_form, type="primary")
    dialogs.show_dialog_button("Race tuners", show_race_form, icon=":material/sports_score:")

if finished_result := job_progress.poll_result(entry, show_partial_result):
    VIEWS[finished_result.kind](finished_result)
