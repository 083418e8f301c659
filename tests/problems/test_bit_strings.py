"""The generated problems against reference values, and against literal renderings of their definitions."""

import itertools
import math

import numpy as np
import pytest

from evolab.errors import InputError
from evolab.problems.objective import evaluate_bits
from evolab.problems.options import MAX_LENGTH, ProblemOptions
from evolab.problems.registry import FAMILIES, build_problem, filter_relevant_options, get_family, get_length
from tests.reference import read_reference_rows


def draw_raw_integers(seed, count):
    return [int(number) for number in np.random.PCG64(seed).random_raw(count)]


def split_blocks(symbols, size):
    return [symbols[start : start + size] for start in range(0, len(symbols), size)]


def evaluate_reference_trap(bits, size):
    return sum(size if all(block) else size - 1 - sum(block) for block in split_blocks(bits, size))


def evaluate_reference_hiff(bits):
    sizes = [2**level for level in range(len(bits).bit_length())]
    return sum(size for size in sizes for block in split_blocks(bits, size) if len(set(block)) == 1)


def evaluate_reference_htrap(symbols, bias):
    levels, total = round(math.log(len(symbols), 3)), 0
    for level in range(1, levels + 1):
        zeros_score, triples = 0.9 if level == levels else 1 + bias / levels, split_blocks(symbols, 3)
        total += sum(
            3**level * (zeros_score, zeros_score / 2, 0, 1)[sum(triple)]
            for triple in triples
            if None not in triple
        )
        symbols = [triple[0] if len(set(triple)) == 1 else None for triple in triples]
    return total


def evaluate_reference_nk(bits, seed=0):
    numbers, ring = draw_raw_integers(seed, 64 * len(bits)), "".join(map(str, bits + bits))
    return sum(numbers[64 * term + int(ring[term : term + 6], 2)] >> 48 for term in range(len(bits))) / 65536


def evaluate_reference_ising(bits, seed=0):
    side, numbers, total = math.isqrt(len(bits)), draw_raw_integers(seed, 2 * len(bits)), 0
    for index, bit in enumerate(bits):
        row, column = divmod(index, side)
        neighbours = side * row + (column + 1) % side, side * ((row + 1) % side) + column
        for direction, neighbour in enumerate(neighbours):
            bond = 1 if numbers[2 * index + direction] >> 63 else -1
            total += bond * (2 * bit - 1) * (2 * bits[neighbour] - 1)
    return total


REFERENCES = {
    "onemax": (sum, (1, 64, 65, 500)),
    "leadingones": (lambda bits: [*bits, 0].index(0), (1, 64, 65, 128, 200)),
    "trap2": (lambda bits: evaluate_reference_trap(bits, 2), (2, 66)),
    "trap5": (lambda bits: evaluate_reference_trap(bits, 5), (5, 150)),
    "trap64": (lambda bits: evaluate_reference_trap(bits, 64), (128,)),
    "trap130": (lambda bits: evaluate_reference_trap(bits, 130), (390,)),
    "hiff": (evaluate_reference_hiff, (2, 4, 32, 64, 128, 512)),
    "htrap": (lambda bits: evaluate_reference_htrap(bits, 0), (3, 9, 27, 81, 243, 729)),
    "htrap2": (lambda bits: evaluate_reference_htrap(bits, 0.1), (3, 9, 27, 81, 243, 729)),
    "nk": (evaluate_reference_nk, (6, 7, 64, 70, 200)),
    "ising": (evaluate_reference_ising, (9, 64, 256, 64**2, 65**2)),
}
CASES = [(stem, length) for stem, (_, lengths) in REFERENCES.items() for length in lengths]


def generate_bit_strings(length):
    """Yield random bit lists with runs of many lengths, so that upper hierarchy levels score too."""
    random = np.random.default_rng(length)
    for run, density in itertools.product((1, 2, 3, 9, 16, 27, 64, 81, 128, 243), (0, 0.3, 0.5, 0.9, 1)):
        yield np.repeat(random.random(length) < density, run)[:length].astype(int).tolist()


def test_evaluate_bits_reference_vectors_match():
    rows = read_reference_rows("problem_vectors.csv")
    values = [evaluate_bits(build_problem(row["problem"]), np.array(list(row["bits"]), int)) for row in rows]
    assert values == pytest.approx([float(row["value"]) for row in rows], rel=1e-12)


@pytest.mark.parametrize(("stem", "length"), CASES)
def test_evaluate_bits_random_strings_match_reference_implementation(stem, length):
    problem = build_problem(f"{stem}:{length}")
    for bits in generate_bit_strings(length):
        assert evaluate_bits(problem, np.array(bits)) == pytest.approx(REFERENCES[stem][0](bits), rel=1e-12)


@pytest.mark.parametrize(("stem", "length"), [case for case in CASES if case[0] not in ("nk", "ising")])
def test_evaluate_bits_all_ones_equals_optimum(stem, length):
    problem = build_problem(f"{stem}:{length}")
    assert evaluate_bits(problem, np.ones(length, int)) == problem.optimum


@pytest.mark.parametrize(("length", "instance"), [(6, 0), (7, 1), (11, 2)])
def test_nk_optimum_small_instance_matches_exhaustive_search(length, instance):
    problem = build_problem(f"nk:{length}", ProblemOptions(instance=instance))
    assert problem.optimum == max(
        evaluate_reference_nk(bits, instance) for bits in itertools.product((0, 1), repeat=length)
    )


def test_build_problem_example_instances_have_known_values():
    assert build_problem("nk:200").optimum == 10283288 / 65536
    assert build_problem("ising:256").optimum is None
    for name, value in {"ising:256": 56, "htrap:243": 1190.7, "htrap2:243": 1210.14}.items():
        problem = build_problem(name)
        assert evaluate_bits(problem, np.zeros(problem.length, int)) == pytest.approx(value, rel=1e-12)


def test_instance_option_affects_only_seeded_problems():
    options, bits = ProblemOptions(instance=5), [1, 0, 0] * 12
    assert evaluate_bits(build_problem("ising:36", options), np.array(bits)) == evaluate_reference_ising(
        bits, 5
    )
    assert filter_relevant_options(["nk:36"], options).instance == 5
    assert filter_relevant_options(["trap4:36"], options).instance == 0


@pytest.mark.parametrize(("stem", "length"), [("trap5", 20), ("nk", 130), ("htrap", 243)])
def test_hide_option_permutes_and_flips_bits(stem, length):
    problem, numbers = (
        build_problem(f"{stem}:{length}", ProblemOptions(hide=7)),
        draw_raw_integers(7, 2 * length),
    )
    order = sorted(range(length), key=numbers.__getitem__)
    for bits in generate_bit_strings(length):
        fitness_input = [bits[order[index]] ^ (numbers[length + index] >> 63) for index in range(length)]
        assert evaluate_bits(problem, np.array(bits)) == pytest.approx(
            REFERENCES[stem][0](fitness_input), rel=1e-12
        )
    assert problem.optimum == build_problem(f"{stem}:{length}").optimum


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("trap5:151", "multiple of 5, not 151.* trap5:150 or trap5:155"),
        ("trap5:3", "is trap5:5\\."),
        ("htrap:100", "power of 3, not 100.* htrap:81 or htrap:243"),
        ("htrap2:1", "is htrap2:3\\."),
        ("hiff:100", "hiff:64 or hiff:128"),
        ("ising:4", "is ising:9\\."),
        ("ising:250", "ising:225 or ising:256"),
        ("nk:5", "at least 6"),
        ("onemax:0", "at least 1, not 0"),
        ("onemax:-3", "is onemax:1\\."),
        ("onemax:1000001", "at most 1,000,000.* onemax:1000000\\."),
        ("onemax:abc", "whole number of bits.* onemax:500"),
        ("onemax:5:5", "whole number of bits"),
        ("onemax:" + "9" * 5000, "whole number of bits"),
        ("trap5", "whole number of bits.* trap5:150"),
        ("trap:10", "bits of a block"),
        ("trap1:5", "from 2 to"),
        ("onemx:500", "Did you mean onemax:500"),
    ],
    ids=lambda text: text[:16],
)
def test_get_length_invalid_name_reports_allowed_names(name, message):
    with pytest.raises(InputError, match=message):
        get_length(name, ProblemOptions())


@pytest.mark.parametrize("family", FAMILIES, ids=lambda family: family.example)
def test_get_family_example_name_returns_its_family(family):
    assert get_family(family.example) is family
    problem = build_problem(family.example)
    assert (problem.length, problem.maximise) == (
        get_length(family.example, ProblemOptions()),
        family.maximise,
    )


def test_get_length_largest_gray_options_is_within_max_length():
    assert get_length("sphere", ProblemOptions(dimensions=10_000, gene_bits=52)) <= MAX_LENGTH
    for too_large in ({"dimensions": 10_001}, {"gene_bits": 53}):
        with pytest.raises(InputError, match="whole number from"):
            ProblemOptions(**too_large)
