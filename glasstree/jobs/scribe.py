"""The calls to MLflow. `tracking` runs this module as a process, and sends it requests.

Each request can safely be repeated.
"""

from __future__ import annotations

import os
import pickle
import signal
import sys
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, NamedTuple

from glasstree.jobs.store import Store

_KEY = "glasstree.key"
_KIND = {"mlflow.experimentKind": "custom_model_development"}

Value = tuple[str, float, int, int]
"""A metric's name, value, time in milliseconds and step."""


class Target(NamedTuple):
    store: Store
    experiment: str
    opened: int
    """In nanoseconds. What was found out for an earlier target may no longer hold."""


class RunKey(NamedTuple):
    """A run to be. It is found again by its key."""

    key: str
    name: str
    start: int
    parent: RunKey | None


class Failure(NamedTuple):
    passing: bool
    """Whether the store is out of reach or busy, and may take the same request later."""
    cause: str


class Scribe:
    def __init__(self, target: Target) -> None:
        self._client, self._ids = target.store.connect(), dict[str, str]()
        self._experiment = self._find_experiment(target.experiment, target.store.artifacts)

    def describe(self, run: RunKey, params: Mapping[str, str], tags: Mapping[str, str]) -> None:
        from mlflow.entities import Param, RunTag

        self._client.log_batch(
            self._find(run),
            params=[Param(*item) for item in params.items()],
            tags=[RunTag(*item) for item in tags.items()],
        )
        self._client.update_run(self._find(run), "RUNNING")

    def log(self, run: RunKey, batch: Sequence[Value]) -> None:
        from mlflow.entities import Metric

        self._client.log_batch(self._find(run), [Metric(*value) for value in batch])

    def upload(self, run: RunKey, path: Path) -> None:
        self._client.log_artifact(self._find(run), str(path))

    def upload_model(self, run: RunKey, path: Path) -> None:
        from glasstree.export import mlflow_model

        with TemporaryDirectory() as folder:
            mlflow_model.save(path, Path(folder, "model"))
            self._client.log_artifacts(self._find(run), folder)

    def end(self, run: RunKey, status: str, when: int) -> None:
        self._client.set_terminated(self._find(run), status, when)

    def _find(self, run: RunKey) -> str:
        if run.key not in self._ids:
            client, tags = self._client, {_KEY: run.key}
            if run.parent:
                tags["mlflow.parentRunId"] = self._find(run.parent)
            found = client.search_runs([self._experiment], f"tags.`{_KEY}` = '{run.key}'")
            own = (
                found[0]
                if found
                else client.create_run(self._experiment, run.start, tags, run.name)
            )
            self._ids[run.key] = own.info.run_id
        return self._ids[run.key]

    def _find_experiment(self, name: str, folder: Path | None) -> str:
        from mlflow import MlflowException

        while True:
            found = self._client.get_experiment_by_name(name)
            if not found:
                try:
                    self._client.create_experiment(name, folder.as_uri() if folder else None, _KIND)
                except MlflowException as error:
                    if error.error_code != "RESOURCE_ALREADY_EXISTS":
                        raise
            elif found.lifecycle_stage == "deleted":
                # MLflow keeps the name of a deleted experiment, and takes no runs under it.
                name += " (new)"
            else:
                return str(found.experiment_id)


_scribe = lru_cache(1)(Scribe)


def _answer(target: Target, request: Callable[[Scribe], Any]) -> Failure | None:
    from mlflow import MlflowException
    from requests import RequestException

    try:
        request(_scribe(target))
    except Exception as error:
        passing = isinstance(error, RequestException)
        if isinstance(error, MlflowException):
            status = int(error.get_http_status_code())
            passing = status >= 500 or status in (408, 429)
        return Failure(passing, _cause(error) if passing else str(error))
    return None


def _cause(error: BaseException) -> str:
    while deeper := error.__cause__ or error.__context__:
        error = deeper
    return str(error).partition("\n")[0]


def serve() -> None:
    """Answer until the driver ends. A signal to stop is the driver's to handle."""
    for stop in (signal.SIGINT, signal.SIGTERM):
        signal.signal(stop, signal.SIG_IGN)
    answers = os.fdopen(os.dup(1), "wb", buffering=0)
    os.dup2(2, 1)
    import mlflow  # noqa: F401

    with suppress(EOFError, BrokenPipeError, pickle.UnpicklingError):
        while True:
            pickle.dump(_answer(*pickle.load(sys.stdin.buffer)), answers)
    os._exit(0)
