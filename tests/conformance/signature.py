"""Compares our records with Paddle's registry. Each function yields its complaints."""

from collections.abc import Iterator
from typing import Any

import numpy as np
from paddle.base import core
from reference import PROTOS
from table import Record

FRAMEWORK_ATTRS = {"op_role", "op_role_var", "op_namescope", "op_callstack", "op_device", "with_quant_attr"}


def same_default(ours: list[Any], theirs: Any) -> bool:
    items = theirs if isinstance(theirs, list) else [theirs]
    items = [item.value() if isinstance(item, core.Scalar) else item for item in items]
    if len(ours) != len(items) or any(isinstance(item, str) for item in items):
        return ours == items
    return bool(np.allclose([float(item) for item in ours], items, rtol=1e-6, atol=0))


def compare_attrs(op: str, record: Record) -> Iterator[str]:
    defaults = core.get_op_attrs_default_value(op.encode())
    extras = core.get_op_extra_attrs(op)
    registered = {attr.name: attr for attr in PROTOS[op].attrs if attr.name not in FRAMEWORK_ATTRS}
    for name, attr in registered.items():
        ours = record["attrs"].get(name)
        optional = attr.extra or name in extras
        if ours is None:
            if not optional:
                yield f"the attribute {name} is missing"
        elif ours["type"] != attr.type:
            yield f"the attribute {name} has the AttrType {ours['type']}, and in Paddle {attr.type}"
        elif ours["extra"] and not optional:
            yield f"the attribute {name} is extra, but Paddle needs it"
        elif name in defaults and (ours["default"] is None or not same_default(ours["default"], defaults[name])):
            yield f"the attribute {name} defaults to {ours['default']}, and in Paddle to {defaults[name]}"
    for name, ours in record["attrs"].items():
        if name not in registered and not ours["extra"]:
            yield f"Paddle does not register the attribute {name}, so it must be extra"


def compare_slots(op: str, record: Record) -> Iterator[str]:
    for side in ("inputs", "outputs"):
        for slot in getattr(PROTOS[op], side):
            ours = record[side].get(slot.name)
            if ours is None and not slot.extra:
                yield f"the {side} lack {slot.name}"
            elif ours is not None and ours["list"] and not slot.duplicable:
                yield f"{slot.name} is no list in Paddle"


def compare_record(op: str, record: Record) -> Iterator[str]:
    if op in PROTOS:
        yield from compare_attrs(op, record)
        yield from compare_slots(op, record)


def compare_grad_op(forward: Any, grad_ops: list[Any], record: Record) -> Iterator[str]:
    """Paddle must be able to run our gradient op, and we Paddle's."""
    grad, types = record["grad"], [grad_op.type() for grad_op in grad_ops]
    if not record["differentiable"]:
        yield f"it has no gradient, and in Paddle {', '.join(types)}"
    elif grad and types != [grad["type"]]:
        yield f"its gradient is {grad['type']}, and in Paddle {', '.join(types)}"
    elif grad:
        filled = {slot for slots in (forward.inputs(), forward.outputs()) for slot, names in slots.items() if names}
        for side, slots in (("inputs", grad_ops[0].inputs()), ("outputs", grad_ops[0].outputs())):
            for slot, names in slots.items():
                if names and slot not in grad[side]:
                    yield f"the {side} of {grad['type']} lack {slot}"
        for slot, ours in grad["inputs"].items():
            if slot.removesuffix("@GRAD") in filled and slot not in grad_ops[0].inputs() and not ours["optional"]:
                yield f"{grad['type']} requires {slot}, which Paddle does not give it"
