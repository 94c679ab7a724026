"""Keeps a runtime in a process of its own, because the runtimes crash on some models."""

import multiprocessing
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from typing import TypeVar

Result = TypeVar("Result")


class Worker:
    """The process is forked at the first call, and again after each crash."""

    def __init__(self) -> None:
        self.pool = self.new_pool()

    @staticmethod
    def new_pool() -> ProcessPoolExecutor:
        return ProcessPoolExecutor(1, multiprocessing.get_context("fork"))

    def __enter__(self) -> "Worker":
        return self

    def __exit__(self, *_: object) -> None:
        self.pool.shutdown()

    def call(self, after_crash: Result, function: Callable[..., Result], *arguments: object) -> Result:
        try:
            return self.pool.submit(function, *arguments).result()
        except BrokenProcessPool:
            self.pool.shutdown()
            self.pool = self.new_pool()
            return after_crash
