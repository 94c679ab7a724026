"""peers.py PEER CASE CACHE THREADS...: prints, as JSON, the best seconds of a run for each count of threads."""

import json
import subprocess
import sys
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from harness import repeats

Feeds = dict[str, Any]
Run = Callable[[], object]


def trainer(case: Path, cache: Path, feeds: Feeds, threads: int) -> Run:
    import paddle

    paddle.enable_static()
    paddle.base.core.set_num_threads(threads)
    runner = paddle.static.Executor(paddle.CPUPlace())
    startup, program = (
        paddle.static.Program.parse_from_string((case / f"{stem}.pdmodel").read_bytes())
        for stem in ("startup", "model")
    )
    runner.run(startup)
    loss = (case / "loss.txt").read_text()
    return lambda: runner.run(program, feeds, [loss])


def predictor(case: Path, cache: Path, feeds: Feeds, threads: int) -> Run:
    from paddle import inference

    config = inference.Config(str(case / "model.pdmodel"), str(case / "model.pdiparams"))
    config.disable_glog_info()
    config.enable_mkldnn()
    config.set_cpu_math_library_num_threads(threads)
    engine = inference.create_predictor(config)

    def run() -> object:
        for name in engine.get_input_names():
            engine.get_input_handle(name).copy_from_cpu(feeds[name])
        return engine.run()

    return run


def exported(case: Path, cache: Path) -> Path:
    if (case / "model.onnx").exists():
        return case / "model.onnx"
    path = cache / f"{case.name}.onnx"
    if not path.exists():
        draft = path.with_suffix(".draft")
        files = ["--model_dir", str(case), "--model_filename", "model.pdmodel", "--params_filename", "model.pdiparams"]
        options = ["--opset_version", "16", "--enable_onnx_checker", "False", "--save_file", str(draft)]
        subprocess.run([sys.executable, "-m", "paddle2onnx.command", *files, *options], check=True)
        draft.rename(path)
    return path


def onnx_runtime(case: Path, cache: Path, feeds: Feeds, threads: int) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    session = onnxruntime.InferenceSession(exported(case, cache), options, providers=["CPUExecutionProvider"])
    used = {each.name: feeds[each.name] for each in session.get_inputs()}
    return lambda: session.run(None, used)


def openvino(case: Path, cache: Path, feeds: Feeds, threads: int) -> Run:
    from openvino import Core

    core = Core()
    model = core.read_model(exported(case, cache))
    used = {each.any_name: feeds[each.any_name] for each in model.inputs}
    model.reshape({name: value.shape for name, value in used.items()})
    options = {"INFERENCE_NUM_THREADS": threads, "INFERENCE_PRECISION_HINT": "f32", "PERFORMANCE_HINT": "LATENCY"}
    request = core.compile_model(model, "CPU", options).create_infer_request()
    return lambda: request.infer(used, share_inputs=True, share_outputs=True)


def seconds(run: Run) -> float:
    start = time.perf_counter()
    run()
    return time.perf_counter() - start


def best_seconds(run: Run) -> float:
    run()
    trial = seconds(run)
    return min(trial, *(seconds(run) for _ in range(repeats(trial) - 1)))


def main() -> None:
    peer, case, cache, *threads = sys.argv[1:]
    prepare = {each.__name__: each for each in (trainer, predictor, onnx_runtime, openvino)}[peer]
    feeds = dict(np.load(Path(case) / "inputs.npz"))
    print(json.dumps([best_seconds(prepare(Path(case), Path(cache), feeds, int(count))) for count in threads]))


if __name__ == "__main__":
    main()
