import gc
import multiprocessing
import os
import random
import select
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import cv2
import numpy as np
import pytest

from tests.support import runs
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


def squares(count=4):
    def work(number):
        cv2.resize(np.zeros((900, 900, 3), np.uint8), (700, 700))
        yield number**2

    with Pool(work, range(count), workers=2) as pool:
        return sorted(result for _, result in pool if not isinstance(result, TaskEnd))


def test_it_works_from_threads_and_from_daemonic_workers():
    cv2.resize(np.zeros((900, 900, 3), np.uint8), (700, 700))  # this starts OpenCV's threads
    with ThreadPoolExecutor(4) as threads:
        assert list(threads.map(squares, [4] * 12)) == [[0, 1, 4, 9]] * 12
    with multiprocessing.get_context("fork").Pool(1) as daemonic:
        assert daemonic.apply(squares) == [0, 1, 4, 9]


def test_workers_outlive_the_thread_that_started_them_and_hold_no_pipe_of_the_callers():
    reading, writing = os.pipe()
    with Pool(lambda task: [task], range(3), workers=1) as pool:
        results = (result for _, result in pool)
        with ThreadPoolExecutor(1) as thread:
            assert thread.submit(next, results).result() == 0
        os.close(writing)
        assert select.select([reading], [], [], 5)[0]
        assert list(results) == [TaskEnd(), 1, TaskEnd(), 2, TaskEnd()]


def test_a_fault_on_one_file_costs_only_that_file():
    with Pool(lambda task: [1 / task], range(3), workers=1) as pool:
        (failure,) = (x.failure for _, x in pool if isinstance(x, TaskEnd) and x.failure)
    assert "fault in vtl-caffe" in failure


@pytest.mark.parametrize("command", [("prepare", "videos", "x"), ("predict", runs.MIXED)])
def test_a_fault_on_every_file_is_reported_once_as_ours(vtl, trained, monkeypatch, command):
    monkeypatch.setattr("av.open", lambda: None)
    result = vtl(*command, "videos", fails="Your files are not the cause")
    assert (result.out + result.err).count("TypeError") == 1


def test_the_library_leaves_the_callers_settings_alone(prepared):
    script = """
import gc, multiprocessing, pathlib, cv2, tqdm, PIL.Image, vtl.system
def settings():
    return (cv2.getNumThreads(), getattr(cv2.utils, "logging", cv2).getLogLevel(), PIL.Image.MAX_IMAGE_PIXELS,
            tqdm.tqdm.monitor_interval, multiprocessing.get_start_method(allow_none=True),
            gc.get_freeze_count() > 0, gc.isenabled())
calls = []
vtl.system.reuse_freed_memory = lambda: calls.append("allocator")
gc.freeze()
cv2.setNumThreads(3)
before = settings()
from vtl.data_prep import build, items, mix
for kind in ("videos", "images"):
    build.prepare(kind, items.Source(pathlib.Path(kind), kind), items.Settings(8))
mix.mix("videos", "images", 8)
assert (settings(), calls) == (before, []), settings()
"""
    subprocess.run([sys.executable, "-c", script], check=True)
