"""Runs the ops' cases after translation: as PIR under Paddle 3, and as PIR read back to ProgramDesc under Paddle 2."""

import argparse
import json
import os
import re
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path
from typing import Any

os.environ.setdefault("GLOG_minloglevel", "3")
os.environ.setdefault("OMP_NUM_THREADS", "1")

import numpy as np
import paddle
from case import Array
from worker import Worker

HERE = Path(__file__).resolve().parent
HAS_PIR = int(paddle.__version__.split(".")[0]) >= 3
USUAL_TOLERANCE = 2e-5
BACKWARD = "-backward"
Json = dict[str, Any]


def operands(case: Json, side: str) -> dict[str, Json]:
    slots = case[f"{side}s"].items()
    return {f"{side}.{slot}.{i}": item for slot, items in slots for i, item in enumerate(items) if item}


def gradients(case: Json, side: str, suffix: str) -> dict[str, Json]:
    slots = case[f"{side}_grads"].items()
    return {f"{side}.{slot}.{i}{suffix}": item for slot, items in slots for i, item in enumerate(items) if item}


def has_gradients(case: Json) -> bool:
    return "input_grads" in case and bool(gradients(case, "input", ""))


def array_of(tensor: Json) -> Array:
    parts = np.empty(0, tensor["dtype"]).real.dtype  # a complex number is listed as two
    return np.array(tensor["data"], parts).view(tensor["dtype"]).reshape(tensor["shape"])


def fed(tensor: Json) -> object:
    if not tensor.get("lod"):
        return array_of(tensor)
    ragged = paddle.base.core.DenseTensor() if HAS_PIR else paddle.base.core.LoDTensor()
    ragged.set(array_of(tensor), paddle.CPUPlace())
    ragged.set_lod(tensor["lod"])
    return ragged


def difference(got: Array, expected: Json, tolerance: float) -> str:
    if got.dtype != expected["dtype"] or list(got.shape) != expected["shape"]:
        return f"{got.dtype}{list(got.shape)} instead of {expected['dtype']}{expected['shape']}"
    if "data" not in expected:
        return ""
    want = array_of(expected)
    allowed = tolerance * np.abs(want[np.isfinite(want)]).max(initial=1) if want.dtype.kind in "fc" else 0
    return "" if np.allclose(got, want, 0, allowed, equal_nan=True) else "other values"


def run_case(case: Json, prefix: Path) -> str:
    """What is wrong, if anything."""
    executor = paddle.static.Executor(paddle.CPUPlace())
    inputs, outputs = operands(case, "input"), operands(case, "output")
    if is_backward := prefix.name.endswith(BACKWARD):
        inputs |= gradients(case, "output", ".seed")
        outputs = {name: tensor for name, tensor in gradients(case, "input", "@GRAD").items() if "data" in tensor}
    try:
        with paddle.static.scope_guard(paddle.static.Scope()):
            program, names, fetch = paddle.static.load_inference_model(str(prefix), executor)
            results = executor.run(program, {name: fed(inputs[name]) for name in names}, fetch, return_numpy=False)
    except Exception as error:  # Paddle raises every kind
        cause = re.findall(r"\(\w+\) [^\n]*|\w+Error: [^\n]*", str(error))
        return (cause[-1] if cause else str(error))[:200]
    results = results[len(results) - len(outputs) :] if is_backward else results
    for (name, expected), result in zip(outputs.items(), results, strict=True):
        if fault := difference(np.array(result), expected, case.get("tolerance", USUAL_TOLERANCE)):
            return f"{name} has {fault}"
    return ""


def known_faults() -> set[str]:
    """The ops that this release of Paddle gets wrong or cannot run."""
    rows = [line.split("\t") for line in (HERE / "paddle_faults.tsv").read_text().splitlines()[1:]]
    return {op for ops, releases, _ in rows if paddle.__version__ in releases.split() for op in ops.split()}


def check_file(path: Path, options: argparse.Namespace, worker: Worker, counts: Counter[str]) -> None:
    excused = set() if options.ops else known_faults()
    with tempfile.TemporaryDirectory() as folder:
        subprocess.run([options.build / "tests" / "write_pir", path, folder], check=True)
        cases = [
            (Path(folder) / str(index), json.loads(line)) for index, line in enumerate(path.read_text().splitlines())
        ]
        cases += [(Path(f"{prefix}{BACKWARD}"), case) for prefix, case in cases if has_gradients(case)]
        for prefix, case in cases:
            op = case["op"] + ("_grad" if prefix.name.endswith(BACKWARD) else "")
            if "covered_by" in case or (options.ops and case["op"] not in options.ops):
                continue
            if not prefix.with_suffix(".json" if HAS_PIR else ".pdmodel").exists():
                counts["refused"] += 1
                if options.refusals:
                    refusal = prefix.with_suffix(".refused")
                    print(f"{op} ({case['name']}): {refusal.read_text() if refusal.exists() else 'it has no way back'}")
            elif not (fault := worker.call("Paddle crashes", run_case, case, prefix)):
                counts["agree"] += 1
            elif {op, case["op"]} & excused:
                counts["known faults of Paddle"] += 1
            else:
                counts["failed"] += 1
                print(f"{op} ({case['name']}): {fault} {json.dumps(case['attrs'])[:160]}", flush=True)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files of cases (default: all recorded ones)")
    parser.add_argument("--build", type=Path, default=HERE.parent.parent / "build", help="the build folder")
    parser.add_argument("--ops", nargs="+", help="only these, with Paddle's known faults shown")
    parser.add_argument("--refusals", action="store_true", help="list the cases that cannot be translated")
    options = parser.parse_args()
    paddle.enable_static()
    counts: Counter[str] = Counter()
    with Worker() as worker:
        for path in options.files or sorted((HERE.parent / "ops" / "cases").glob("*.jsonl")):
            check_file(path, options, worker, counts)
    print(f"Paddle {paddle.__version__}:", ", ".join(f"{count} {outcome}" for outcome, count in counts.items()))
    return int(counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
