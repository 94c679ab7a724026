"""Runs the models that exported.py converted where users deploy them: in Paddle's predictor, or in OpenVINO.

A runtime has to get a converted model right wherever it gets right what Paddle itself exports in that format.
"""

import argparse
import os
import sys
import zlib  # noqa: F401  (Paddle 2's own copy crashes when it is loaded first)
from collections import Counter
from collections.abc import Callable
from importlib import import_module
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "3")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
from case import Array
from worker import Worker

Runtime = Callable[[Path, dict[str, Array]], Array]


def predictor(model: Path, inputs: dict[str, Array]) -> Array:
    inference = import_module("paddle.inference")
    weights = model.with_suffix(".pdiparams")
    config = inference.Config(str(model), str(weights) if weights.exists() else "")
    config.disable_glog_info()
    config.disable_mkldnn()
    engine = inference.create_predictor(config)
    for name in engine.get_input_names():
        engine.get_input_handle(name).copy_from_cpu(inputs[name])
    engine.run()
    return np.asarray(engine.get_output_handle(engine.get_output_names()[0]).copy_to_cpu())


def openvino(model: Path, inputs: dict[str, Array]) -> Array:
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    engine = import_module("openvino").Core().compile_model(model, "CPU", settings)
    return np.array(engine({name: inputs[name] for port in engine.inputs for name in port.names if name in inputs})[0])


RUNTIMES: dict[str, tuple[str, Runtime]] = {"predictor": ("paddle", predictor), "openvino": ("openvino", openvino)}


# The two releases export these with different ops, and the runtime has only those of one.
LACKED_OPS = {("openvino", "index_mask"): "masked_select"}


def fault_in(runtime: Runtime, model: Path, folder: Path) -> str:
    os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stderr.fileno())  # the runtimes log every pass
    want = np.load(folder / "expected.npy")
    try:
        got = runtime(model, dict(np.load(folder / "inputs.npz")))
    except Exception as error:  # they raise every kind
        return " ".join(str(error).split())[-300:]
    if got.squeeze().shape != want.squeeze().shape:
        return f"it gives {list(got.shape)} instead of {list(want.shape)}"
    return "" if np.allclose(got.squeeze(), want.squeeze(), 1e-4, 1e-5, equal_nan=True) else "it gives other values"


def isolated(runtime: Runtime, model: Path, folder: Path) -> str:
    with Worker() as worker:
        return worker.call("it crashes", fault_in, runtime, model, folder)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runtime", choices=RUNTIMES)
    parser.add_argument("converted", type=Path, help="the folder of the release whose format the runtime does not read")
    parser.add_argument("native", type=Path, help="the folder of the other release")
    parser.add_argument("names", nargs="*", help="only these, with their faults shown even if Paddle's export has one")
    options = parser.parse_args()
    module, runtime = RUNTIMES[options.runtime]
    import_module(module)  # once, before the forks
    counts: Counter[str] = Counter()
    for name in options.names or sorted(path.name for path in options.converted.iterdir()):
        folder, native = options.converted / name, options.native / name
        model = next(path for path in (folder / "converted").iterdir() if path.suffix != ".pdiparams")
        if not (fault := isolated(runtime, model, folder)):
            counts["agree"] += 1
        elif (lacked := LACKED_OPS.get((options.runtime, name))) and lacked in fault:
            counts["need an op that it lacks"] += 1
        elif not options.names and (not native.exists() or isolated(runtime, native / model.name, native)):
            counts["fail as Paddle exports them too"] += 1
        else:
            counts["failed"] += 1
            print(f"{name}: {fault}", flush=True)
    print(f"{options.runtime}:", ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int(counts["failed"] > 0 or counts["agree"] < counts.total() / 3)


if __name__ == "__main__":
    sys.exit(main())
