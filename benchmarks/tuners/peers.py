"""Adapters for irace, Optuna and SMAC. Each takes a task, budgets and a seed, and yields a setting per budget.

Each setting is paired with the CPU time spent in another process. With several problems a peer receives log costs,
so that it optimises the scored quantity and no problem's scale dominates.
"""

import functools
import logging
import math
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from evolab.tuning.parameters import Categorical


def tune_with_irace(test, task, budgets, seed):
    process = _get_r_process()
    lines = [_format_irace_parameter(*item) for item in task.space.parameters.items()]
    for budget in budgets:
        print(test, budget, seed + 1, len(task.problems), *lines, sep="\t", file=process.stdin, flush=True)
        while (message := process.stdout.readline().strip()).startswith("run "):
            runs = [run.split(",") for run in message[4:].split(";")]
            costs = [
                _normalise_cost(
                    task,
                    task.evaluate(_parse_setting(task, tokens), task.problems[int(problem)], int(run_seed)),
                )
                for problem, run_seed, *tokens in runs
            ]
            print(*costs, file=process.stdin, flush=True)
        seconds, best = message.removeprefix("best ").split(";")
        yield _parse_setting(task, best.split(",")), float(seconds)


def tune_with_optuna(sampler, repeats, task, budgets, seed):
    """Tune with one Optuna study for all `budgets`.

    All trials use the same seeds, so that none benefits from an easy instance.
    """
    import optuna

    optuna.logging.set_verbosity(optuna.logging.ERROR)
    study = optuna.create_study(sampler=getattr(optuna.samplers, sampler)(seed=seed))
    seeds = np.random.default_rng(seed).integers(2**31, size=repeats).tolist()

    def objective(trial):
        # CMA-ES would sample categorical and conditional parameters at random, so it searches the unit cube.
        values = (_suggest_positions if sampler == "CmaEsSampler" else _suggest_setting)(trial, task.space)
        trial.set_user_attr("values", values)
        means = [
            np.mean([task.evaluate(values, problem, run_seed) for run_seed in seeds])
            for problem in task.problems
        ]
        return np.mean([_normalise_cost(task, mean) for mean in means])

    completed_trials = 0
    for budget in budgets:
        trials = budget // (repeats * len(task.problems))
        study.optimize(objective, n_trials=trials - completed_trials)
        completed_trials = trials
        yield study.best_trial.user_attrs["values"], 0.0


def tune_with_smac(task, budgets, seed):
    """Tune with SMAC's algorithm configuration facade, which races settings over instances and seeds."""
    import smac

    instances = {str(index): problem for index, problem in enumerate(task.problems)}
    instance_options = {
        "instances": list(instances),
        "instance_features": {name: [int(name)] for name in instances},
    }

    def to_setting(configuration):
        return _parse_setting(task, [str(configuration.get(name, "NA")) for name in task.space.parameters])

    def target(configuration, seed=0, instance="0"):
        return _normalise_cost(task, task.evaluate(to_setting(configuration), instances[instance], seed))

    for budget in budgets:
        with tempfile.TemporaryDirectory() as directory:
            scenario = smac.Scenario(
                _build_config_space(task.space),
                output_directory=Path(directory),
                n_trials=budget,
                seed=seed,
                **instance_options,
            )
            facade = smac.AlgorithmConfigurationFacade(scenario, target, logging_level=logging.ERROR)
            yield to_setting(facade.optimize()), 0.0


PEER_TUNERS = {
    "irace, F-test": functools.partial(tune_with_irace, "F-test"),
    "irace, t-test": functools.partial(tune_with_irace, "t-test"),
    **{
        f"{name} ×{repeats}": functools.partial(tune_with_optuna, sampler, repeats)
        for name, sampler in (("TPE", "TPESampler"), ("CMA-ES", "CmaEsSampler"))
        for repeats in (1, 5, 10)
    },
    "SMAC": tune_with_smac,
}


def _normalise_cost(task, cost):
    return math.log(max(cost, 1e-12)) if len(task.problems) > 1 else cost


@functools.cache
def _get_r_process():
    command = [os.environ.get("RSCRIPT", "Rscript"), Path(__file__).with_name("irace.R")]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True)


def _format_irace_parameter(name, parameter):
    def quote_choices(choices):
        return ", ".join(f'"{choice}"' for choice in choices)

    if isinstance(parameter, Categorical):
        domain = f"c ({quote_choices(parameter.choices)})"
    else:
        domain = (
            f"{parameter.type[0]}{',log' if parameter.log else ''} ({parameter.low:f}, {parameter.high:f})"
        )
    conditions = [
        f"| {parent} %in% c({quote_choices(choices)})" for parent, choices in parameter.when.items()
    ]
    return " ".join([name, '""', domain, *conditions])


def _parse_setting(task, tokens):
    convert = {"categorical": str, "real": float, "integer": lambda token: int(float(token))}
    pairs = zip(task.space.parameters.items(), tokens, strict=True)
    return {name: convert[parameter.type](token) for (name, parameter), token in pairs if token != "NA"}


def _suggest_setting(trial, space):
    values = {}
    for name, parameter in space.parameters.items():
        if not all(values.get(parent) in choices for parent, choices in parameter.when.items()):
            continue
        if isinstance(parameter, Categorical):
            values[name] = trial.suggest_categorical(name, parameter.choices)
        else:
            suggest = trial.suggest_int if parameter.type == "integer" else trial.suggest_float
            values[name] = suggest(name, parameter.low, parameter.high, log=parameter.log)
    return values


def _suggest_positions(trial, space):
    return space.decode_positions([trial.suggest_float(name, 0, 1) for name in space.parameters])


def _build_config_space(space):
    import ConfigSpace

    config_space = ConfigSpace.ConfigurationSpace()
    for name, parameter in space.parameters.items():
        if isinstance(parameter, Categorical):
            config_space.add(ConfigSpace.Categorical(name, parameter.choices))
        else:
            kind = ConfigSpace.Integer if parameter.type == "integer" else ConfigSpace.Float
            config_space.add(kind(name, (parameter.low, parameter.high), log=parameter.log))
        for parent, choices in parameter.when.items():
            config_space.add(ConfigSpace.InCondition(config_space[name], config_space[parent], list(choices)))
    return config_space
