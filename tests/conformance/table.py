"""Our op records, as `check_ops --table` prints them."""

import json
import subprocess
from pathlib import Path
from typing import Any

# Keys: family, inputs, outputs, attrs, differentiable, and grad (the record of the op TYPE_grad, or None).
Record = dict[str, Any]


def read_table(runner: Path) -> dict[str, Record]:
    table: dict[str, Record] = json.loads(subprocess.check_output([runner, "--table"]))
    return table
