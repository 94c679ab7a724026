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
