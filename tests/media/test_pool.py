import gc
import os
import random
import time

from vtl.media.pool import Pool, TaskEnd, heartbeat


def test_a_worker_leaves_the_callers_garbage_alone():
    """A dead ONNX Runtime session, for one, waits for its threads, which a fork does not have."""
    finalised_in = []

    class Garbage:
        def __del__(self):
            finalised_in.append(os.getpid())

    def collect(_):
        gc.collect()
        yield finalised_in

    gc.disable()
    try:
        cycle = Garbage()
        cycle.itself = cycle
        del cycle
        with Pool(collect, [0], workers=1) as pool:
            assert [result for _, result in pool] == [[], TaskEnd()]
    finally:
        gc.enable()
    gc.collect()
    assert finalised_in == [os.getpid()]


def test_results_of_any_size_arrive_whole_and_in_order():
    sizes = [0, 299_900, 5, 299_999, 2_000_000, 100_000, 1]

    def work(task):
        yield from (random.Random(size + task).randbytes(size) for size in sizes)

    received = {task: [] for task in range(5)}
    with Pool(work, received, workers=2) as pool:
        for task, result in pool:
            received[task].append(result)
    assert received == {task: [*work(task), TaskEnd()] for task in range(5)}


def test_a_slow_reader_and_steady_work_are_not_taken_for_hanging(monkeypatch):
    monkeypatch.setattr("vtl.media.pool.PATIENCE_SECONDS", 1)

    def work(_):
        yield from range(3)
        for _ in range(130):
            time.sleep(0.01)
            heartbeat()

    with Pool(work, [0], workers=1) as pool:
        results = (result for _, result in pool)
        assert next(results) == 0
        time.sleep(1.3)
        assert list(results) == [1, 2, TaskEnd()]
