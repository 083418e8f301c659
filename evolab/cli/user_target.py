"""The options and implementations of `evolab tune`, `run` and `race` with --target or --scenario."""

from typing import Any

import click
from click.core import ParameterSource

from evolab.cli import options
from evolab.errors import InputError
lazy from evolab.cli.execute import execute_job
lazy from evolab.execution.subprocess_pool import SubprocessExecutor
lazy from evolab.experiments.specialist_study import SpecialistStudySpec
lazy from evolab.experiments.user_race import UserRaceSpec
lazy from evolab.experiments.user_run import UserRunSpec
lazy from evolab.experiments.user_spec import UserTargetExperimentSpec
lazy from evolab.experiments.user_target import UserTargetSpec
lazy from evolab.experiments.user_tune import UserReviewSpec, UserTuneSpec
lazy from evolab.jobs.setting_lookup import resolve_user_setting
lazy from evolab.jobs.store import Store
lazy from evolab.targets.setting_parser import parse_named_settings

user_target_options = options.combine_options(
    click.option(
        "--target",
        metavar="FILE.py:FUNCTION",
        help="Use this function of (parameters, problem, seed). Each PROBLEM is handed to it as a string.",
    ),
    click.option("--parameters", metavar="FILE", help="The target's space, as irace's parameters.txt."),
    click.option("--scenario", metavar="FILE", help="Use the program that irace's scenario.txt describes."),
    click.option(
        "--maximize", "--maximise", "maximise", is_flag=True, help="Seek the target's highest mean."
    ),
    click.option(
        "--timeout", type=float, metavar="SECONDS", help="A run of the target that takes longer fails."
    ),
    click.option(
        "--failure-cost",
        type=float,
        metavar="C",
        help="Count a failed run of the target as if it had returned C.",
    ),
)
_USER_OPTION_NAMES = ("target", "parameters", "scenario", "maximise", "timeout", "failure_cost")
_BUILTIN_OPTION_NAMES = ("after", "suite", "dimensions", "gene_bits", "instance", "hide", "evaluations")


def reject_options(names: tuple[str, ...], reason: str) -> None:
    """Raise `InputError` with `reason` if any option in `names` was given explicitly."""
    context = click.get_current_context()
    for option in context.command.params:
        if option.name in names and context.get_parameter_source(option.name) is not ParameterSource.DEFAULT:
            raise InputError(f"{option.opts[0]} {reason}")


def has_user_target(arguments: dict[str, Any]) -> bool:
    return arguments["target"] is not None or arguments["scenario"] is not None


def select_builtin_arguments(arguments: dict[str, Any], *user_option_names: str) -> dict[str, Any]:
    """Return the `arguments` that apply to the genetic algorithm, with its problem names resolved.

    Raise `InputError` if there is no problem, or if one of `user_target_options` or `user_option_names` was given.
    """
    excluded_names = *_USER_OPTION_NAMES, *user_option_names
    reject_options(excluded_names, "is for --target or --scenario.")
    if not arguments["problems"]:
        raise InputError("Name a PROBLEM such as rastrigin, or give --target or --scenario.")
    selected_arguments = {name: value for name, value in arguments.items() if name not in excluded_names}
    return selected_arguments | {"problems": options.resolve_problem_names(arguments["problems"])}


def tune_user_target(arguments: dict[str, Any]) -> None:
    if arguments["specialists"]:
        reject_options(
            ("review",), "examines one tuning. The Parameters page reviews any of the specialists."
        )
    spec_class = (
        SpecialistStudySpec
        if arguments["specialists"]
        else UserReviewSpec
        if arguments["review"]
        else UserTuneSpec
    )
    spec = spec_class(
        **_build_shared_fields(arguments),
        weights=options.parse_weights(arguments["weights"]),
        **{name: arguments[name] for name in ("tuner", "budget", "repeats", "aggregate")},
    )
    _execute_user_job(spec, arguments)


def run_user_target(arguments: dict[str, Any]) -> None:
    fields = _build_shared_fields(arguments)
    space = fields["target"].read_space()
    settings = [
        named_setting
        for text in arguments["settings"]
        for named_setting in parse_named_settings(space, resolve_user_setting(Store(), text)).items()
    ]
    _execute_user_job(UserRunSpec(**fields, settings=settings, runs=arguments["runs"]), arguments)


def race_user_target(arguments: dict[str, Any]) -> None:
    spec = UserRaceSpec(
        **_build_shared_fields(arguments),
        weights=options.parse_weights(arguments["weights"]),
        **{name: arguments[name] for name in ("tuners", "budget", "tuning_seeds", "aggregate")},
    )
    _execute_user_job(spec, arguments)


def _build_shared_fields(arguments: dict[str, Any]) -> dict[str, Any]:
    """Return the spec fields `target` and `seed`. The default seed is the scenario's, if it has one."""
    reject_options(
        _BUILTIN_OPTION_NAMES, "is for the built-in genetic algorithm, and not for --target or --scenario."
    )
    if arguments["scenario"] is not None:
        reject_options(("target", "parameters", "test"), "does not go with --scenario, which names its own.")
        target = UserTargetSpec.from_scenario(arguments["scenario"], arguments["problems"])
    elif arguments["parameters"] is None:
        raise InputError('--target needs --parameters FILE, with a line for each such as: rate "" r (0, 1)')
    else:
        target = UserTargetSpec.from_function(
            arguments["target"], arguments["parameters"], arguments["problems"], arguments.get("test", ())
        )
    target = target.with_overrides(
        arguments.get("start", ()), arguments["maximise"], arguments["timeout"], arguments["failure_cost"]
    )
    is_default_seed = click.get_current_context().get_parameter_source("seed") is ParameterSource.DEFAULT
    seed = target.seed if is_default_seed and target.seed is not None else arguments["seed"]
    return {"target": target, "seed": seed}


def _execute_user_job(spec: UserTargetExperimentSpec, arguments: dict[str, Any]) -> None:
    target = spec.target
    if target.function and arguments["detach"] and arguments["scheduler"] is None:
        # Load the function now: a worker cannot report a load error to this command.
        with SubprocessExecutor(target.load_target()[1], 1, working_directory=target.folder) as executor:
            executor.check_loadable()
    for note in spec.notes:
        click.echo(note, err=True)
    execute_job(spec, **{name: arguments[name] for name in ("threads", "scheduler", "detach", "as_json")})
