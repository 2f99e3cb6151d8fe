"""Runs jobs on several cores.

Workers are forked, so they inherit the work and a script needs no `__main__` guard. Each has a pipe of its
own: those of a `ProcessPoolExecutor` share one, and it waits for ever if a worker is killed while answering.
"""

import gc
import multiprocessing
import os
import signal
import sys
from collections import deque
from collections.abc import Callable, Sequence
from contextlib import suppress
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from reportgen.model.errors import ReportgenError

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_MOST_WORKERS = 64
"""Each takes three of the 1,024 files that a process may usually have open."""
_BATCHES = 32
"""About how many batches of jobs a worker is given, each when it has answered for the last."""


def allowed_cores(limit: int | None) -> int:
    """How many workers to use. Forking is safe only on Linux, and a daemon process may start none."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    cores = len(os.sched_getaffinity(0))
    return min(cores, limit or cores, _MOST_WORKERS)


def run_jobs(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int, if_lost: Callable[[Job, str], Answer]
) -> list[Answer]:
    """Each job's answer, in order. Sort the jobs longest first, so that the workers finish together.

    If a worker dies, `if_lost` is told how, and answers for the one job that it was on.
    """
    if workers == 1:
        return [work(job) for job in jobs]
    count = min(len(jobs), workers * _BATCHES)
    batches = deque(range(first, len(jobs), count) for first in range(count))
    answers: dict[int, Answer] = {}
    crew: list[_Worker] = []
    try:
        while len(answers) < len(jobs):
            with suppress(OSError):  # A batch job's limits may allow no more processes.
                while len(crew) < workers and len(batches) > sum(not worker.batch for worker in crew):
                    crew.append(_Worker(lambda index: work(jobs[index])))
            if not crew:
                answers |= {index: work(jobs[index]) for batch in batches for index in batch}
            for worker in _ready(crew, batches):
                try:
                    answers |= worker.receive()
                except (EOFError, OSError):
                    crew.remove(worker)
                    how, batch = worker.stop(), worker.batch
                    if len(batch) == 1:
                        answers[batch[0]] = if_lost(jobs[batch[0]], how)
                    else:
                        # One at a time shows the job that a worker dies on.
                        batches += (range(index, index + 1) for index in batch)
    finally:
        for worker in crew:
            worker.stop()
    return [answers[index] for index in range(len(jobs))]


def _ready(crew: "list[_Worker]", batches: deque[range]) -> "list[_Worker]":
    """Gives a batch to each that has none, and waits until some have answered or died."""
    for worker in crew:
        if batches and not worker.batch:
            worker.give(batches.popleft())
    pipes = wait([worker.pipe for worker in crew if worker.batch]) if crew else []
    return [worker for worker in crew if worker.pipe in pipes]


class _Worker:
    def __init__(self, work: Callable[[int], object]) -> None:
        self.batch = range(0)
        """The jobs that it has yet to answer for."""
        self.pipe, far_end = multiprocessing.Pipe()
        self._process = multiprocessing.get_context("fork").Process(target=self._serve, args=(work, far_end))
        with far_end:
            self._process.start()

    def give(self, batch: range) -> None:
        self.batch = batch
        with suppress(OSError):  # If it has died, `receive` says so.
            self.pipe.send(batch)

    def receive(self) -> dict[int, Any]:
        answers: dict[int, Any] | ReportgenError = self.pipe.recv()
        if isinstance(answers, ReportgenError):
            raise answers
        self.batch = range(0)
        return answers

    def stop(self) -> str:
        """Returns how it ended."""
        self._process.kill()
        self._process.join()
        self.pipe.close()
        code = self._process.exitcode or 0
        return str(signal.strsignal(-code)) if code < 0 else f"status {code}"

    def _serve(self, work: Callable[[int], object], far_end: Connection) -> None:
        """In the new process. It ends without a traceback, which could quote a log."""
        try:
            self.pipe.close()
            gc.freeze()  # Or looking for cycles would go through, and so copy, all that it inherited.
            while True:
                far_end.send({index: work(index) for index in far_end.recv()})
        except ReportgenError as error:
            far_end.send(error)
        finally:
            os._exit(1)
