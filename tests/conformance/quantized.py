"""Quantizes a small network, and has a runtime give what the interpreter measured."""

import argparse
import re
import subprocess
import sys
import tempfile
import zlib  # noqa: F401  (Paddle 2's own copy crashes when it is loaded first)
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

import numpy as np
from case import Array

NETWORK = """progtool 1
input x: fp32[?, 32, 8, 8]
weight f: fp32[32, 32, 3, 3]; weight b: fp32[32]; weight m: fp32[32, 32, 1, 1]; weight g: fp32[32, 32, 1, 1]
weight faint: fp32[32, 32, 1, 1]; weight last: fp32[64, 32, 1, 1]; weight u: fp32[64, 96]; weight v: fp32[40, 96]
conv2d(x, f) -> c {paddings=[1, 1]}; elementwise_add(c, b) -> d {axis=1}; relu(d) -> h
conv2d(h, m) -> n; conv2d(n, g) -> e; elementwise_add(e, h) -> sum; relu(sum) -> r
conv2d(r, faint) -> z; elementwise_add(z, b) -> offset {axis=1}; elementwise_add(r, offset) -> t; conv2d(t, last) -> l
reshape2(l) -> rows {shape=[0, 64, 64]}; matmul_v2(rows, u) -> p; relu(p) -> q
matmul_v2(q, v) -> y {trans_y=true}; output y
"""
SHAPES = re.findall(r"weight (\w+): fp32(\[.*?\])", NETWORK)
RANGES = {"faint": ", min=-1e-9, max=1e-9"}  # as after a dead batch norm: in its steps, the bias passes 32 bits
STARTUP = "progtool 1\n" + "".join(
    f"weight {name}: fp32{shape}; uniform_random() -> {name} {{shape={shape}, seed={seed}{RANGES.get(name, '')}}}\n"
    for seed, (name, shape) in enumerate(SHAPES, 1)
)
# The flags, and the integer kernels that ONNX Runtime has to use. In the last, a layer in fp32 lies between two such.
VARIANTS = {
    "--scheme w8": set(),
    "--int8g *": set(),
    "--scheme w4": set(),
    "--scheme w8a8": {"QLinearConv", "QLinearAdd", "MatMulIntegerToFloat"},
    "--scheme w8a8 --keep m --keep v": {"QLinearConv", "MatMulIntegerToFloat"},
}
Runtime = Callable[[Path, Array], tuple[Array, set[str]]]


def in_onnx_runtime(model: Path, x: Array) -> tuple[Array, set[str]]:
    onnx, runtime = import_module("onnx"), import_module("onnxruntime")
    onnx.checker.check_model(str(model), full_check=True)
    options = runtime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    options.optimized_model_filepath = str(model.with_suffix(".optimized.onnx"))
    y = runtime.InferenceSession(model, options, providers=["CPUExecutionProvider"]).run(None, {"x": x})[0]
    return y, {node.op_type for node in onnx.load(options.optimized_model_filepath).graph.node}


def in_executor(model: Path, x: Array) -> tuple[Array, set[str]]:
    paddle = import_module("paddle")
    paddle.enable_static()
    engine = paddle.static.Executor(paddle.CPUPlace())
    with paddle.static.scope_guard(paddle.static.Scope()):
        program, _, fetches = paddle.static.load_inference_model(str(model.with_suffix("")), engine)
        return engine.run(program, {"x": x}, fetches)[0], set()


RUNTIMES: dict[str, tuple[str, Runtime]] = {
    "onnxruntime": ("low.onnx", in_onnx_runtime),
    "paddle-cpu": ("low.pdmodel", in_executor),
}


def distance(got: Array, want: Array) -> float:
    return float(np.linalg.norm(got - want) / np.linalg.norm(want))


def check(progtool: Path, target: str, folder: Path) -> bool:
    def call(words: str) -> None:
        subprocess.run([progtool, *words.split()], cwd=folder, check=True, stdout=subprocess.DEVNULL)

    def interpret(model: str) -> Array:
        call(f"run --in {model} --inputs x.npz --outputs y.npz")
        return np.array(np.load(folder / "y.npz")["y"])

    (folder / "network.ptxt").write_text(NETWORK)
    (folder / "startup.ptxt").write_text(STARTUP)
    (folder / "samples").mkdir()
    x, *samples = np.random.default_rng(0).uniform(-1, 1, (5, 2, 32, 8, 8)).astype("f4")
    np.savez(folder / "x.npz", x=x)
    for index, sample in enumerate(samples):
        np.savez(folder / f"samples/{index}.npz", x=sample)
    call("train --in network.ptxt --startup startup.ptxt --steps 0 --out model.pdmodel")
    exact, (name, runtime), is_sound = interpret("model.pdmodel"), RUNTIMES[target], True
    for flags, kernels in VARIANTS.items():
        call(f"quantize --in model.pdmodel --target {target} --samples samples {flags} --out low.pdmodel")
        call("convert --in low.pdmodel --out low.onnx")
        measured, (got, nodes) = interpret("low.pdmodel"), runtime(folder / name, x)
        # Activations that lie near the middle of two levels may fall the other way.
        gap, error = distance(got, measured), distance(measured, exact)
        most = error / 2 if kernels else 1e-5
        missing = kernels - nodes if nodes else set()
        print(f"{flags}: error {error:.1e}, and {gap:.1e} between the runs", *(f"; no {each}" for each in missing))
        is_sound &= gap <= most and not missing
    return is_sound


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("target", choices=RUNTIMES)
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        sys.exit(not check(arguments.progtool.resolve(), arguments.target, Path(scratch)))
