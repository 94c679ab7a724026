"""Running measured processes, and printing tables."""

import json
import math
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any


class ProcessError(Exception):
    """A measured process failed."""


@dataclass
class Finished:
    output: str
    seconds: float
    cpu_seconds: float
    peak_bytes: int

    @property
    def report(self) -> Any:
        return json.loads(self.output)


def call(*command: object, threads: int = 1) -> Finished:
    words = list(map(str, command))
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    start = time.perf_counter()
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(words, stdout=subprocess.PIPE, stderr=errors, env=environment, text=True) as child,
    ):
        assert child.stdout
        output = child.stdout.read()
        _, status, usage = os.wait4(child.pid, 0)
        if status:
            errors.seek(0)
            raise ProcessError(f"{' '.join(words)}\n{errors.read()[-1000:]}")
    return Finished(output, time.perf_counter() - start, usage.ru_utime + usage.ru_stime, usage.ru_maxrss * 1024)


def resident(*command: object) -> tuple[int, Finished]:
    """The peak in bytes, by GNU time. That of a child of this process would start at Python's own."""
    with tempfile.NamedTemporaryFile("r") as kilobytes:
        finished = call("time", "--format=%M", "--output", kilobytes.name, *command)
        return int(kilobytes.read()) * 1024, finished


@dataclass
class Bench:
    progtool: Path
    cases: list[Path]
    cache: Path
    threads: list[int]
    rounds: int

    def in_turns(self, *engines: Callable[[], list[float]]) -> list[list[float]]:
        """Each engine's best times. They take turns, since a shared machine's speed drifts."""
        rounds = [[engine() for engine in engines] for _ in range(self.rounds)]
        return [[min(times) for times in zip(*turns, strict=True)] for turns in zip(*rounds, strict=True)]

    def run(self, model: Path, inputs: Path, *options: object, threads: int = 1) -> Finished:
        return call(self.progtool, "run", "--in", model, "--inputs", inputs, "--json", *options, threads=threads)

    def milliseconds(self, model: Path, inputs: Path, *options: object, threads: list[int]) -> list[float]:
        """For each count of threads, the best of as many runs as the peers get."""

        def best(count: int, runs: int) -> float:
            return float(self.run(model, inputs, "--repeat", runs, *options, threads=count).report["seconds"]["best"])

        return [best(count, 1 + repeats(best(count, 2))) * 1e3 for count in threads]

    def peer_milliseconds(self, peer: str, case: Path) -> list[float]:
        """One time for each count of threads; NaN if the peer cannot run the case."""
        try:
            finished = self.python("peers.py", peer, case, self.cache, *self.threads)
        except ProcessError as error:
            print(f"{peer} cannot run {case.name}: {error}", file=sys.stderr)
            return [math.nan] * len(self.threads)
        return [seconds * 1e3 for seconds in json.loads(finished.output.splitlines()[-1])]

    def python(self, script: str, *arguments: object) -> Finished:
        return call(sys.executable, Path(__file__).with_name(script), *arguments, threads=max(self.threads))


def repeats(seconds: float) -> int:
    """About 0.7 s of runs, and at least three."""
    return max(3, min(200, round(0.7 / seconds)))


def geometric_mean(values: Iterable[float]) -> float:
    logarithms = [math.log(value) for value in values if not math.isnan(value)]
    return math.exp(sum(logarithms) / len(logarithms)) if logarithms else math.nan


def cell(value: object) -> str:
    if not isinstance(value, float):
        return str(value)
    return "fails" if math.isnan(value) else f"{value:.{2 if value < 10 else 1 if value < 100 else 0}f}"


def print_row(*cells: object) -> None:
    print(f"| {' | '.join(map(cell, cells))} |", flush=True)


def print_heading(title: str, *columns: str) -> None:
    print(f"\n### {title}\n")
    print_row(*columns)
    print(f"|---|{'--:|' * (len(columns) - 1)}")
