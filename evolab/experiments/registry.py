"""The spec class of each job kind."""

from evolab.experiments.compare import CompareSpec
from evolab.experiments.payoff import PayoffSpec
from evolab.experiments.portfolio_study import PortfolioStudySpec
from evolab.experiments.race import RaceSpec
from evolab.experiments.review import ReviewSpec
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.spec import Spec
from evolab.experiments.specialist_study import SpecialistStudySpec
from evolab.experiments.tune import TuneSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.experiments.user_race import UserRaceSpec
from evolab.experiments.user_run import UserRunSpec
from evolab.experiments.user_tune import UserReviewSpec, UserTuneSpec
from evolab.json_types import Json

SPEC_CLASSES: dict[str, type[Spec]] = {
    kind.kind: kind
    for kind in (
        RunSpec,
        CompareSpec,
        TuneSpec,
        ReviewSpec,
        RaceSpec,
        UserTuneSpec,
        UserReviewSpec,
        UserRunSpec,
        UserRaceSpec,
        SpecialistStudySpec,
        SolveSpec,
        PayoffSpec,
        TuningStudySpec,
        PortfolioStudySpec,
    )
}
EXTENDABLE_SPEC_CLASSES: dict[str, type[TuneSpec | UserTuneSpec]] = {
    kind.kind: kind for kind in (TuneSpec, UserTuneSpec)
}


def build_review_spec(kind: str, tuning_fields: Json) -> Spec:
    """Return the spec that reviews the tuning with this `kind` and `tuning_fields`."""
    return ReviewSpec(**tuning_fields) if kind == TuneSpec.kind else UserReviewSpec(**tuning_fields)
