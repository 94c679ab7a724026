"""What `amp --tolerance` gives and costs."""

import tempfile
from pathlib import Path

from harness import Bench, print_heading, print_row, resident


def sample_seconds(bench: Bench, case: Path) -> float:
    """Of one fp32 run of each sample, once the weights are loaded."""
    runs = (bench.run(case / "model.pdmodel", sample, "--repeat", 4) for sample in (case / "samples").glob("*.npz"))
    return sum(float(run.report["seconds"]["best"]) for run in runs)


def search(bench: Bench) -> None:
    columns = "error", "low products", "weights", "casts", "trials", "CPU s", "in forward runs", "peak, MB", "its bound"
    print_heading("`amp --level O2 --tolerance 2e-3`, one thread", "case", *columns)
    for case in bench.cases:
        options = "--samples", case / "samples", "--level", "O2", "--tolerance", "2e-3", "--json"
        forward, searches = [], []
        for _ in range(bench.rounds):
            forward.append(sample_seconds(bench, case))
            with tempfile.TemporaryDirectory(dir=bench.cache) as scratch:
                files = "--in", case / "model.pdmodel", "--out", Path(scratch) / "model.pdmodel"
                searches.append(resident(bench.progtool, "amp", *files, *options))
        peak, best = min(searches, key=lambda each: each[1].cpu_seconds)
        amp = best.report["passes"][0]["report"]
        weight_bytes, measured = amp["weight_bytes_before"], amp["measured"]
        print_row(
            case.name,
            f"{max(result['relative_l2'] for result in measured['results']):.1e}",
            f"{amp['products_lowered']}/{amp['products']}",
            f"{amp['weight_bytes_after'] / weight_bytes:.0%}",
            amp["casts_added"],
            measured["trials"],
            best.cpu_seconds,
            best.cpu_seconds / min(forward),
            round(peak / 1e6),
            round(1.3 * weight_bytes / 1e6 + 150),
        )
