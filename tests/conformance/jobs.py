"""Makes a training job of each model of api_calls.py, which has to train as in Paddle after progtool has rewritten it.

With --converted, it instead has Paddle train what the other release left in the folder.
"""

import argparse
import inspect
import sys
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from api_calls import CALLS, ONLY_IN_PADDLE_3, p
from case import Array
from exported import BATCHED, HAS_PIR, INPUTS, OTHER, OWN, FaultError, progtool
from worker import Worker

STEPS = 3
# Paddle's gradient is wrong for these (see `no_paddle_grad` in cases/), so its losses are nothing to compare with.
WRONG_IN_PADDLE = {"roi_align"} | (set() if HAS_PIR else {"gather", "trapezoid"})

# Each trains the model "linear". The others use Momentum, with which the size of a gradient matters too.
OPTIMIZERS: dict[str, Callable[[], Any]] = {
    "sgd": lambda: p.optimizer.SGD(0.01, weight_decay=0.1),
    "adam": lambda: p.optimizer.Adam(0.01, grad_clip=p.nn.ClipGradByNorm(0.5)),
    "adamw": lambda: p.optimizer.AdamW(0.01, grad_clip=p.nn.ClipGradByGlobalNorm(0.5)),
    "adamax": lambda: p.optimizer.Adamax(0.01, grad_clip=p.nn.ClipGradByValue(0.5)),
    "adagrad": lambda: p.optimizer.Adagrad(0.01, weight_decay=p.regularizer.L1Decay(0.1)),
    "adadelta": lambda: p.optimizer.Adadelta(1.0),
    "rmsprop": lambda: p.optimizer.RMSProp(0.001, centered=True),
    "lamb": lambda: p.optimizer.Lamb(0.01),
    "nadam": lambda: p.optimizer.NAdam(0.01),  # which has no record
}


def call_of(name: str) -> Callable[..., Any]:
    return CALLS["linear" if name in OPTIMIZERS else name]


def build(name: str) -> Any:
    """Each floating input is multiplied by a parameter, so the later losses depend on the model's whole gradient."""
    feeds = []
    for key in inspect.signature(call_of(name)).parameters:
        array = INPUTS[key]
        feed = p.static.data(key, [-1 if key in BATCHED else len(array), *array.shape[1:]], array.dtype.name)
        start = p.nn.initializer.Uniform(0.9, 1.1)
        feeds.append(
            feed * p.create_parameter(array.shape, "float32", default_initializer=start)
            if array.dtype.kind == "f"
            else feed
        )
    loss = p.atan(call_of(name)(*feeds) + 0.5).sum()
    (OPTIMIZERS[name]() if name in OPTIMIZERS else p.optimizer.Momentum(0.01)).minimize(loss)
    if HAS_PIR:
        p._C_ops.fetch(loss, "loss", 0)
    return loss


def load(model: Path, executor: Any) -> Any:
    if HAS_PIR:
        program = p.static.Program()
        p.base.core.deserialize_pir_program(str(model), program)
        parameters = p.static.pir_io.get_pir_parameters(program)[0]
        p.base.libpaddle.pir.create_loaded_parameter(parameters, p.static.global_scope(), executor._default_executor)
    else:
        desc = p.base.proto.framework_pb2.ProgramDesc.FromString(model.read_bytes())
        ops = [op for op in desc.blocks[0].ops if op.type not in ("feed", "fetch")]
        del desc.blocks[0].ops[:]
        desc.blocks[0].ops.extend(ops)
        program = p.static.Program.parse_from_string(desc.SerializeToString())
    for suffix in (".pdparams", ".pdopt"):
        for name, array in np.load(model.with_suffix(suffix), allow_pickle=True).items():
            wide = (array.astype("u4") << 16).view("f4") if array.dtype == "u2" else array
            p.static.global_scope().var(name).get_tensor().set(
                wide.astype("f4") if wide.dtype == "f2" else wide, p.CPUPlace()
            )
    return program


def train(model: Path, folder: Path) -> Array:
    executor, inputs, loss = p.static.Executor(), dict(np.load(folder / "inputs.npz")), (folder / "loss").read_text()
    with p.static.scope_guard(p.static.Scope()):
        program = load(model, executor)
        return np.array([executor.run(program, inputs, [loss])[0].item() for _ in range(STEPS)])


def compare(step: str, got: Array, folder: Path, tolerance: float = 1e-4) -> None:
    want = np.load(folder / "losses.npy")
    if not np.allclose(got, want, tolerance, tolerance):
        raise FaultError(f"after {step} the losses are {got}, not {want}")


def export(name: str, folder: Path) -> None:
    main, startup = p.static.Program(), p.static.Program()
    folder.mkdir(parents=True, exist_ok=True)
    p.seed(0)
    with p.static.program_guard(main, startup), p.static.scope_guard(p.static.Scope()):
        loss = build(name)
        p.static.Executor().run(startup)
        p.static.save(main, str(folder / "model"))
    (folder / "loss").write_text("loss" if HAS_PIR else loss.name)
    np.savez(folder / "inputs.npz", **{key: INPUTS[key] for key in inspect.signature(call_of(name)).parameters})
    losses = train(folder / f"model{OWN}", folder)
    if np.isfinite(losses).all() and losses[0] != losses[-1]:
        np.save(folder / "losses.npy", losses)


def widen(model: Path) -> None:
    """Paddle has few 16-bit kernels for a CPU. In fp32, all that amp has added must change nothing."""
    model.write_text(model.read_text().replace('"0.t_f16"', '"0.t_f32"').replace('"float16"', '"float32"'))


def check_own(command: Path, folder: Path) -> str:
    model, inputs, outputs = folder / f"model{OWN}", folder / "inputs.npz", folder / "outputs.npz"
    if HAS_PIR:
        progtool(command, "amp", "--in", model, "--samples", "none", "--out", folder / "low.json")
        progtool(command, "check", "--in", folder / "low.json")
        widen(folder / "low.json")
        compare("amp", train(folder / "low.json", folder), folder)
    try:
        progtool(command, "convert", "--in", model, "--out", folder / "converted" / f"model{OTHER}")
    except FaultError as fault:
        if "cannot express" not in str(fault):
            raise
        return "cannot change their format"
    loss = (folder / "loss").read_text()
    progtool(
        command, "train", "--in", model, "--inputs", inputs, "--loss", loss, "--steps", STEPS, "--outputs", outputs
    )
    compare("train", np.load(outputs)["losses"], folder)
    return "agree"


def check_converted(folder: Path) -> str:
    compare("convert", train(folder / "converted" / f"model{OWN}", folder), folder)
    return "agree"


def outcome_of(work: Callable[..., str | None], *arguments: object) -> tuple[bool, str]:
    try:
        return True, work(*arguments) or ""
    except Exception as error:  # Paddle raises every kind
        return False, " ".join(str(error).split())[-300:]


def attempt(worker: Worker, work: Callable[..., str | None], *arguments: object) -> tuple[bool, str]:
    return worker.call((False, "Paddle crashes"), outcome_of, work, *arguments)


def check(name: str, options: argparse.Namespace, worker: Worker) -> tuple[bool, str]:
    folder = options.folder / name
    if name in WRONG_IN_PADDLE or (options.converted and not (folder / "converted").exists()):
        return True, "have no job"
    if options.converted:
        return attempt(worker, check_converted, folder)
    attempt(worker, export, name, folder)  # it fails for a model without a gradient
    return (
        attempt(worker, check_own, options.progtool, folder)
        if (folder / "losses.npy").exists()
        else (True, "have no job")
    )


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("folder", type=Path)
    parser.add_argument("names", nargs="*")
    parser.add_argument("--converted", action="store_true")
    options = parser.parse_args()
    p.enable_static()
    p.disable_signal_handler()
    counts: Counter[str] = Counter()
    is_from_paddle_3 = options.converted != HAS_PIR
    names = [name for name in (*CALLS, *OPTIMIZERS) if is_from_paddle_3 or name not in ONLY_IN_PADDLE_3]
    with Worker() as worker:
        for name in options.names or names:
            holds, outcome = check(name, options, worker)
            counts[outcome if holds else "failed"] += 1
            if not holds:
                print(f"{name}: {outcome}", flush=True)
    print(f"Paddle {p.__version__}:", ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int(counts["failed"] > 0 or (not options.names and counts["agree"] < counts.total() * 3 / 4))


if __name__ == "__main__":
    sys.exit(main())
