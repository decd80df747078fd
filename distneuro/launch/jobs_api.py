"""Talking to a Ray cluster's Jobs API."""

import asyncio
import logging
import os
import re
import signal
import sys
import time
import zipfile
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import ExitStack, contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

from distneuro.engine.runtime import tamed_ray
from distneuro.engine.signals import REASONS
from distneuro.errors import SettingError, UserError
from distneuro.launch import luggage
from distneuro.launch.supervisor import TERMINATED
from distneuro.tracking import locks

log = logging.getLogger(__name__)

TIMEOUTS = (10, 300)
"""Seconds to connect, and to be answered. Ray's client has none."""
RECONNECTS = 5
"""With nothing new in the log between them."""


class Cluster:
    """The token is Ray's own business: RAY_AUTH_TOKEN, RAY_AUTH_TOKEN_PATH or ~/.ray/auth_token."""

    def __init__(self, address: str) -> None:
        if not find_spec("aiohttp") or not find_spec("aiohttp_cors"):
            raise SettingError("Submitting to Ray needs its job client: pip install 'ray[default]'")
        self._address, self._signal = address, 0
        # These variables would win over the address that was given.
        with tamed_ray() as self._ray, patch.dict(os.environ, RAY_API_SERVER_ADDRESS=address), self._errors():
            from ray.job_submission import JobSubmissionClient

            class Impatient(JobSubmissionClient):
                def _do_request(self, *arguments: Any, **options: Any) -> Any:
                    return super()._do_request(*arguments, timeout=TIMEOUTS, **options)

            logging.getLogger("ray").setLevel(logging.ERROR)
            logging.getLogger("ray.dashboard.modules.dashboard_sdk").setLevel(logging.ERROR)
            self._client = Impatient(address)

    def start(self, job: str, entrypoint: str, runtime_env: Mapping[str, Any], note: str) -> None:
        with self._errors():
            self._client.submit_job(
                submission_id=job, entrypoint=entrypoint, runtime_env=runtime_env, metadata={"distneuro": note}
            )

    def note_of(self, job: str) -> str:
        with self._errors():
            note = (self._client.get_job_info(job).metadata or {}).get("distneuro")
        if not note:
            raise SettingError(f"The job {job} was not sent by `distneuro submit ray`.")
        return str(note)

    def follow(self, job: str, folder: Path, tracking: Mapping[str, Any]) -> int:
        """Show the log and take in the results, until the job ends; return its status. Ctrl-C stops the job first."""
        with ExitStack() as held:
            reader, failures = LogReader(folder, tracking, held), Counter[int]()
            while not (info := self._listen_to_the_end(job, reader)):
                failures[reader.seen] += 1
                if failures[reader.seen] == RECONNECTS:
                    later = f"distneuro submit ray address={self._address} attach={job}"
                    raise OSError(f"The job may be going on. To follow it again: {later}")
                time.sleep(2)
        if info.status == "STOPPED":
            return 128 + self._signal if self._signal else TERMINATED
        if info.driver_exit_code is None and info.status == "FAILED":
            log.error("distneuro: %s", info.message)
        return 0 if info.status == "SUCCEEDED" else code if (code := info.driver_exit_code or 1) > 0 else 1

    def _listen_to_the_end(self, job: str, reader: "LogReader") -> Any:
        """The details of the ended job; None if the connection broke first."""
        try:
            asyncio.run(self._listen(job, reader))
            info = self._client.get_job_info(job)
        except UserError:
            raise
        except Exception as error:  # aiohttp, requests and Ray each have their own
            log.warning("Lost the connection to the cluster (%s).", str(error) or type(error).__name__)
            return None
        return info if info.status.is_terminal() else None

    async def _listen(self, job: str, reader: "LogReader") -> None:
        loop = asyncio.get_running_loop()

        def stop(number: int) -> None:
            if self._signal:
                raise KeyboardInterrupt
            self._signal = number
            log.info("Stopping the job, and fetching its best result. Press Ctrl-C to leave without it.")
            self._client.stop_job(job)

        for number in REASONS:
            loop.add_signal_handler(number, stop, signal.Signals(number))
        waiting = loop.call_later(15, lambda: log.info("Waiting: %s", self._client.get_job_info(job).message))
        reader.rewind()
        async for text in self._client.tail_job_logs(job):
            waiting.cancel()
            reader.feed(text)

    @contextmanager
    def _errors(self) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            if type(error).__name__ == "AuthenticationError":
                raise SettingError(
                    f"The cluster at {self._address} rejected the request: its token is missing or wrong. "
                    "Put it in RAY_AUTH_TOKEN or in ~/.ray/auth_token."
                ) from error
            if isinstance(error, OSError | RuntimeError | ValueError | TypeError):
                raise SettingError(f"The Jobs API at {self._address}: {str(error).strip()}") from error
            raise


class LogReader:
    """Sorts a job's log into notices, the summary, and copies of the run folder."""

    _SPECIAL = re.compile(f"(.*?)({luggage.RESULT}|{luggage.SUMMARY})(.*)")

    def __init__(self, folder: Path, tracking: Mapping[str, Any], held: ExitStack) -> None:
        self._folder, self._tracking, self._held = folder, tracking, held
        self.seen = self._skip = 0
        self._partial, self._claimed = "", False
        self._pieces: list[str] = []

    def rewind(self) -> None:
        """Each connection sends the log from its start."""
        self._skip = self.seen

    def feed(self, text: str) -> None:
        text, self._skip = text[self._skip :], max(0, self._skip - len(text))
        self.seen += len(text)
        *lines, self._partial = (self._partial + text).split("\n")
        for line in lines:
            notice, kind, rest = found.groups() if (found := self._SPECIAL.match(line)) else (line, "", "")
            if "Runtime env is setting up" in notice:
                log.info("The cluster is setting up the job.")
            elif notice.strip() and not notice.startswith("Running entrypoint"):
                print(re.sub(rf"/\S*/{luggage.MIRROR}(?=/)", "", notice), file=sys.stderr)
            if kind == luggage.SUMMARY:
                print(rest)
            elif kind and rest != luggage.END:
                self._pieces.append(rest)
            elif kind:
                self._store()

    def _store(self) -> None:
        pieces, self._pieces = self._pieces, []
        if not self._claimed:  # the run is still going, so nobody may resume this copy of it
            self._held.enter_context(locks.claimed(self._folder))
            self._claimed = True
        try:
            luggage.unpack(pieces, self._folder, self._tracking)
        except (OSError, ValueError, zipfile.BadZipFile) as error:
            raise UserError(
                f"Cannot store the results in {self._folder}: {error}. Attach again to fetch them."
            ) from error
