"""A local search that splits numbers into two heaps of equal sum. It speaks irace's target-runner protocol.

python3 partition.py 1 1 42 instances/a.txt --accept better --most-flips 3 --least-flips 1
"""

import argparse
import math
import random
from pathlib import Path


def search(numbers: list[int], options: argparse.Namespace) -> int:
    """The least difference between the heaps that it finds. A number's sign says which heap it is in."""
    generator = random.Random(options.seed)
    total = best = sum(numbers)
    for step in range(options.steps):
        flips = generator.sample(
            range(len(numbers)), generator.randint(options.least_flips, options.most_flips)
        )
        changed = total - 2 * sum(numbers[place] for place in flips)
        allowance = 0.0
        if options.accept == "annealing":
            allowance = options.temperature * options.cooling**step * generator.expovariate(1)
        if abs(changed) <= abs(total) + allowance:
            for place in flips:
                numbers[place] *= -1
            total, best = changed, min(best, abs(changed))
    return best


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("configuration_id")
    parser.add_argument("instance_id")
    parser.add_argument("seed", type=int)
    parser.add_argument("instance", type=Path)
    parser.add_argument("--steps", type=int, default=500)
    parser.add_argument("--accept", choices=["better", "annealing"], required=True)
    parser.add_argument("--temperature", type=float)
    parser.add_argument("--cooling", type=float)
    parser.add_argument("--most-flips", type=int, required=True)
    parser.add_argument("--least-flips", type=int, required=True)
    options = parser.parse_args()
    numbers = [int(word) for word in options.instance.read_text().split()]
    print(math.log1p(search(numbers, options)))


if __name__ == "__main__":
    main()
