"""The peers of `benchmarks.evolve`, each with the fastest fitness function that it can take.

A peer is a function of a seed, a target and a budget of evaluations. It returns its lowest RMS error and the
evaluations spent. All evolve the weights and biases of logistic units, as distneuro does.
"""

import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any

import numba
import numpy as np

Peer = Callable[[int, float, int], tuple[float, int]]


def gene_count(widths: Sequence[int]) -> int:
    return sum((fan_in + 1) * units for fan_in, units in itertools.pairwise(widths))


def batch_error(xp: Any, genomes: Any, inputs: Any, labels: Any, widths: Sequence[int]) -> Any:
    """With numpy or jax.numpy for `xp`."""
    values, start = inputs, 0
    for fan_in, units in itertools.pairwise(widths):
        layer = genomes[:, start : start + (fan_in + 1) * units].reshape(-1, fan_in + 1, units)
        values = 0.5 + 0.5 * xp.tanh(0.5 * (values @ layer[:, 1:] + layer[:, :1]))
        start += (fan_in + 1) * units
    return xp.sqrt(((values[:, :, 0] - labels) ** 2).mean(axis=1))


def evosax_peer(strategy: str, size: int, inputs: np.ndarray, labels: np.ndarray, widths: Sequence[int]) -> Peer:
    """The whole run is one jitted loop, so it pays for no Python."""
    import jax
    import jax.numpy as jnp
    import optax
    from evosax import algorithms

    genes, genetic = gene_count(widths), strategy == "SimpleGA"
    more = {"std_schedule": optax.constant_schedule(0.5)} if genetic else {}
    search = getattr(algorithms, strategy)(population_size=size, solution=jnp.zeros(genes), **more)
    params = search.default_params
    if genetic:
        search.elite_ratio, params = 1 / 8, params.replace(crossover_rate=0.5)

    def errors(genomes: Any) -> Any:
        return batch_error(jnp, genomes, jnp.float32(inputs), jnp.float32(labels), widths)

    def generation(carried: tuple[Any, Any]) -> tuple[Any, Any]:
        key, asking, telling = jax.random.split(carried[0], 3)
        genomes, state = search.ask(asking, carried[1], params)
        return key, search.tell(telling, genomes, errors(genomes), state, params)[0]

    @jax.jit
    def search_until(seed: int, target: float, generations: int) -> tuple[Any, Any]:
        key, drawing = jax.random.split(jax.random.key(seed))
        first = jax.random.uniform(drawing, (size, genes), minval=-1)
        state = search.init(key, first, errors(first), params) if genetic else search.init(key, first[0], params)
        _, state = jax.lax.while_loop(
            lambda now: (now[1].best_fitness > target) & (now[1].generation_counter < generations),
            generation,
            (key, state),
        )
        return state.best_fitness, state.generation_counter

    def peer(seed: int, target: float, budget: int) -> tuple[float, int]:
        best, generations = search_until(seed, target, budget // size)
        return float(best), int(generations) * size

    return peer


@numba.njit(fastmath=True, cache=True)
def _error(genome: np.ndarray, columns: np.ndarray, labels: np.ndarray, widths: np.ndarray) -> float:
    values, at = columns, 0
    for units in widths[1:]:
        above = np.empty((units, len(labels)))
        for unit in range(units):
            above[unit] = genome[at]
            for source in range(len(values)):
                for row in range(len(labels)):
                    above[unit, row] += genome[at + 1 + source] * values[source, row]
            for row in range(len(labels)):
                above[unit, row] = 1 / (1 + math.exp(-above[unit, row]))
            at += len(values) + 1
        values = above
    return math.sqrt(((values[0] - labels) ** 2).mean())


def pygmo_peer(inputs: np.ndarray, labels: np.ndarray, widths: Sequence[int], size: int = 128) -> Peer:
    """Its simple GA, with a compiled fitness."""
    import pygmo

    genes, data = gene_count(widths), (np.ascontiguousarray(inputs.T), labels, np.array(widths))

    class Problem:
        def fitness(self, genome: np.ndarray) -> list[float]:
            return [_error(genome, *data)]

        def get_bounds(self) -> tuple[list[int], list[int]]:
            return [-50] * genes, [50] * genes

    def peer(seed: int, target: float, budget: int) -> tuple[float, int]:
        population = pygmo.population(Problem(), seed=seed)
        for genome in np.random.default_rng(seed).uniform(-1, 1, (size, genes)):
            population.push_back(genome)
        operators = {"crossover": "single", "mutation": "gaussian", "selection": "truncated"}
        search = pygmo.algorithm(pygmo.sga(gen=5, m=0.1, param_m=0.01, param_s=size // 8, seed=seed, **operators))
        while population.champion_f[0] > target and population.problem.get_fevals() < budget:
            population = search.evolve(population)
        return float(population.champion_f[0]), population.problem.get_fevals()

    return peer


def pygad_peer(inputs: np.ndarray, labels: np.ndarray, widths: Sequence[int], size: int = 128) -> Peer:
    """With a batched fitness, and a numpy mutation in place of its own, which is slower."""
    import pygad

    def peer(seed: int, target: float, budget: int) -> tuple[float, int]:
        rng, best, spent = np.random.default_rng(seed), math.inf, 0

        def fitness(_: Any, genomes: np.ndarray, __: Any) -> np.ndarray:
            nonlocal best, spent
            errors = batch_error(np, genomes, inputs, labels, widths)
            best, spent = min(best, errors.min()), spent + len(errors)
            return -errors

        pygad.GA(
            num_generations=budget // size,
            num_parents_mating=size // 8,
            initial_population=rng.uniform(-1, 1, (size, gene_count(widths))),
            fitness_func=fitness,
            fitness_batch_size=size,
            crossover_type="two_points",
            mutation_type=lambda young, _: young + (rng.random(young.shape) < 0.1) * rng.normal(size=young.shape),
            on_generation=lambda _: "stop" if best <= target else None,
            random_seed=seed,
            suppress_warnings=True,
        ).run()
        return float(best), spent

    return peer
