import threading
import time

import pytest

from glasstree.parallel import mapped


def spin(seconds):
    """Return the thread that did it."""
    end = time.thread_time() + seconds
    while time.thread_time() < end:
        pass
    return threading.current_thread()


@pytest.mark.parametrize("quick", [0, 1])
def test_results_keep_their_order(quick):
    assert list(mapped(str, range(200), 3, 5, quick)) == [*map(str, range(200))]


def test_quick_items_stay_in_the_calling_thread_until_they_turn_slow():
    threads = list(mapped(spin, [0] * 40 + [0.05] * 3, 2, 2, quick=0.002))
    assert set(threads[20:40]) == {threading.current_thread()}
    assert threads[-1] is not threading.current_thread()


def test_closing_stops_the_work_and_takes_no_more_items():
    stop, items = threading.Event(), iter(range(100))
    results = mapped(lambda item: item and stop.wait(60), items, 2, 3, stop=stop)
    assert next(results) == 0
    results.close()
    assert stop.is_set()
    assert next(items) == 4
