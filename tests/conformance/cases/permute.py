from case import Case, Draw, Shape, cases


@cases("transpose", "transpose2")
def transpose(r: Draw) -> Case:
    x = r.numbers(r.shape(1, 5))
    wraps = r.op == "transpose2" and r.flag()
    return Case(X=x, axis=[axis - x.ndim * wraps for axis in r.permutation(x.ndim)])


@cases("flip", "reverse")
def flip(r: Draw) -> Case:
    x = r.numbers(r.shape(1))
    return Case(X=x, axis=r.axes(x.ndim))


@cases("roll")
def roll(r: Draw) -> Case:
    x = r.numbers(r.shape(1))
    axes = r.axes(x.ndim, least=0)
    shifts = r.dims(max(len(axes), 1), -7, 7)
    return Case(X=x, axis=axes or None, **r.operand("shifts", shifts, "ShiftsTensor", dtype="int64"))


def image(r: Draw, shape: Shape, **attrs: object) -> Case:
    """The NCHW `shape` in either layout."""
    layout = r.pick("NCHW", "NHWC")
    return Case(X=r.floats([shape["NCHW".index(axis)] for axis in layout]), data_format=layout, **attrs)


@cases("pixel_shuffle")
def pixel_shuffle(r: Draw) -> Case:
    factor = r.between(1, 3)
    return image(r, [r.between(1, 2), r.between(1, 2) * factor**2, *r.dims(2, 1, 2)], upscale_factor=factor)


@cases("pixel_unshuffle")
def pixel_unshuffle(r: Draw) -> Case:
    factor = r.between(2, 3)
    return image(r, [*r.dims(2, 1, 2), *(size * factor for size in r.dims(2, 1, 2))], downscale_factor=factor)


@cases("channel_shuffle", "shuffle_channel")
def channel_shuffle(r: Draw) -> Case:
    groups = r.between(2, 3)
    shape = [r.between(1, 2), groups * r.between(2, 3), *r.dims(2, 1, 2)]
    if r.op == "channel_shuffle":
        return image(r, shape, groups=groups)
    return Case(X=r.floats(shape), group=groups).no_paddle_grad("it repeats the shuffle instead of undoing it")


@cases("temporal_shift")
def temporal_shift(r: Draw) -> Case:
    frames = r.between(1, 3)
    shape = [frames * r.between(1, 2), r.between(3, 6), 1, 2]
    return image(r, shape, seg_num=frames, shift_ratio=r.pick(0.25, 0.2, 0.4))
