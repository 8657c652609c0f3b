"""How notes, warnings, progress and scores look."""

import logging
import sys
import time
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from datetime import timedelta
from typing import Any

from ndf.progress import Progress, Report

LINE_INTERVAL = 10.0
"""Seconds between progress lines in a log file."""


class _Notes(logging.Handler):
    """Says each note once, since the jobs of a sweep all have the same ones."""

    said: set[str]

    def emit(self, record: logging.LogRecord) -> None:
        if record.levelno == logging.INFO and record.getMessage() in self.said:
            return
        self.said.add(record.getMessage())
        level = f"{record.levelname.lower()}: " if record.levelno > logging.INFO else ""
        # Looked up each time: a live bar swaps the stream to print above itself.
        sys.stderr.write(f"{level}{self.format(record)}\n")


_NOTES = _Notes()


def show_notes() -> None:
    _NOTES.said = set()
    for package in ("glasstree", "cluster", "evo"):
        logger = logging.getLogger(package)
        logger.setLevel(logging.INFO)
        logger.addHandler(_NOTES)


@contextmanager
def bars() -> Iterator[Callable[[str], Report]]:
    """Yield a maker of named progress displays: live on a terminal, and plain lines in a log."""
    if not sys.stderr.isatty():
        yield _lines
        return
    from rich import progress as rich
    from rich.console import Console

    columns = (
        rich.TextColumn("{task.fields[name]}", markup=False),
        rich.BarColumn(),
        rich.TextColumn("{task.description}", markup=False),
    )
    with rich.Progress(
        *columns,
        console=Console(stderr=True, soft_wrap=True),
        transient=True,
        redirect_stdout=False,
    ) as live:

        def bar(name: str) -> Report:
            task, status = live.add_task("starting", total=1, name=name), _Status()
            return lambda progress: live.update(
                task,
                completed=progress.done,
                description=status(progress),
                visible=progress.done < 1,
            )

        yield bar


def _lines(name: str) -> Report:
    status, due = _Status(), time.monotonic() + LINE_INTERVAL

    def report(progress: Progress) -> None:
        nonlocal due
        text = status(progress)
        if time.monotonic() >= due and progress.done < 1:
            due = time.monotonic() + LINE_INTERVAL
            sys.stderr.write(f"{name}: {text}\n")

    return report


class _Status:
    """Words for a progress record. The pace counts from the first, which may be a resumed one."""

    def __init__(self) -> None:
        self._first: tuple[float, float] | None = None
        self._metric = ""

    def __call__(self, progress: Progress) -> str:
        now = time.monotonic()
        self._first = start, done = self._first or (now, progress.done)
        for name, value in list(progress.metrics.items())[:1]:
            self._metric = f"{name} {value:.4g}"
        parts = [f"{progress.done:.0%}", progress.phase, self._metric]
        # The first steps include the compiling, and would promise hours.
        if progress.done - done > (0 if now - start > 300 else 0.05):
            left = (now - start) * max(0, 1 - progress.done) / (progress.done - done)
            parts.append(f"{timedelta(seconds=round(left))} left")
        return ", ".join(filter(None, parts))


def scores(scores: Mapping[str, Any]) -> str:
    """The overall figures, then those of each class or stage."""
    lines = [_figures(scores)]
    classes = scores.get("classes", {})
    width = max(map(len, classes), default=0)
    lines += [f"  {name:{width}}  {_figures(figures)}" for name, figures in classes.items()]
    if stages := scores.get("stage_nme"):
        lines.append(f"  in % of {scores['normaliser']}")
        lines.append(f"  first shape {' → '.join(f'{nme:.2f}' for nme in stages)} last stage")
    return "\n".join(lines)


def _figures(scores: Mapping[str, Any]) -> str:
    floats = {name: value for name, value in scores.items() if isinstance(value, float)}
    return "  ".join(f"{name} {value:.4f}" for name, value in floats.items())
