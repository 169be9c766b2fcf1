"""Running many experiments in dependency order, on this machine's GPUs or on a Dask cluster."""

import os
import queue
import signal
import subprocess
import sys
import threading
from collections import Counter
from collections.abc import Callable, Collection, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, Executor, Future, ThreadPoolExecutor, wait
from contextlib import contextmanager
from typing import NamedTuple
from urllib.parse import urlsplit

from vtl import workspace
from vtl.console import say
from vtl.engines.choice import local_gpus
from vtl.errors import Interrupted, VtlError
from vtl.system import cores, die_with_parent, relay
from vtl.training import plan
from vtl.training.health import cause_of_death
from vtl.training.loading import load_spec
from vtl.training.monitor import stop_requests
from vtl.training.spec import RunOptions
from vtl.zoo.experiment import Experiment
from vtl.zoo.solvers import SEED


class Task(NamedTuple):
    """One experiment, with its solver's seed or another."""

    experiment: Experiment
    seed: int | None = None

    @property
    def source(self) -> "Task | None":
        """The pre-training that it starts from, which has the same seed."""
        return Task(self.experiment.source, self.seed) if self.experiment.source else None

    def __str__(self) -> str:
        return self.experiment.name + ("" if self.seed is None else f" (seed {self.seed})")


def tasks_for(experiments: Sequence[Experiment], seeds: int) -> list[Task]:
    """Each seed repeats the pre-training too, which is where much of the spread comes from."""
    extra = [Task(x, SEED + n) for n in range(1, seeds) for x in experiments]
    return [*map(Task, experiments), *extra]


def is_done(task: Task, precision: str, is_source: bool) -> bool:
    """Whether the task has a result that its prototxt and data still stand behind."""
    try:
        if not workspace.model(task.experiment.name).path.exists():
            return False
        spec = load_spec(task.experiment.name, RunOptions(precision=precision, seed=task.seed))
        has_result = spec.folder.metrics.exists() and not cause_of_death(spec.folder)
        return has_result and plan.status(spec, is_source).state == "done"
    except (VtlError, OSError):  # the run itself will say what is wrong
        return False


def still_to_do(
    tasks: Sequence[Task], precision: str, new_data: Collection[Experiment] = ()
) -> list[Task]:
    """The tasks that are not done, or whose data or starting weights will be made anew."""
    sources, todo = {task.experiment.source for task in tasks}, list[Task]()
    for task in tasks:
        is_new = task.source in todo or task.experiment in new_data
        if is_new or not is_done(task, precision, task.experiment in sources):
            todo.append(task)
    return todo


def run_training(
    arguments: list[str], folder: str, variables: dict[str, str], stop: threading.Event | None
) -> str | None:
    """Returns the message of a failure. A process of its own keeps one run from harming another."""
    with subprocess.Popen(
        [sys.executable, "-m", "vtl", "train", *arguments],
        cwd=folder,
        env=os.environ | variables,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        errors="replace",
        start_new_session=True,
        preexec_fn=die_with_parent,
    ) as process:
        if stop:
            relay(stop, process, signal.SIGTERM)
        message: list[str] = []
        for line in process.stdout or ():
            say(line.rstrip())
            message = [*message, line] if message and message[0].startswith("vtl: ") else [line]
    if process.returncode < 0:
        return f"killed by signal {-process.returncode}"
    return "".join(message).removeprefix("vtl: ").strip() if process.returncode else None


def _run_on_worker(arguments: list[str], folder: str, runs_by_host: dict[str, int]) -> str | None:
    """Dask limits its workers' libraries to one thread; a run gets its share of the cores."""
    from distributed import get_worker

    threads = max(1, cores() // runs_by_host.get(get_worker().ip, 1))
    variables = {f"{x}_NUM_THREADS": str(threads) for x in ("OMP", "MKL", "OPENBLAS")}
    return run_training(arguments, folder, variables, None)


@contextmanager
def _runner(
    scheduler: str | None, runs: int, stop: threading.Event
) -> Iterator[Callable[[list[str]], Future[str | None]]]:
    pool: Executor
    if scheduler:
        try:
            from distributed import Client
        except ImportError:
            raise VtlError("--scheduler needs Dask: install the 'cluster' extra") from None
        try:
            client = Client(scheduler, set_as_default=False)
        except (OSError, ValueError) as error:
            raise VtlError(f"{scheduler}: no Dask scheduler answers there ({error})") from None
        with client:
            pool = client.get_executor(pure=False)
            slots = Counter[str]()
            for address, threads in client.nthreads().items():
                slots[urlsplit(address).hostname or ""] += threads
            runs_by_host = {host: min(count, runs) for host, count in slots.items()}
            yield lambda arguments: pool.submit(
                _run_on_worker, arguments, os.getcwd(), runs_by_host
            )
        return
    free: queue.SimpleQueue[str | None] = queue.SimpleQueue()
    for gpu in local_gpus() or [None]:
        free.put(gpu)

    def on_a_free_gpu(arguments: list[str]) -> str | None:
        gpu = free.get()
        try:
            if stop.is_set():
                return "stopped"
            variables = {"CUDA_VISIBLE_DEVICES": gpu} if gpu else {}
            return run_training(arguments, os.getcwd(), variables, stop)
        finally:
            free.put(gpu)

    with ThreadPoolExecutor(free.qsize()) as pool:
        yield lambda arguments: pool.submit(on_a_free_gpu, arguments)


def reproduce(
    tasks: Sequence[Task], options: list[str], precision: str, scheduler: str | None
) -> dict[Task, str]:
    """Goes on past a failure, and returns the cause of each. `options` go to `vtl train`."""
    sources = {task.experiment.source for task in tasks}
    waiting, failures = list(tasks), dict[Task, str]()
    running: dict[Future[str | None], Task] = {}
    with stop_requests() as stop, _runner(scheduler, len(tasks), stop) as submit:
        while (waiting or running) and not stop.is_set():
            for task in list(waiting):
                source = task.source
                if source in waiting or source in running.values():
                    continue
                waiting.remove(task)
                if source in failures:
                    failures[task] = f"needs {source}"
                elif is_done(task, precision, task.experiment in sources):
                    say(f"{task} is done already")
                else:
                    seed = [] if task.seed is None else ["--seed", str(task.seed)]
                    arguments = [task.experiment.name, "--precision", precision, *options, *seed]
                    running[submit(arguments)] = task
            for future in wait(running, 0.5, FIRST_COMPLETED).done:
                task, crash = running.pop(future), future.exception()
                if cause := (f"{type(crash).__name__}: {crash}" if crash else future.result()):
                    failures[task] = cause
    if stop.is_set():
        note = "; runs under way on the cluster go on" if scheduler else ""
        raise Interrupted(f"stopped{note}; the same command goes on from there")
    return failures
