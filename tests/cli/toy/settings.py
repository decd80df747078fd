from dataclasses import dataclass
from typing import ClassVar

from distneuro.settings import Settings, Task, setting


@dataclass(frozen=True, kw_only=True)
class Keys(Settings):
    input: str | None = setting(None, "a file with a number, which scales the draws", path=True)
    column: str | None = setting(None, "text")
    columns: tuple[str, ...] | None = setting(None, "a list of text")
    hidden: tuple[int, ...] = setting((4,), "a list of counts", low=1)
    maximise: bool = setting(False, "the highest wins")
    pause_at: int | None = setting(None, "this round waits for as long as the file `paused` exists")
    fail_seed: int | None = setting(None, "this seed fails for as long as the file `faulty` exists")
    delay: float = setting(0.0, "seconds that a round sleeps", low=0)


@dataclass(frozen=True, kw_only=True)
class Few(Settings):
    """A few draws in a round."""

    name: ClassVar[str] = "few"
    draws: int = setting(2, "draws in a round", low=1)


@dataclass(frozen=True, kw_only=True)
class Many(Settings):
    """Many draws in a round."""

    name: ClassVar[str] = "many"
    batches: int = setting(5, "thousands of draws in a round", low=1)

    @property
    def draws(self):
        return 1000 * self.batches


TASK = Task(
    name="toy",
    summary="Draw numbers.",
    keys=Keys,
    methods=(Few, Many),
    command="tests.cli.toy.command",
    guesses={"layers": "hidden"},
)
