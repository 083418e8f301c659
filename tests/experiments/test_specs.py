import json
import shlex
from pathlib import Path

import numpy as np
import pytest
from click.testing import CliRunner

from evolab.cli import main
from evolab.errors import InputError
from evolab.experiments.context import InMemoryContext
from evolab.experiments.cross_evaluation import build_cross_evaluation
from evolab.experiments.curves import choose_targets, compute_curve_checkpoints, reduce_curves
from evolab.experiments.named_setting import format_setting_text
from evolab.experiments.payoff import PayoffSpec
from evolab.experiments.portfolio_study import PortfolioStudySpec
from evolab.experiments.race import RaceSpec
from evolab.experiments.registry import SPEC_CLASSES
from evolab.experiments.review import ReviewSpec
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.experiments.specialist_study import SpecialistStudySpec
from evolab.experiments.tune import TuneSpec
from evolab.experiments.tuning_study import TuningStudySpec
from evolab.experiments.user_race import UserRaceSpec
from evolab.experiments.user_run import UserRunSpec
from evolab.experiments.user_target import UserTargetSpec
from evolab.experiments.user_tune import UserReviewSpec, UserTuneSpec
from evolab.portfolio.settings import PortfolioSettings
from evolab.problems.options import ProblemOptions
from evolab.tuning.registry import TUNERS
from tests.commands import mock_execution

SHORT_RUN_OPTIONS = ProblemOptions(evaluations=100)
EXAMPLES = Path(__file__).parents[2] / "examples"
DE_TARGET = UserTargetSpec.from_function(
    f"{EXAMPLES}/scipy_de.py:run", EXAMPLES / "scipy_de.txt", ["a b", "-c"], ["-d"]
)
DE_SETTING = {"popsize": 3, "strategy": "best1bin", "mutation": 1.0, "recombination": 0.0}
SPECS = [
    RunSpec(problems=["sphere"], settings=["common-wisdom"]),
    RunSpec(
        problems=["ackley", "nk:20"],
        options=ProblemOptions("shifted", 3, 9, 2, 0, 500),
        settings=["generalist", " population_size = 7 ", "generalist-2@mutation_rate=1e-5"],
        runs=2,
        seed=9,
    ),
    TuneSpec(problems=["rastrigin"]),
    TuneSpec(problems=["onemax:9"], test_problems=["sphere"], options=ProblemOptions(dimensions=3)),
    TuneSpec(
        problems=["rastrigin", "trap5:30"], budget=3000, repeats=7, aggregate="normalised", weights=[1, 0.5]
    ),
    TuneSpec(problems=["rastrigin"], tuner="revac").extend_budget(30_000).extend_budget(40_000),
    TuneSpec(problems=["ackley", "sphere"], tuner="pareto", start="population_size=9"),
    ReviewSpec(problems=["sphere"], tuner="frace", budget=100, after=[], start="generalist"),
    RaceSpec(problems=["ackley", "sphere"], tuners=["frace", "default"], tuning_seeds=2, weights=[2, 1]),
    UserTuneSpec(
        target=DE_TARGET.with_overrides(
            ["popsize=3,strategy=best1bin,mutation=1,recombination=0"], True, 2.5
        ),
        budget=99,
    ),
    UserReviewSpec(
        target=DE_TARGET, budget=400, tuner="frace", weights=[1.0, 2.0], aggregate="mean", repeats=2
    ),
    SpecialistStudySpec(
        target=UserTargetSpec.from_scenario(EXAMPLES / "irace/scenario.txt"), budget=900, seed=3
    ),
    UserRunSpec(target=DE_TARGET, settings=[("usual", DE_SETTING)], runs=3, seed=2),
    UserRunSpec(target=UserTargetSpec.from_scenario(EXAMPLES / "irace/scenario.txt")),
    UserRaceSpec(target=DE_TARGET, tuners=["frace", "default"], budget=400, weights=[2, 1]),
    UserRaceSpec(target=UserTargetSpec.from_scenario(EXAMPLES / "irace/scenario.txt"), budget=2000),
    SolveSpec(problem="trap5:150"),
    SolveSpec(problem="trap5:150", settings=PortfolioSettings("paper")),
    SolveSpec(problem="trap5:150", settings=PortfolioSettings("p3,umda"), alone=True),
    PayoffSpec(
        problems=["sphere", "nk:20"], options=ProblemOptions(evaluations=99), budget=200, max_evaluations=500
    ),
    SolveSpec(
        problem="ising:9",
        options=ProblemOptions(hide=0),
        settings=PortfolioSettings("hboa", "work", 1e-5, 2, 9, -1.5, 8),
    ),
    TuningStudySpec(suite="textbook", tuning_seeds=2, runs=30, budget=200),
    PortfolioStudySpec(runs=2, clock="work", max_seconds=3, seed=4),
]


@pytest.mark.parametrize("spec", SPECS, ids=lambda spec: spec.title)
def test_spec_json_and_command_round_trip(spec):
    assert SPEC_CLASSES[spec.kind](**json.loads(json.dumps(spec.to_json()))).id == spec.id
    with mock_execution() as execute_job:
        outcome = CliRunner().invoke(main, shlex.split(spec.command)[1:])
    assert (outcome.exit_code, [call.args[0] for call in execute_job.mock_calls]) == (0, [spec]), (
        outcome.output
    )


def test_spec_examples_cover_all_kinds_with_distinct_ids():
    assert {spec.kind for spec in SPECS} == set(SPEC_CLASSES) - {
        "compare"
    }  # `compare` needs a file: see tests/readers.
    assert len({spec.id for spec in SPECS}) == len(SPECS)


def test_spec_id_equivalent_fields_is_equal():
    canonical_spec = TuneSpec(problems=["onemax:50"], budget=500)
    equivalent_spec = TuneSpec(
        problems=("onemax:50", "onemax:50"),
        options=ProblemOptions(suite="textbook", dimensions=3, instance=5),
        tuner="thompson",
        budget=500.0,
        repeats=1,
        aggregate="rank",
        weights=[3],
        seed=np.int64(0),
    )
    assert canonical_spec.id == equivalent_spec.id


def test_tune_paper_protocol_uses_25125_runs():
    spec = TuneSpec(problems=["sphere"], options=ProblemOptions(evaluations=1), tuner="revac")
    context, records = InMemoryContext(), []
    context.append_record = lambda _, record: records.append(record)
    result = spec.run(context)
    seeds = {
        stage: [seed for entry in records if entry["stage"] == stage for seed in entry["seeds"][0]]
        for stage in ("tuning", "choosing")
    }
    assert (len(seeds["tuning"]), len(seeds["choosing"]), result["runs_used"]) == (25_000, 125, 25_125)
    assert len({*seeds["tuning"], *seeds["choosing"]}) == 25_125
    estimates = sorted((np.mean(entry["best"]), index) for index, entry in enumerate(records[:2500]))
    best = [records[index]["parameters"] for _, index in estimates]
    assert [entry["parameters"] for entry in result["finalists"]] == best[:5]
    assert result["best"]["validated"] == pytest.approx(
        min(np.mean(entry["best"]) for entry in records[2500:])
    )
    for parameter in result["parameters"]:
        assert parameter["good_range"] == pytest.approx(
            np.quantile([entry[parameter["name"]] for entry in best[:25]], [0.25, 0.75])
        )


def test_tune_maximised_problem_finds_high_values():
    result = TuneSpec(problems=["onemax:100"], options=ProblemOptions(evaluations=1500), budget=400).run(
        InMemoryContext()
    )
    assert result["best"]["validated"] > 95 > np.mean([entry["estimated"] for entry in result["sample"][:40]])


@pytest.mark.slow
@pytest.mark.parametrize(
    "spec",
    [
        RunSpec(**SPECS[1].to_json() | {"runs": 450}),
        *(
            TuneSpec(problems=["rastrigin", "trap5:30"], options=SHORT_RUN_OPTIONS, tuner=tuner, budget=610)
            for tuner in TUNERS
        ),
    ],
)
def test_spec_run_any_thread_count_gives_same_result(spec):
    assert spec.run(InMemoryContext(1)) == spec.run(InMemoryContext(3))


@pytest.mark.parametrize("maximise", [False, True])
def test_reduce_curves_either_direction_gives_quartiles_and_counts(maximise):
    sign = -1 if maximise else 1
    curves = sign * np.array([[9.0, 5, 1], [9, 9, 3], [4, 4, 4], [8, 7, 6], [7, 2, 2]])
    assert choose_targets([curves[:2], curves[2:]], maximise) == [sign * value for value in (6, 4, 3, 2, 1)]
    reduced = reduce_curves(curves, [sign * 4], maximise)
    assert (reduced["quartiles"][1], reduced["reached"]) == ([sign * 8, sign * 5, sign * 3], [[1, 2, 4]])
    assert (compute_curve_checkpoints(3), compute_curve_checkpoints(8000)[::79]) == ([1, 2, 3], [100, 8000])


def test_cross_evaluation_mixed_tunings_requires_shared_options():
    def build_tuning(problem, **options):
        return TuneSpec(problems=[problem], options=ProblemOptions(**options)).to_json(), {
            "best": {"parameters": {}}
        }

    cross_evaluation = build_cross_evaluation(
        {
            "aaaaaa1": build_tuning("onemax:9"),
            "bbbbbb1": build_tuning("sphere", suite="textbook"),
            "cccccc1": build_tuning("onemax:9"),
        }
    )
    assert list(cross_evaluation.training_problems) == [
        "onemax:9-specialist-aaaaaa",
        "sphere-specialist",
        "onemax:9-specialist-cccccc",
    ]
    assert (cross_evaluation.spec.problems, cross_evaluation.spec.options.suite) == (
        ("onemax:9", "sphere"),
        "textbook",
    )
    with pytest.raises(InputError, match="different suites"):
        build_cross_evaluation({"a": build_tuning("ackley"), "b": build_tuning("sphere", suite="textbook")})


def test_race_final_incumbent_is_scored_on_fresh_seeds():
    spec = RaceSpec(
        problems=["onemax:60"],
        options=SHORT_RUN_OPTIONS,
        tuners=["default", "revac"],
        budget=120,
        tuning_seeds=2,
    )
    result = spec.run(InMemoryContext())
    tuning = TuneSpec(problems=["onemax:60"], options=SHORT_RUN_OPTIONS, tuner="revac", budget=120, seed=1)
    entry = result["tuners"]["revac"][1]
    assert (entry["job"], entry["parameters"]) == (
        tuning.id,
        tuning.run(InMemoryContext())["best"]["parameters"],
    )
    run_spec = RunSpec(
        problems=["onemax:60"],
        options=SHORT_RUN_OPTIONS,
        settings=[f"a@{format_setting_text(entry['parameters'])}"],
        runs=400,
    )
    best_values = run_spec.run(InMemoryContext())["problems"]["onemax:60"]["settings"]["a"]["best"]
    assert entry["means"][-1] == pytest.approx([np.mean(best_values)], abs=0.4 * np.std(best_values))
