"""One island of the hybrid, and what it does in a round of each phase."""

import numpy as np

from distneuro.engine.state import State
from distneuro.engine.stop import UNLIMITED
from distneuro.engine.streams import generator
from distneuro.islands import parcels
from distneuro.tsp.search.bench import FIRST_MEMBER, GUEST, Bench, new_bench
from distneuro.tsp.search.crossover import CHAMPION
from distneuro.tsp.search.members import count_member, index_member
from distneuro.tsp.search.settings import HybridSettings
from distneuro.tsp.search.workshop import P, Workshop

KICKS, STARTS, SINGLE, BLOCKS = "kicks", "starts", "single loops", "blocks"
_WALK, _COOL, _QUENCH = range(3)


def new_island(size: int, rng: np.ndarray) -> State:
    return {**new_bench(size, rng), "phase": None, "depth": 0}


class Island(Bench):
    def __init__(self, workshop: Workshop, settings: HybridSettings, state: State, message: State) -> None:
        super().__init__(workshop, state, message["work"], message["target"])
        self.settings, self.message = settings, message

    def advance(self, parcel: State | None) -> State:
        """`done` in the report says that the island has no more to gain from this phase."""
        state, message = self.state, self.message
        if parcel is not None:
            self._land(parcel)
        if message["best"] is not None and message["best_length"] < self.best:
            self.put(GUEST, message["best"])
            self.cross_guest(32)
        if state["phase"] != message["phase"]:
            state.update(phase=message["phase"], made=0, task=_WALK, couples=None, replaced=[], generations=0)
            if message["phase"] == STARTS:
                self.make_room(message["members"])
        before = state["generations"]
        done = self._kick() if state["phase"] == KICKS else self._start() if state["phase"] == STARTS else self._breed()
        report = {"done": done, "generations": state["generations"] - before, "work": self.spent, "length": self.best}
        if self.best < message["best_length"]:
            report["order"] = self.members.order[CHAMPION]
        if state["phase"] in (SINGLE, BLOCKS):
            orders, lengths = self.members.order[None, FIRST_MEMBER:], self.members.lengths[None, FIRST_MEMBER:]
            report["mean"] = float(lengths.mean())
            if message["places"]:
                report["parcel"] = parcels.pack(orders, lengths, message["places"], self.settings, self.rng)
        return report

    def _land(self, parcel: State) -> None:
        members, rows = self.members, (FIRST_MEMBER + parcel["slots"][0]).tolist()
        for row in rows:
            count_member(members, self.census, row, -1)
        parcels.unpack(members.order[None, FIRST_MEMBER:], members.lengths[None, FIRST_MEMBER:], parcel)
        for row in rows:
            index_member(members, row)
            count_member(members, self.census, row, 1)

    def _kick(self) -> bool:
        """A quick answer: shallow descent, deep descent, then kicks."""
        state = self.state
        if not state["depth"]:
            if self.workshop.reduction.instance.warm_start is None:
                self.walk(CHAMPION)
            state["depth"] = 1
            self.queue_all()
        while not self.over:
            if state["task"] == _QUENCH:
                self.descend(CHAMPION, state["depth"], kicks=UNLIMITED)
            elif self.descend(CHAMPION, state["depth"]):
                if state["depth"] == 1:
                    state["depth"] = P["depth"]
                    self.queue_all()
                else:
                    state["task"] = _QUENCH
        index_member(self.members, CHAMPION)
        state["made"] += self.spent
        return state["task"] == _QUENCH and state["made"] >= self.message["kick_work"]

    def _start(self) -> bool:
        """Fill the population with tours from the source."""
        state, source, size = self.state, self.settings.source, len(self.members.lengths) - FIRST_MEMBER
        temperatures = np.geomspace(P["hot"], P["cold"], P["sweeps"] if source == "thermal" else 0)
        while state["made"] < size and not self.over:
            row = FIRST_MEMBER + state["made"]
            if source not in ("thermal", "local"):
                self._draw_from_network(row)
            elif state["task"] == _WALK:
                self.walk(row)
                state["task"] = _COOL
            elif state["task"] == _COOL:
                if self.cool(row, temperatures):
                    self.queue_all()
                    state["task"] = _QUENCH
            elif self.descend(row, P["quench"]):
                self.settle(row)
                self._enrol(row)
                state["task"] = _WALK
        return state["made"] == size

    def _draw_from_network(self, row: int) -> None:
        from distneuro.tsp.networks.source import network_tours

        reduction = self.workshop.reduction
        for tour in network_tours(reduction.instance, self.settings.source, 1, self.rng):
            self.put(row, reduction.nodes_of(tour))
            self._enrol(row)
        self.agenda.ledger[0] += 500 * reduction.size**2

    def _enrol(self, row: int) -> None:
        count_member(self.members, self.census, row, 1)
        self.state["made"] += 1
        self.crown(row)
        self.mate(np.array([[CHAMPION, row]] * P["champ"]), False, whole=True)

    def _breed(self) -> bool:
        """Generations: the members mate round a shuffled ring, and the champion with one of them."""
        state, lengths = self.state, self.members.lengths[FIRST_MEMBER:]
        draws, last = generator(self.rng), state["generations"] + self.message["generations"]
        while not self.over and state["generations"] < last:
            if state["couples"] is None:
                ring = FIRST_MEMBER + draws.permutation(len(lengths))
                couples = np.empty((len(ring) + 1, 2), np.int64)
                couples[:-1, 0], couples[:-2, 1], couples[-2, 1], couples[-1] = (
                    ring,
                    ring[1:],
                    ring[0],
                    (CHAMPION, ring[0]),
                )
                state["couples"] = couples
                state["replaced"] = [*state["replaced"][1 - P["idle"] :], 0]
            crossed, replaced = self.mate(state["couples"], state["phase"] == BLOCKS)
            state["replaced"][-1] += replaced
            self.crown(FIRST_MEMBER + int(lengths.argmin()))
            state["couples"] = state["couples"][crossed:] if crossed < len(state["couples"]) else None
            if state["couples"] is None:
                state["generations"] += 1
                if len(state["replaced"]) == P["idle"] and sum(state["replaced"]) <= P["rate"] * P["idle"] * len(
                    lengths
                ):
                    return True
        return False
