"""Ctrl-C and SIGTERM end a run between rounds, so that its best result and a checkpoint are kept."""

import logging
import signal
import threading
import time
from typing import Any

from distneuro.engine.result import Result

log = logging.getLogger(__name__)

REASONS = {signal.SIGINT: "interrupt", signal.SIGTERM: "terminate"}
_ECHO_SECONDS = 0.1
"""Wrappers such as `timeout` deliver one Ctrl-C twice: to the process, and to its group."""


class Terminated(SystemExit):
    """Raised after SIGTERM, once the observers have stored the result: the process was asked to end."""

    def __init__(self, result: Result | None) -> None:
        super().__init__(128 + signal.SIGTERM)
        self.result = result


class Signals:
    """Notes the first signal. A further Ctrl-C raises `KeyboardInterrupt`, for a round that will not end."""

    def __init__(self) -> None:
        self.reason: str | None = None
        self._noted_at = 0.0
        self._previous: dict[int, Any] = {}

    def __enter__(self) -> "Signals":
        if threading.current_thread() is threading.main_thread():
            for number in REASONS:
                if (previous := signal.getsignal(number)) not in (signal.SIG_IGN, None):
                    self._previous[number] = previous
                    signal.signal(number, self._note)
        return self

    def __exit__(self, *_: object) -> None:
        for number, previous in self._previous.items():
            signal.signal(number, previous)

    def _note(self, number: int, _: object) -> None:
        if self.reason and number == signal.SIGINT:
            if time.monotonic() - self._noted_at < _ECHO_SECONDS:
                return
            raise KeyboardInterrupt
        self.reason, self._noted_at = REASONS[signal.Signals(number)], time.monotonic()
        log.info("Stopping after this round. Press Ctrl-C to abandon it.")
