from case import Case, Draw, cases


@cases("affine_channel")
def affine_channel(r: Draw) -> Case:
    shape, layout = r.dims(r.pick(2, 4), 1, 3), r.pick("NCHW", "NHWC", "AnyLayout")
    channels = [shape[1 if layout == "NCHW" else -1]]
    return Case(X=r.floats(shape), Scale=r.floats(channels), Bias=r.floats(channels), data_layout=layout)


@cases("norm")
def unit_length(r: Draw) -> Case:
    shape = r.dims(r.between(1, 3), 2, 3)
    return Case(X=r.floats(shape), axis=r.axis(len(shape)), epsilon=r.pick(1e-10, 0.1)).no_grad("Norm")


@cases("lrn")
def lrn(r: Draw) -> Case:
    layout, channels, space = r.pick("NCHW", "NHWC"), r.between(2, 5), r.dims(2, 1, 2)
    shape = [r.between(1, 2), *([channels, *space] if layout == "NCHW" else [*space, channels])]
    case = Case(X=r.floats(shape), n=r.pick(1, 3, 5), k=r.real(1, 2), alpha=r.real(0.1, 1), beta=r.real(0.5, 1))
    return case.add(data_format=layout).no_grad("MidOut")


@cases("data_norm")
def data_norm(r: Draw) -> Case:
    x, slot_dim, shifts = r.floats([r.between(2, 4), 4]), r.pick(-1, 2), r.flag()
    x[0, 2] = 0
    case = Case(X=x, BatchSize=r.floats([4], 5, 9), BatchSum=r.floats([4]), BatchSquareSum=r.floats([4], 1, 5))
    if shifts:
        case.add(scale_w=r.floats([4]), bias=r.floats([4]))
    case.add(slot_dim=slot_dim, enable_scale_and_shift=shifts).no_grad("Means", "Scales")
    return case.no_differences("the gradients of the sums are the batch's own sums")
