"""Runs jobs on several cores.

Workers are forked, so they inherit the work and a script needs no `__main__` guard. Each has a pipe of its
own: those of a `ProcessPoolExecutor` share one, and it waits for ever if a worker is killed while answering.
"""

import gc
import multiprocessing
import os
import signal
import sys
from collections.abc import Callable, Sequence
from multiprocessing.connection import Connection, wait
from typing import Any, TypeVar

from reportgen.model.errors import ReportgenError

Job = TypeVar("Job")
Answer = TypeVar("Answer")

_MOST_WORKERS = 64
"""Each takes three of the 1,024 files that a process may usually have open."""
_BATCHES = 32
"""About how many times a worker sends its answers."""


def allowed_cores(limit: int | None) -> int:
    """How many workers to use. Forking is safe only on Linux, and a daemon process may start none."""
    if sys.platform != "linux" or multiprocessing.current_process().daemon:
        return 1
    cores = len(os.sched_getaffinity(0))
    return min(cores, limit or cores, _MOST_WORKERS)


def run_jobs(
    work: Callable[[Job], Answer], jobs: Sequence[Job], workers: int, if_lost: Callable[[Job, str], Answer]
) -> list[Answer]:
    """Each job's answer, in order. The jobs are dealt out in turn, so sort them by their length.

    If a worker dies, `if_lost` is told how, and answers for the one job that it was on.
    """
    if workers == 1:
        return [work(job) for job in jobs]
    answers: dict[int, Answer] = {}
    crew: list[_Worker] = []

    def start(share: range, batch: int) -> None:
        try:
            crew.append(_Worker(lambda index: work(jobs[index]), share, batch))
        except OSError:  # A batch job's limits may allow no more processes.
            answers.update((index, work(jobs[index])) for index in share)

    try:
        for first in range(min(workers, len(jobs))):
            start(range(first, len(jobs), workers), batch=1 + len(jobs) // (workers * _BATCHES))
        while len(answers) < len(jobs):
            for worker in _ready(crew):
                try:
                    answers |= worker.receive()
                except (EOFError, OSError):
                    crew.remove(worker)
                    how, left = worker.stop(), worker.share
                    if worker.batch == 1:
                        answers[left[0]], left = if_lost(jobs[left[0]], how), left[1:]
                    # One at a time from here on, which shows the job that a worker dies on.
                    start(left, batch=1)
    finally:
        for worker in crew:
            worker.stop()
    return [answers[index] for index in range(len(jobs))]


def _ready(crew: "list[_Worker]") -> "list[_Worker]":
    """Waits until some have answered or died."""
    pipes = wait([worker.pipe for worker in crew if worker.share])
    return [worker for worker in crew if worker.pipe in pipes]


class _Worker:
    def __init__(self, work: Callable[[int], object], share: range, batch: int) -> None:
        self.batch = batch
        self.share = share
        """The jobs that it has yet to answer for."""
        self.pipe, far_end = multiprocessing.Pipe(duplex=False)
        self._process = multiprocessing.get_context("fork").Process(target=self._serve, args=(work, far_end))
        with far_end:
            self._process.start()

    def receive(self) -> dict[int, Any]:
        answers: dict[int, Any] | ReportgenError = self.pipe.recv()
        if isinstance(answers, ReportgenError):
            raise answers
        self.share = self.share[len(answers) :]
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
            for first in range(0, len(self.share), self.batch):
                far_end.send({index: work(index) for index in self.share[first : first + self.batch]})
        except ReportgenError as error:
            far_end.send(error)
        finally:
            os._exit(1)
