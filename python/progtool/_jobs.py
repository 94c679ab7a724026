"""The main jobs, each in one call."""

import logging
import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import Any, overload

from numpy.typing import ArrayLike

from progtool import _paddle
from progtool._model import Model, PathLike, Runner, Source
from progtool._paddle import ProgramT
from progtool._values import Arrays

_log = logging.getLogger("progtool")


def _follow(main: Model, startup: Model) -> None:
    """Brings a startup program up to date with the rewritten main one, which the pass reads from a file."""
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "main.pdmodel")
        path.write_bytes(main.to_bytes()[0])
        startup.rewrite("startup", main=path)


def _like(source: Source, model: Model) -> list[Any]:
    program, params = model.to_bytes()
    rewritten = program if isinstance(source, bytes) else _paddle.parse_like(source, program)
    return [rewritten] if params is None else [rewritten, params]


def _aim(model: Model, out: PathLike | None, opset: object) -> None:
    if opset is not None and not isinstance(opset, int):
        raise TypeError("opset has to be an int")
    model.aim_at(out or "", opset)


def _save(main: Model, startup: Model | None, out: PathLike | None) -> list[Any]:
    path = main.save(main.derived_path("amp") if out is None else out)
    if not startup:
        return [path]
    startup_path = Model(path).derived_path("startup")
    startup.save(startup_path)
    return [path, startup_path]


@overload
def amp(model: Source, out: PathLike, *, startup: None = None, **options: object) -> Path: ...
@overload
def amp(model: Source, out: PathLike, *, startup: Source, **options: object) -> tuple[Path, Path]: ...
@overload
def amp(model: PathLike, out: None = None, *, startup: None = None, **options: object) -> Path: ...
@overload
def amp(model: PathLike, out: None = None, *, startup: Source, **options: object) -> tuple[Path, Path]: ...
@overload
def amp(model: bytes, out: None = None, *, params: None = None, startup: None = None, **options: object) -> bytes: ...
@overload
def amp(
    model: bytes, out: None = None, *, params: PathLike | bytes, startup: None = None, **options: object
) -> tuple[bytes, bytes]: ...
@overload
def amp(
    model: bytes, out: None = None, *, params: None = None, startup: bytes, **options: object
) -> tuple[bytes, bytes]: ...
@overload
def amp(
    model: ProgramT, out: None = None, *, params: None = None, startup: None = None, **options: object
) -> ProgramT: ...
@overload
def amp(
    model: ProgramT, out: None = None, *, params: PathLike | bytes, startup: None = None, **options: object
) -> tuple[ProgramT, bytes]: ...
@overload
def amp(
    model: ProgramT, out: None = None, *, params: None = None, startup: ProgramT, **options: object
) -> tuple[ProgramT, ProgramT]: ...
def amp(
    model: Source,
    out: PathLike | None = None,
    *,
    params: Any = None,
    startup: Source | None = None,
    fetch: Any = None,
    **options: object,
) -> Any:
    """Rewrites to mixed precision, and leaves the arguments as they were.

    With `out`, or for a path, it writes files and returns the program's path. Otherwise it returns the kind that it was
    given, followed by the weights if there are any. The rewritten `startup` program comes last.

    For a Program of Paddle 3, `fetch` maps names to those of its values that will be asked for by these names.
    """
    writes = out is not None or isinstance(model, str | os.PathLike)
    if not writes and isinstance(startup, str | os.PathLike):
        raise TypeError("a startup program that is given by path needs `out`")
    main = Model(model if fetch is None else _paddle.with_fetches(model, fetch), params)
    start = None if startup is None else Model(startup)
    _aim(main, out, options.pop("opset", None))
    _log.info("%s", main.rewrite("amp,fix-casts,grad-casts", **{"retype_absent": start is not None, **options}))
    if start:
        _follow(main, start)
    if writes:
        results = _save(main, start, out)
    else:
        results = _like(model, main) + (_like(startup, start) if start and startup is not None else [])
    return results[0] if len(results) == 1 else tuple(results)


def quantize(
    model: Source, out: PathLike | None = None, *, params: PathLike | bytes | None = None, **options: object
) -> Path:
    """Writes the model with its weights in 8 or 4 bits, and returns the program's path. A path needs no `out`."""
    if out is None and not isinstance(model, str | os.PathLike):
        raise TypeError("a model that is not given by path needs `out`")
    opened = Model(model, params)
    _aim(opened, out, options.pop("opset", None))
    _log.info("%s", opened.rewrite("quantize", **options))
    return opened.save(opened.derived_path("quantize") if out is None else out)


def run(
    model: Source | Model,
    inputs: Mapping[str, ArrayLike] | None = None,
    *,
    params: PathLike | bytes | None = None,
    **options: object,
) -> Arrays:
    """Runs a model once in the interpreter, and returns its outputs by name."""
    if isinstance(model, Model) and params is not None:
        raise TypeError("a Model has its weights already")
    return Runner(model if isinstance(model, Model) else Model(model, params)).run(inputs, **options)
