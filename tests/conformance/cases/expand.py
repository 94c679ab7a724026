from case import Case, Draw, Outputs, cases


@cases("expand_v2")
def expand_v2(r: Draw) -> Case:
    shape = r.shape()
    x = r.numbers(r.broadcastable(shape))
    for back in range(1, x.ndim + 1):
        if x.shape[-back] == shape[-back] and r.flag():
            shape[-back] = -1
    return Case(X=x, **r.operand("shape", shape, "Shape", "expand_shapes_tensor"))


@cases("expand_as_v2")
def expand_as(r: Draw) -> Case:
    shape = r.shape(1)
    return Case(X=r.floats(r.broadcastable(shape)), Y=r.maybe(r.floats(shape)), target_shape=shape).no_grad("Y")


@cases("tile")
def tile(r: Draw) -> Case:
    times = r.dims(r.between(1, 3), 1, 2)
    return Case(X=r.numbers(r.shape(0, 3)), **r.operand("repeat_times", times, "RepeatTimes", "repeat_times_tensor"))


@cases("expand")
def expand(r: Draw) -> Case:
    x = r.numbers(r.shape(1, 3))
    return Case(X=x, **r.operand("expand_times", r.dims(x.ndim, 1, 2), "ExpandTimes", "expand_times_tensor"))


@cases("repeat_interleave")
def repeat_interleave(r: Draw) -> Case:
    x = r.numbers(r.shape(1, 3))
    axis = r.between(0, x.ndim - 1)
    if r.flag():
        return Case(X=x, dim=axis, Repeats=r.between(1, 3))
    return Case(X=x, dim=axis, RepeatsTensor=r.ints([x.shape[axis]], 1, 3))


@cases("broadcast_tensors")
def broadcast_tensors(r: Draw) -> Case:
    shape, count = r.shape(1, 3), r.between(2, 3)
    return Case(X=[r.floats(r.broadcastable(shape) or [1]) for _ in range(count)], Out=Outputs(count))


@cases("meshgrid")
def meshgrid(r: Draw) -> Case:
    sizes = r.dims(r.between(2, 3), 1, 3)
    return Case(X=[r.floats([size]) for size in sizes], Out=Outputs(len(sizes)))
