#!/usr/bin/env python3
"""Times progtool's ONNX exports beside Paddle2ONNX's, and the export itself. See docs/onnx.md."""

import argparse
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

import numpy as np
import onnxruntime
import openvino
from harness import Bench, call, geometric_mean, print_heading, print_row, repeats
from sections import chosen, peak_heap


def peer_export(case: Path, cache: Path) -> Path:
    path = cache / f"{case.name}.paddle2onnx.onnx"
    if not path.exists():
        draft = cache / "draft.onnx"
        files = ["--model_dir", str(case), "--model_filename", "model.pdmodel", "--params_filename", "model.pdiparams"]
        options = ["--opset_version", "17", "--save_file", str(draft)]
        subprocess.run([sys.executable, "-m", "paddle2onnx.command", *files, *options], check=True, stdout=sys.stderr)
        draft.rename(path)
    return path


def session_of(model: Path) -> onnxruntime.InferenceSession:
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 3
    return onnxruntime.InferenceSession(model, options, providers=["CPUExecutionProvider"])


def best_milliseconds(bench: Bench, case: Path, *models: Path) -> list[float]:
    """Processor time. The models take turns run by run, since a shared machine's speed drifts."""
    inputs, sessions = dict(np.load(case / "inputs.npz")), list(map(session_of, models))

    def seconds(session: onnxruntime.InferenceSession) -> float:
        start = time.process_time()
        session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
        return time.process_time() - start

    turns = bench.rounds * repeats(max(map(seconds, sessions)))
    return [1e3 * min(times) for times in zip(*(list(map(seconds, sessions)) for _ in range(turns)), strict=True)]


def openvino_error(case: Path, model: Path) -> str:
    """The largest relative L2 error of an output, against Paddle's."""
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    engine = openvino.Core().compile_model(model, "CPU", settings)
    results, expected = engine(dict(np.load(case / "inputs.npz"))), np.load(case / "expected.npz")
    return f"{max(np.linalg.norm(results[name] - want) / np.linalg.norm(want) for name, want in expected.items()):.0e}"


def running(bench: Bench) -> None:
    print_heading("In ONNX Runtime, ms", "case", "progtool", "Paddle2ONNX", "ratio", "error in OpenVINO")
    ratios, model = [], bench.cache / "progtool.onnx"
    for case in bench.cases:
        call(bench.progtool, "convert", "--in", case / "model.pdmodel", "--out", model)
        ours, theirs = best_milliseconds(bench, case, model, peer_export(case, bench.cache))
        ratios.append(ours / theirs)
        print_row(case.name, ours, theirs, ours / theirs, openvino_error(case, model))
    print_row("geometric mean", "", "", geometric_mean(ratios), "")


def writing(bench: Bench, *command: object) -> list[float]:
    """Milliseconds of processor time for a command whose last argument is a new file."""
    with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
        return [1e3 * call(*command, Path(scratch) / "out.onnx").cpu_seconds]


def exporting(bench: Bench) -> None:
    print_heading("Exporting", "case", "export, ms", "`cp`, ms", "÷ `cp`", "heap, MB")
    for case in chosen(bench, "bert_base", "smollm2"):
        convert = bench.progtool, "convert", "--in", case / "model.pdmodel", "--out"
        cp = "cp", "--reflink=never", case / "model.pdiparams"
        (ours,), (copy,) = bench.in_turns(partial(writing, bench, *convert), partial(writing, bench, *cp))
        print_row(case.name, ours, copy, ours / copy, peak_heap(bench, *convert, name="out.onnx"))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("cases", type=Path, help="holds folders with model.pdmodel, inputs.npz and expected.npz")
    parser.add_argument("--only", default="*", metavar="PATTERN", help="the cases to take")
    parser.add_argument("--rounds", type=int, default=3, help="each is about 0.7 s of runs")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/progtool-bench", help="for exported models")
    arguments = parser.parse_args()
    cases = sorted(model.parent for model in arguments.cases.glob(f"{arguments.only}/model.pdmodel"))
    if not cases:
        parser.error(f"{arguments.cases} holds no cases")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.progtool.resolve(), cases, arguments.cache, [1], arguments.rounds)
    running(bench)
    exporting(bench)


if __name__ == "__main__":
    main()
