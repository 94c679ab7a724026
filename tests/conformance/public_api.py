"""Has Paddle 3 export a small model for each of its public functions and layers, and hands it to progtool.

Paddle has to run a copy and the result of `amp`. What progtool runs or converts has to be right, and the rest has to be
refused with a message. Under Paddle 2, it instead runs the conversions that are in the folder.
"""

import argparse
import json
import os
import re
import subprocess
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

os.environ.setdefault("GLOG_minloglevel", "3")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import paddle
from case import Array
from worker import Worker

HAS_PIR = int(paddle.__version__.split(".")[0]) >= 3
EXACT, LOWERED = 1e-4, 3e-2
# Their results follow no seed, yet several runs may agree by chance: two give whatever the memory held.
UNDEFINED = {"empty", "empty_like", "class_center_sample"}


class FaultError(Exception):
    """What is wrong with a result."""


def run_in_paddle(prefix: Path, inputs: dict[str, Array], times: int = 1) -> list[list[Array]]:
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, names, fetch = paddle.static.load_inference_model(str(prefix), executor)
        return [executor.run(program, {name: inputs[name] for name in names}, fetch) for _ in range(times)]


def cause_of(error: Exception) -> str:
    causes = re.findall(r"\(\w+\) [^\n]*", str(error))
    return (causes[-1] if causes else f"{type(error).__name__}: {' '.join(str(error).split())}")[:240]


class Model:
    """The folder of one exported model, with its inputs and Paddle's results."""

    def __init__(self, folder: Path, command: Path) -> None:
        self.folder, self.command = folder, command
        self.inputs = dict(np.load(folder / "inputs.npz"))
        self.expected = list(np.load(folder / "expected.npz").values())
        self.varies = (folder / "varies").exists()

    def progtool(self, words: str) -> str:
        """Why it refuses, if it does."""
        done = subprocess.run([self.command, *words.split()], cwd=self.folder, capture_output=True, text=True)
        if done.returncode not in (0, 1):
            raise FaultError(f"{words} ends with status {done.returncode}")
        return (done.stderr or done.stdout).strip()[:300] if done.returncode else ""

    def rewrite(self, words: str) -> None:
        if refusal := self.progtool(words):
            raise FaultError(f"{words}: {refusal}")

    def compare(self, step: str, results: list[Array], tolerance: float) -> None:
        for got, want in zip(results, self.expected, strict=True):
            if (got.dtype, got.shape) != (want.dtype, want.shape):
                raise FaultError(f"{step} gives {got.dtype}{list(got.shape)}, not {want.dtype}{list(want.shape)}")
            scale = np.abs(want[np.isfinite(want)]).max(initial=0.1) if want.dtype.kind in "fc" else 0
            if not self.varies and not np.allclose(got, want, 0, tolerance * scale, equal_nan=True):
                raise FaultError(f"{step} gives other values")

    def check_in_paddle(self, prefix: str, tolerance: float) -> None:
        try:
            results = run_in_paddle(self.folder / prefix, self.inputs)[0]
        except Exception as error:  # Paddle raises every kind
            raise FaultError(f"Paddle cannot run {prefix}: {cause_of(error)}") from None
        self.compare(f"Paddle's run of {prefix}", results, tolerance)

    def check_run(self, program: str, tolerance: float) -> str:
        refusal = self.progtool(f"run --in {program} --inputs inputs.npz --outputs outputs.npz")
        if not refusal:
            self.compare(f"run of {program}", list(np.load(self.folder / "outputs.npz").values()), tolerance)
        return refusal

    def check(self) -> dict[str, str]:
        """Gives the refusals of ops that have no record or no complex kernel, which are no faults."""
        self.rewrite("convert --in model.json --out copy.json")
        self.check_in_paddle("copy", EXACT)
        self.rewrite("amp --in model.json --target paddle-cpu --out cpu.json")
        self.check_in_paddle("cpu", LOWERED)
        self.rewrite("amp --in model.json --level O2 --out gpu.json")
        not_run = self.check_run("model.json", EXACT)
        if not not_run and (refusal := self.check_run("gpu.json", LOWERED)):
            raise FaultError(refusal)
        refusals = {"run": not_run, "convert": self.progtool("convert --in model.json --out old/model.pdmodel")}
        for refusal in filter(None, refusals.values()):
            if "pir:" not in refusal and "complex64" not in refusal:
                raise FaultError(refusal)
        return refusals


def export_with(build: Callable[[Any], Any], folder: Path) -> list[list[Array]]:
    from public_calls import Inputs

    main, startup, inputs = paddle.static.Program(), paddle.static.Program(), Inputs()
    with paddle.static.program_guard(main, startup), paddle.static.scope_guard(paddle.static.Scope()):
        results = [each for each in paddle.utils.flatten(build(inputs)) if isinstance(each, paddle.pir.Value)]
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        paddle.static.save_inference_model(str(folder / "model"), inputs.feeds, results, executor, program=main)
    np.savez(folder / "inputs.npz", **inputs.arrays)
    return run_in_paddle(folder / "model", inputs.arrays, times=3)


def export(name: str, folder: Path) -> str:
    """Why Paddle cannot, if it cannot."""
    from public_calls import attempts

    paddle.seed(1)  # so that it is no matter of chance whether a random result is seen to vary
    causes = []
    for build in attempts(name):
        try:
            with paddle.utils.unique_name.guard():
                first, *others = export_with(build, folder)
        except Exception as error:  # Paddle raises every kind
            causes.append(cause_of(error))
            continue
        np.savez(folder / "expected.npz", *first)
        is_random = any(a.tobytes() != b.tobytes() for run in others for a, b in zip(first, run, strict=True))
        if is_random or name.split(".")[-1] in UNDEFINED:
            (folder / "varies").touch()
        return ""
    return causes[0]


def check(folder: Path, command: Path) -> dict[str, str]:
    try:
        if HAS_PIR:
            return Model(folder, command).check()
        Model(folder, command).check_in_paddle("old/model", EXACT)
    except FaultError as fault:
        lacks_kernel = not HAS_PIR and folder.name.startswith("complex.") and "no kernels" in str(fault)
        return {} if lacks_kernel else {"fault": str(fault)}
    return {}


def may_fail_to_export(name: str) -> bool:
    from public_calls import NOT_EXPORTED

    return name.startswith("complex.") or name.split(".")[-1] in NOT_EXPORTED


def outcome_of(worker: Worker, name: str, options: argparse.Namespace) -> dict[str, str]:
    folder = options.folder / name
    if HAS_PIR and (cause := worker.call("Paddle crashes", export, name, folder)):
        return {"export": cause} if may_fail_to_export(name) else {"fault": f"Paddle cannot export it: {cause}"}
    return worker.call({"fault": "Paddle crashes"}, check, folder, options.progtool.resolve())


def all_names(folder: Path) -> list[str]:
    if not HAS_PIR:
        return sorted(path.parents[1].name for path in folder.glob("*/old/model.pdmodel"))
    from public_calls import public_names

    return public_names()


def report(outcomes: dict[str, dict[str, str]]) -> None:
    rows: dict[str, Counter[str]] = {}
    for name, outcome in outcomes.items():
        steps = {"export": True, "run": "run" in outcome, "convert": "convert" in outcome}
        passed = [step for step, reached in steps.items() if reached and not outcome.get(step)]
        rows.setdefault(name.split(".")[0], Counter()).update(["names", *passed])
    for row, counts in rows.items():
        print(f"{row}: {', '.join(f'{count} {step}' for step, count in counts.items())}")


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("folder", type=Path, help="gets a folder for each model, and the refusals in outcomes.json")
    parser.add_argument("names", nargs="*", help="such as linalg.svd (default: all)")
    parser.add_argument("--every", type=int, default=1, metavar="N", help="take only every Nth name")
    options = parser.parse_args()
    paddle.enable_static()
    paddle.disable_signal_handler()
    warnings.simplefilter("ignore")
    names = (options.names or all_names(options.folder))[:: options.every]
    with Worker() as worker:
        outcomes = {name: outcome_of(worker, name, options) for name in names}
    if HAS_PIR:
        (options.folder / "outcomes.json").write_text(json.dumps(outcomes, indent=1))
        report(outcomes)
    faults = {name: outcome["fault"] for name, outcome in outcomes.items() if "fault" in outcome}
    for name, fault in faults.items():
        print(f"{name}: {fault}")
    print(f"{len(faults)} of {len(names)} models failed under Paddle {paddle.__version__}")
    return int(bool(faults) or not names)


if __name__ == "__main__":
    sys.exit(main())
