"""The fitted constants of the tour searches. Work is counted in units of about one edge weighed."""

from dataclasses import dataclass

from distneuro.engine.stop import steps_in_round

WORK_SECONDS = 12.5e-9
ROUND_WORK = steps_in_round(step_nanoseconds=12.5)
PATIENT_WORK = 1000 * ROUND_WORK
"""A run with no stop ends after this much in each part, whatever the size."""


@dataclass(frozen=True)
class HybridTuning:
    """Set by `benchmarks.tsp lkh` for whole populations, and by `benchmarks.tsp_large` for the division."""

    first_round_work: int = 100_000
    first_kick_work: int = 600
    kicks_double_at: int = 4000
    """The first kicks get that much for each node, and as much again for each so many nodes: the larger the
    instance, the longer they stay ahead of a first population."""
    later_kicks_share: float = 0.1
    """Of the work so far, what the best tour gets in kicks after each population."""

    reheat_temperatures: tuple[float, ...] = (3.0, 1.0)
    start_temperatures: tuple[float, ...] = (1.5, 0.5)
    """In units of the local spacing. Where many edges tie, starts without sweeps are too much alike."""
    tiny: int = 200
    large: int = 10_000
    first_members: tuple[int, int, int] = (16, 24, 32)
    """Up to those numbers of nodes, and beyond."""
    fewest_on_island: int = 8
    most_members: int = 768
    most_member_nodes: int = 25_000_000
    """Members times nodes, at 25 bytes each."""
    stall_generations: int = 4
    stall_rate: float = 0.05
    """A population has stalled when, over so many generations, no more than this share of its matings gave a child."""
    trusted_members: tuple[int, int] = (32, 180)
    """A population of a quarter of the nodes, within these bounds, ends a run with no stop if it gains nothing.
    Asymmetric costs need twice as many, on up to `negligible_from` nodes."""
    negligible_gain: float = 2e-4
    negligible_from: int = 1000
    """On more nodes, a gain of that share counts as nothing."""

    first_cycle_work: int = 12
    most_cycle_work: int = 50_000
    """Long moves in place of the first kicks get so much for each pair of nodes, and at most that for each node."""
    cycle_work: int = 250
    cycle_slacks: tuple[float, ...] = (0.0, 1.2, 0.9, 0.6, 0.45, 0.3, 0.15)
    """They get that much for each node at each of these slacks in turn, in units of `SearchData.choice_gap`. Set by
    `benchmarks.tsp_matrices large`."""
    most_bounded: int = 500
    bound_share: float = 0.1
    """On up to so many cities, the lower bound is worked out when it costs that share of the work so far."""

    divided_from: int = 40_000
    """Members times nodes from which threads share a population."""
    most_lanes: int = 64
    quota_per_node: int = 30
    """A member's work in one batch of matings."""
    nodes_per_donor: int = 210
    most_donors: int = 32
    least_item: int = 25_000
    """The work that repays handing it to a thread."""
    longest_batch: int = 2 * ROUND_WORK

    cells_from: int = 4000
    """Nodes from which the descent and the first kicks are done in cells."""
    kick_cell_nodes: tuple[int, int] = (500, 6000)
    """Within these bounds, their cells hold a 64th of the nodes."""
    first_pass_kick_work: int = 150
    most_cell_kick_work: int = 1200
    """For each node: that of the second pass, which then doubles, and of all passes before the cells' populations."""
    cell_populations_from: int = 25_000
    cell_populations: tuple[tuple[int, int], ...] = (
        (3200, 11),
        (4800, 15),
        (6400, 23),
        (6400, 31),
        (12_800, 47),
        (12_800, 95),
        (25_600, 127),
    )
    """By pass: the nodes of a cell, and the members of its population. With the incumbent, they divide evenly among
    the usual numbers of threads."""
    clustered_kick_work: int = 2400
    """For each node, before those populations, where the cities cluster: they seldom mend the long edges."""
    long_edge: int = 4
    clustered_share: float = 0.02
    long_edges_in_cell: int = 100
    """Where edges of that many times the mean make up that share of the tour, a cell must hold so many of them."""
    very_long_edge: int = 20
    very_long_share: float = 0.002
    """Edges between cells of so many times the mean are worked on in the whole tour, once they make up that share of
    it. The share halves with each pass."""
    very_long_work: int = 120
    """For each node: where the cities cluster, kicks among those edges make up that much after a pass."""


@dataclass(frozen=True)
class TourTemperingTuning:
    """Set by `benchmarks.tsp tempering-medium`."""

    hot: float = 0.3
    cold: float = 0.08
    """The ladder's ends, in units of the mean spacing of the cities."""
    most_rungs: int = 24
    sweeps_per_quench: int = 200
    """Counted over all replicas."""


TUNING, TEMPERING_TUNING = HybridTuning(), TourTemperingTuning()
