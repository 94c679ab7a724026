"""One function for each table."""

import tempfile
from functools import partial
from pathlib import Path

from harness import Bench, Finished, call, geometric_mean, print_heading, print_row

MEGABYTE = 1e6


def files(case: Path) -> tuple[Path, Path]:
    return case / "model.pdmodel", case / "inputs.npz"


def chosen(bench: Bench, *names: str) -> list[Path]:
    """The cases of these names, or all if there are none such."""
    return [case for case in bench.cases if case.name in names] or bench.cases


def forward(bench: Bench) -> None:
    columns = "progtool", "Executor", "predictor", "ONNX Runtime", "÷ predictor", "÷ ONNX Runtime"
    print_heading("fp32 forward, ms", "case", "threads", *columns)
    ratios: dict[int, list[tuple[float, float]]] = {threads: [] for threads in bench.threads}
    for case in bench.cases:
        slowest = bench.peer_milliseconds("executor", case)
        times = bench.in_turns(
            partial(bench.peer_milliseconds, "predictor", case),
            partial(bench.milliseconds, *files(case), threads=bench.threads),
            partial(bench.peer_milliseconds, "onnx_runtime", case),
        )
        for threads, executor, predictor, ours, onnx in zip(bench.threads, slowest, *times, strict=True):
            ratios[threads].append((ours / predictor, ours / onnx))
            print_row(case.name, threads, ours, executor, predictor, onnx, *ratios[threads][-1])
    for threads, pairs in ratios.items():
        print_row("geometric mean", threads, "", "", "", "", *map(geometric_mean, zip(*pairs, strict=True)))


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
        case = bench.cache / f"train_{name}"
        if not (case / "loss.txt").exists():
            bench.python("training_cases.py", name, case)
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


def resident(*command: object) -> tuple[int, Finished]:
    """The peak in bytes, by GNU time. That of a child of this process would start at Python's own."""
    with tempfile.NamedTemporaryFile("r") as kilobytes:
        finished = call("time", "--format=%M", "--output", kilobytes.name, *command)
        return int(kilobytes.read()) * 1024, finished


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


SECTIONS = {section.__name__: section for section in (forward, low, training, conversion, passes, memory)}
