"""The ladder's settings, which each problem's tempering method extends."""

from dataclasses import dataclass
from typing import ClassVar

from distneuro.errors import SettingError
from distneuro.settings import Settings, setting

MOST_RUNGS = 4096


@dataclass(frozen=True, kw_only=True)
class LadderSettings(Settings):
    """Replica exchange on a ladder that tunes itself."""

    name: ClassVar[str] = "tempering"

    replicas: int | None = setting(None, "rungs on the ladder; unset: tuned", low=1, high=MOST_RUNGS)
    hot: float | None = setting(None, "highest temperature, in the objective's units; unset: from the problem", above=0)
    cold: float | None = setting(None, "lowest temperature; unset: from the problem", above=0)
    temperatures: tuple[float, ...] | None = setting(None, "your own ladder, used as it is", above=0)

    def __post_init__(self) -> None:
        super().__post_init__()
        if self.hot is not None and self.cold is not None and self.hot <= self.cold:
            raise SettingError(f"method.hot ({self.hot}) must be above method.cold ({self.cold}).")
        if self.temperatures is None:
            return
        if not 1 <= len(self.temperatures) <= MOST_RUNGS:
            raise SettingError(f"method.temperatures must list 1 to {MOST_RUNGS} temperatures.")
        if self.hot is not None or self.cold is not None or self.replicas not in (None, len(self.temperatures)):
            raise SettingError("method.temperatures sets the whole ladder: leave out method.replicas, .hot and .cold.")
