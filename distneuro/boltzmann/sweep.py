"""One sweep of every replica, a cache line of them at a time.

Fields are summed afresh at each visit: some lane flips at nearly every site, so a cached field would save nothing.
The same source serves int8, int16, float32 and float64 lanes.
"""

from typing import Any, NamedTuple

import numpy as np

from distneuro.boltzmann.noise import draw_thresholds, width
from distneuro.engine import lanes
from distneuro.engine.kernels import kernel, step
from distneuro.engine.streams import below, bits

PANEL = 6
"""Rows of a dense model whose fields are summed together: what AVX2's sixteen registers hold."""
CHUNK = 32 * PANEL
"""Sites between two additions to the energies; few enough that int16 holds the sum of their int8 costs."""
POOL_BITS = 5
HOTTEST = 1e25
"""Stands for an infinite temperature, and its inverse for zero."""
METROPOLIS, HEAT_BATH = range(2)


class Graph(NamedTuple):
    """E = sum fields_i s_i + sum over pairs of weights_ij s_i s_j, in the lanes' type, which holds any site's field."""

    fields: np.ndarray
    starts: np.ndarray
    """Site i's positive couplings begin at `starts[2 i]`, its others at `starts[2 i + 1]`."""
    neighbours: np.ndarray
    """Each one's place in a pack of spins: its site times the number of lanes."""
    weights: np.ndarray
    matrix: np.ndarray
    """For a dense model, in place of the three above; its rows are padded to whole panels."""
    signs_only: bool
    """Every weight is 1 or -1."""
    limit: float


class Packs(NamedTuple):
    """Replicas side by side. A slot is a pack times the number of lanes, plus a lane."""

    spins: np.ndarray
    """By pack, site and lane."""
    streams: np.ndarray
    temperatures: np.ndarray
    """By slot. Below zero, only flips that lower the energy pass."""
    energies: np.ndarray
    rng: np.ndarray
    rule: int
    reuse: int
    """0: a fresh threshold for each flip, as sampling needs. Else a small pool serves this many chunks, in random
    order: the sites that share a draw are rarely neighbours, and sparse models run up to four times as fast."""
    scattered: bool
    """Visit sites at random, not in order. For sparse graphs only."""
    pool: np.ndarray
    panel: np.ndarray
    wide: np.ndarray
    """Empty; it names the type in which costs are summed."""


@step
def _sparse_field(graph: Graph, spins: np.ndarray, site: int) -> Any:
    starts, neighbours = graph.starts, graph.neighbours
    first, middle, end = starts[2 * site], starts[2 * site + 1], starts[2 * site + 2]
    field = lanes.splat(graph.fields[site], width(spins))
    if graph.signs_only:
        for edge in range(first, middle):
            field += lanes.load(spins, neighbours[edge], width(spins))
        for edge in range(middle, end):
            field -= lanes.load(spins, neighbours[edge], width(spins))
    else:
        for edge in range(first, end):
            field = lanes.fma(lanes.load(spins, neighbours[edge], width(spins)), graph.weights[edge], field)
    return field


@step
def _panel_fields(graph: Graph, spins: np.ndarray, top: int, panel: np.ndarray) -> None:
    """A small matrix product, so that each line of spins is loaded once for six rows."""
    matrix, count = graph.matrix, width(spins)
    a = b = c = d = e = f = lanes.splat(matrix[0, 0], width(spins))  # the diagonal is zero
    for site in range(matrix.shape[1]):
        line = lanes.load(spins, site * count, width(spins))
        a, b = lanes.fma(line, matrix[top, site], a), lanes.fma(line, matrix[top + 1, site], b)
        c, d = lanes.fma(line, matrix[top + 2, site], c), lanes.fma(line, matrix[top + 3, site], d)
        e, f = lanes.fma(line, matrix[top + 4, site], e), lanes.fma(line, matrix[top + 5, site], f)
    for row, field in enumerate((a, b, c, d, e, f)):
        lanes.store(panel, row * count, field)


@step
def _flip(spins: np.ndarray, site: int, field: Any, threshold: Any) -> Any:
    """Flip where it passes; return half of each lane's change in energy."""
    old = lanes.load(spins, site * width(spins), width(spins))
    cost = lanes.where(old < 0, field, 0 - field)
    passes = cost <= threshold
    lanes.store(spins, site * width(spins), lanes.where(passes, 0 - old, old))
    return lanes.where(passes, cost, 0)


@step
def _sweep_pack(graph: Graph, packs: Packs, pack: int) -> None:
    spins, pool, panel, sites = packs.spins[pack], packs.pool, packs.panel, len(graph.fields)
    count, dense = width(spins), len(graph.matrix) > 0
    # The top bits of `dice` name a threshold: it is a random generator for a shared pool, and else a counter.
    shift = np.uint64(64 - POOL_BITS if packs.reuse else 0)
    multiplier = np.uint64(6364136223846793005 if packs.reuse else 1)
    for chunk, first in enumerate(range(0, sites, CHUNK)):
        end = min(first + CHUNK, sites)
        if not packs.reuse or chunk % packs.reuse == 0:
            rows = 1 << POOL_BITS if packs.reuse else end - first
            draw_thresholds(pool, rows, packs.streams, packs.temperatures, pack, packs.rule == HEAT_BATH, graph.limit)
        dice = np.uint64(bits(packs.rng)) if packs.reuse else np.uint64(0)
        change = lanes.cast(lanes.splat(np.int8(0), width(spins)), packs.wide.dtype)
        for visit in range(first, end):
            threshold = lanes.load(pool, np.int64(dice >> shift) * count, width(spins))
            dice = dice * multiplier + np.uint64(1)
            if dense:
                site, row = visit, visit % PANEL
                if row == 0:
                    _panel_fields(graph, spins, site, panel)
                field = lanes.load(panel, row * count, width(spins)) + graph.fields[site]
                # The panel's sums hold the old spins of its earlier sites, whose places now hold their change.
                for earlier in range(row):
                    moved = lanes.load(panel, earlier * count, width(spins))
                    field = lanes.fma(moved, graph.matrix[site, site - row + earlier], field)
                old = lanes.load(spins, site * count, width(spins))
                change += lanes.cast(_flip(spins, site, field, threshold), packs.wide.dtype)
                lanes.store(panel, row * count, lanes.load(spins, site * count, width(spins)) - old)
            else:
                site = below(packs.rng, sites) if packs.scattered else visit
                field = _sparse_field(graph, spins, np.int64(np.uint32(site)))
                change += lanes.cast(_flip(spins, site, field, threshold), packs.wide.dtype)
        energies = lanes.load(packs.energies, pack * count, width(spins))
        lanes.store(packs.energies, pack * count, lanes.fma(lanes.cast(change, np.float64), 2.0, energies))


@kernel(_nrt=False)
def sweep(graph: Graph, packs: Packs) -> None:
    """Offer each spin of each replica one flip, and keep `energies` up to date."""
    for pack in range(len(packs.spins)):
        _sweep_pack(graph, packs, pack)
