#!/usr/bin/env python3
"""Measures progtool beside Paddle, ONNX Runtime and OpenVINO, and prints Markdown tables. See docs/benchmarks.md."""

import argparse
from pathlib import Path

from harness import Bench, ProcessError
from sections import SECTIONS


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path, help="the command, with bench_passes beside it")
    parser.add_argument("cases", type=Path, help="holds a folder for each case, as docs/benchmarks.md says")
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=list(SECTIONS))
    parser.add_argument("--only", default="*", metavar="PATTERN", help="the cases to take")
    parser.add_argument("--threads", nargs="+", type=int, default=[1, 2])
    parser.add_argument("--rounds", type=int, default=3, help="how often each engine takes its turn")
    parser.add_argument("--cache", type=Path, default=Path.home() / ".cache/progtool-bench", help="for exported models")
    arguments = parser.parse_args()
    cases = sorted(model.parent for model in arguments.cases.glob(f"{arguments.only}/model.pdmodel"))
    if not cases:
        parser.error(f"{arguments.cases} holds no cases")
    arguments.cache.mkdir(parents=True, exist_ok=True)
    bench = Bench(arguments.progtool.resolve(), cases, arguments.cache, arguments.threads, arguments.rounds)
    try:
        for name in arguments.sections:
            SECTIONS[name](bench)
    except ProcessError as error:
        raise SystemExit(f"failed: {error}") from None


if __name__ == "__main__":
    main()
