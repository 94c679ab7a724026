from case import Case, Draw, cases


@cases("pad")
def pad(r: Draw) -> Case:
    x = r.floats(r.shape(1, 3))
    return Case(X=x, paddings=[r.pick(0, 0, 1, 2) for _ in range(2 * x.ndim)], pad_value=r.real())


def padded(r: Draw, layout: str, mode: str) -> Case:
    sizes = {axis: r.between(1, 2) if axis in "NC" else r.between(2, 3) for axis in layout}
    order = "HHWW" if r.op == "pad2d" else "WWHHDD"
    paddings = [r.pick(0, r.between(0, sizes[axis] - 1)) for axis in order]
    case = Case(X=r.floats(list(sizes.values())), mode=mode, data_format=layout)
    return case.add(**{"paddings": [0] * len(order), **r.operand("paddings", paddings, "Paddings")})


@cases("pad2d")
def pad2d(r: Draw) -> Case:
    return padded(r, r.pick("NCHW", "NHWC"), r.pick("constant", "reflect", "edge")).add(pad_value=r.real())


@cases("pad3d")
def pad3d(r: Draw) -> Case:
    mode = r.pick("constant", "reflect", "replicate", "circular")
    return padded(r, r.pick("NCDHW", "NDHWC"), mode).add(value=r.real())
