"""Checks of Smit and Eiben's claims on one repetition of the tuning study. `docs/tuning.md` gives each rule."""

import scipy

from evolab.experiments.tuning_study import FEW_CUTS, LARGE_TOURNAMENT, MANY_CUTS, SMALL_TOURNAMENT
from evolab.formatting import format_number, format_p_value, join_with_and
from evolab.json_types import Json
from evolab.published import COMMON_WISDOM, FUNCTIONS, GENERALIST, format_specialist_name
from evolab.reports.claim import Claim, combine_verdicts, decide_verdict
from evolab.reports.comparison import Comparison, Verdict
from evolab.reports.pairwise_comparison import format_pair_outcome
from evolab.stats.protocols import ComparisonProtocol

_NON_SPHERE_FUNCTIONS = [name for name in FUNCTIONS if name != "sphere"]
_LOW_MUTATION_THRESHOLD = 0.1


def check_tuning_claims(repetition: Json, protocol: ComparisonProtocol) -> list[Claim]:
    comparison = Comparison(repetition["tested"]["result"], protocol)
    variants = Comparison(repetition["variants"]["result"], protocol)
    tunings = {name: subjob["result"] for name, subjob in repetition["tunings"].items()}
    return [
        _check_tuned_beats_common_wisdom(comparison),
        _check_only_sphere_needs_specialist(comparison),
        _check_generalist_matches_rosenbrock(comparison),
        _check_sphere_specialist_overfits(comparison),
        _check_estimates_are_optimistic(tunings, protocol),
        _check_low_mutation_rate(tunings),
        _check_population_size_100(tunings),
        _check_variant_wins(
            "Many-point crossover beats 1 or 2 points.",
            "The generalist, always crossing and with a tournament of 5, with 75 cuts against 2",
            variants,
            MANY_CUTS,
            FEW_CUTS,
        ),
        _check_variant_wins(
            "Tournaments should be nearly as large as the population.",
            "The generalist with a tournament of 90% of its population, against one of 5",
            variants,
            LARGE_TOURNAMENT,
            SMALL_TOURNAMENT,
        ),
    ]


def _check_tuned_beats_common_wisdom(comparison: Comparison) -> Claim:
    verdicts, evidence = [], []
    for name in _NON_SPHERE_FUNCTIONS:
        setting_verdicts = {
            tuned: comparison.decide_superiority(name, tuned, COMMON_WISDOM)
            for tuned in (format_specialist_name(name), GENERALIST)
        }
        verdicts.append(combine_verdicts(1, setting_verdicts.values()))
        deciding_setting = next(
            tuned for tuned in setting_verdicts if setting_verdicts[tuned] is verdicts[-1]
        )
        role = GENERALIST if deciding_setting == GENERALIST else "specialist"
        evidence.append(
            f"On {name} the {role} is {format_pair_outcome(comparison, name, deciding_setting, COMMON_WISDOM)}."
        )
    text = "Tuned settings beat common wisdom, except on Sphere."
    return Claim(text, combine_verdicts(len(_NON_SPHERE_FUNCTIONS), verdicts), " ".join(evidence))


def _check_only_sphere_needs_specialist(comparison: Comparison) -> Claim:
    verdicts = {
        name: comparison.decide_superiority(name, format_specialist_name(name), GENERALIST)
        for name in FUNCTIONS
    }
    winning = [name for name in FUNCTIONS if verdicts[name] is Verdict.HOLDS]
    return Claim(
        "Only on Sphere does a specialist significantly beat the generalist.",
        decide_verdict(winning == ["sphere"], bool(winning) or verdicts["sphere"] is Verdict.FAILS),
        f"The function's specialist {_format_verdict_groups(verdicts)}.",
    )


def _check_generalist_matches_rosenbrock(comparison: Comparison) -> Claim:
    share = comparison.compute_mean("rosenbrock", GENERALIST) / sum(
        comparison.compute_mean(name, GENERALIST) for name in FUNCTIONS
    )
    specialist = format_specialist_name("rosenbrock")
    pair = comparison.get_pair("rosenbrock", specialist, GENERALIST)
    specialist_wins = comparison.decide_superiority("rosenbrock", specialist, GENERALIST) is Verdict.HOLDS
    return Claim(
        "The plain mean makes the generalist a Rosenbrock specialist.",
        decide_verdict(
            share > 0.5 and specialist not in (pair.winner, pair.lower_mean_winner),
            share <= 0.5 or specialist_wins,
        ),
        f"Rosenbrock is {share:.0%} of its mean. Against Rosenbrock's own specialist it is "
        f"{format_pair_outcome(comparison, 'rosenbrock', GENERALIST, specialist)}.",
    )


def _check_sphere_specialist_overfits(comparison: Comparison) -> Claim:
    verdicts = {
        name: comparison.decide_superiority(name, GENERALIST, format_specialist_name("sphere"))
        for name in _NON_SPHERE_FUNCTIONS
    }
    text = "The Sphere specialist is poor elsewhere."
    return Claim(
        text, combine_verdicts(3, verdicts.values()), f"The generalist {_format_verdict_groups(verdicts)}."
    )


def _check_estimates_are_optimistic(tunings: dict[str, Json], protocol: ComparisonProtocol) -> Claim:
    """Check by a sign test that the finalists' estimates are better than their validated means."""
    finalists = [finalist for tuning in tunings.values() for finalist in tuning["finalists"]]
    optimistic_count = sum(finalist["estimated"] < finalist["validated"] for finalist in finalists)
    pessimistic_count = sum(finalist["estimated"] > finalist["validated"] for finalist in finalists)
    p_value = (
        scipy.stats.binomtest(optimistic_count, optimistic_count + pessimistic_count).pvalue
        if optimistic_count + pessimistic_count
        else 1.0
    )
    return Claim(
        "Estimates made while tuning are luckier than validations.",
        decide_verdict(optimistic_count > pessimistic_count, True)
        if p_value < protocol.alpha
        else Verdict.UNDECIDED,
        f"{optimistic_count} of {len(finalists)} finalists did worse when validated, and {pessimistic_count} better "
        f"(sign test, {format_p_value(p_value)}).",
    )


def _check_low_mutation_rate(tunings: dict[str, Json]) -> Claim:
    lows, highs = zip(*_get_good_ranges(tunings, "mutation_rate").values(), strict=True)
    return Claim(
        "The mutation rate should be low.",
        decide_verdict(max(highs) < _LOW_MUTATION_THRESHOLD, max(lows) > _LOW_MUTATION_THRESHOLD),
        f"Of a range from 0 to 1, the good ranges lie between {format_number(min(lows), 2)} and "
        f"{format_number(max(highs), 2)}.",
    )


def _check_population_size_100(tunings: dict[str, Json]) -> Claim:
    ranges = _get_good_ranges(tunings, "population_size")
    excluding_ranges = [
        f"{name} ({low:.0f} to {high:.0f})" for name, (low, high) in ranges.items() if not low <= 100 <= high
    ]
    evidence = (
        f"It lies outside the range of {join_with_and(excluding_ranges)}."
        if excluding_ranges
        else f"It lies in all {len(ranges)}."
    )
    return Claim(
        "A population of 100 lies in every good range.", decide_verdict(not excluding_ranges), evidence
    )


def _check_variant_wins(
    claim_text: str, description: str, variants: Comparison, setting: str, other_setting: str
) -> Claim:
    """Check that `setting` beats `other_setting` on at least three functions."""
    verdicts = {name: variants.decide_superiority(name, setting, other_setting) for name in FUNCTIONS}
    return Claim(
        claim_text,
        combine_verdicts(3, verdicts.values()),
        f"{description}: it {_format_verdict_groups(verdicts)}.",
    )


def _get_good_ranges(tunings: dict[str, Json], parameter: str) -> dict[str, list[float]]:
    return {
        name: next(summary["good_range"] for summary in tuning["parameters"] if summary["name"] == parameter)
        for name, tuning in tunings.items()
    }


def _format_verdict_groups(verdicts: dict[str, Verdict]) -> str:
    phrases = {
        Verdict.HOLDS: "wins on",
        Verdict.FAILS: "does not win on",
        Verdict.UNDECIDED: "is undecided on",
    }
    groups = {
        phrase: [name for name in verdicts if verdicts[name] is verdict]
        for verdict, phrase in phrases.items()
    }
    return "; it ".join(f"{phrase} {join_with_and(names)}" for phrase, names in groups.items() if names)
