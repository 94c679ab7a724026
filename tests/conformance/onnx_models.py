"""Whole models in ONNX Runtime: those of the text form beside the interpreter, those that Paddle exported beside
Paddle, and one that is too large for a single file."""

import struct
import subprocess
import tempfile
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from case import Array

TESTS = Path(__file__).resolve().parent.parent
Arrays = dict[str, Array]
# For each run, the value of `n` and the free sizes by axis.
RUNS = ((0, (1, 2, 17, 23)), (1, (3, 5, 32, 20)), (3, (2, 1, 26, 41)))


class FaultError(Exception):
    """What is wrong with a model."""


class RefusalError(FaultError):
    """progtool wrote nothing."""


def progtool(command: Path, *arguments: object) -> None:
    finished = subprocess.run([command, *map(str, arguments)], capture_output=True, text=True, check=False)
    if finished.returncode:
        raise (RefusalError if finished.returncode == 1 else FaultError)(finished.stderr.strip()[:300])


def load(path: Path) -> onnxruntime.InferenceSession:
    onnx.checker.check_model(path, full_check=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    return onnxruntime.InferenceSession(path, options, providers=["CPUExecutionProvider"])


def compare(name: str, got: Array, want: Array) -> None:
    if (got.dtype, got.shape) != (want.dtype, want.shape):
        raise FaultError(f"{name} is {got.dtype}{list(got.shape)} instead of {want.dtype}{list(want.shape)}")
    if not np.allclose(got, want, 1e-4, 1e-5, equal_nan=True):
        raise FaultError(f"{name} has {got.ravel()[:6]} for {want.ravel()[:6]}")


def made_up(session: onnxruntime.InferenceSession, n: int, sizes: tuple[int, ...]) -> Arrays:
    rng = np.random.default_rng(n)
    inputs = {}
    for each in session.get_inputs():
        shape = [size if isinstance(size, int) else sizes[axis] for axis, size in enumerate(each.shape)]
        inputs[each.name] = np.full(shape, n) if "int" in each.type else rng.standard_normal(shape, "float32")
    return inputs


def check_program(command: Path, source: Path, folder: Path) -> None:
    """ONNX Runtime lacks many ops in fp64, in which the programs of the gradient tests are written."""
    text, model = folder / "model.ptxt", folder / "model.onnx"
    text.write_text(source.read_text().replace("fp64", "fp32"))
    progtool(command, "convert", "--in", text, "--out", model)
    session = load(model)
    for n, sizes in RUNS:
        inputs = made_up(session, n, sizes)
        np.savez(folder / "inputs.npz", **inputs)
        progtool(command, "run", "--in", text, "--inputs", folder / "inputs.npz", "--outputs", folder / "outputs.npz")
        expected = np.load(folder / "outputs.npz")
        for output, got in zip(session.get_outputs(), session.run(None, inputs), strict=True):
            compare(f"with n = {n}, {output.name}", got, expected[output.name])


def programs() -> Iterator[Path]:
    yield from sorted(TESTS.glob("io/onnx/*.ptxt"))
    yield from (path for path in sorted(TESTS.glob("grad/programs/*.ptxt")) if "lod=" not in path.read_text())


def check_exported(command: Path, exported: Path, folder: Path) -> None:
    """A folder that exported.py left. In fp16 it only has to run."""
    source = next(path for path in (exported / "model.json", exported / "model.pdmodel") if path.exists())
    inputs, model = dict(np.load(exported / "inputs.npz")), folder / "model.onnx"
    for words in (["convert"], ["amp", "--level", "O2", "--samples", "none"]):
        progtool(command, *words, "--in", source, "--out", model)
        session = load(model)
        (got,) = session.run(None, {each.name: inputs[each.name] for each in session.get_inputs()})
        if words == ["convert"]:
            compare("the result", got, np.load(exported / "expected.npy"))


def write_table(path: Path, rows: int, width: int, known: dict[int, Array]) -> None:
    """Appends a record of a parameter file, whose other rows are a hole in it."""
    sizes = b"".join(b"\x10" + varint(size) for size in (rows, width))
    description = b"\x08\x05" + sizes
    with path.open("r+b") as file:
        start = file.seek(0, 2) + file.write(struct.pack("<IQIi", 0, 0, 0, len(description)) + description)
        file.truncate(start + 4 * rows * width)
        for row, values in known.items():
            file.seek(start + 4 * row * width)
            file.write(values.tobytes())


def varint(number: int) -> bytes:
    return bytes([number]) if number < 128 else bytes([number & 127 | 128]) + varint(number >> 7)


def check_large(command: Path) -> None:
    """Two tables of 1.1 GB, with numbers in the rows at their ends."""
    rows, width = 270_001, 1023
    ends = np.random.default_rng(0).standard_normal([2, 2, width], "float32")
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "large.ptxt").write_text(
            f"progtool 1\ninput ids: int64[?]; weight a: fp32[{rows}, {width}]; weight b: fp32[{rows}, {width}]\n"
            "lookup_table_v2(a, ids) -> x; lookup_table_v2(b, ids) -> y; elementwise_sub(x, y) -> z; output z\n"
        )
        (folder / "large.pdiparams").touch()
        for first, last in ends:
            write_table(folder / "large.pdiparams", rows, width, {0: first, rows - 1: last})
        progtool(command, "convert", "--in", folder / "large.ptxt", "--out", folder / "out" / "large.onnx")
        if (folder / "out" / "large.onnx.data").stat().st_size < 2**31:
            raise FaultError("the data is not over 2 GB")
        (got,) = load(folder / "out" / "large.onnx").run(None, {"ids": np.array([0, rows - 1])})
        compare("z", got, ends[0] - ends[1])
