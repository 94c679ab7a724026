import paddle
from case import Case, Draw, cases


@cases("weight_only_linear")
def packed_by_paddle(r: Draw) -> Case:
    kind, largest, arch = r.pick(("int8", 127, 80), ("int8", 127, 70), ("int4", 7, 80))
    levels = r.ints([64, 16], -largest, largest, "float16")
    levels[0] = largest  # so that Paddle's own scale is 1, and it packs these very levels
    with paddle.base.dygraph.guard():
        weight = paddle.nn.quant.weight_quantize(paddle.to_tensor(levels), f"weight_only_{kind}", arch)[0].numpy()
    x, scale, bias = r.floats([1, 64]), r.floats([16], 0.01, 0.1), r.floats([16])
    case = Case(x=x, weight=weight, bias=bias, weight_scale=scale, weight_dtype=kind, arch=arch)
    return case.expect(out=x @ (levels * scale) + bias).no_grad("bias", "weight_scale")
