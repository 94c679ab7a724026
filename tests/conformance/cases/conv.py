from typing import Any

import numpy as np
from case import Array, Case, Draw, cases


def layout(axes: int, channels_last: bool) -> str:
    plane = "DHW"[-axes:]
    return f"N{plane}C" if channels_last else f"NC{plane}"


def image(r: Draw, channels: int, sizes: list[int], channels_last: bool = False) -> Array:
    batch = r.between(1, 2)
    return r.floats([batch, *sizes, channels] if channels_last else [batch, channels, *sizes])


def sliding(r: Draw, axes: int) -> dict[str, Any]:
    return {
        "strides": r.dims(axes, 1, 2),
        "paddings": r.dims(r.pick(axes, 2 * axes), 0, 1),
        "padding_algorithm": r.pick("EXPLICIT", "EXPLICIT", "SAME", "VALID"),
    }


@cases("conv2d", "depthwise_conv2d", "conv3d")
def convolution(r: Draw) -> Case:
    axes, last, groups = 3 if "3d" in r.op else 2, r.flag(0.3), r.between(1, 2)
    channels, taps = 1 if "depthwise" in r.op else r.between(1, 2), r.dims(axes, 1, 5 - axes)
    dilations = [r.pick(1, 1, 2) for _ in taps]
    sizes = [(count - 1) * step + r.between(1, 5 - axes) for count, step in zip(taps, dilations, strict=True)]
    case = Case(Input=image(r, groups * channels, sizes, last), groups=groups, data_format=layout(axes, last))
    return case.add(
        Filter=r.floats([groups * r.between(1, 2), channels, *taps]), dilations=dilations, **sliding(r, axes)
    )


@cases("conv2d")
def fused_convolution(r: Draw) -> Case:
    """Paddle's Executor drops the bias, which its predictor adds."""
    x, weights, bias = r.floats([1, 2, 2, 3]), r.floats([3, 2, 1, 1]), r.floats([3])
    out = np.maximum(np.einsum("nchw,fc->nfhw", x, weights[:, :, 0, 0]) + bias[:, None, None], 0)
    return Case(Input=x, Filter=weights, Bias=bias, fuse_activation="relu").expect(Output=out).no_grad()


@cases("conv2d_transpose", "depthwise_conv2d_transpose", "conv3d_transpose")
def transposed_convolution(r: Draw) -> Case:
    axes, last, groups = 3 if "3d" in r.op else 2, r.flag(0.3), r.between(1, 2)
    channels, features = [1, 1] if "depthwise" in r.op else r.dims(2, 1, 4 - axes)
    sizes, taps, dilations, attrs = (
        r.dims(axes, 2, 5 - axes),
        r.dims(axes, 2, 5 - axes),
        r.dims(axes, 1, 2),
        sliding(r, axes),
    )
    if r.flag():
        attrs |= {"padding_algorithm": "VALID"}
        extra = np.array([r.between(0, stride - 1) for stride in attrs["strides"]])
        least = (np.array(sizes) - 1) * attrs["strides"] + (np.array(taps) - 1) * dilations + 1
        attrs |= r.pick({"output_padding": extra.tolist()}, {"output_size": (least + extra).tolist()})
    case = Case(Input=image(r, groups * channels, sizes, last), Filter=r.floats([groups * channels, features, *taps]))
    if attrs["padding_algorithm"] == "SAME" and max(dilations) > 1:
        case.no_paddle_grad("it differs from its own forward pass, which drops the dilation")
    # Paddle spells the layouts of conv3d_transpose with four letters.
    return case.add(groups=groups, dilations=dilations, data_format=layout(2, last), **attrs)
