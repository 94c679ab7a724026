"""One function for each table."""

import math
import shutil
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
from harness import Bench, call, geometric_mean, print_heading, print_row, resident
from searches import search

MEGABYTE = 1e6


def files(case: Path) -> tuple[Path, Path]:
    return case / "model.pdmodel", case / "inputs.npz"


def chosen(bench: Bench, *names: str) -> list[Path]:
    """The cases of these names, or all if there are none such."""
    return [case for case in bench.cases if case.name in names] or bench.cases


def generated(bench: Bench, name: str, script: str, *arguments: str) -> Path:
    case = bench.cache / name
    if not (case / "inputs.npz").exists():
        bench.python(script, *arguments, case)
    return case


def forward(bench: Bench) -> None:
    peers = {"predictor": "predictor", "onnx_runtime": "ONNX Runtime", "openvino": "OpenVINO"}
    print_heading("fp32 forward, ms", "case", "threads", "progtool", *peers.values(), "÷ the best")
    ratios: dict[int, list[float]] = {threads: [] for threads in bench.threads}
    for case in *bench.cases, generated(bench, "vit_small", "vision_transformer.py"):
        times = bench.in_turns(
            partial(bench.milliseconds, *files(case), threads=bench.threads),
            *(partial(bench.peer_milliseconds, peer, case) for peer in peers),
        )
        for threads, ours, *others in zip(bench.threads, *times, strict=True):
            ratios[threads].append(ours / min(filter(math.isfinite, others), default=math.nan))
            print_row(case.name, threads, ours, *others, ratios[threads][-1])
    for threads, each in ratios.items():
        print_row("geometric mean", threads, "", *[""] * len(peers), geometric_mean(each))


def token(bench: Bench) -> None:
    rewrites = {
        "fp16": ("amp", "--dtype", "fp16"),
        "bf16": ("amp", "--dtype", "bf16"),
        "`w8`": ("quantize", "--scheme", "w8"),
        "`w4`": ("quantize", "--scheme", "w4"),
    }
    print_heading("One token, one thread", "case", "fp32, ms", *(f"{name} ÷" for name in rewrites))
    for case in chosen(bench, "smollm2", "distilgpt2"):
        model, inputs = files(case)
        with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
            first = Path(scratch) / "inputs.npz"
            arrays: dict[str, Any] = {name: array[:1, :1] for name, array in np.load(inputs).items()}
            np.savez(first, **arrays)
            results = [Path(scratch) / f"{index}.pdmodel" for index in range(len(rewrites))]
            for out, rewrite in zip(results, rewrites.values(), strict=True):
                call(bench.progtool, *rewrite, "--in", model, "--out", out, "--target", "native", "--samples", "none")
            engines = (partial(bench.milliseconds, each, first, threads=[1]) for each in (model, *results))
            wide, *narrow = (times[0] for times in bench.in_turns(*engines))
        print_row(case.name, wide, *(each / wide for each in narrow))


def integers(bench: Bench) -> None:
    print_heading("`w8a8` forward, ms", "case", "threads", "progtool", "ONNX Runtime", "÷ ONNX Runtime")
    for case in chosen(bench, "resnet50", "bert_base"):
        with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
            model, inputs = files(Path(scratch))
            shutil.copy(files(case)[1], inputs)
            options = "--scheme", "w8a8", "--target", "onnxruntime", "--samples", case / "samples"
            call(bench.progtool, "quantize", "--in", files(case)[0], "--out", model, *options)
            call(bench.progtool, "convert", "--in", model, "--out", model.with_suffix(".onnx"))
            times = bench.in_turns(
                partial(bench.milliseconds, model, inputs, threads=bench.threads),
                partial(bench.peer_milliseconds, "onnx_runtime", Path(scratch)),
            )
        for threads, ours, theirs in zip(bench.threads, *times, strict=True):
            print_row(case.name, threads, ours, theirs, ours / theirs)


def low(bench: Bench) -> None:
    print_heading("16-bit forward after `amp`, one thread, ms", "case", "fp32", "bf16", "fp16", "bf16 ÷", "fp16 ÷")
    for case in chosen(bench, "resnet50", "bert_base"):
        model, inputs = files(case)
        with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
            lowered = [Path(scratch) / f"{dtype}.pdmodel" for dtype in ("bf16", "fp16")]
            for out in lowered:
                call(bench.progtool, "amp", "--in", model, "--out", out, "--dtype", out.stem, "--samples", "none")
            engines = (partial(bench.milliseconds, each, inputs, threads=[1]) for each in (model, *lowered))
            wide, *narrow = (times[0] for times in bench.in_turns(*engines))
        print_row(case.name, wide, *narrow, *(each / wide for each in narrow))


def training(bench: Bench) -> None:
    print_heading("A training step, ms", "case", "threads", "progtool", "Executor", "÷ Executor")
    for name in "resnet18", "encoder":
        case = generated(bench, f"train_{name}", "training_cases.py", name)
        loss = (case / "loss.txt").read_text()
        times = bench.in_turns(
            partial(bench.milliseconds, *files(case), "--fetch", loss, threads=bench.threads),
            partial(bench.peer_milliseconds, "trainer", case),
        )
        for threads, ours, executor in zip(bench.threads, *times, strict=True):
            print_row(name, threads, ours, executor, ours / executor)


def fresh_milliseconds(bench: Bench, *command: object) -> float:
    """The best of three runs of a command, whose last argument is a new file each time."""
    times = []
    for _ in range(3):
        with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
            times.append(call(*command, Path(scratch) / "model.pdmodel", threads=max(bench.threads)).seconds)
    return min(times) * 1e3


def peak_heap(bench: Bench, *command: object, name: str = "model.pdmodel") -> float:
    """In MB, by heaptrack. Resident memory would count the mapped file."""
    with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
        call("heaptrack", "--output", Path(scratch) / "heap", *command, Path(scratch) / name)
        summary = call("heaptrack_print", *Path(scratch).glob("heap.*")).output
    size = summary.split("peak heap memory consumption: ")[1].split()[0]
    return float(size[:-1]) * {"B": 1e-6, "K": 1e-3, "M": 1, "G": 1e3}[size[-1]]


def conversion(bench: Bench) -> None:
    print_heading("`amp --samples none`", "case", "amp, ms", "`cp`, ms", "÷ `cp`", "heap, MB")
    for case in chosen(bench, "bert_base", "smollm2"):
        amp = bench.progtool, "amp", "--in", case / "model.pdmodel", "--samples", "none", "--out"
        ours = fresh_milliseconds(bench, *amp)
        copy = fresh_milliseconds(bench, "cp", "--reflink=never", case / "model.pdiparams")
        print_row(case.name, ours, copy, ours / copy, peak_heap(bench, *amp))


def passes(bench: Bench) -> None:
    print_heading("The AMP pipeline, for each op", "graph", "ops", "µs", "bytes")
    for graph in "chain", "fan", "ladder":
        for ops in 1_000, 10_000, 100_000, 1_000_000:
            reports = (call(bench.progtool.with_name("bench_passes"), graph, ops).report for _ in range(bench.rounds))
            report = min(reports, key=lambda each: each["microseconds"])
            print_row(graph, f"{ops:,}", float(report["microseconds"]), report["bytes"])


def memory(bench: Bench) -> None:
    columns = "peak", "weights", "live activations", "÷ their sum", "the same, less the idle process"
    print_heading("Peak resident memory of `run`, MB", "case", *columns)
    idle, _ = resident(bench.progtool, "--version")
    for case in bench.cases:
        model, inputs = files(case)
        run = bench.progtool, "run", "--in", model, "--inputs", inputs, "--repeat", 3, "--profile", "--json"
        peak, finished = resident(*run)
        weights, live = (case / "model.pdiparams").stat().st_size, finished.report["profile"]["live_bytes"]
        sizes = (each / MEGABYTE for each in (peak, weights, live))
        print_row(case.name, *sizes, peak / (weights + live), (peak - idle) / (weights + live))
    print_row("idle process", idle / MEGABYTE, "", "", "", "")


SECTIONS = {
    section.__name__: section
    for section in (forward, token, integers, low, training, search, conversion, passes, memory)
}
