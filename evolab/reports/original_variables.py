"""Conversion of version-1 solutions, stored in a hidden problem's encoding, to the user's variables."""

from evolab.json_types import Json
lazy from evolab.problems.hiding import Hiding


def to_original_variables(spec: Json, data: Json) -> Json:
    """Return a solve job's result with its solutions and linkage in the variables of the user's file or function.

    The result of a built-in problem, and one that is in those variables already, is returned unchanged.
    """
    seed = spec.get("options", {}).get("hide")
    if seed is None or data.get("original_variables") or not (spec.get("function") or "instance" in data):
        return data
    hiding = Hiding.from_seed(seed, len(data["runs"][0]["solution"]))
    runs = [run | {"solution": hiding.reveal_solution(run["solution"])} for run in data["runs"]]
    for run in runs:
        if "linkage" in run:
            run["linkage"] = hiding.reveal_linkage(run["linkage"])
    return data | {"runs": runs, "original_variables": True}
