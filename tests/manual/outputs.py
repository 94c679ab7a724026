"""Whether the output that a page shows is the real one."""

import math
import re
from decimal import Decimal

_DECIMAL = r"-?\d+\.\d+(?:e[-+]\d+)?"


def agrees(shown: str, real: str) -> bool:
    """`...` stands for any text, and a number of milliseconds for any other.

    >>> agrees("a 1.5 ms\\n...\\nc", "a 120.25 ms\\nb\\nb\\nc")
    True
    >>> agrees("error 2.6e-04, cosine 1.000000", "error 2.7e-04, cosine 0.999999")
    True
    >>> [agrees("2 ops, 2.6e-04", real) for real in ("3 ops, 2.6e-04", "2 ops, 3.6e-04", "2 ops, 2.6e-04, and more")]
    [False, False, False]
    """
    pattern, numbers = "", []
    for index, part in enumerate(re.split(rf"(\.\.\.|{_DECIMAL}(?: ms)?)", _trimmed(shown))):
        if index % 2 == 0:
            pattern += re.escape(part)
        elif part == "...":
            pattern += ".*?"
        elif part.endswith(" ms"):
            pattern += f"{_DECIMAL} ms"
        else:
            pattern += f"({_DECIMAL})"
            numbers.append(part)
    found = re.fullmatch(pattern, _trimmed(real), re.DOTALL)
    return found is not None and all(map(_is_near, numbers, found.groups()))


def _trimmed(text: str) -> str:
    return "\n".join(line.rstrip() for line in text.rstrip().splitlines())


def _is_near(shown: str, real: str) -> bool:
    """Processors add in different orders. That moves a last digit, and an error (shown as 1.2e-03) a little more."""
    last_digit = Decimal(1).scaleb(int(Decimal(shown).as_tuple().exponent))
    if abs(Decimal(shown) - Decimal(real)) <= last_digit:
        return True
    return "e" in shown and math.isclose(float(shown), float(real), rel_tol=0.1)
