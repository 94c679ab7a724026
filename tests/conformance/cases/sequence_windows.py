from case import Case, Draw, cases


@cases("sequence_conv")
def conv(r: Draw) -> Case:
    length = r.between(1, 3)
    start = r.between(1 - length, 1)
    case = Case(X=r.ragged([2]), Filter=r.floats([length * 2, 2]), contextLength=length, contextStart=start)
    return case.no_paddle_grad("a sequence that ends before its window gets stale rows") if start > 0 else case


@cases("sequence_conv")
def conv_with_padding(r: Draw) -> Case:
    x, start = r.ragged([2]), r.between(-2, 0)
    case = Case(X=x, Filter=r.floats([6, 2]), PaddingData=r.floats([2, 2]))
    return case.add(contextLength=3, contextStart=start, paddingTrainable=True)


@cases("row_conv")
def row_conv(r: Draw) -> Case:
    return Case(X=r.pick(r.ragged([2]), r.floats([2, 3, 2])), Filter=r.floats([r.between(1, 3), 2]))


@cases("im2sequence")
def patches(r: Draw) -> Case:
    x = r.floats([*r.dims(2, 1, 2), *r.dims(2, 2, 3)])
    return Case(X=x, kernels=r.dims(2, 1, 2), strides=r.dims(2, 1, 2), paddings=r.dims(4, 0, 1))
