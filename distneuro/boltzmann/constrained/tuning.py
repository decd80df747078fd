"""The fitted constants of the search under constraints."""

from dataclasses import dataclass


@dataclass(frozen=True)
class ConstraintTuning:
    """Set on the generators of `benchmarks.constraints`, with the seed 0, which that benchmark leaves out."""

    focused_share: float = 0.25
    active_share: float = 0.1
    reheated_active_share: float = 0.25
    """Of the chains, those that begin by repairing a broken row, and at a variable that has changed lately."""
    variables_per_active: int = 8
    fewest_active: int = 16
    loose_share: float = 0.05
    """Those whose first link need not meet the gain criterion."""
    onward_share: float = 0.8
    tries: int = 4
    """The chance that a refused link is built on, and the links that are then tried after it."""
    picky_share: float = 0.5
    picky_draws: int = 8
    tournament: int = 4
    """Of the repairs, those that first look among active variables, with so many draws; and that move a group's holder
    to the cheapest of some members."""
    variable_work: int = 50
    slot_work: int = 20
    least_work: int = 4000
    """A sweep's."""

    rate: float = 0.7
    rate_power: float = 0.4
    """A broken row's log weight rises by `rate / sweeps ** rate_power` in each sweep of a run."""
    first_fall: float = 0.05
    last_fall: float = 0.001
    feasible_fall: float = 1.5
    """All fall by a share of that, which shrinks during a run; and by a further share while no row is broken."""
    least_weight: float = 0.5
    least_exclusion_weight: float = 3
    """For a typical coefficient, in temperatures."""
    frozen_cost: float = 1000
    """In temperatures. A row that stays broken at this cost, and beyond the energy's range, starts again from there."""

    hot_share: float = 0.3
    """Of what a link usually costs at the end of a run."""
    first_span: float = 50
    narrowest: float = 4
    cold_share: float = 0.6
    """Of the temperature at which a run made its last real gain: where the cold end moves towards."""
    first_sweeps: int = 24
    growth: float = 1.4
    most_dealt: int = 4
    """A part skips the lengths that other parts take, and makes at least one in so many: it learns from each run."""
    reheat_every: int = 2

    work_nanoseconds: float = 2.0
    first_round_nanoseconds: float = 5e5
    patient_nanoseconds: float = 4e8
    patience_per_pair: int = 8
    infeasible_patience: int = 4
    """With no stop, a run ends after so much work without a gain; or, on a tiny model, this times its size squared in
    sweeps. It tries some times as long for a first feasible state."""
    most_nanoseconds: float = 4e8
    most_growth: float = 0.2
    """It ends anyway after `most_nanoseconds * (a sweep's nanoseconds) ** most_growth`."""


TUNING = ConstraintTuning()
