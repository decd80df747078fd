"""A model laid out in lanes, and its replicas. Kernels count energy in the layout's units; users never see those."""

import math
from typing import Any

import numpy as np

from distneuro.boltzmann.layout import lay_out
from distneuro.boltzmann.model import IsingModel
from distneuro.boltzmann.noise import LINE
from distneuro.boltzmann.sweep import CHUNK, HEAT_BATH, HOTTEST, METROPOLIS, PANEL, Packs, sweep
from distneuro.engine.state import State
from distneuro.engine.streams import generator

ROUND_CYCLES = 2e8
RULES = {"metropolis": METROPOLIS, "heat_bath": HEAT_BATH}

_SUMS = {"int8": np.int16, "int16": np.int32, "float32": np.float64, "float64": np.float64}
_DRAW_CYCLES = 60


class Machine:
    def __init__(self, model: IsingModel, real: Any = np.float32, scattered: bool = False) -> None:
        self.model, self.scattered = model, scattered
        self.form = model.spin_form()
        layout = lay_out(model.couplings, self.form.factor, self.form.fields, real, scattered)
        self.graph, self.places, self.unit, self.widest, self.stiffness, self._all_up = layout
        self.dtype = self.graph.fields.dtype
        self.lanes = LINE // self.dtype.itemsize
        self.reuse = 8 if len(model) >= CHUNK else 0
        """For searches, which need no exact distribution."""

    def cycles(self, packs: int = 1, exact: bool = False) -> float:
        """A rough count of the CPU's cycles in a sweep, from which rounds and patience are budgeted."""
        sites, graph = len(self.model), self.graph
        draws = _DRAW_CYCLES * sites * (1 if exact or not self.reuse else 0.1)
        uncached = 2 if sites > 30_000 else 1
        return packs * (300 + draws + uncached * (8 * sites + 1.5 * len(graph.neighbours)) + graph.matrix.size)

    def most_sweeps(self, packs: int = 1, exact: bool = False) -> int:
        return max(4, int(ROUND_CYCLES / self.cycles(packs, exact)))

    def new_replicas(self, rng: np.ndarray, packs: int = 1) -> State:
        """Random `spins`, with their `energies` and each lane's random `streams`; packs first and lanes last."""
        replicas = {
            "spins": _aligned((packs, len(self.model), self.lanes), self.dtype),
            "energies": np.empty((packs, 1, self.lanes)),
            "streams": generator(rng).integers(1, 2**32, (packs, 2, self.lanes), np.uint32),
        }
        self.scramble(self.packs(replicas, rng, HEAT_BATH))
        return replicas

    def packs(self, replicas: State, rng: np.ndarray, rule: int = METROPOLIS, exact: bool = False) -> Packs:
        """The kernels' view of `replicas`."""
        if (spins := replicas["spins"]).ctypes.data % LINE:
            replicas["spins"] = _aligned(spins.shape, self.dtype)
            replicas["spins"][:] = spins
        scratch = _aligned(((CHUNK + PANEL) * self.lanes,), self.dtype)
        return Packs(
            spins=replicas["spins"],
            streams=replicas["streams"],
            temperatures=np.zeros(replicas["energies"].size, np.float32),
            energies=replicas["energies"].reshape(-1),
            rng=rng,
            rule=rule,
            reuse=0 if exact else self.reuse,
            scattered=self.scattered,
            pool=scratch[: CHUNK * self.lanes],
            panel=scratch[CHUNK * self.lanes :],
            wide=np.zeros(0, _SUMS[self.dtype.name]),
        )

    def scramble(self, packs: Packs) -> None:
        """Draw every replica afresh, by a sweep at infinite temperature from a state whose energy is known."""
        packs.spins[:], packs.energies[:], packs.temperatures[:] = 1, self._all_up, HOTTEST
        sweep(self.graph, packs._replace(rule=HEAT_BATH, reuse=0, scattered=False))

    def descend(self, packs: Packs, sweeps: int = 100) -> None:
        """Take every replica to a local minimum, if `sweeps` suffice."""
        packs.temperatures[:] = -1e-30
        for _ in range(sweeps):
            before = packs.energies.copy()
            sweep(self.graph, packs._replace(rule=METROPOLIS, scattered=False))
            if np.array_equal(before, packs.energies):
                break

    def temperatures(self, temperatures: Any) -> np.ndarray:
        """The model's temperatures as the kernels take them."""
        return (np.minimum(temperatures, HOTTEST * self.unit) / self.unit).astype(np.float32)

    def to_layout(self, energy: float) -> float:
        """The highest of the kernels' energies that counts as reaching one of the model's."""
        scaled = (energy - self.form.offset) / self.unit
        return math.floor(scaled + 0.01) if self.dtype.kind == "i" and math.isfinite(scaled) else scaled

    def energy(self, spins: np.ndarray, running: float) -> float:
        """The model's energy of a replica: from its running energy where that is exact, and else from its spins."""
        offset = self.form.offset
        if (
            self.dtype.kind == "i"
            and self.unit % 0.25 == offset % 0.25 == 0
            and max(self.unit * 1e9, abs(offset)) < 1e15
        ):
            return offset + self.unit * running
        return self.model.energy(self.states(spins))

    def states(self, spins: np.ndarray) -> np.ndarray:
        """Spins whose last axis is the site, as states of the model."""
        return self.model.values_of(spins[..., self.places])

    def spins(self, states: np.ndarray) -> np.ndarray:
        spins = np.empty(states.shape, self.dtype)
        spins[..., self.places] = np.where(states > 0, 1, -1)
        return spins


def _aligned(shape: tuple[int, ...], dtype: np.dtype) -> np.ndarray:
    """numpy aligns to 16 bytes only, and a load across two cache lines costs double."""
    size = math.prod(shape) * dtype.itemsize
    memory = np.zeros(size + LINE, np.uint8)
    first = -memory.ctypes.data % LINE
    return memory[first : first + size].view(dtype).reshape(shape)
