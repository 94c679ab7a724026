"""Has Paddle export the models of api_calls.py, and progtool run, lower and convert them.

With --converted, it instead has Paddle run what the other release left in the folder.
"""

import argparse
import inspect
import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "3")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import paddle
from api_calls import CALLS, ONLY_IN_PADDLE_3
from case import Array

HAS_PIR = int(paddle.__version__.split(".")[0]) >= 3
OWN, OTHER = (".json", ".pdmodel") if HAS_PIR else (".pdmodel", ".json")
rng = np.random.default_rng(0)
BATCHED = {
    "x": rng.standard_normal([3, 6], "float32"),
    "y": rng.standard_normal([3, 6], "float32"),
    "seq": rng.standard_normal([3, 5, 6], "float32"),
    "image": rng.standard_normal([3, 4, 8, 8], "float32"),
    "ids": rng.integers(0, 7, [3, 5]),
}
INPUTS = BATCHED | {"square": rng.standard_normal([4, 4], "float32"), "rows": np.array([1, 0])}


class FaultError(Exception):
    """What is wrong with a model."""


def progtool(command: Path, *arguments: object) -> None:
    finished = subprocess.run([command, *map(str, arguments)], capture_output=True, text=True, check=False)
    if finished.returncode:
        raise FaultError(f"{arguments[0]}: {(finished.stderr or finished.stdout).strip()[:300]}")


def compare(step: str, got: Array, folder: Path) -> None:
    want = np.load(folder / "expected.npy")
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise FaultError(f"{step} gives {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}")
    if not np.allclose(got, want, 1e-4, 1e-5, equal_nan=True):
        raise FaultError(f"{step} gives other values")


def run_in_paddle(prefix: Path) -> Array:
    executor = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, names, fetch = paddle.static.load_inference_model(str(prefix), executor)
        return executor.run(program, {name: INPUTS[name] for name in names}, fetch)[0]


def export(name: str, folder: Path) -> None:
    inputs = {key: INPUTS[key] for key in inspect.signature(CALLS[name]).parameters}
    main, startup = paddle.static.Program(), paddle.static.Program()
    with paddle.static.program_guard(main, startup), paddle.static.scope_guard(paddle.static.Scope()):
        feeds = [
            paddle.static.data(key, [-1 if key in BATCHED else len(array), *array.shape[1:]], array.dtype.name)
            for key, array in inputs.items()
        ]
        result = CALLS[name](*feeds)
        executor = paddle.static.Executor(paddle.CPUPlace())
        executor.run(startup)
        paddle.static.save_inference_model(str(folder / "model"), feeds, [result], executor, program=main)
    np.savez(folder / "inputs.npz", **inputs)
    np.save(folder / "expected.npy", run_in_paddle(folder / "model"))


def check_exported(command: Path, folder: Path) -> None:
    model, inputs, outputs = folder / f"model{OWN}", folder / "inputs.npz", folder / "outputs.npz"
    progtool(command, "run", "--in", model, "--inputs", inputs, "--outputs", outputs)
    compare("run", next(iter(np.load(outputs).values())), folder)
    progtool(command, "amp", "--in", model, "--level", "O2", "--samples", inputs)
    progtool(command, "convert", "--in", model, "--out", folder / "converted" / f"model{OTHER}")


def check(name: str, options: argparse.Namespace) -> None:
    folder = options.folder / name
    if options.converted:
        compare("Paddle", run_in_paddle(folder / "converted" / "model"), folder)
    else:
        export(name, folder)
        check_exported(options.progtool, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--converted", action="store_true")
    options = parser.parse_args()
    paddle.enable_static()
    is_from_paddle_3 = options.converted != HAS_PIR
    names = options.names or [name for name in CALLS if is_from_paddle_3 or name not in ONLY_IN_PADDLE_3]
    failed = 0
    for name in names:
        try:
            check(name, options)
        except Exception as error:  # Paddle raises every kind
            failed += 1
            print(f"{name}: {str(error)[-400:]}", flush=True)
    print(f"{failed} of {len(names)} models failed under Paddle {paddle.__version__}")
    return 1 if failed else 0


if __name__ == "__main__":
    sys.exit(main())
