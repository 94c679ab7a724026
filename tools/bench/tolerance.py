#!/usr/bin/env python3
"""What `amp --tolerance` gives and costs, on one thread. Each folder holds model.pdmodel and samples/*.npz."""

import argparse
import tempfile
from pathlib import Path

from harness import call

REPEATS = 8


def forward_seconds(progtool: Path, model: Path, sample: Path) -> float:
    """The processor time of one more run, once the weights are loaded. A busy machine does not inflate it."""
    once, more = (call(progtool, "run", "--in", model, "--inputs", sample, "--repeat", n) for n in (1, 1 + REPEATS))
    return (more.cpu_seconds - once.cpu_seconds) / REPEATS


def table_row(progtool: Path, folder: Path, options: list[object]) -> str:
    model, samples = folder / "model.pdmodel", folder / "samples"
    forward = sum(forward_seconds(progtool, model, sample) for sample in samples.glob("*.npz"))
    with tempfile.TemporaryDirectory() as scratch:
        search = call(progtool, "amp", "--in", model, "--out", f"{scratch}/m.pdmodel", "--samples", samples, *options)
    amp = search.report["passes"][0]["report"]
    weight_bytes, measured = amp["weight_bytes_before"], amp["measured"]
    cells = [
        folder.name,
        f"{max(result['relative_l2'] for result in measured['results']):.1e}",
        f"{amp['products_lowered']}/{amp['products']}",
        f"{amp['weight_bytes_after'] / weight_bytes:.0%}",
        amp["casts_added"],
        measured["trials"],
        f"{search.cpu_seconds:.1f}",
        f"{search.cpu_seconds / forward:.0f}",
        f"{search.peak_bytes / 1e6:.0f} MB, {search.peak_bytes / weight_bytes:.2f}",
    ]
    return f"| {' | '.join(map(str, cells))} |"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("folders", type=Path, nargs="+")
    parser.add_argument("--dtype", default="fp16")
    parser.add_argument("--tolerance", default="2e-3")
    arguments = parser.parse_args()
    options: list[object] = ["--level", "O2", "--dtype", arguments.dtype, "--tolerance", arguments.tolerance, "--json"]
    columns = "model,error,low products,weights,casts,trials,CPU s,in forward runs,peak memory and its ratio to weights"
    print(f"| {columns.replace(',', ' | ')} |\n|{'---|' * len(columns.split(','))}")
    for folder in arguments.folders:
        print(table_row(arguments.progtool.resolve(), folder, options), flush=True)


if __name__ == "__main__":
    main()
