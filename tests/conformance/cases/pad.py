from typing import Any

import numpy as np
from case import Case, Draw, cases, values_of


@cases("pad")
def pad(r: Draw) -> Case:
    x = r.floats(r.shape(1, 3))
    return Case(X=x, paddings=[r.pick(0, 0, 1, 2) for _ in range(2 * x.ndim)], pad_value=r.real())


def padded(r: Draw, layout: str, mode: str, order: str) -> tuple[Case, list[int]]:
    """`order` names the axis of each item of the paddings."""
    sizes = {axis: r.between(1, 2) if axis in "NC" else r.between(2, 3) for axis in layout}
    paddings = [r.pick(0, r.between(0, sizes[axis] - 1)) for axis in order]
    case = Case(X=r.floats(list(sizes.values())), mode=mode, data_format=layout, paddings=[0] * len(order))
    return case.add(**r.operand("paddings", paddings, "Paddings")), paddings


@cases("pad2d")
def pad2d(r: Draw) -> Case:
    layout, mode, value = r.pick("NCHW", "NHWC"), r.pick("constant", "reflect", "edge"), r.real()
    case, paddings = padded(r, layout, mode, "HHWW")
    widths = [{"H": paddings[:2], "W": paddings[2:]}.get(axis, [0, 0]) for axis in layout]
    how: dict[str, Any] = {"constant_values": value} if mode == "constant" else {"mode": mode}
    return case.add(pad_value=value).expect(Out=np.pad(values_of(case.inputs["X"][0]), widths, **how))


@cases("pad3d")
def pad3d(r: Draw) -> Case:
    mode = r.pick("constant", "reflect", "replicate", "circular")
    case, _ = padded(r, r.pick("NCDHW", "NDHWC"), mode, "WWHHDD")
    return case.add(value=r.real())
