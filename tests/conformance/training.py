"""Compares whole training programs with Paddle 2.6.2. Run it with a Python that has Paddle: training.py PROGTOOL."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any

os.environ.setdefault("GLOG_minloglevel", "2")

import numpy as np
import paddle
from case import Array
from paddle.base.proto import framework_pb2

ROOT = Path(__file__).resolve().parents[2]
Arrays = dict[str, Array]
Variable = Any
GRADIENTS = ["x@GRAD", "w@GRAD"]


def progtool(*words: object) -> None:
    subprocess.run([sys.argv[1], *map(str, words)], check=True, stdout=subprocess.DEVNULL)


def load_for_paddle(path: Path) -> Any:
    desc = framework_pb2.ProgramDesc.FromString(path.read_bytes())
    ops = [op for op in desc.blocks[0].ops if op.type not in ("feed", "fetch")]
    del desc.blocks[0].ops[:]
    desc.blocks[0].ops.extend(ops)
    return paddle.static.Program.parse_from_string(desc.SerializeToString())


def compare_gradients(path: Path, steps: range) -> None:
    """The program has the inputs x and w, and n, which steers its loops and branches."""
    rng = np.random.default_rng(1)
    for n in steps:
        inputs: Arrays = {"x": rng.uniform(-1, 1, (2, 2)), "w": rng.uniform(-1, 1, (2, 2)), "n": np.array([n])}
        theirs = paddle.static.Executor().run(load_for_paddle(path), inputs, GRADIENTS, scope=paddle.static.Scope())
        np.savez("inputs.npz", x=inputs["x"], w=inputs["w"], n=inputs["n"])
        fetches = [word for name in GRADIENTS for word in ("--fetch", name)]
        progtool("run", "--in", path, "--inputs", "inputs.npz", "--outputs", "outputs.npz", *fetches)
        for name, expected in zip(GRADIENTS, theirs, strict=True):
            np.testing.assert_allclose(np.load("outputs.npz")[name], expected, 1e-9, 1e-12, err_msg=f"{name}, n = {n}")


def paddle_runs_our_backward(forward: Path) -> None:
    progtool("grad", "--in", forward, "--for", "x", "--for", "w", "--out", "ours.pdmodel")
    compare_gradients(Path("ours.pdmodel"), range(4))


def counter() -> Variable:
    return paddle.full([1], 0, "int64")


def recurrence(x: Variable, w: Variable, n: Variable) -> Variable:
    return paddle.static.nn.while_loop(
        lambda i, h: i < n, lambda i, h: (i + 1, paddle.tanh(h @ w + x)), [counter(), paddle.sin(x)]
    )[1]


def branches(x: Variable, w: Variable, n: Variable) -> Variable:
    def otherwise() -> Variable:
        return paddle.static.nn.cond(n < 3, lambda: paddle.sin(w), lambda: x * w)

    return paddle.static.nn.cond(n < 2, lambda: paddle.tanh(x @ w), otherwise) * x


def branch_in_loop(x: Variable, w: Variable, n: Variable) -> Variable:
    def step(i: Variable, h: Variable) -> tuple[Variable, Variable]:
        return i + 1, paddle.static.nn.cond(i < 1, lambda: paddle.tanh(h @ w), lambda: h * w)

    return paddle.static.nn.while_loop(lambda i, h: i < n, step, [counter(), paddle.sin(x)])[1]


def array_in_loop(x: Variable, w: Variable, n: Variable) -> Variable:
    states = paddle.tensor.array_write(paddle.sin(x), counter())
    states.stop_gradient = False

    def step(i: Variable) -> list[Variable]:
        paddle.tensor.array_write(paddle.tanh(paddle.tensor.array_read(states, i) @ w), i + 1, states)
        return [i + 1]

    paddle.static.nn.while_loop(lambda i: i < n, step, [counter()])
    return paddle.tensor.array_read(states, n)


def we_run_paddles_backward(build: Callable[[Variable, Variable, Variable], Variable]) -> None:
    program = paddle.static.Program()
    with paddle.static.program_guard(program):
        x, w = (paddle.static.data(name, [2, 2], "float64") for name in "xw")
        x.stop_gradient = w.stop_gradient = False
        paddle.static.append_backward(paddle.square(build(x, w, paddle.static.data("n", [1], "int64"))).mean())
    Path("theirs.pdmodel").write_bytes(program.desc.serialize_to_string())
    compare_gradients(Path("theirs.pdmodel"), range(1, 4))  # Paddle has no gradient for a loop that never ran


def paddle_resumes_our_training(optimizer: str) -> None:
    digits = ROOT / "examples" / "digits"
    training = ("--inputs", digits / "inputs.npz", "--loss", "loss", "--steps", 3)
    start = ("--startup", digits / "startup.ptxt", "--steps", 0)
    progtool("train", "--in", digits / "network.ptxt", *start, "--out", "start.pdmodel")
    settings = ("--optimizer", optimizer, "--learning-rate", 0.05, "--weight-decay", 0.1, "--clip-norm", 0.3)
    progtool("grad", "--in", "start.pdmodel", "--loss", "loss", *settings, "--out", "first.pdmodel")
    progtool("train", "--in", "first.pdmodel", *training, "--out", "saved.pdmodel")
    progtool("train", "--in", "saved.pdmodel", *training, "--outputs", "outputs.npz")
    program, executor, inputs = load_for_paddle(Path("saved.pdmodel")), paddle.static.Executor(), np.load(training[1])
    with paddle.static.scope_guard(paddle.static.Scope()):
        paddle.distributed.io.load_persistables(executor, ".", program, "saved.pdiparams")
        theirs = [executor.run(program, dict(inputs), ["loss"])[0].item() for _ in range(3)]
    np.testing.assert_allclose(np.load("outputs.npz")["losses"], theirs, 1e-5)


def merged_gradients(x: Variable) -> Variable:
    loss = paddle.nn.Linear(4, 1)(x).square().mean()
    paddle.incubate.optimizer.GradientMergeOptimizer(paddle.optimizer.Momentum(0.1), k_steps=2).minimize(loss)
    return loss


def sparse_gradients(x: Variable) -> Variable:
    loss = (paddle.nn.Embedding(8, 4, sparse=True)(x.argmax(1)) @ x).square().mean()
    paddle.optimizer.SGD(0.1).minimize(loss)
    return loss


def alternating_updates(x: Variable) -> Variable:
    hidden = paddle.nn.Linear(4, 4)(x)
    first, second = hidden.square().mean(), paddle.nn.Linear(4, 1)(hidden).square().mean()
    paddle.optimizer.SGD(0.1).minimize(first)
    paddle.optimizer.Momentum(0.1).minimize(second)
    return second


def scaling_changes_no_step(build: Callable[[Variable], Variable]) -> None:
    """For paddle-cpu a job stays in fp32, where a scale that is a power of two is exact."""
    program, startup, executor = paddle.static.Program(), paddle.static.Program(), paddle.static.Executor()
    with paddle.static.program_guard(program, startup), paddle.static.scope_guard(paddle.static.Scope()):
        loss = build(paddle.static.data("x", [4, 4]))
        executor.run(startup)
        paddle.distributed.io.save_persistables(executor, ".", program, "plain.pdiparams")
    Path("plain.pdmodel").write_bytes(program.desc.serialize_to_string())
    progtool("amp", "--in", "plain.pdmodel", "--target", "paddle-cpu", "--loss-scale", "dynamic", "--out", "s.pdmodel")
    inputs = {"x": np.random.default_rng(1).uniform(-1, 1, (4, 4)).astype("float32")}

    def losses(stem: str) -> list[float]:
        job = load_for_paddle(Path(f"{stem}.pdmodel"))
        with paddle.static.scope_guard(paddle.static.Scope()):
            paddle.distributed.io.load_persistables(executor, ".", job, f"{stem}.pdiparams")
            return [executor.run(job, inputs, [loss.name])[0].item() for _ in range(6)]

    np.testing.assert_allclose(losses("s"), losses("plain"), 1e-6)


def clone_is_the_forward_pass(passes: str) -> None:
    digits = ROOT / "examples" / "digits"
    start = ("--startup", digits / "startup.ptxt", "--steps", 0)
    progtool("train", "--in", digits / "network.ptxt", *start, "--out", "start.pdmodel")
    progtool("opt", "--in", "start.pdmodel", "--passes", passes, "--out", "job.pdmodel")
    clone = load_for_paddle(Path("job.pdmodel")).clone(for_test=True)
    written = [name for op in clone.global_block().ops for name in op.output_arg_names]
    assert "loss" in written
    assert not [name for name in written if "@GRAD" in name or clone.global_block().var(name).persistable]


def checks() -> Iterator[tuple[str, Callable[[], None]]]:
    for path in sorted((ROOT / "tests" / "grad" / "programs").glob("*.ptxt")):
        yield f"Paddle runs our backward pass of {path.stem}", partial(paddle_runs_our_backward, path)
    for build in (recurrence, branches, branch_in_loop, array_in_loop):
        yield f"we run Paddle's backward pass of {build.__name__}", partial(we_run_paddles_backward, build)
    for optimizer in ("sgd", "momentum", "adam", "adamw"):
        yield f"Paddle resumes our {optimizer}", partial(paddle_resumes_our_training, optimizer)
    for job in (merged_gradients, sparse_gradients, alternating_updates):
        yield f"Paddle runs our loss scaling of {job.__name__}", partial(scaling_changes_no_step, job)
    for passes in ("decompose", "amp{level=O2},fix-casts,grad-casts"):
        pipeline = "grad{loss=loss,optimizer=adam}," + passes
        yield f"Paddle clones the forward pass after {passes}", partial(clone_is_the_forward_pass, pipeline)


def main() -> int:
    sys.argv[1] = str(Path(sys.argv[1]).resolve())
    paddle.enable_static()
    failures = 0
    for name, check in checks():
        with tempfile.TemporaryDirectory() as folder:
            os.chdir(folder)
            try:
                check()
                print(f"ok   {name}", flush=True)
            except Exception as error:  # Paddle raises all kinds
                failures += 1
                print(f"FAIL {name}: {error}", flush=True)
    return 1 if failures else 0


if __name__ == "__main__":
    sys.exit(main())
