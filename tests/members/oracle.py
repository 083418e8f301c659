"""Straightforward reference implementations of the members that are not in the paper's portfolio."""

import numpy as np


def run_reference_lambda_lambda(length, rng):
    """Return the number of evaluations until the optimum of OneMax."""
    values, strength = [], length

    def evaluate(genome):
        values.append(genome.sum())
        return values[-1]

    while length not in values:
        if strength >= length:
            genome, strength = rng.random(length) < 0.5, 1.0
            evaluate(genome)
        count, flips = int(strength + 0.5), 0
        while not flips:
            flips = rng.binomial(length, strength / length)
        mutant = max((genome ^ (rng.permutation(length) < flips) for _ in range(count)), key=evaluate)
        children = [np.where(rng.random(length) < 1 / strength, mutant, genome) for _ in range(count)]
        offspring = [child for child in children if (child != genome).any() and (child != mutant).any()]
        for child in offspring:
            evaluate(child)
        best_candidate = max(
            [mutant, *offspring], key=lambda candidate: (candidate.sum(), (candidate != genome).sum())
        )
        strength = max(1, strength / 1.5) if best_candidate.sum() > genome.sum() else strength * 1.5**0.25
        genome = best_candidate if best_candidate.sum() >= genome.sum() else genome
    return values.index(length) + 1


def run_reference_gomea_generation(population, masks, fitness, rng):
    """Run GOMEA's first generation, and return the new genomes and the evaluation count."""
    offspring, best, evaluations = [], max(population, key=fitness), 0
    for row, genome in enumerate(population):
        changed = False
        for mask in rng.permutation(masks):
            trial = np.where(
                mask, population[(row + rng.integers(1, len(population))) % len(population)], genome
            )
            if (trial != genome).any():
                evaluations += 1
                if fitness(trial) >= fitness(genome) + (genome == best).all():
                    genome, changed, best = trial, True, max(best, trial, key=fitness)
        for mask in [] if changed else rng.permutation(masks):
            trial = np.where(mask, best, genome)
            evaluations += (trial != genome).any()
            if fitness(trial) > fitness(genome):
                genome, changed, best = trial, True, max(best, trial, key=fitness)
                break
        offspring.append(genome if changed else best)
    return offspring, evaluations


def run_reference_gi_gomea_generation(population, masks, fitness, rng):
    """Run one gene-invariant GOMEA generation, and return the new genomes and the evaluation count."""
    genomes, evaluations = list(population), 0
    for row, mask in rng.permutation(
        [(row, mask) for row in range(len(population)) for mask in range(len(masks))]
    ):
        mate_candidates = (row + 1 + rng.permutation(len(population) - 1)[:2]) % len(population)
        mate = max(mate_candidates, key=lambda candidate: fitness(genomes[candidate]))
        fitter, other = sorted([mate, row], key=lambda candidate: -fitness(genomes[candidate]))
        change = masks[mask] & (genomes[row] ^ genomes[mate])
        if change.any():
            evaluations += 1
            if fitness(genomes[fitter] ^ change) >= fitness(genomes[fitter]):
                genomes[fitter], genomes[other] = genomes[fitter] ^ change, genomes[other] ^ change
                evaluations += 1
    return genomes, evaluations
