"""What does tuning buy, and can you do without it?"""

import streamlit as st

from evolab import published
from evolab.dashboard import components, dialogs, job_progress, pickers
from evolab.dashboard.derived_data import compute_cached
from evolab.dashboard.forms.studies import show_portfolio_study_form, show_tuning_study_form
from evolab.dashboard.router import PAGE_ICONS, get_script_path
from evolab.reports import figures, tuning_study
from evolab.reports.comparison import Verdict
from evolab.reports.portfolio import format_portfolio_study_summary
from evolab.reports.portfolio_claims import check_portfolio_claims
from evolab.reports.result_cache import get_or_compute

NEXT_STEPS = {
    "playground": "Try the six parameters",
    "tune": "Tune them for a problem",
    "specialists": "Specialist or generalist?",
    "portfolio": "Watch the portfolio",
}

st.title("What does tuning buy, and can you do without it?")
headline = st.container()
tuning_chart, portfolio_chart = st.columns(2, gap="large")
with st.container(horizontal=True):
    for page, label in NEXT_STEPS.items():
        st.page_link(get_script_path(page), label=label, icon=PAGE_ICONS[page])
tuning_claims, portfolio_column = st.columns(2, gap="large")
summaries = []

with tuning_claims:
    st.header("Tune them", anchor="claims")
    st.caption(published.TUNING_PAPER)
    entry = pickers.select_entry(("tuning-study",), "bundled-paper", "Study", "tuning_study")
    with pickers.create_toolbar():
        protocol = pickers.select_protocol()
        dialogs.show_dialog_button("Rerun this study", show_tuning_study_form)
    if study := job_progress.poll_result(entry):
        summaries.append(compute_cached(tuning_study.format_gains_summary, study))
        with tuning_chart:
            note = (
                "Common wisdom is the genetic algorithm's textbook setting. A specialist is tuned on one "
                "function, and the generalist on all five. Marks are medians and bars span the tuning seeds. "
                "Sphere's specialist was published as 0."
            )
            components.show_chart(
                "Tuned settings against common wisdom",
                get_or_compute(figures.build_gains_figure, study),
                study.origin,
                note,
                published=True,
            )
        claims_by_seed = list(tuning_study.get_claims_by_seed(study, protocol).values())
        hold_counts = [
            row[Verdict.HOLDS]
            for row in get_or_compute(tuning_study.build_stability_table, study, protocol).rows
        ]
        remarks = [
            f"It holds on {count} of {len(claims_by_seed)} tuning seeds." if len(claims_by_seed) > 1 else ""
            for count in hold_counts
        ]
        components.show_claims(
            "Its claims, on the first tuning seed", claims_by_seed[0], study.origin, remarks
        )
        components.show_provenance(study, "Repeat the tuning study")

with portfolio_column:
    st.header("Do without them", anchor=False)
    st.caption(published.PORTFOLIO_PAPER)
    entry = pickers.select_entry(("portfolio-study",), "bundled-portfolio", "Study", "portfolio_study")
    dialogs.show_dialog_button("Rerun that study", show_portfolio_study_form)
    if study := job_progress.poll_result(entry):
        summaries.append(compute_cached(format_portfolio_study_summary, study))
        with portfolio_chart:
            note = (
                "The portfolio has no parameters: three algorithms, from simple to complex, take turns on the "
                "processor, and one that falls behind a more complex one drops out."
            )
            components.show_chart(
                "Where the portfolio's time goes",
                get_or_compute(figures.build_study_shares_figure, study),
                study.origin,
                note,
                published=True,
            )
        components.show_claims("Its claims", compute_cached(check_portfolio_claims, study), study.origin)
        components.show_provenance(study, "Repeat the portfolio study")

if summaries:
    with headline:
        sentence = "; ".join(summaries)
        components.show_summary(f"{sentence[0].upper()}{sentence[1:]}.")
