"""Parsers for irace's files, and its target-runner protocol. The files are never executed as code.

scenario = read_scenario("scenario.txt")
evolab.tune(scenario.runner, scenario.parameters.space, problems=scenario.train, budget=scenario.budget)
"""

from evolab.irace.parameters import ParameterFile, read_parameters
from evolab.irace.runner import Rejected, RunFailed, Runner
from evolab.irace.scenario import Scenario, read_scenario

__all__ = ["ParameterFile", "Rejected", "RunFailed", "Runner", "Scenario", "read_parameters", "read_scenario"]
