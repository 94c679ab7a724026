import numpy as np
from case import Case, Draw, cases
from cases.conv import image, layout, sliding


def axes_of(r: Draw) -> int:
    return 3 if "3d" in r.op else 2


@cases("pool2d", "pool3d")
def pool(r: Draw) -> Case:
    axes, last = axes_of(r), r.flag(0.3)
    case = Case(X=image(r, r.between(1, 2), r.dims(axes, 3, 7 - axes), last), data_format=layout(axes, last))
    case.add(pooling_type=r.pick("max", "avg"), ksize=r.dims(axes, 2, 3), exclusive=r.flag(), **sliding(r, axes))
    # For a maximum, Paddle's kernel takes only the size of the result from `adaptive`.
    adaptive: dict[str, object] = {"adaptive": True, "pooling_type": "avg"}
    attrs: dict[str, object] = r.pick(
        {}, {}, adaptive, {"global_pooling": True}, {"ceil_mode": True, "ksize": [3] * axes}
    )
    return case.add(**attrs)


@cases("lp_pool2d")
def pool_norms(r: Draw) -> Case:
    """Only Paddle 3 has it. There through_pir.py runs these cases."""
    x, last, rounds_up = r.floats([1, 2, *r.dims(2, 3, 4)], 0.2, 2), r.flag(), r.flag()
    order, taps, strides, paddings = r.pick(1.0, 2.0, 2.5, np.inf), r.dims(2, 2, 3), r.dims(2, 1, 2), r.dims(2, 0, 1)
    if rounds_up:
        taps = [3, 3]
    sides = [(size, size + rounds_up * (stride - 1)) for size, stride in zip(paddings, strides, strict=True)]
    windows = np.lib.stride_tricks.sliding_window_view(np.pad(x, [(0, 0), (0, 0), *sides]), taps, (2, 3))
    windows = windows[:, :, :: strides[0], :: strides[1]]
    out = np.linalg.norm(windows.reshape(*windows.shape[:4], -1), order, -1)
    if last:
        x, out = np.moveaxis(x, 1, -1), np.moveaxis(out, 1, -1)
    case = Case(x=x, norm_type=order, kernel_size=taps, strides=strides, paddings=paddings, ceil_mode=rounds_up)
    return case.add(data_format=layout(2, last)).expect(out=out)


@cases("max_pool2d_with_index", "max_pool3d_with_index")
def pool_with_index(r: Draw) -> Case:
    axes = axes_of(r)
    case = Case(X=image(r, r.between(1, 2), r.dims(axes, 3, 7 - axes)), ksize=r.dims(axes, 2, 3))
    attrs = r.pick({}, {}, {"adaptive": True}, {"global_pooling": True})
    return case.add(strides=r.dims(axes, 1, 2), paddings=r.dims(axes, 0, 1), **attrs)


@cases("unpool", "unpool3d")
def unpool(r: Draw) -> Case:
    axes = axes_of(r)
    x = image(r, 2, r.dims(axes, 1, 2))
    sizes = [2 * size + r.between(0, 1) for size in x.shape[2:]]
    indices = [r.permutation(int(np.prod(sizes)))[: x[0, 0].size] for _ in range(2 * len(x))]
    case = Case(X=x, Indices=np.array(indices, "int32").reshape(x.shape), ksize=[2] * axes, strides=[2] * axes)
    return case.add(output_size=sizes, unpooling_type="max" if axes == 2 else None)
