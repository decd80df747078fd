"""What a search supplies to the engine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from types import MappingProxyType
from typing import Any, Generic, NamedTuple, cast

from typing_extensions import TypeVar

from distneuro.engine.checkpoint import Snapshot
from distneuro.engine.result import Result
from distneuro.engine.stop import Budget
from distneuro.settings import Settings

R = TypeVar("R", bound=Result)
Driver = TypeVar("Driver", default=Any)
Part = TypeVar("Part", default=Any)
Message = TypeVar("Message", default=Any)
Report = TypeVar("Report", default=Any)


class WorkersLost(RuntimeError):
    """The actors keep dying, or a signal came while there was none."""


class Tasks(NamedTuple):
    """A round of calls of `Method.run_task`, which any free worker may make. Their arrays arrive read-only."""

    shared: Any
    """The same for each call. Threads read it in place; it goes to each node once."""
    items: Sequence[Any]
    first: int | None = None
    """The serial number of the first item, if rounds list some again. One number always stands for the same call."""
    wait_for: int | None = None
    """The round absorbs the reports of only so many leading items. The others keep the workers busy meanwhile, so
    `absorb` must not change what they read."""
    threads: int = 1
    """How many one call can use well. Where there are few calls for each thread, fewer then run at once, so that the
    leading ones end sooner."""
    timeout: float | None = None
    """Seconds after which a call's actor is ended. It cannot hold in the calling process."""
    attempts: int = 5
    """How often a call may lose its actor before it counts as failed."""


class Loss(NamedTuple):
    """Why a call on an actor gave no answer."""

    reason: str
    timed_out: bool = False


Ask = Callable[[Sequence[Any] | Tasks], list[Any]]
"""Sends one message to each part, or runs tasks, and returns the reports."""


class Outcome(NamedTuple):
    """What one round did."""

    objective: float
    """Of the solution that the run would return now; NaN while there is none."""
    steps: int
    evaluations: int
    phase: str = ""
    metrics: Mapping[str, float] = MappingProxyType({})
    """More columns for the history and MLflow. They must not depend on the clock."""
    settled: bool = False
    """The method would end here by itself; a run with a stop goes on."""
    finished: bool = False
    """Nothing is left to do, whatever the stop."""
    cut_short: bool = False
    """A part ended its work at `Budget.seconds`. The run ends, and its checkpoint is an earlier one."""
    error: BaseException | None = None
    """Of a user's function. It is raised once the round is recorded, so that the checkpoint has the work before it."""
    continues: bool = False
    """The round goes on with another `plan`, under the same budget. The counts are those of the round so far."""


class Method(ABC, Generic[R, Driver, Part, Message, Report]):
    """A problem and the settings of its search.

    The object goes to each worker once, and threads share it. All that changes is in the driver's state or in a
    part's, both plain data. `advance` and `run_task` depend on their arguments alone, so that they can be replayed.
    """

    task: str
    settings: Settings
    input_name: str = ""
    keywords: Mapping[str, Any] = MappingProxyType({})
    """Those of a Python call that are not in `settings`, such as `hidden`. They are recorded with the run."""
    objective_name: str = "objective"
    maximise: bool = False
    compiled: bool = True
    """Whether the work releases the GIL, so that threads can share it. If not, each core needs an actor."""
    threaded_parts: bool = False
    """Whether a part divides its own work by `parallel_map`, so that `parts=auto` is one for each process and not for
    each thread. Its messages then arrive read-only, and the read-only arrays of its reports are not copied."""
    summed: str = ""
    """The key of a list of arrays in the parts' reports, of which the driver needs only the total. `absorb` finds that
    in the first report, and an empty list in the others. Large ones are added up between the nodes."""
    isolated: bool = False
    """Whether `workers=auto` must begin on actors, because a task may crash or has a timeout."""
    shortens_rounds: bool = True
    """Whether the search can take another course after a round that the `Budget` cut short. If so, the checkpoint of
    a run that ends by steps or evaluations is from just before that round, which a resume then does in full."""
    in_process: bool = False
    """Set by the engine before `prepare`: whether the run will never have actors. Results must not depend on it."""
    folder: Path | None = None
    """The run folder, if there is one, for output too large to keep until the end. Only the driver writes there."""

    @abstractmethod
    def fingerprint(self) -> str:
        """A `digest` of the problem. A run resumes only against the same one."""

    def input_hash(self) -> str:
        """The same for every method, seed and setting on one input. Comparisons group runs by it."""
        return self.fingerprint()

    def parts_for_cores(self, cores: int) -> int:
        """What `parts=auto` asks for under `workers=auto` on one machine, and with `threaded_parts` on each node."""
        return 1 if self.threaded_parts else cores

    def choose_parts(self, wanted: int) -> int:
        """How many parts to use, if the problem cannot be cut into `wanted`."""
        return wanted

    def migrate(self, saved: Snapshot) -> Snapshot:
        """A checkpoint of the older `saved.format`, as today's search needs it. A part that is None starts afresh.

        It runs before `prepare`, and before the checkpoint's identity is compared with the run's.
        """
        return saved

    def check_resume(self, driver: Driver) -> None:
        """Raise `InputError` if a checkpoint's state is not of this problem, in a way that `fingerprint` cannot see.

        It runs before `prepare`, and before any observer has written.
        """

    def prepare(self) -> None:
        """Derive, on the search clock, the data that parts share. It runs in the driver, and again on a resume."""

    @abstractmethod
    def start_driver(self, parts: int, seed: int) -> Driver: ...

    def start_part(self, index: int, parts: int, seed: int) -> Part:
        return cast(Part, {})

    @abstractmethod
    def plan(self, driver: Driver, budget: Budget) -> Sequence[Message] | Tasks:
        """The next round: a message for each part or for the leading ones, or tasks."""

    def advance(self, part: Part, message: Message) -> Report:
        """Do a round's counted work, changing `part` in place, and return the report."""
        raise NotImplementedError

    def run_task(self, shared: Any, item: Any) -> Any:
        """One task's report."""
        raise NotImplementedError

    @property
    def has_tasks(self) -> bool:
        return type(self).run_task is not Method.run_task

    def task_returned(self, serial: int, item: Any, report: Any) -> None:
        """Called in the driver as each report of tasks with serial numbers comes, in no fixed order."""

    def task_failed(self, item: Any, loss: Loss) -> Any:
        """The report of a task that has timed out, or has lost its actor at each attempt."""
        raise WorkersLost(
            f"Workers keep dying in one task. The last: {loss.reason} "
            "Try fewer workers if memory is short, or workers=0 to see a crash directly."
        )

    @abstractmethod
    def absorb(self, driver: Driver, reports: Sequence[Report]) -> Outcome:
        """Fold the reports, which are in the order of the parts or the tasks, into `driver`."""

    def traces(self, driver: Driver) -> dict[str, Any]:
        """Arrays for the result's pictures, which are too long for its `details`."""
        return {}

    @abstractmethod
    def finish(self, driver: Driver, ask: Ask) -> R:
        """The result, with its objective recomputed from the solution. It may follow any `absorb`, or a `plan` whose
        round was abandoned.

        `ask` serves a final pass. The checkpoint is taken before, so nothing done here alters a resumed run.
        """
