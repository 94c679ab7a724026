"""Checks, rewrites and runs PaddlePaddle programs.

Keyword options are the command's flags with `_` for `-`. A list repeats a flag, and True turns on a switch.
"""

from progtool._jobs import amp, quantize, run
from progtool._library import Error, Report, UsageError, version
from progtool._model import Model, Runner

__all__ = ["Error", "Model", "Report", "Runner", "UsageError", "amp", "quantize", "run"]
__version__ = version()
