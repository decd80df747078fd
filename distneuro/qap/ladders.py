"""Sweeps of a ladder of assignments, on one thread or with its rungs dealt out to several.

Each replica has a random stream and a record of its own, so the result does not depend on the threads.
"""

from functools import partial
from typing import NamedTuple

import numpy as np

from distneuro.engine.threads import parallel_map
from distneuro.kernels.decorators import kernel, subroutine
from distneuro.kernels.random import generator
from distneuro.qap.machine import Assignments, SwapWeights, sweep_pairs
from distneuro.tempering.block import Block, run_block, swap_once

_CACHE_LINE = 8
"""Words, which keep apart what different threads write."""


class Replicas(NamedTuple):
    """For one round. All is by slot."""

    places: np.ndarray
    fields: np.ndarray
    records: np.ndarray
    record_energies: np.ndarray
    streams: np.ndarray


def open_replicas(places: np.ndarray, fields: np.ndarray, block: Block, best_energy: float) -> Replicas:
    """Only what is below `best_energy` becomes a record."""
    streams = generator(block.rng).integers(2**64, size=(len(places), _CACHE_LINE), dtype=np.uint64)
    return Replicas(places, fields, places.copy(), np.minimum(block.energies, best_energy), streams)


def sweep_ladder(
    weights: SwapWeights, replicas: Replicas, block: Block, sweeps: int, trials: int, target: float, threads: int = 1
) -> int:
    """As `run_block`."""
    if threads == 1:
        return _run_block(weights, replicas, block, sweeps, trials, target)
    # Hotter rungs cost more, so they are dealt out back and forth.
    turns = np.arange(len(block.betas)) % (2 * threads)
    owners = np.minimum(turns, 2 * threads - 1 - turns)
    shares, spent = [np.flatnonzero(owners == thread) for thread in range(threads)], 0
    for _ in range(sweeps):
        spent += sum(parallel_map(partial(_sweep_rungs, weights, replicas, block), shares))
        swap_once(block)
        if spent >= trials or replicas.record_energies.min() <= target:
            break
    return spent


@subroutine
def _sweep_slot(weights: SwapWeights, replicas: Replicas, block: Block, slot: int) -> int:
    state = Assignments(replicas.places, replicas.fields, replicas.records[slot], replicas.record_energies[slot:])
    block.energies[slot], trials = sweep_pairs(
        weights, state, slot, 1 / block.slot_betas[slot], block.energies[slot], replicas.streams[slot]
    )
    return trials


@kernel(_nrt=False)
def _sweep_rungs(weights: SwapWeights, replicas: Replicas, block: Block, rungs: np.ndarray) -> int:
    spent = 0
    for rung in rungs:
        spent += _sweep_slot(weights, replicas, block, block.slots[0, rung])
    return spent


@subroutine
def _sweep_all(data: tuple[SwapWeights, Replicas], block: Block) -> tuple[int, float]:
    (weights, replicas), spent, lowest = data, 0, np.inf
    for slot in range(len(block.energies)):
        spent += _sweep_slot(weights, replicas, block, slot)
        lowest = min(lowest, replicas.record_energies[slot])
    return spent, lowest


@kernel
def _run_block(weights: SwapWeights, replicas: Replicas, block: Block, sweeps: int, trials: int, target: float) -> int:
    return run_block(_sweep_all, (weights, replicas), block, sweeps, trials, target)
