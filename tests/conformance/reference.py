"""Runs one op, and then its gradient ops, in Paddle."""

from collections.abc import Iterable
from typing import Any

import numpy as np
import paddle
from case import Case, Ragged, Tensor, values_of
from paddle.base import core, framework

GRAD = "@GRAD"
PROTOS = {proto.type: proto for proto in framework.get_all_op_protos()}

paddle.enable_static()
paddle.disable_signal_handler()


def variable_names(slot: str, count: int, side: str) -> list[str]:
    return [f"{side}.{slot}.{index}" for index in range(count)]


class PaddleRun:
    """Every variable is persistable, so the scope keeps each result for the gradient ops and for reading."""

    def __init__(self, op: str, case: Case, output_slots: Iterable[str]) -> None:
        self.scope = core.Scope()
        self.program = paddle.static.Program()
        self.block = self.program.global_block()
        self.inputs = {slot: variable_names(slot, len(tensors), "in") for slot, tensors in case.inputs.items()}
        for slot, tensors in case.inputs.items():
            for name, tensor in zip(self.inputs[slot], tensors, strict=True):
                self.write(name, tensor)
        self.outputs = self.declare_outputs(op, case, set(output_slots))
        inputs, outputs = self.variables(self.inputs), self.variables(self.outputs)
        self.op = self.block.append_op(type=op, inputs=inputs, outputs=outputs, attrs=dict(case.attrs))

    def variables(self, slots: dict[str, list[str]]) -> dict[str, list[Any]]:
        return {slot: [self.block.var(name) for name in names] for slot, names in slots.items()}

    def declare_outputs(self, op: str, case: Case, wanted: set[str]) -> dict[str, list[str]]:
        outputs = {}
        for slot in PROTOS[op].outputs:
            count = case.output_counts.get(slot.name, int(slot.name in wanted or not slot.dispensable))
            if slot.name in case.in_place_of:
                outputs[slot.name] = self.inputs.get(case.in_place_of[slot.name], [])
            else:
                outputs[slot.name] = variable_names(slot.name, count, "out")
                for name in outputs[slot.name]:
                    self.block.create_var(name=name, persistable=True)
        return {slot: names for slot, names in outputs.items() if names}

    def write(self, name: str, tensor: Tensor) -> None:
        values, lod = values_of(tensor), tensor.lod if isinstance(tensor, Ragged) else []
        self.block.create_var(name=name, shape=values.shape, dtype=values.dtype, lod_level=len(lod), persistable=True)
        held = self.scope.var(name).get_tensor()
        held.set(values.copy(), paddle.CPUPlace())
        if lod:
            held.set_lod(lod)

    def read(self, name: str) -> Tensor | None:
        variable = self.scope.find_var(name)
        if variable is None or not variable.get_tensor()._is_initialized():
            return None
        held = variable.get_tensor()
        # Some ops keep other lists in the place of a LoD, or pass one on that no longer fits.
        is_ragged = held.lod() and held.has_valid_recursive_sequence_lengths()
        return Ragged(np.array(held), held.lod()) if is_ragged else np.array(held)

    def execute(self) -> None:
        paddle.static.Executor(paddle.CPUPlace()).run(self.program, scope=self.scope)

    def forward(self) -> dict[str, list[Tensor | None]]:
        self.execute()
        return {slot: [self.read(name) for name in names] for slot, names in self.outputs.items()}

    def grad_ops(self, constant_inputs: Iterable[str] = ()) -> list[Any]:
        if not core.has_non_empty_grad_op_maker(self.op.type):
            return []
        unwanted = {name + GRAD for slot in constant_inputs for name in self.inputs[slot]}
        return list(core.get_grad_op_desc(self.op.desc, unwanted, [])[0])

    def backward(self, grad_ops: list[Any], seeds: dict[str, Tensor]) -> None:
        """Replaces the op by its gradient ops and runs those. `seeds` holds output gradients by variable name."""
        self.program = self.program.clone()
        self.block = self.program.global_block()
        self.block._remove_op(0)
        for name, seed in seeds.items():
            self.write(name, seed)
        for grad_op in grad_ops:
            for name in grad_op.input_arg_names() + grad_op.output_arg_names():
                if not self.block.has_var(name) and name != core.empty_var_name():
                    self.block.create_var(name=name, persistable=True)
            self.block.desc.append_op().copy_from(grad_op)
        self.block._sync_with_cpp()
        self.execute()
