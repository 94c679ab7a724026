from case import Case, Draw, Shape, cases


def transform(r: Draw) -> tuple[Case, Shape, int]:
    """Its attributes, the shape of the signal, and the axis that may be one-sided."""
    shape = r.pick([r.between(2, 17)], r.dims(2, 2, 5), r.dims(3, 2, 3))
    axes = r.permutation(len(shape))[: r.between(1, len(shape))]
    return Case(axes=axes, normalization=r.pick("backward", "forward", "ortho"), forward=r.flag()), shape, axes[-1]


@cases("fft_c2c")
def of_complex_numbers(r: Draw) -> Case:
    case, shape, _ = transform(r)
    return case.add(X=r.complexes(shape))


@cases("fft_r2c")
def of_real_numbers(r: Draw) -> Case:
    case, shape, _ = transform(r)
    return case.add(X=r.floats(shape), onesided=r.flag())


@cases("fft_c2r")
def of_half_a_spectrum(r: Draw) -> Case:
    case, shape, last = transform(r)
    size, shape[last] = shape[last], shape[last] // 2 + 1
    return case.add(X=r.complexes(shape), last_dim_size=size if size % 2 else r.pick(0, size))


@cases("frame")
def frame(r: Draw) -> Case:
    axis, others, samples = r.pick(0, -1), r.shape(0, 1), r.between(3, 7)
    x = r.floats([*others, samples] if axis else [samples, *others])
    return Case(X=x, frame_length=r.between(1, 3), hop_length=r.between(1, 4), axis=axis)


@cases("overlap_add")
def overlap(r: Draw) -> Case:
    x = r.pick(r.floats, r.floats, r.complexes)(r.shape(2, 3))
    axis = r.pick(0, -1)
    return Case(X=x, hop_length=r.between(1, x.shape[-2 if axis else 1]), axis=axis)
