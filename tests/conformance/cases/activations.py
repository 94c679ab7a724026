"""Activation functions."""

from case import Case, Draw, cases

# For each op, the range of each of its attributes.
ATTRIBUTES: dict[str, dict[str, tuple[float, float]]] = {
    **{
        op: {}
        for op in ["relu", "relu6", "sigmoid", "silu", "swish", "logsigmoid", "hard_swish", "tanh_shrink", "softsign"]
    },
    "brelu": {"t_min": (-3, 0), "t_max": (1, 4)},
    "leaky_relu": {"alpha": (-1, 2)},
    "thresholded_relu": {"threshold": (-1, 2)},
    "elu": {"alpha": (-1, 2)},
    "celu": {"alpha": (0.5, 2)},
    "selu": {"scale": (1.1, 2), "alpha": (0.5, 2)},
    "hard_sigmoid": {"slope": (0.1, 0.3), "offset": (0.3, 0.7)},
    "hard_shrink": {"threshold": (0, 3)},
    "softshrink": {"lambda": (0, 3)},
    "softplus": {"beta": (1, 1), "threshold": (2, 9)},
    "soft_relu": {"threshold": (7, 9)},
    "mish": {"threshold": (15, 20)},
    "stanh": {"scale_a": (0.2, 0.5), "scale_b": (1, 2)},
}


@cases(*ATTRIBUTES)
def activation(r: Draw) -> Case:
    attributes = {name: r.real(*bounds) for name, bounds in ATTRIBUTES[r.op].items()}
    return Case(X=r.floats([6, *r.shape(0, 1)], -7, 7), **attributes)


@cases("softplus")
def steep_softplus(r: Draw) -> Case:
    return Case(X=r.floats([8]), beta=r.real(0.5, 4))


@cases("gelu")
def gelu(r: Draw) -> Case:
    return Case(X=r.floats([6, *r.shape(0, 2)], -5, 5), approximate=r.flag())


@cases("prelu")
def prelu(r: Draw) -> Case:
    shape, mode, layout = r.shape(2), r.pick("all", "channel", "element"), r.pick("NCHW", "NHWC")
    slopes = {"all": [1], "channel": [shape[1 if layout == "NCHW" else -1]], "element": [1, *shape[1:]]}[mode]
    return Case(X=r.floats(shape), Alpha=r.floats(slopes), mode=mode, data_format=layout)


@cases("rrelu")
def rrelu_inference(r: Draw) -> Case:
    return Case(X=r.floats(r.shape()), lower=r.real(0, 0.3), upper=r.real(0.4, 1), is_test=True).no_grad("Noise")


@cases("rrelu")
def rrelu_training(r: Draw) -> Case:
    case = Case(X=r.floats([200], -2, -1), lower=0.2, upper=0.8).no_grad()
    return case.random("Noise", mean=0.5, std=0.6 / 12**0.5, low=0.2, high=0.8)


@cases("maxout")
def maxout(r: Draw) -> Case:
    shape, axis, groups = r.dims(4, 1, 2), r.pick(1, 3, -1), r.between(2, 3)
    shape[axis] *= groups
    return Case(X=r.floats(shape), groups=groups, axis=axis)
