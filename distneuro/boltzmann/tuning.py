"""The fitted constants of the searches and the sampler."""

from dataclasses import dataclass


@dataclass(frozen=True)
class PilotTuning:
    """Set on the `tts` and `gaps` suites of `benchmarks.ising`. Shares are of the uphill flips that would pass."""

    hot_share: float = 0.13
    """Where the stiff spins come loose; on spin glasses, near the critical temperature."""
    slow_share: float = 0.03
    rare_share: float = 0.001
    gapless_ratio: float = 6.0
    """Of the temperatures with the slow and the rare share. Above it, some flips cost next to nothing."""
    gapless_fall: float = 2.0
    gapped_fall: float = 2.6
    """From the temperature with the slow share to the cold end, at most."""
    gradual_span: float = 20.0
    """The most, from hot to cold, that counts as one scale of temperature."""


@dataclass(frozen=True)
class PatienceTuning:
    """When a search with no stop ends. Set on `benchmarks.every_method`."""

    sweeps_per_variable: int = 40
    cheap_nanoseconds: float = 3.75e8
    """A model of a hundred variables can be hard, and this much work is cheap."""
    sharing_parts: int = 4
    """Up to so many share that work, since it is many short runs."""
    sweeps_per_pair: int = 8
    """A tiny one needs less: this times its size squared."""
    most_nanoseconds: float = 1.4097e8
    growth: float = 0.23
    """Even a search that is still improving ends after `most_nanoseconds * (a sweep's nanoseconds) ** growth` in each
    part: about 1.5 s for 5,000 sparse spins, 4 s for 50,000, and 10 s for a million."""
    fewest_sweeps: int = 32


@dataclass(frozen=True)
class AnnealTuning:
    """Set on the `tts` and `gaps` suites of `benchmarks.ising`."""

    first_sweeps: int = 64
    growth: float = 2.0
    stalled_growth: float = 1.2
    replaced_share: float = 1 / 8
    selections: int = 40
    """In a run. Selection goes deeper but into fewer valleys, so half of the lanes stay out, unless they are few."""
    narrowest: float = 4.0
    """The cold end follows the hot one down, to keep this ratio."""
    linear_cold: float = 1.6
    """The cold end of a linear schedule, as a multiple of the pilot's."""
    usual_sweeps: int = 300
    cold_power: float = 0.2
    cold_factors: tuple[float, float] = (0.68, 1.15)
    """A longer run stays in equilibrium to a lower temperature. Its cold end is the pilot's times
    `(usual_sweeps / sweeps) ** cold_power`, within these factors."""
    sparse_degree: float = 12
    """Above this mean degree, two states differ in one giant cluster, and merging them gains nothing."""
    merge_sweeps: int = 2
    """What merging one state costs."""
    reheat_share: float = 0.33
    """Of the way from the cold end to the hot one, in ratios: where a polish or a warm start begins."""
    polished_sweeps: int = 2000
    sweeps_per_polish_sweep: int = 20
    most_polish_sweeps: int = 400
    """The shortest run whose best state is polished, and the length of each cycle of that."""
    last_run_share: float = 0.7
    """With no stop, a run that ends after this share of the most sweeps is the last."""


@dataclass(frozen=True)
class ReactionTuning:
    """Set on the `gaps` suite of `benchmarks.ising`, on G58, and on glasses with hubs."""

    least_degree: float = 4.2
    field_share: float = 0.1
    """The most that the squared fields may be, beside the squared couplings."""
    share: float = 0.6
    bonds: float = 0.45
    """A site's first allowance is that share of its reaction, less so many of its typical bonds."""
    hot: float = 0.19
    cold: float = 0.13
    """As shares of the median site's scale, sqrt(sum of squared bonds)."""
    first_levels: tuple[float, float] = (0.8, 2.0)
    """Of those allowances, the least and the most with which later runs learn to start."""
    levels: int = 128
    quench_share: float = 1 / 16
    selected_share: float = 0.875
    """Of the lanes, unless the last run has only found the best state again."""
    selections: int = 60
    replaced_share: float = 0.2


@dataclass(frozen=True)
class PopulationTuning:
    """Set on G58 by `benchmarks.ising_cores`, and on a larger graph of its kind."""

    exchange_nanoseconds: float = 3e6
    part_nanoseconds: float = 1.5e5
    """The least work between two exchanges, and what each part adds to that."""
    fewest_exchanges: int = 20
    replaced_shares: tuple[float, float] = (0.5, 0.15)
    """At the first exchange and at the last. What still differs in the end is of use to the polish."""
    usual_lanes: int = 256
    strength_per_doubling: float = 0.4
    """A larger population can bear a stronger selection: as strong as so many further ones."""


@dataclass(frozen=True)
class PortfolioTuning:
    """This and the following were set on models like those of the `kinds` suite of `benchmarks.ising`."""

    least_weight: float = 1 / 32
    first_round_nanoseconds: float = 5e5
    stall_power: float = 3
    call_nanoseconds: float = 5e4
    """What Python adds to each step of a member."""
    enumerated: int = 16
    """Variables, all of whose states are simply compared."""
    reduced_degree: float = 24
    reduced_bonds: int = 2_000_000
    reduced_share: float = 0.1
    """Reduction is tried up to this mean degree and size, and kept if it removes this share: it widens the lanes."""
    thin_degree: float = 16
    renormalised_bonds: int = 400_000
    walked_sites: int = 50_000
    walked_bonds: int = 20_000_000
    weak_fields: float = 2.0
    cancelling_signs: float = 0.1
    """Beside the squared couplings, a random QUBO's squared fields are 1. The mean sign of its couplings is 0."""
    glassy_share: float = 1 / 8
    """Of their priors, what the walks get on such a model."""


@dataclass(frozen=True)
class RenormalisingTuning:
    prior: float = 1 / 4
    first_sweeps: int = 64
    patience: int = 4
    growth: float = 1.25
    """A state is given up after this many runs without a gain, at least; the next has longer runs."""
    merging_sweeps: int = 150
    """What merging all replicas costs."""


@dataclass(frozen=True)
class ChainTuning:
    prior: float = 1 / 3
    first_chains_per_site: int = 2
    first_nanoseconds_per_bond: float = 40
    fewest_batches: int = 10
    growth: float = 2.0
    sites_per_active: int = 12
    fewest_active: int = 8
    probe_batches: int = 8
    hot_share: float = 0.1
    slow_share: float = 0.02
    """Of the uphill chains, those that would pass at the hot end, and at `fall` times the cold end."""
    fall: float = 2.5
    most_span: float = 20
    """From the hot end to the slow temperature. Beyond that lie the penalties."""


@dataclass(frozen=True)
class TabuTuning:
    prior: float = 1 / 6
    first_moves_per_site: int = 6
    most_moves_per_site: int = 200
    growth: float = 1.3
    first_tenure: int = 8
    shortest_tenure: int = 3
    sites_per_tenure: int = 80
    rare_share: float = 0.2
    rare_per_tenure: int = 8
    """Where a smaller share of the sites have one spin, each so many of them lengthen the other's tenure by a move."""


@dataclass(frozen=True)
class LadderTuning:
    prior: float = 1 / 16
    most_rungs_per_lane: float = 1.25
    first_sweeps: int = 256
    most_sweeps: int = 2**14
    growth: float = 1.5
    swap_nanoseconds: float = 12
    thin_degree: float = 6.5
    merge_sweeps: int = 256
    merged_replicas: int = 8
    """Up to this mean degree, the method `tempering` merges its coldest replicas after each stretch of sweeps."""


@dataclass(frozen=True)
class BlockTuning:
    """Set on `benchmarks.ising_cores`, with grids of two and three dimensions."""

    fewest_sites: int = 50_000
    most_degree: float = 16
    first_sites: tuple[int, ...] = (2000, 12_000)
    """The sizes of block that are tried for the first pass."""
    fewest_blocks: int = 6
    least_free_share: float = 0.75
    """Of a block's sites, those that are not held at its border."""
    most_spread: float = 8
    """The largest block, beside the usual one. Hubs make it larger."""
    block_growth: float = 1.1
    most_growth: float = 3
    first_sweeps: int = 24
    sweep_growth: float = 1.25
    most_sweeps: int = 400


PILOT, PATIENCE, ANNEAL, PORTFOLIO = PilotTuning(), PatienceTuning(), AnnealTuning(), PortfolioTuning()
RENORMALISING, CHAINS, TABU = RenormalisingTuning(), ChainTuning(), TabuTuning()
LADDER, BLOCKS, REACTIONS, POPULATION = LadderTuning(), BlockTuning(), ReactionTuning(), PopulationTuning()
