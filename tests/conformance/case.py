"""What the generators in cases/ are written with. docs/testing.md has the overview."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]
Shape = list[int]
Lod = list[list[int]]
T = TypeVar("T")

DTYPE_CODES = {"bool": 0, "int16": 1, "int32": 2, "int64": 3, "float16": 4, "float32": 5, "float64": 6, "uint8": 20,
               "int8": 21, "complex64": 23}  # fmt: skip


@dataclass
class Ragged:
    """A tensor with LoD: offsets for each level, outermost first. A nested one also has its table of sizes."""

    values: Array
    lod: Lod
    sizes: list[Shape] | None = None


Tensor = Array | Ragged


@dataclass
class Outputs:
    """How many variables an output slot gets. Without this a slot gets one."""

    count: int


def values_of(tensor: Tensor) -> Array:
    return tensor.values if isinstance(tensor, Ragged) else tensor


def as_tensors(value: object) -> list[Tensor]:
    items = value if isinstance(value, list) else [value]
    return [item for item in items if isinstance(item, np.ndarray | Ragged)]


class Case:
    """One use of an op. An array, a Ragged or a list of them is an input, None is nothing, the rest are attributes."""

    def __init__(self, **operands: object) -> None:
        self.inputs: dict[str, list[Tensor]] = {}
        self.attrs: dict[str, Any] = {}
        self.output_counts: dict[str, int] = {}
        self.reference: dict[str, list[Tensor]] = {}
        self.in_place_of: dict[str, str] = {}
        self.unchecked_slots: set[str] = set()
        self.constant_slots: set[str] = set()
        self.trusts_gradient = True
        self.checks: dict[str, object] = {}
        self.add(**operands)

    def add(self, **operands: object) -> Case:
        for name, value in operands.items():
            if isinstance(value, Outputs):
                self.output_counts[name] = value.count
            elif tensors := as_tensors(value):
                self.inputs[name] = tensors
            elif value is not None:
                self.attrs[name] = np.asarray(value).tolist()
        return self

    def expect(self, **outputs: object) -> Case:
        """Gives the results of an op that Paddle's CPU build lacks. Its gradients are checked by differences alone."""
        for name, value in outputs.items():
            self.reference[name] = as_tensors(value) or [np.asarray(value)]
        return self

    def in_place(self, **input_of_output: str) -> Case:
        """Paddle needs these outputs to be the same variables as those inputs: `in_place(ParamOut="Param")`."""
        self.in_place_of.update(input_of_output)
        return self

    def unchecked(self, *outputs: str) -> Case:
        """These outputs are scratch space, or Paddle leaves them undefined."""
        self.unchecked_slots.update(outputs)
        return self

    def no_grad(self, *slots: str) -> Case:
        """No gradient flows to these inputs or from these outputs. Without names, none flows at all."""
        self.constant_slots.update(slots or self.inputs)
        return self

    def no_paddle_grad(self, reason: str) -> Case:
        """Paddle's CPU gradient is missing or wrong here, so only finite differences judge ours."""
        self.trusts_gradient = False
        return self

    def no_differences(self, reason: str) -> Case:
        """The gradient is not the derivative, as for a straight-through estimator, so only Paddle judges it."""
        self.checks["no_differences"] = reason
        return self

    def tolerance(self, relative: float, reason: str) -> Case:
        """Replaces the usual 2e-5 of a tensor's largest element, where Paddle itself is less exact than that."""
        self.checks["tolerance"] = relative
        return self

    def random(self, slot: str = "Out", *, mean: float, std: float, low: float = -1e30, high: float = 1e30) -> Case:
        """Outputs are compared by shape and type only, and this one by its statistics. Give it 200 elements or so."""
        self.checks["random"] = {"slot": slot, "mean": mean, "std": std, "low": low, "high": high}
        return self


class Draw:
    """Seeded random choices for one case of the op `op`. Every range includes both ends."""

    def __init__(self, op: str, rng: np.random.Generator) -> None:
        self.op = op
        self.rng = rng

    def between(self, low: int, high: int) -> int:
        return int(self.rng.integers(low, high + 1))

    def real(self, low: float = -2, high: float = 2) -> float:
        return round(float(self.rng.uniform(low, high)), 2)

    def flag(self, chance: float = 0.5) -> bool:
        return bool(self.rng.random() < chance)

    def pick(self, *choices: T) -> T:
        return choices[self.between(0, len(choices) - 1)]

    def maybe(self, value: T) -> T | None:
        return value if self.flag() else None

    def dims(self, count: int, low: int = 1, high: int = 4) -> Shape:
        return [self.between(low, high) for _ in range(count)]

    def shape(self, least_rank: int = 0, most_rank: int = 4) -> Shape:
        rank = self.between(least_rank, most_rank)
        return self.dims(rank, 1, 5 if rank < 3 else 3)

    def broadcastable(self, shape: Shape) -> Shape:
        """Some trailing axes of `shape`, some of them made 1."""
        return [1 if self.flag(0.3) else size for size in shape[self.pick(0, self.between(0, len(shape))) :]]

    def axis(self, rank: int) -> int:
        return self.between(-max(rank, 1), max(rank, 1) - 1)

    def permutation(self, count: int) -> list[int]:
        return [int(item) for item in self.rng.permutation(count)]

    def axes(self, rank: int, least: int = 1, negative: bool = True) -> list[int]:
        chosen = sorted(self.permutation(rank)[: self.between(min(least, rank), rank)])
        return [axis - rank if negative and self.flag() else axis for axis in chosen]

    def floats(self, shape: Sequence[int], low: float = -2, high: float = 2, dtype: str = "float32") -> Array:
        """Odd thousandths: short to write, never on a kink that real() placed, and distinct if there is room."""
        grid = np.arange(round(low * 1000) | 1, round(high * 1000) + 1, 2)
        count = int(np.prod(shape))
        return np.asarray(self.rng.choice(grid, count, replace=count > len(grid)) / 1000, dtype).reshape(shape)

    def complexes(self, shape: Sequence[int]) -> Array:
        return np.asarray(self.floats(shape) + 1j * self.floats(shape), "complex64")

    def ints(self, shape: Sequence[int], low: int = -9, high: int = 9, dtype: str = "int64") -> Array:
        return np.asarray(self.rng.integers(low, high + 1, shape)).astype(dtype)

    def indices(self, shape: Sequence[int], size: int) -> Array:
        """Below `size`, as int32 or int64."""
        return self.ints(shape, 0, size - 1, self.pick("int32", "int64"))

    def bools(self, shape: Sequence[int]) -> Array:
        return self.ints(shape, 0, 1, "bool")

    def dtype(self) -> str:
        """Mostly float32, and otherwise an integer type."""
        return self.pick("float32", "float32", "float32", "float32", "int32", "int64")

    def numbers(self, shape: Sequence[int], dtype: str | None = None) -> Array:
        dtype = dtype or self.dtype()
        if dtype == "bool":
            return self.bools(shape)
        return self.floats(shape, dtype=dtype) if "float" in dtype else self.ints(shape, dtype=dtype)

    def lod(self, levels: int = 1, shortest: int = 1, sequences: int | None = None) -> Lod:
        lod: Lod = []
        for _ in range(levels):
            count = lod[-1][-1] if lod else sequences or self.between(1, 3)
            lengths = self.dims(count, shortest, 3)
            lengths[self.between(0, count - 1)] = self.between(max(shortest, 1), max(shortest, 3))
            lod.append(offsets(lengths))
        return lod

    def ragged(self, row: Sequence[int], lod: Lod | None = None) -> Ragged:
        """Floats whose rows have the shape `row`."""
        lod = lod or self.lod()
        return Ragged(self.floats([lod[-1][-1], *row]), lod)

    def operand(
        self, attr: str, value: Any, tensor: str = "", tensors: str = "", dtype: str = "int32"
    ) -> dict[str, Any]:
        """For `Case(**...)`: gives `value` as the attribute, in the slot `tensor`, or item by item in `tensors`."""
        array = np.array(value, dtype).reshape(-1)
        way = self.pick(attr, attr, tensor or attr, tensors or attr) if array.size else attr
        if way == attr:
            return {attr: value}
        return {way: array} if way == tensor else {way: list(array.reshape(-1, 1))}


def offsets(lengths: Sequence[int]) -> list[int]:
    return [0, *np.cumsum(lengths, dtype=int).tolist()]


Generator = Callable[[Draw], Case]
GENERATORS: dict[str, list[Generator]] = defaultdict(list)
COVERED_BY: dict[str, str] = {}


def cases(*ops: str) -> Callable[[Generator], Generator]:
    """Registers a generator for these ops. An op may have several, and each of them gets a recorded case."""

    def register(generator: Generator) -> Generator:
        for op in ops:
            GENERATORS[op].append(generator)
        return generator

    return register


def covered_by(test_file: str, *ops: str) -> None:
    """For ops that only make sense in a whole program: the file, from the repository's root, that tests them."""
    COVERED_BY.update(dict.fromkeys(ops, test_file))
