"""Work on many items at a time, on threads for as long as that pays."""

import threading
import time
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import Future, ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")

_RECENT = 16


def mapped(
    work: Callable[[Item], Result],
    items: Iterable[Item],
    threads: int,
    ahead: int,
    quick: float = 0,
    stop: threading.Event | None = None,
) -> Generator[Result, None, None]:
    """Yield `work(item)` in order. Up to `ahead` more are made while the caller uses one.

    quick: while items take fewer seconds than this, the caller's thread does them. They are then
    mostly Python, and passing the interpreter's lock about would double their time.
    stop: is set at the end, before the wait for work that has begun.
    """
    pool, coming = ThreadPoolExecutor(threads), deque[Future[Result]]()
    recent = deque([quick] * _RECENT, _RECENT)

    def timed(item: Item) -> Result:
        start = time.thread_time()
        result = work(item)
        recent.append(time.thread_time() - start)
        return result

    try:
        for item in items:
            if sum(recent.copy()) < 0.9 * quick * _RECENT:
                while coming:
                    yield coming.popleft().result()
                yield timed(item)
                continue
            coming.append(pool.submit(timed, item))
            if len(coming) > ahead:
                yield coming.popleft().result()
        while coming:
            yield coming.popleft().result()
    finally:
        if stop:
            stop.set()
        pool.shutdown(cancel_futures=True)
