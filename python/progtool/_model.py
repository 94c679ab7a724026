"""Models and runners. The library works without the GIL, so a lock keeps threads that share a model apart."""

import os
import pickle
import tempfile
import threading
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from numpy.typing import ArrayLike

from progtool import _paddle
from progtool._library import Report, c, c_options, c_string, checked, reporting
from progtool._values import Arrays, arrays_of, values_of

PathLike = str | os.PathLike[str]
Source = PathLike | bytes | _paddle.Program


def _open(source: Source, params: PathLike | bytes | None) -> Any:
    if isinstance(source, str | os.PathLike):
        if isinstance(params, bytes):
            raise TypeError("the params of a program that is given by path have to be a path too")
        return checked(c.pt_model_open, c_string(source), None if params is None else c_string(params))
    program = source if isinstance(source, bytes) else _paddle.serialize(source)
    weights = params if params is None or isinstance(params, bytes) else Path(params).read_bytes()
    return checked(c.pt_model_open_memory, program, len(program), weights, len(weights or b""))


def _weights_beside(program: Path) -> bytes | None:
    """Those that `save` has just written. The two files of a checkpoint become one."""
    records, parameters, state = (program.with_suffix(suffix) for suffix in (".pdiparams", ".pdparams", ".pdopt"))
    if parameters.exists():
        return pickle.dumps(pickle.loads(parameters.read_bytes()) | pickle.loads(state.read_bytes()), protocol=4)
    return records.read_bytes() if records.exists() else None


class Model:
    """A program with its weights. Those of a path are looked for beside it; a Program has none of its own."""

    _handle: int | None = None
    _free = c.pt_model_free

    def __init__(self, source: Source, params: PathLike | bytes | None = None) -> None:
        self._lock = threading.RLock()
        self._handle = _open(source, params)

    def __del__(self) -> None:
        self._free(self._handle)

    def __reduce__(self) -> str:
        raise TypeError("a Model cannot be copied or pickled; use to_bytes()")

    def _report(self, function: Any, *arguments: object) -> Report:
        with self._lock:
            return reporting(function, self._handle, *arguments)

    def info(self) -> Report:
        return self._report(c.pt_model_describe)

    def text(self, **options: object) -> str:
        return self._report(c.pt_model_show, c_options(options)).text

    def check(self, **options: object) -> Report:
        return self._report(c.pt_model_check, c_options(options))

    def rewrite(self, pipeline: str, **options: object) -> Report:
        """Applies passes in place. After a pass has failed, the model can only be opened again."""
        return self._report(c.pt_model_rewrite, c_string(pipeline), c_options(options))

    def aim_at(self, path: PathLike, opset: int | None = None) -> None:
        """Says where the model will be saved. For ONNX, later rewrites are for ONNX Runtime, and `opset` is written."""
        with self._lock:
            checked(c.pt_model_aim_at, self._handle, c_string(path), min(max(opset or 0, -1), 2**31 - 1))

    def save(self, path: PathLike, opset: int | None = None) -> Path:
        """The extension picks the format, and the weights go beside it as STEM.pdiparams, or into an ONNX file.

        A folder, or a string that ends in a slash, gets the names of the source. Returns the program's path.
        """
        if opset is not None:
            self.aim_at(path, opset)
        written = self._report(c.pt_model_write, c_string(path)).json["written"][0]["program"]
        return Path(path, Path(written).name) if Path(path).is_dir() else Path(path)

    def derived_path(self, tag: str) -> Path:
        """The path that was opened, with a tag: "amp" turns prog.pb into prog.amp.pb."""
        with self._lock:
            return Path(os.fsdecode(checked(c.pt_model_derived_path, self._handle, c_string(tag))))

    def to_bytes(self) -> tuple[bytes, bytes | None]:
        """The program in the format that it came in, and its weights if it has any."""
        extension = {"PIR": ".json", "text": ".ptxt"}.get(self.info().json["format"], ".pdmodel")
        with tempfile.TemporaryDirectory() as folder:
            program = self.save(Path(folder, f"model{extension}"))
            return program.read_bytes(), _weights_beside(program)


class Runner:
    """The interpreter on one model. Persistable variables last from one run to the next."""

    _handle: int | None = None
    _free = c.pt_runner_free

    def __init__(self, model: Model) -> None:
        self._model = model
        with model._lock:
            self._handle = checked(c.pt_runner_new, model._handle)

    def __del__(self) -> None:
        with self._model._lock:
            self._free(self._handle)

    def __reduce__(self) -> str:
        raise TypeError("a Runner cannot be copied or pickled")

    def run(self, inputs: Mapping[str, ArrayLike] | None = None, **options: object) -> Arrays:
        with values_of(inputs or {}) as values, self._model._lock:
            return arrays_of(checked(c.pt_runner_run, self._handle, values, c_options(options), None))
