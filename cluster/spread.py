"""One piece of work for each of many items, over all the cluster's cores."""

import time
from collections.abc import Callable, Generator, Iterable
from itertools import chain, islice
from typing import Any, TypeVar

import ray
from ray.exceptions import RayTaskError

from cluster.plan import NO_CORES
from cluster.session import nodes
from ndf.progress import Refusal

Item = TypeVar("Item")
Result = TypeVar("Result")

SECONDS = 0.25
"""Quick items go several to a task, which then takes up to so long."""


def spread(work: Callable[[Item], Result], items: Iterable[Item]) -> Generator[Result, None, None]:
    """Yield `work(item)` in any order, from one core each. Closing this cancels the rest.

    Ray repeats an item whose worker died, so `work` must be safe to repeat.
    """
    cores = sum(node.cores for node in nodes())
    if not cores:
        raise Refusal(NO_CORES)
    stored, waiting = ray.put(work), iter(items)
    running: dict[Any, list[Item]] = {}
    size = 1
    try:
        while True:
            while len(running) < 2 * cores and (some := list(islice(waiting, size))):
                running[_do.remote(stored, some)] = some
            if not running:
                return
            (done,), _ = ray.wait(list(running))
            results, seconds = ray.get(done)
            if left := running.pop(done)[len(results) :]:
                waiting = chain(left, waiting)
            size = min(2 * size, 1 + int(len(results) * SECONDS / 2 / seconds))
            yield from results
    except RayTaskError as error:
        raise error.cause from error
    finally:
        for task in running:
            ray.cancel(task)


@ray.remote(num_cpus=1)
def _do(work: Any, items: list[Any]) -> tuple[list[Any], float]:
    """Return the first items' results, and their seconds. If those are slow, the rest go back."""
    start, results = time.perf_counter(), []
    for item in items:
        results.append(work(item))
        if (seconds := time.perf_counter() - start) > SECONDS:
            break
    return results, seconds
