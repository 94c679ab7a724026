"""Draws a case, has Paddle work out its results, and writes both as a line for tests/support/op_case.h."""

import json
import math
import zlib
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from case import GENERATORS, Case, Draw, Ragged, Tensor, values_of
from reference import GRAD, PaddleRun
from signature import compare_grad_op
from table import Record

Slots = Mapping[str, Sequence[Tensor | None]]


@dataclass
class Solved:
    generator: int
    line: str = ""
    has_gradient: bool = False
    complaints: list[str] = field(default_factory=list)


def encode_number(value: Any) -> Any:
    if not isinstance(value, np.floating):
        return int(value)
    return float(f"{value:.7g}") if math.isfinite(value) else str(value)


def encode_tensor(tensor: Tensor, exact: bool, with_data: bool) -> dict[str, Any]:
    values = values_of(tensor)
    encoded: dict[str, Any] = {"dtype": values.dtype.name, "shape": values.shape}
    if isinstance(tensor, Ragged):
        encoded["lod"] = tensor.lod
        if tensor.sizes:
            encoded["sizes"] = tensor.sizes
    if values.dtype.kind == "c":
        values = np.stack([values.real, values.imag], -1)
    if with_data and exact and values.dtype.kind == "f":
        encoded["data"] = [float(str(value)) if math.isfinite(value) else str(value) for value in values.ravel()]
    elif with_data:
        encoded["data"] = [encode_number(value) for value in values.ravel()]
    return encoded


def encode_slots(slots: Slots, exact: bool = False, with_data: bool = True) -> dict[str, Any]:
    return {
        slot: [None if tensor is None else encode_tensor(tensor, exact, with_data) for tensor in tensors]
        for slot, tensors in slots.items()
    }


def encode_attr(value: Any) -> Any:
    if isinstance(value, list):
        return [encode_attr(item) for item in value]
    return {"real": str(value)} if isinstance(value, float) and not math.isfinite(value) else value


def is_float(tensor: Tensor | None) -> bool:
    return tensor is not None and values_of(tensor).dtype.kind in "fc"


def draw_seed(draw: Draw, output: Tensor, zero: bool = False) -> Tensor:
    like = values_of(output)
    values = np.zeros_like(like) if zero else (draw.ints(like.shape, -9, 10) / 5 - 0.1).astype(like.dtype)
    if like.dtype.kind == "c" and not zero:
        values = (values + 0.2j * draw.ints(like.shape)).astype(like.dtype)
    return Ragged(np.asarray(values), output.lod, output.sizes) if isinstance(output, Ragged) else np.asarray(values)


def varying_inputs(case: Case) -> list[str]:
    return [slot for slot, tensors in case.inputs.items() if is_float(tensors[0]) and slot not in case.constant_slots]


def gradients_by_record(draw: Draw, case: Case, record: Record, outputs: Slots) -> tuple[Slots, Slots]:
    """Output gradients, and the inputs to differentiate, for an op that Paddle does not run."""

    def flows(slot: str, side: str) -> bool:
        return record["differentiable"] and (not record["grad"] or slot + GRAD in record["grad"][side])

    seeds = {
        slot: [draw_seed(draw, tensor) for tensor in tensors if tensor is not None]
        for slot, tensors in outputs.items()
        if is_float(tensors[0]) and flows(slot, "inputs") and slot not in case.constant_slots
    }
    return seeds, {slot: [None] * len(case.inputs[slot]) for slot in varying_inputs(case) if flows(slot, "outputs")}


def gradients_by_paddle(draw: Draw, case: Case, run: PaddleRun, grad_ops: list[Any]) -> tuple[Slots, Slots]:
    """Output gradients, and the input gradients that Paddle makes of them."""
    read = {name for grad_op in grad_ops for name in grad_op.input_arg_names()}
    written = {name for grad_op in grad_ops for name in grad_op.output_arg_names()}
    seeds = {
        name + GRAD: draw_seed(draw, output, zero=slot in case.constant_slots)
        for slot, names in run.outputs.items()
        for name in names
        if name + GRAD in read and (output := run.read(name)) is not None and is_float(output)
    }
    trusted = case.trusts_gradient and "random" not in case.checks
    if seeds and trusted:
        run.backward(grad_ops, seeds)
    return {
        slot: [seeds.get(name + GRAD) for name in names]
        for slot, names in run.outputs.items()
        if names[0] + GRAD in seeds and slot not in case.constant_slots
    }, {
        slot: [run.read(name + GRAD) if trusted else None for name in run.inputs[slot]]
        for slot in varying_inputs(case)
        if run.inputs[slot][0] + GRAD in written
    }


def work_out(draw: Draw, case: Case, record: Record, solved: Solved) -> tuple[Slots, Slots, Slots]:
    """Outputs, output gradients and input gradients."""
    if case.reference:
        return case.reference, *gradients_by_record(draw, case, record, case.reference)
    run = PaddleRun(draw.op, case, record["outputs"])
    outputs = run.forward()
    varying = varying_inputs(case)
    grad_ops = run.grad_ops(set(case.inputs) - set(varying)) if varying else []
    if not grad_ops:
        return outputs, *gradients_by_record(draw, case, record, outputs)
    solved.complaints += compare_grad_op(run.op.desc, grad_ops, record)
    return outputs, *gradients_by_paddle(draw, case, run, grad_ops)


def solve(op: str, record: Record, seed: int, index: int) -> Solved:
    solved = Solved(generator=index % len(GENERATORS[op]))
    generator = GENERATORS[op][solved.generator]
    draw = Draw(op, np.random.default_rng([seed, index, zlib.crc32(op.encode())]))
    case = generator(draw)
    try:
        outputs, seeds, grads = work_out(draw, case, record, solved)
    except (ValueError, RuntimeError, OSError, IndexError, AssertionError, TypeError, MemoryError) as error:
        operands = {slot: [values_of(tensor).shape for tensor in tensors] for slot, tensors in case.inputs.items()}
        cause = " ".join(str(error).split("Error Message Summary:")[-1].split())[-500:]
        solved.complaints.append(f"Paddle refuses {generator.__name__} {operands} {case.attrs}: {cause}")
        return solved
    outputs = {
        slot: [None if slot in case.unchecked_slots or record["outputs"][slot]["shape"] else item for item in tensors]
        for slot, tensors in outputs.items()
        if slot in record["outputs"]
    }
    line = {
        "op": op,
        "name": f"{generator.__name__} {seed}.{index}",
        "attrs": {name: encode_attr(value) for name, value in case.attrs.items()},
        "inputs": encode_slots(case.inputs, exact=True),
        "outputs": encode_slots(outputs, with_data="random" not in case.checks),
        **case.checks,
    }
    if seeds and grads:
        solved.has_gradient = True
        line |= {"output_grads": encode_slots(seeds), "input_grads": encode_slots(grads)}
    solved.line = json.dumps(line, separators=(",", ":"))
    return solved
