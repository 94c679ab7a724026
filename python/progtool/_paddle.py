"""To and from paddle.static.Program, without importing Paddle before the caller has."""

import tempfile
from collections.abc import Iterator, Mapping
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol, TypeVar


class Program(Protocol):
    def global_block(self) -> Any: ...


ProgramT = TypeVar("ProgramT", bound=Program)

# What Paddle keeps only in Python. Without the first, its executor would never change the learning rate.
_PYTHON_STATE = ("lr_scheduler", "lr_name", "lr_var", "random_seed", "_appending_grad_times")


def _is_pir(program: Any) -> bool:
    return hasattr(program, "global_block") and not hasattr(program, "desc")


def _op_names(block: Any) -> Iterator[str]:
    for op in block.ops:
        yield op.name()
        for inner in op.blocks():
            yield from _op_names(inner)


def with_fetches(program: Any, fetch: Mapping[str, Any]) -> Any:
    """A copy in which these values are fetched. Only that gives them names that last through a rewrite."""
    if not _is_pir(program):
        raise TypeError("`fetch` is for a Program of Paddle 3; in any other, variables keep their names")
    paddle = import_module("paddle")
    copies = paddle.pir.IrMapping()
    copy = program.clone(copies)
    first = sum(op.name() == "pd_op.fetch" for op in copy.global_block().ops)
    with paddle.static.program_guard(copy):
        for column, (name, value) in enumerate(fetch.items(), first):
            if not copies.has(value):
                raise ValueError(f"the value to fetch as {name!r} is not one of this program")
            paddle._C_ops.fetch(copies.look_up(value), name, column)
    return copy


def _serialize_pir(program: Any) -> bytes:
    """Paddle writes only to a file, takes ops out of the program as it does, and aborts where one is still needed."""
    if "cf.tuple_pop" in _op_names(program.global_block()):
        raise ValueError("Paddle 3 cannot save the gradient of a loop, or of a branch that keeps values for it")
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.json")
        import_module("paddle").base.core.serialize_pir_program(program.clone(), str(path))
        return path.read_bytes()


def serialize(program: Any) -> bytes:
    if not hasattr(program, "global_block"):
        raise TypeError(f"a model is a path, bytes or a paddle.static.Program, not {type(program).__name__}")
    return _serialize_pir(program) if _is_pir(program) else bytes(program.desc.serialize_to_string())


def _parse_pir(kind: type, serialized: bytes) -> Any:
    program = kind()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "program.json")
        path.write_bytes(serialized)
        import_module("paddle").base.core.deserialize_pir_program(str(path), program)
    return program


def parse_like(original: Any, serialized: bytes) -> Any:
    """A program in which the original's parameters are still parameters, so that paddle.static.save finds them."""
    if _is_pir(original):
        program = _parse_pir(type(original), serialized)
    else:
        program = type(original).parse_from_string(serialized)
        program._copy_param_info_from(original)
    for name in _PYTHON_STATE:
        if hasattr(original, name):
            setattr(program, name, getattr(original, name))
    if _is_pir(program) and hasattr(program, "lr_name"):
        program.lr_var = program.get_parameter_value_by_name(program.lr_name)
    return program
