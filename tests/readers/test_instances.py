"""Tests of MAX-SAT and MAX-CUT files against naive reference evaluators."""

import csv
import gzip
import lzma
import re

import numpy as np
import pytest

import evolab
from evolab.errors import InputError
from evolab.experiments.run import RunSpec
from evolab.experiments.solve import SolveSpec
from evolab.problems.instances import INSTANCE_STORE
from evolab.problems.objective import evaluate_bits
from evolab.problems.registry import build_problem
from evolab.readers import data_file
from evolab.readers.data_file import read_uploaded_file
from evolab.readers.instances import read_instance
from tests.commands import invoke_command, invoke_expecting_input_error, invoke_json
from tests.reference import REFERENCE_DIRECTORY

CASES = REFERENCE_DIRECTORY.parent / "cases" / "instances"
FORMULA = "p cnf 3 3\n1 -2 0\n2 3 0\n-1 -3 0\n"


def store_instance(text, name="a.cnf"):
    source = read_uploaded_file(name, text if isinstance(text, bytes) else text.encode())
    return INSTANCE_STORE.store_arrays(source.name, read_instance(source))


def assert_matches_reference(name, evaluate_reference, rng):
    problem = build_problem(name)
    for bits in rng.integers(0, 2, (20, problem.length)):
        assert evaluate_bits(problem, bits) == pytest.approx(evaluate_reference(bits), abs=1e-9)


@pytest.mark.parametrize("form", ["cnf", "old", "old without top", "2022"])
@pytest.mark.parametrize("length", [1, 7, 64, 200])
def test_read_instance_formula_matches_reference_value(form, length):
    rng = np.random.default_rng(length)
    clauses = [[length], *(rng.integers(1, length + 1, rng.integers(0, 5)) for _ in range(60))]
    clauses = [[int(rng.choice([-1, 1]) * variable) for variable in clause] for clause in clauses]
    weights = [1 if form == "cnf" else int(rng.integers(0, 6)) for _ in clauses]
    hard = [form in ("old", "2022") and rng.random() < 0.2 for _ in clauses]
    header = {"cnf": "p cnf {} 61", "old": "p wcnf {} 61 9", "old without top": "p wcnf {} 61", "2022": ""}[
        form
    ]
    tokens = []
    for clause, weight, is_hard in zip(clauses, weights, hard, strict=True):
        weight_token = ("h" if form == "2022" else 2**64 - 1) if is_hard else weight
        tokens += [*[weight_token] * (form != "cnf"), *clause, 0]
    separators = rng.choice([" ", "\t ", "\r\n", "\n\nc 1 0\n", "\n # x\n"], len(tokens))
    text = f"{header.format(length)}\n" + "".join(
        f"{token}{separator}" for token, separator in zip(tokens, separators, strict=True)
    )
    soft_weight_sum = sum(weight for weight, is_hard in zip(weights, hard, strict=True) if not is_hard)

    def evaluate_reference(bits):
        satisfied = [any(bits[abs(literal) - 1] == (literal > 0) for literal in clause) for clause in clauses]
        return sum(
            -(soft_weight_sum + 1) * (not is_satisfied) if is_hard else weight * is_satisfied
            for is_satisfied, weight, is_hard in zip(satisfied, weights, hard, strict=True)
        )

    assert_matches_reference(store_instance(text, "a.wcnf"), evaluate_reference, rng)


@pytest.mark.parametrize(("length", "count"), [(1, 0), (2, 9), (64, 500), (65, 500), (300, 3000)])
def test_read_instance_graph_matches_reference_value(length, count):
    rng = np.random.default_rng(count)
    edges = [
        (*rng.choice(length, 2, replace=False) + 1, rng.choice([1, 1, -1, 0, 2.5e-1])) for _ in range(count)
    ]
    text = f"{length} {count}\n" + "".join(f"{u} {v} {weight:g}\n" for u, v, weight in edges)
    assert_matches_reference(
        store_instance(text, "G1"),
        lambda bits: sum(w for u, v, w in edges if bits[u - 1] != bits[v - 1]),
        rng,
    )


@pytest.mark.parametrize(
    ("name", "data"),
    [
        ("b.txt", "\ufeffc é\r\nP  CNF 3 3 \r\n\r\n1\n-2 0 2\t3 0\r-1 -3".encode()),
        ("a.cnf", f"{FORMULA}%\n0\n\n".encode()),
        ("a.cnf.gz", gzip.compress(FORMULA.encode())),
        ("a.cnf.xz", lzma.compress(FORMULA.encode())),
    ],
)
def test_instance_key_equivalent_content_is_equal(name, data):
    assert store_instance(FORMULA) == store_instance(data, name) != store_instance(FORMULA.replace("-2", "2"))


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a", "c\n", "holds no data"),
        ("a", "c\np cnf 3 2\n1 0\n", "line 2: the header promises 2 clauses, and the file has 1"),
        ("a", "p cnf 3 1\n1 0\nc\n\n2\n0", "line 5: the header promises 1 clauses, and the file has 2"),
        ("a", "p cnf 3 2\r\n1 0\r\n2 -4 0", "line 3: the literal -4 is out of range"),
        ("a", "p cnf 3 2\n1 0\n2 1.5 0", "line 3: expected a whole number, not '1.5'"),
        ("a", "p cnf 3 1\n1-2 0", "line 2: expected a whole number, not '1-2'"),
        ("a", "p cnf 3 1\np cnf 3 1\n1 0", "line 2: expected a whole number, not 'p'"),
        ("a", "p edge 3 1\ne 1 2", "line 1: expected 'p cnf"),
        ("a", "p cnf 1000001 1\n1 0", "line 1: there must be 1 to 1,000,000 variables"),
        ("a", "p cnf 1 10000001\n1 0", "line 1: there may be at most 10,000,000 clauses"),
        ("a.cnf", "1 2 0", "a formula needs a p line"),
        (
            "q.txt",
            "2 3\n1 1 4\n2 2 3\n1 2 -5",
            "line 2: this edge is a loop at vertex 1, which a cut ignores",
        ),
        ("a.wcnf", "1 1 0\n-1 2 0", "line 2: a clause's weight cannot be -1"),
        ("a.wcnf", "1 1 0\n1 2\nh 1 0", "line 3: the literal h is out of range"),
        ("a.wcnf", f"{2**52} 1 0\n{2**52 + 1} 2 0", "line 2: by here the weights"),
        ("a.wcnf", f"{2**52} 1 0\nh 1 0\nh 2 0", "line 3: by here the weights"),
        ("a", "3 2\n1 2 1\n0 3 1", "line 3: the vertex 0 is out of range"),
        ("a", "3 2\n1 2\n1 3 1 1", "line 2: expected an edge's"),
        ("a", "3 1\n1 2 nan", "line 2: expected an edge's"),
        ("a", "3 1\n1 2 1e999", "line 2: by here the weights"),
        ("a", "3 1\n1 2 1\n2 3 1", "line 3: the header promises 1 edges"),
        ("a.gz", "plain", "Cannot read a.gz"),
    ],
)
def test_read_instance_invalid_file_reports_cause_and_line(name, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        store_instance(text, name)


def test_read_data_file_over_size_limit_is_rejected_compressed_or_not(monkeypatch, tmp_path):
    monkeypatch.setattr(data_file, "MAX_MEGABYTES", 1)
    (tmp_path / "a.cnf").write_text(" " * (2**20 + 1))
    (tmp_path / "a.cnf.gz").write_bytes(gzip.compress(b" " * (2**20 + 1)))
    for name in ("a.cnf", "a.cnf.gz"):
        assert "more than 1 MB" in invoke_expecting_input_error(f"solve {tmp_path / name}")
    with pytest.raises(InputError, match="more than 1 MB"):
        read_uploaded_file("a.cnf.gz", (tmp_path / "a.cnf.gz").read_bytes(), max_megabytes=1)


def test_solve_satisfiable_formula_with_trailer_is_solved(tmp_path):
    (tmp_path / "a.cnf").write_text(f"{FORMULA}%\n0\n")
    solve_output = invoke_json(f"solve {tmp_path}/a.cnf")
    assert (
        solve_output["instance"]["clauses"],
        solve_output["runs"][0]["best"],
        solve_output["runs"][0]["solved"],
    ) == (
        3,
        3,
        True,
    )
    assert evolab.solve(tmp_path / "a.cnf").job == solve_output["job"]


def test_solve_unsatisfied_low_weight_clause_is_not_solved():
    name = store_instance(f"{2**50} 1 0\n1 2 0\n1 -2 0", "a.wcnf")
    assert not evolab.solve(name, max_evaluations=50).solved


def test_solve_violated_hard_clause_reports_infeasible():
    name = store_instance("h 1 0\nh -1 0\n3 2 0", "a.wcnf")
    assert "infeasible: it breaks 1 hard clause of 2" in invoke_command(f"solve {name}").stdout


def test_job_file_modified_is_identified_by_content(tmp_path, monkeypatch, store, home):
    monkeypatch.chdir(tmp_path)
    path = tmp_path / "my graph"
    path.write_text("2 1\n1 2 5")
    first = invoke_json("solve 'my graph'")
    path.write_text("2 1\n1 2 7")
    second = invoke_json("solve 'my graph'")
    assert [job["runs"][0]["best"] for job in (first, second)] == [5, 7]
    assert invoke_json(first["command"].removeprefix("evolab"))["job"] == first["job"]
    run_output = invoke_json("run 'my graph' --runs 1 --evaluations 100")
    assert run_output["runs"][0]["best"] == 7
    tune_output = invoke_json("tune 'my graph' --budget 100 --evaluations 20")
    for job, copy_count in ((first, 1), (second, 1), (tune_output, 1), (run_output, 0)):
        store.delete_job(job["job"], permanently=True)
        assert len(list(home.glob("files/*"))) == copy_count
    assert invoke_json(second["command"].removeprefix("evolab"))["job"] == second["job"]
    assert "holds no copy" in invoke_expecting_input_error(first["command"].removeprefix("evolab"))


def test_spec_path_as_problem_is_rejected(tmp_path, monkeypatch):
    """Forms and links pass user text to specs, so a spec must never read a path."""
    monkeypatch.chdir(tmp_path)
    (tmp_path / "a.cnf").write_text(FORMULA)
    (tmp_path / "f.py").write_text("f = sum")
    for name in ("a.cnf", str(tmp_path / "a.cnf"), "f.py:f", "a.cnf@0123456789ab", "../a.cnf@0123456789ab"):
        for create_spec in (
            lambda name: SolveSpec(problem=name),
            lambda name: RunSpec(problems=[name], settings=[]),
        ):
            with pytest.raises(InputError, match=r"Unknown problem|holds no copy"):
                create_spec(name)


def load_instance_cases():
    if not CASES.exists():
        return [pytest.param(None, marks=pytest.mark.skip("the instances are not beside the project"))]
    with (CASES / "SOURCES.tsv").open(newline="") as file:
        return [pytest.param(row, id=row["file"]) for row in csv.DictReader(file, delimiter="\t")]


@pytest.mark.parametrize("case", load_instance_cases())
def test_solve_real_instance_reaches_best_known_value(case):
    best = int(case["best_known_value"])
    result = evolab.solve(CASES / case["file"], target=best, clock="work", max_seconds=60)
    assert (result.best, len(result.solution)) == (best, int(case["bits"]))
