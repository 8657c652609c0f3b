"""Logging to MLflow through a queue, so that training never waits for the store.

MLflow runs in a process of its own, since it takes longer to import than a small job to train.
"""

from __future__ import annotations

import atexit
import logging
import os
import pickle
import subprocess
import sys
import threading
import time
from collections import deque
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import cache, partial
from operator import methodcaller
from pathlib import Path
from typing import Any

from glasstree.jobs.scribe import Failure, RunKey, Scribe, Target, Value
from glasstree.jobs.store import QUIET, Store

log = logging.getLogger(__name__)

INTERVAL = 2.0
"""Seconds between batches, and between attempts while the store is down."""
PATIENCE = 120.0
"""Seconds for which a finished training waits for a server that is down."""
# MLflow's own retries would block for minutes.
_IMPATIENT = {"MLFLOW_HTTP_REQUEST_MAX_RETRIES": "0", "MLFLOW_HTTP_REQUEST_TIMEOUT": "30"}

Request = Callable[[], Failure | None]


@dataclass
class TrackedRun:
    tracker: Tracker
    key: RunKey
    _batch: list[Value] | None = None
    """Metrics that wait in the queue, and that more may still join."""

    def describe(self, params: Mapping[str, Any], tags: Mapping[str, Any]) -> None:
        texts = ({name: str(value) for name, value in own.items()} for own in (params, tags))
        self.tracker.queue.append(partial(self._send, Scribe.describe, *texts))

    def log(self, metrics: Mapping[str, float], step: int, when: float) -> None:
        with self.tracker.lock:
            if self._batch is None:
                self._batch = []
                self.tracker.queue.append(partial(self._send_batch, self._batch))
            self._batch += [(*item, int(when * 1000), step) for item in metrics.items()]

    def upload(self, path: Path) -> None:
        self.tracker.queue.append(partial(self._send, Scribe.upload, path.absolute()))

    def upload_model(self, path: Path) -> None:
        self.tracker.queue.append(partial(self._send, Scribe.upload_model, path.absolute()))

    def end(self, status: str, then: Callable[[], object] = lambda: None) -> None:
        """Give the run its last status, and call `then` once the store has everything."""
        when = int(time.time() * 1000)

        def send() -> Failure | None:
            failure = self._send(Scribe.end, status, when)
            if not failure and not self.tracker.refusals:
                then()
            return failure

        self.tracker.queue.append(send)

    def _send_batch(self, batch: list[Value]) -> Failure | None:
        with self.tracker.lock:
            if self._batch is batch:
                self._batch = None
        return self._send(Scribe.log, batch)

    def _send(self, call: Callable[..., None], *arguments: Any) -> Failure | None:
        return _ask(self.tracker.target, methodcaller(call.__name__, self.key, *arguments))


class Tracker:
    """Sends requests in order. One that fails for a passing reason is tried again."""

    def __init__(self, store: Store, experiment: str) -> None:
        name = os.environ.get("MLFLOW_EXPERIMENT_NAME", experiment)
        self.target = Target(store, name, time.time_ns())
        self.queue: deque[Request] = deque()
        self.lock = threading.Lock()
        self.refusals: set[str] = set()
        self._down = False
        self._deadline = float("inf")
        self._closing = threading.Event()
        self._thread = threading.Thread(target=self._send, name="mlflow", daemon=True)
        self._thread.start()

    def run(self, key: str, name: str, parent: TrackedRun | None = None) -> TrackedRun:
        start = int(time.time() * 1000)
        return TrackedRun(self, RunKey(key, name, start, parent.key if parent else None))

    def close(self, patience: float = PATIENCE) -> None:
        """Wait until all is sent, or the store has stayed down for `patience` seconds."""
        if self.target.store.database:
            patience = 0  # SQLite has waited for its lock already, and nothing else heals.
        if self._down and patience:
            log.info("Waiting up to %.0f s for MLflow.", patience)
        self._deadline = time.monotonic() + patience
        self._closing.set()
        self._thread.join()
        if self.queue or self.refusals:
            log.warning(
                "MLflow at %s lacks part of this run, which is safe on disk. "
                "Repeat the command with --resume to send it.",
                self.target.store,
            )

    def _send(self) -> None:
        # Opens the store while the first job is still starting.
        _ask(self.target, bool)
        while True:
            closing = self._closing.is_set()
            self._drain()
            if closing and (not self.queue or time.monotonic() >= self._deadline):
                return
            if closing:
                time.sleep(INTERVAL)
            self._closing.wait(INTERVAL)

    def _drain(self) -> None:
        """Send what waits now. What arrives meanwhile collects into larger batches."""
        for _ in range(len(self.queue)):
            try:
                failure = self.queue[0]()
            except OSError as error:
                failure = Failure(False, str(error))
            if failure and failure.passing:
                if not self._down:
                    message = "MLflow at %s does not answer (%s). Logging will catch up."
                    log.warning(message, self.target.store, failure.cause)
                self._down = True
                return
            if failure and failure.cause not in self.refusals:
                self.refusals.add(failure.cause)
                log.warning("MLflow at %s refused a request: %s", self.target.store, failure.cause)
            self._down = False
            self.queue.popleft()


_asking = threading.Lock()


def _ask(target: Target, request: Callable[[Scribe], object]) -> Failure | None:
    with _asking:
        process = _process()
        assert process.stdin and process.stdout
        try:
            pickle.dump((target, request), process.stdin)
            process.stdin.flush()
            failure: Failure | None = pickle.load(process.stdout)
        except (BrokenPipeError, EOFError):
            _process.cache_clear()
            return Failure(True, f"its process ended with status {process.wait()}")
        return failure


@cache
def _process() -> subprocess.Popen[bytes]:
    """The scribe, with this process's packages. Ctrl-C at a terminal does not reach it."""
    path = {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}
    code = f"import gc; gc.set_threshold(50_000); from {Scribe.__module__} import serve"
    process = subprocess.Popen(
        [sys.executable, "-P", "-c", f"{code}; serve()"],
        stdin=subprocess.PIPE,
        stdout=subprocess.PIPE,
        env=QUIET | _IMPATIENT | dict(os.environ) | path,
        start_new_session=True,
    )
    atexit.register(process.kill)
    return process
