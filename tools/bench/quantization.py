#!/usr/bin/env python3
"""Error, size and speed of `quantize` in ONNX Runtime, beside NNCF's in OpenVINO. See docs/quantization.md."""

import argparse
import os
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
import openvino
from harness import call, print_heading, print_row, repeats
from onnx_exports import session_of

# progtool's tolerance, as a share of NNCF's error.
SHARES = {"w8": 0.8, "w8a8": 0.4, "w4": 0.8}

Run = Callable[[], dict[str, Any]]


def in_onnx_runtime(model: Path, inputs: dict[str, Any]) -> Run:
    session = session_of(model)
    names = [each.name for each in session.get_outputs()]
    return lambda: dict(zip(names, session.run(None, inputs), strict=True))


def in_openvino(model: Any, inputs: dict[str, Any]) -> Run:
    settings = {"INFERENCE_NUM_THREADS": 1, "INFERENCE_PRECISION_HINT": "f32"}
    engine = openvino.Core().compile_model(model, "CPU", settings)
    return lambda: {name: value for port, value in engine(inputs).items() for name in port.names}


def by_nncf(model: Any, scheme: str, samples: list[dict[str, Any]]) -> Any:
    os.environ["NNCF_CI"] = "1"  # or it reports its use to its makers
    import nncf

    with redirect_stdout(sys.stderr):
        if scheme == "w8a8":
            takes_tokens = any(array.dtype.kind == "i" for array in samples[0].values())
            kind = nncf.ModelType.TRANSFORMER if takes_tokens else None
            return nncf.quantize(model, nncf.Dataset(samples), model_type=kind)
        if scheme == "w8":
            return nncf.compress_weights(model)
        return nncf.compress_weights(model, mode=nncf.CompressWeightsMode.INT4_ASYM, group_size=64)


def error_of(run: Run, case: Path) -> float:
    results, expected = run(), np.load(case / "expected.npz")
    return max(float(np.linalg.norm(results[name] - want) / np.linalg.norm(want)) for name, want in expected.items())


def time_ratio(run: Run, plain: Run) -> float:
    def seconds(each: Run) -> float:
        start = time.process_time()
        each()
        return time.process_time() - start

    turns = [(seconds(run), seconds(plain)) for _ in range(repeats(seconds(plain)))]
    return min(ours for ours, _ in turns) / min(theirs for _, theirs in turns)


def compare(progtool: Path, case: Path, scheme: str, scratch: Path) -> None:
    inputs, plain = dict(np.load(case / "inputs.npz")), scratch / "fp32.onnx"
    samples = [dict(np.load(each)) for each in sorted((case / "samples").glob("*.npz"))]
    weight_bytes = (case / "model.pdiparams").stat().st_size

    theirs = by_nncf(openvino.Core().read_model(plain), scheme, samples)
    openvino.save_model(theirs, scratch / "nncf.xml", compress_to_fp16=False)
    run = in_openvino(theirs, inputs)
    their_error, their_time = error_of(run, case), time_ratio(run, in_openvino(plain, inputs))

    out = scratch / "progtool.onnx"
    options = "--scheme", scheme, "--samples", case / "samples", "--tolerance", SHARES[scheme] * their_error
    call(progtool, "quantize", "--in", case / "model.pdmodel", "--out", out, *options)
    run = in_onnx_runtime(out, inputs)
    errors = (f"{each:.2g}" for each in (error_of(run, case), their_error))
    sizes = (f"{each.stat().st_size / weight_bytes:.0%}" for each in (out, scratch / "nncf.bin"))
    print_row(case.name, f"`{scheme}`", *errors, *sizes, time_ratio(run, in_onnx_runtime(plain, inputs)), their_time)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("progtool", type=Path)
    parser.add_argument("cases", type=Path, nargs="+")
    parser.add_argument("--schemes", nargs="+", choices=SHARES, default=list(SHARES))
    arguments = parser.parse_args()
    print_heading("Quantized models", "case", "scheme", "error", "NNCF", "size", "NNCF", "time", "NNCF")
    for case in arguments.cases:
        with tempfile.TemporaryDirectory() as scratch:
            call(arguments.progtool, "convert", "--in", case / "model.pdmodel", "--out", Path(scratch) / "fp32.onnx")
            for scheme in arguments.schemes:
                compare(arguments.progtool, case, scheme, Path(scratch))


if __name__ == "__main__":
    main()
