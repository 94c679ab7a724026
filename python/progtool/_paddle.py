"""To and from paddle.static.Program, without importing Paddle."""

from typing import Any, Protocol, TypeVar


class Program(Protocol):
    def global_block(self) -> Any: ...


ProgramT = TypeVar("ProgramT", bound=Program)

# What Paddle keeps only in Python. Without the first, its executor would never change the learning rate.
_PYTHON_STATE = ("lr_scheduler", "lr_var", "random_seed", "_appending_grad_times")


def serialize(program: Any) -> bytes:
    if not hasattr(program, "global_block"):
        raise TypeError(f"a model is a path, bytes or a paddle.static.Program, not {type(program).__name__}")
    if not hasattr(program, "desc"):
        raise TypeError("save a PIR program and give its path, or build it under paddle.pir_utils.OldIrGuard()")
    return bytes(program.desc.serialize_to_string())


def parse_like(original: Any, serialized: bytes) -> Any:
    """A program in which the original's parameters are still parameters, so that paddle.static.save finds them."""
    program = type(original).parse_from_string(serialized)
    program._copy_param_info_from(original)
    for name in _PYTHON_STATE:
        if hasattr(original, name):
            setattr(program, name, getattr(original, name))
    return program
