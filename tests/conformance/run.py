"""Compares every op with Paddle 2.6.2 on seeded random cases. Run it with a Python that has Paddle."""

import argparse
import importlib
import json
import os
import subprocess
import sys
from pathlib import Path

os.environ.setdefault("GLOG_minloglevel", "2")
os.environ.setdefault("OMP_NUM_THREADS", "1")

from case import COVERED_BY, GENERATORS
from signature import compare_record
from solve import Solved, solve
from table import Record, read_table
from worker import Worker

HERE = Path(__file__).resolve().parent
RECORDED = HERE.parent / "ops" / "cases"
RECORDED_PER_OP = 3
RECORDED_BYTES = 700  # the size to aim for: large enough to be no special case, small enough to keep


def solve_in(worker: Worker, op: str, record: Record, seed: int, index: int) -> Solved:
    for _ in range(2):  # the first crash may be the late result of an earlier case
        if solved := worker.call(None, solve, op, record, seed, index):
            return solved
    return Solved(0, complaints=[f"Paddle crashes on case {seed}.{index}"])


def choose_recorded(solved: list[Solved]) -> list[str]:
    """One case of each generator, with gradients if it has any, and then others while they are small."""
    ranked = sorted((each for each in solved if each.line), key=lambda each: abs(len(each.line) - RECORDED_BYTES))
    best: dict[int, str] = {}
    for each in sorted(ranked, key=lambda each: not each.has_gradient):
        best.setdefault(each.generator, each.line)
    chosen = [best[generator] for generator in sorted(best)]
    for each in ranked:
        has_room = len(chosen) < RECORDED_PER_OP and len("".join(chosen)) < RECORDED_PER_OP * RECORDED_BYTES
        if has_room and each.line not in chosen:
            chosen.append(each.line)
    return chosen


def record_cases(table: dict[str, Record], lines_of: dict[str, list[str]]) -> None:
    """Replaces the recorded cases of these ops, and keeps those of the rest of their families."""
    for family in {table[op]["family"] for op in lines_of}:
        path = RECORDED / f"{family}.jsonl"
        old = [(json.loads(line)["op"], line) for line in path.read_text().splitlines()] if path.exists() else []
        ops = [op for op in table if table[op]["family"] == family]
        lines = [line for op in ops for line in lines_of.get(op, [line for of, line in old if of == op])]
        path.write_text("".join(line + "\n" for line in lines))


def solve_ops(
    worker: Worker, table: dict[str, Record], ops: list[str], seed: int, count: int
) -> tuple[dict[str, list[Solved]], int]:
    """The cases of each op, and how many complaints there were."""
    solved_of, faults = {}, 0
    for op in ops:
        complaints = list(compare_record(op, table[op]))
        if op in GENERATORS:
            total = max(count, 2 * len(GENERATORS[op]))
            solved = [solve_in(worker, op, table[op], seed, index) for index in range(total)]
            complaints += list(dict.fromkeys(complaint for each in solved for complaint in each.complaints))[:3]
            if table[op]["differentiable"] and not any(each.has_gradient for each in solved):
                complaints.append("no case has a gradient")
        elif op in COVERED_BY:
            solved = [Solved(0, json.dumps({"op": op, "covered_by": COVERED_BY[op]}, separators=(",", ":")))]
        else:
            solved = []
            complaints.append(f"it has no case in cases/{table[op]['family']}.py")
        for complaint in complaints:
            print(f"{op}: {complaint}", flush=True)
        solved_of[op] = solved
        faults += len(complaints)
    return solved_of, faults


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="FAMILY|OP", help="what to check (default: everything)")
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build", help="the build folder")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--count", type=int, default=12, help="cases for each op")
    parser.add_argument("--record", action="store_true", help="store a few cases of each op for tests/ops")
    options = parser.parse_args()

    runner = options.build / "tests" / "check_ops"
    table = read_table(runner)
    if unknown := set(options.names) - set(table) - {record["family"] for record in table.values()}:
        parser.error(f"there is no family or op {', '.join(sorted(unknown))}")
    ops = [op for op in table if not options.names or {op, table[op]["family"]} & set(options.names)]
    for family in sorted({table[op]["family"] for op in ops}):
        if (HERE / "cases" / f"{family}.py").exists():
            importlib.import_module(f"cases.{family}")

    with Worker() as worker:
        solved_of, faults = solve_ops(worker, table, ops, options.seed, options.count)
    if options.record:
        record_cases(table, {op: choose_recorded(solved) for op, solved in solved_of.items()})
    path = options.build / "conformance.jsonl"
    path.write_text("".join(each.line + "\n" for solved in solved_of.values() for each in solved if each.line))
    status = subprocess.run([runner, path], check=False).returncode
    print(f"{len(ops)} ops, {faults} faults in records or generators; the cases are in {path}")
    return int(bool(faults or status))


if __name__ == "__main__":
    sys.exit(main())
