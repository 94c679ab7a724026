"""The C API through ctypes, with errors as exceptions."""

import ctypes
import json
import os
from ctypes import POINTER, c_bool, c_char, c_char_p, c_int, c_int64, c_size_t, c_void_p
from dataclasses import dataclass
from pathlib import Path
from typing import Any


@dataclass(frozen=True)
class Report:
    """What the command prints, without and with --json."""

    text: str
    json: dict[str, Any]

    def __str__(self) -> str:
        return self.text


class Error(Exception):
    """The input is wrong, or a check did not hold. `hint` says what to do about it, or is empty."""

    report: Report | None = None  # what had been found by then

    def __init__(self, message: str, hint: str = "") -> None:
        super().__init__(f"{message}\n  {hint}" if hint else message)
        self.hint = hint


class UsageError(Error, ValueError):
    """An option or argument is wrong whatever the input."""


class _Error(ctypes.Structure):
    _fields_ = (("status", c_int), ("message", c_char * 2048), ("hint", c_char * 256))


_MISUSED, _NO_MEMORY = 2, 3
_object, _strings, _error = c_void_p, POINTER(c_char_p), POINTER(_Error)
# The result, and then the parameters.
_SIGNATURES: dict[str, tuple[Any, ...]] = {
    "pt_version": (c_char_p,),
    "pt_report_new": (_object, _error),
    "pt_report_free": (None, _object),
    "pt_report_text": (c_char_p, _object),
    "pt_report_json": (c_char_p, _object),
    "pt_model_open": (_object, c_char_p, c_char_p, _error),
    "pt_model_open_memory": (_object, c_char_p, c_size_t, c_char_p, c_size_t, _error),
    "pt_model_free": (None, _object),
    "pt_model_derived_path": (c_char_p, _object, c_char_p, _error),
    "pt_model_aim_at": (c_bool, _object, c_char_p, c_int, _error),
    "pt_model_write": (c_bool, _object, c_char_p, _object, _error),
    "pt_model_describe": (c_bool, _object, _object, _error),
    "pt_model_show": (c_bool, _object, _strings, _object, _error),
    "pt_model_check": (c_bool, _object, _strings, _object, _error),
    "pt_model_rewrite": (c_bool, _object, c_char_p, _strings, _object, _error),
    "pt_values_new": (_object, _error),
    "pt_values_free": (None, _object),
    "pt_values_set": (c_bool, _object, c_char_p, c_int, c_int, POINTER(c_int64), c_void_p, _error),
    "pt_values_nest": (c_bool, _object, c_char_p, c_void_p, c_size_t, _error),
    "pt_values_at": (_object, _object, c_size_t),
    "pt_value_name": (c_char_p, _object),
    "pt_value_dtype": (c_int, _object),
    "pt_value_rank": (c_int, _object),
    "pt_value_dims": (POINTER(c_int64), _object),
    "pt_value_data": (c_void_p, _object),
    "pt_value_offsets": (POINTER(c_int64), _object, c_size_t, POINTER(c_size_t)),
    "pt_runner_new": (_object, _object, _error),
    "pt_runner_free": (None, _object),
    "pt_runner_run": (_object, _object, _object, _strings, _object, _error),
}


def _binding_mode() -> int:
    """Paddle 2 exports half of a zlib, which crashes a library that gets the other half elsewhere, so our own has
    to come first. But that would also go past a preloaded allocator, which libc goes on using."""
    mallocs = {ctypes.cast(ctypes.CDLL(name).malloc, c_void_p).value for name in (None, "libc.so.6")}
    return os.RTLD_DEEPBIND if len(mallocs) == 1 else ctypes.DEFAULT_MODE


c = ctypes.CDLL(str(Path(__file__).parent / "native" / "libprogtool_module.so"), _binding_mode())
for _name, (_result, *_parameters) in _SIGNATURES.items():
    getattr(c, _name).restype, getattr(c, _name).argtypes = _result, _parameters


def checked(function: Any, *arguments: object) -> Any:
    """Calls a function whose last parameter is the error."""
    error = _Error()
    if result := function(*arguments, ctypes.byref(error)):
        return result
    message, hint = error.message.decode(errors="replace"), error.hint.decode(errors="replace")
    if error.status == _NO_MEMORY:
        raise MemoryError(message)
    raise (UsageError if error.status == _MISUSED else Error)(message, hint)


def reporting(function: Any, *arguments: object) -> Report:
    """Calls a function whose last parameters are a report and the error."""
    report = checked(c.pt_report_new)
    try:
        checked(function, *arguments, report)
        return _read(report)
    except Error as error:
        error.report = _read(report)
        raise
    finally:
        c.pt_report_free(report)


def _read(report: int) -> Report:
    if (dumped := c.pt_report_json(report)) is None:
        raise MemoryError
    return Report(c.pt_report_text(report).decode(errors="replace"), json.loads(dumped))


def c_string(text: str | os.PathLike[str]) -> bytes:
    encoded = os.fsencode(text)
    if b"\0" in encoded:
        raise UsageError(f"{text!r} holds a zero byte")
    return encoded


def c_options(options: dict[str, object]) -> Any:
    words = []
    for name, given in options.items():
        key = name.replace("_", "-")
        for value in given if isinstance(given, list | tuple | set) else [given]:
            if value is not None and value is not False:
                words.append(c_string(key if value is True else f"{key}={value}"))
    return (c_char_p * (len(words) + 1))(*words)


def version() -> str:
    return str(c.pt_version().decode())
