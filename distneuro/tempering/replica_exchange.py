"""Replica exchange as a method of the engine. A problem subclasses it.

Either each part runs whole ladders, or the ladders are divided: each part holds some of their slots, a round is one
sweep or a few, and the driver swaps the temperatures. A replica never leaves its part.
"""

import math
from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from typing_extensions import TypeVar

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.method import Outcome, R
from distneuro.engine.stop import Budget
from distneuro.kernels.random import DRIVER, stream
from distneuro.tempering import ladder
from distneuro.tempering.block import TRIPS, Block, latest_trail, new_block, swap_once
from distneuro.tempering.diagnostics import Mixing, rejection_rates
from distneuro.tempering.search import EnergySearch, SearchDriver, SearchMessage, SearchPart, SearchReport

FIRST_WINDOW = 32
"""Sweeps before the first tuning; each further window is twice as long."""
MOST_PARTS_PER_LADDER = 16
"""More parts divide further ladders."""

Arrays = dict[str, np.ndarray]


class LadderDriver(SearchDriver, Mixing):
    betas: np.ndarray
    groups: int
    """Of parts; each runs its own ladders."""
    divided: Arrays | None
    """The `Block` of all ladders, without its stream, if they are divided. Part i has its slots i, i + parts, ..."""
    rejections: np.ndarray
    """As in a block, since the last tuning."""
    rng: np.ndarray
    tunings: int
    tuned_at: int
    trail: np.ndarray
    """By recent sweep and rung of the first ladder: the slot that was there."""


class LadderPart(SearchPart):
    block: Arrays | None
    """A `Block` without its stream; None before the first round."""
    rungs: int
    """Of the ladder for which the block was made."""
    replicas: Arrays
    """The problem's own, with a place in each for every slot of the block."""


class LadderMessage(SearchMessage):
    ladders: int
    betas: np.ndarray
    slot_betas: np.ndarray | None
    """Of the part's slots, if the ladders are divided."""
    recorded: bool
    """Whether the part's block keeps a trail."""


class BlockReport(TypedDict):
    round_trips: int
    rejections: np.ndarray
    energies: np.ndarray
    trail: np.ndarray


class LadderReport(SearchReport):
    block: BlockReport


Driver = TypeVar("Driver", bound=LadderDriver, default=Any)
Part = TypeVar("Part", bound=LadderPart, default=Any)
Message = TypeVar("Message", bound=LadderMessage, default=Any)
Report = TypeVar("Report", bound=LadderReport, default=Any)


class ReplicaExchange(EnergySearch[R, Driver, Part, Message, Report]):
    """A problem's `advance` calls `open_block`, then `run_block` on `part["replicas"]`, then `block_report`.

    Of a divided ladder, a part's block has each slot on a ladder of one rung, so only its `slot_betas` are true.
    """

    ladders: int = 1
    """Independent ladders side by side in each group of parts."""
    slot_axis: int | tuple[int, ...] = 0
    """The axis of the replicas' arrays that counts slots, or several that count them together. It may be padded."""
    recounts: float = 5
    """The number of rungs may change in this many tunings."""

    @abstractmethod
    def most_sweeps(self, slots: int) -> int:
        """The longest round for a block of this many replicas."""

    @abstractmethod
    def start_replicas(self, part: Part, block: Block) -> Arrays:
        """All that belongs to the replicas in the block's slots, cached fields too. It fills in `block.energies`."""

    @abstractmethod
    def first_betas(self, seed: int) -> np.ndarray: ...

    @abstractmethod
    def tunes(self, driver: Driver) -> bool:
        """Whether the ladder may still move."""

    @abstractmethod
    def wanted_rungs(self, driver: Driver, rates: np.ndarray) -> int:
        """Given the rejection rate of each pair."""

    def ladders_in_group(self, parts: int) -> int:
        return self.ladders

    def all_ladders(self, driver: LadderDriver) -> int:
        return driver["groups"] * self.ladders_in_group(driver["parts"])

    def divides(self, slots: float) -> bool:
        """Whether a sweep of this many replicas, a part's share, repays a round's messages."""
        return False

    def divided_sweeps(self, slots: float) -> int:
        """The sweeps in a round of a divided ladder, which as many passes of swaps then follow."""
        return 1

    def window_end(self, driver: Driver) -> int:
        """The sweep count from which the next tuning is due."""
        return driver["tuned_at"] + (FIRST_WINDOW << driver["tunings"])

    def respaced(self, betas: np.ndarray, rates: np.ndarray, rungs: int) -> np.ndarray:
        return ladder.respaced(betas, rates, rungs)

    def tuned_betas(self, driver: Driver, betas: np.ndarray, rates: np.ndarray) -> np.ndarray:
        """The next window's ladder, with its rungs at even steps of the barrier."""
        return self.respaced(betas, rates, self.next_rungs(driver, rates))

    def next_rungs(self, driver: Driver, rates: np.ndarray) -> int:
        """A small change would not repay the round trips that it breaks off."""
        rungs = len(driver["betas"])
        wanted = self.wanted_rungs(driver, rates) if driver["tunings"] < self.recounts else rungs
        return wanted if abs(wanted - rungs) > rungs / 5 else rungs

    def lay_out(self, parts: int, seed: int) -> tuple[np.ndarray, int]:
        """The first betas, and the number of groups of parts."""
        betas = self.first_betas(seed)
        groups = math.ceil(parts / min(MOST_PARTS_PER_LADDER, self.ladders * len(betas)))
        return betas, groups if self.divides(groups * self.ladders * len(betas) / parts) else parts

    def ladder_driver(self, parts: int, seed: int) -> LadderDriver:
        (betas, groups), rng = self.lay_out(parts, seed), stream(seed, DRIVER)
        return {
            **self.search_driver(parts),
            "betas": betas,
            "groups": groups,
            "divided": _arrays(new_block(betas, groups * self.ladders, rng, recorded=True)) if groups < parts else None,
            "rejections": np.zeros((len(betas) - 1, 2)),
            "measured": {"betas": betas, "rejection_rates": np.zeros(len(betas) - 1)},
            "rng": rng,
            "tunings": 0,
            "tuned_at": 0,
            "round_trips": 0,
            "trail": np.zeros((0, 0), np.uint16),
        }

    def migrate(self, saved: Snapshot) -> Snapshot:
        """Format 1 cut a ladder into stretches. Each part now fills a whole ladder from the stretch that it holds."""
        saved.driver.update(groups=len(saved.parts), divided=None, trail=np.zeros((0, 0), np.uint16))
        del saved.driver["incoming"], saved.driver["recount"]
        for part in filter(None, saved.parts):
            part.pop("place", None)
            part["rungs"] = len(part["block"]["betas"]) if part["block"] else 0
            if part["block"]:
                part["block"]["counts"] = part["block"]["counts"][:2]
                del part["block"]["trace"]
        return saved

    def ladder_part(self, index: int, seed: int) -> LadderPart:
        return {"rng": stream(seed, index), "block": None, "rungs": 0, "replicas": {}}

    def groups_at_work(self, driver: Driver) -> int:
        return driver["groups"]

    def ladder_messages(self, driver: Driver, budget: Budget) -> list[LadderMessage]:
        betas, parts = driver["betas"], driver["parts"]
        ladders = self.ladders_in_group(parts)
        if driver["divided"] is None:
            common = self.search_message(driver, budget, self.most_sweeps(ladders * len(betas)))
            return [
                {**common, "ladders": ladders, "betas": betas, "slot_betas": None, "recorded": index == 0}
                for index in range(self.groups_at_work(driver))
            ]
        slot_betas = _opened(driver["divided"], betas, driver["rng"]).slot_betas
        common = self.search_message(driver, budget, self.divided_sweeps(len(slot_betas) / parts))
        return [
            {
                **common,
                "ladders": ladders,
                "betas": betas,
                "slot_betas": slot_betas[index::parts].copy(),
                "recorded": False,
            }
            for index in range(parts)
        ]

    def open_block(self, part: Part, message: LadderMessage) -> Block:
        """The part's block and replicas, brought up to date with the message."""
        betas, slot_betas, kept = message["betas"], message["slot_betas"], part["block"]
        own, ladders = (betas, message["ladders"]) if slot_betas is None else (betas[:1], len(slot_betas))
        if kept is None or part["rungs"] != len(betas):
            block = new_block(own, ladders, part["rng"], message["recorded"])
        else:
            block = _opened(kept, own, part["rng"])
        if slot_betas is not None:
            block.slot_betas[:] = slot_betas
        if part["rungs"] != len(betas):
            replicas = self.start_replicas(part, block)
            if kept is not None:
                self._inherit(part, Block(**kept, rng=block.rng), replicas, block, ladders if slot_betas is None else 1)
            part["block"], part["rungs"], part["replicas"] = _arrays(block), len(betas), replicas
        return block

    def block_report(self, part: Part, block: Block, message: LadderMessage) -> BlockReport:
        return _report(block)

    def absorb(self, driver: Driver, reports: Sequence[Report]) -> Outcome:
        outcome = super().absorb(driver, reports)
        blocks = [report["block"] for report in reports]
        if driver["divided"] is not None:
            block = Block(**driver["divided"], rng=driver["rng"])
            for index, report in enumerate(blocks):
                block.energies[index :: len(blocks)] = report["energies"]
            for _ in range(max(1, *(report["sweeps"] for report in reports))):
                swap_once(block)
            blocks = [_report(block)]
        driver["trail"] = blocks[0]["trail"]
        for report in blocks:
            driver["round_trips"] += report["round_trips"]
            driver["rejections"] += report["rejections"]
        rates = rejection_rates(driver["rejections"])
        driver["measured"] = {"betas": driver["betas"], "rejection_rates": rates}
        metrics = {"rungs": len(rates) + 1, "barrier": rates.sum(), "round_trips": driver["round_trips"]}
        if len(rates):
            metrics.update(swap_rate=1 - metrics["barrier"] / len(rates), lowest_swap_rate=1 - rates.max())
        if self.tunes(driver) and driver["sweeps"] >= self.window_end(driver):
            self._tune(driver, rates)
        return outcome._replace(metrics=metrics)

    def traces(self, driver: Driver) -> dict[str, np.ndarray]:
        return {"trail": driver["trail"]}

    def _tune(self, driver: Driver, rates: np.ndarray) -> None:
        betas = self.tuned_betas(driver, driver["betas"], rates)
        if driver["divided"] is not None and len(betas) != len(driver["betas"]):
            driver["divided"] = _arrays(new_block(betas, self.all_ladders(driver), driver["rng"], recorded=True))
        driver["betas"], driver["rejections"] = betas, np.zeros((len(betas) - 1, 2))
        driver["tunings"], driver["tuned_at"] = driver["tunings"] + 1, driver["sweeps"]

    def _inherit(self, part: Part, old: Block, replicas: Arrays, new: Block, ladders: int) -> None:
        """Copy into each new slot the part's replica that was nearest in temperature, on the same ladder."""
        old_slots, new_slots = old.slots.reshape(ladders, -1), new.slots.reshape(ladders, -1)
        order = np.argsort(old.slot_betas[old_slots[0]], kind="stable")
        places = np.interp(new.slot_betas[new_slots[0]], old.slot_betas[old_slots[0, order]], np.arange(len(order)))
        sources = old_slots[:, order[np.rint(places).astype(np.int64)]]
        new.energies[new_slots] = old.energies[sources]
        axes = (self.slot_axis,) if isinstance(self.slot_axis, int) else self.slot_axis
        for name, array in replicas.items():
            into, out_of = (np.moveaxis(each, axes, range(len(axes))) for each in (array, part["replicas"][name]))
            taken = out_of[np.unravel_index(sources, out_of.shape[: len(axes)])]
            into[np.unravel_index(new_slots, into.shape[: len(axes)])] = taken


def _report(block: Block) -> BlockReport:
    return {
        "round_trips": int(block.counts[TRIPS]),
        "rejections": block.rejections,
        "energies": block.energies,
        "trail": latest_trail(block),
    }


def _arrays(block: Block) -> Arrays:
    return {name: array for name, array in block._asdict().items() if name != "rng"}


def _opened(arrays: Arrays, betas: np.ndarray, rng: np.ndarray) -> Block:
    """For a new round, on these betas."""
    block = Block(**arrays, rng=rng)
    block.betas[:] = betas
    block.slot_betas[block.slots] = betas
    block.rejections[:] = block.counts[TRIPS] = 0
    return block
