"""Has ONNX Runtime run the ops' cases, in the variants of write_onnx.c, and the models of onnx_models.py.

Fails if an op has an ONNX form that nothing ran.
"""

import argparse
import json
import re
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import onnx
import onnx_models
import onnxruntime
from case import Array

HERE = Path(__file__).resolve().parent
USUAL_TOLERANCE, FP16_TOLERANCE = 2e-5, 2e-2
# ONNX never suppresses a box without area, which docs/onnx.md says.
DIFFERENT = {"boxes_without_area"}
RANDOM = {"uniform_random", "gaussian_random"}
Json = dict[str, Any]


def operands(case: Json, side: str) -> dict[str, Json]:
    slots = case[f"{side}s"].items()
    return {f"{side}.{slot}.{i}": item for slot, items in slots for i, item in enumerate(items) if item}


def array_of(tensor: Json) -> Array:
    return np.array(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])


def run(path: Path, inputs: dict[str, Json]) -> dict[str, Array]:
    model, session = onnx.load(path), onnx_models.load(path)
    types = {
        each.name: onnx.helper.tensor_dtype_to_np_dtype(each.type.tensor_type.elem_type) for each in model.graph.input
    }
    results = session.run(None, {name: array_of(inputs[name]).astype(dtype) for name, dtype in types.items()})
    for declared, result in zip(model.graph.output, results, strict=True):
        sizes = [size.dim_value if size.HasField("dim_value") else None for size in declared.type.tensor_type.shape.dim]
        if model.graph.node[-1].op_type == "Reshape" and any(node.op_type == "Compress" for node in model.graph.node):
            continue  # a squeeze of free sizes, whose rank no declaration can tell
        if any(size not in (None, actual) for size, actual in zip(sizes, result.shape, strict=True)):
            raise ValueError(f"{declared.name} is declared {sizes}, but is {result.shape}")
    return {declared.name: result for declared, result in zip(model.graph.output, results, strict=True)}


def difference(got: Array, expected: Json, case: Json, is_low: bool) -> str:
    is_lowered = is_low and got.dtype == "float16" and expected["dtype"] == "float32"
    if (got.dtype != expected["dtype"] and not is_lowered) or list(got.shape) != expected["shape"]:
        return f"{got.dtype}{list(got.shape)} instead of {expected['dtype']}{expected['shape']}"
    if "data" not in expected:
        drawn = case["random"]
        is_like = abs(got.mean() - drawn["mean"]) < 0.2 * drawn["std"] and abs(got.std() / drawn["std"] - 1) < 0.2
        return "" if is_like else "another distribution"
    if case["op"] in RANDOM:  # a seed gives other numbers than Paddle's
        return ""
    want = array_of(expected)
    tolerance = max(case.get("tolerance", USUAL_TOLERANCE), FP16_TOLERANCE if is_low or got.dtype == "float16" else 0)
    allowed = tolerance * np.abs(want[np.isfinite(want)]).max(initial=1) if want.dtype.kind == "f" else 0
    return "" if np.allclose(got, want, 0, allowed, equal_nan=True) else f"{got.ravel()[:8]} for {want.ravel()[:8]}"


def fault_of(case: Json, path: Path, variant: str) -> str:
    try:
        results = run(path, operands(case, "input"))
    except Exception as error:  # the checker and the runtime raise every kind
        return str(error).replace("\n", " ")[-300:]
    expected = operands(case, "output")
    faults = ((name, difference(got, expected[name], case, variant == "fp16")) for name, got in results.items())
    return next((f"{name} has {fault}" for name, fault in faults if fault), "")


class Checker:
    def __init__(self, options: argparse.Namespace) -> None:
        self.options = options
        self.counts: Counter[str] = Counter()
        self.with_form: set[str] = set()
        self.agreeing: set[str] = set()

    def check_variant(self, case: Json, path: Path) -> None:
        variant = path.suffixes[0][1:]
        if path.suffix == ".refused":
            self.counts["refused"] += 1
            if self.options.refusals:
                print(f"{case['name']}, {variant}: {path.read_text()}")
        elif case["name"].split()[0] in DIFFERENT:
            self.counts["known to differ"] += 1
        elif fault := fault_of(case, path, variant):
            self.counts["failed"] += 1
            print(f"{case['name']}, {variant}: {fault} {json.dumps(case['attrs'])[:200]}", flush=True)
        else:
            self.counts["agree"] += 1
            self.agreeing.add(case["op"])

    def check_file(self, path: Path) -> None:
        with tempfile.TemporaryDirectory() as folder:
            writer = self.options.build / "tests" / "write_onnx"
            self.with_form = set(subprocess.check_output([writer, path, folder], text=True).split())
            written: dict[str, list[Path]] = {}
            for each in sorted(Path(folder).iterdir()):
                written.setdefault(each.name.partition(".")[0], []).append(each)
            for index, case in enumerate(map(json.loads, path.read_text().splitlines())):
                if not self.options.ops or case["op"] in self.options.ops:
                    for each in written.get(str(index), []):
                        self.check_variant(case, each)

    def check_model(self, name: str, check: Callable[[], None], may_lack_forms: bool = False) -> bool:
        try:
            check()
        except Exception as error:  # the checker and the runtime raise every kind
            is_refused = may_lack_forms and isinstance(error, onnx_models.RefusalError) and ", op " in str(error)
            self.counts["models refused" if is_refused else "failed"] += 1
            if not is_refused or self.options.refusals:
                print(f"{name}: {str(error)[-400:]}", flush=True)
            return False
        self.counts["models agree"] += 1
        return True

    def check_models(self) -> None:
        command = self.options.build / "progtool"
        with tempfile.TemporaryDirectory() as name:
            for source in onnx_models.programs():
                if self.check_model(source.name, partial(onnx_models.check_program, command, source, Path(name))):
                    self.agreeing.update(re.findall(r"^(\w+)\(", source.read_text(), re.MULTILINE))
            for expected in sorted(self.options.exported.glob("*/*/expected.npy")):
                check = partial(onnx_models.check_exported, command, expected.parent, Path(name))
                self.check_model("/".join(expected.parts[-3:-1]), check, may_lack_forms=True)
        self.check_model("the large model", partial(onnx_models.check_large, command))
        for op in sorted(self.with_form - self.agreeing):
            self.counts["failed"] += 1
            print(f"{op}: nothing ran its ONNX form")


def main() -> int:
    build = HERE.parent.parent / "build"
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path, help="files of cases (default: all recorded ones)")
    parser.add_argument("--build", type=Path, default=build, help="the build folder")
    parser.add_argument("--exported", type=Path, default=build / "exported", help="holds the folders of exported.py")
    parser.add_argument("--ops", nargs="+", help="only the cases of these, and no models")
    parser.add_argument("--refusals", action="store_true", help="list what cannot be exported")
    options = parser.parse_args()
    checker = Checker(options)
    for path in options.files or sorted((HERE.parent / "ops" / "cases").glob("*.jsonl")):
        checker.check_file(path)
    if not options.ops:
        checker.check_models()
    counts = ", ".join(f"{count} {outcome}" for outcome, count in checker.counts.items())
    print(f"ONNX Runtime {onnxruntime.__version__}: {counts}")
    return int(checker.counts["failed"] > 0)


if __name__ == "__main__":
    sys.exit(main())
