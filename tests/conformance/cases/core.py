from case import DTYPE_CODES, Case, Draw, cases, covered_by

TYPES = ("bool", "int32", "int64", "float32", "float64")

covered_by("tests/ops/test_ops.c", "feed", "fetch")


@cases("cast")
def cast(r: Draw) -> Case:
    source, target = r.pick(*TYPES), r.pick(*TYPES, "float16", "int16")
    case = Case(X=r.numbers(r.shape(), source), in_dtype=DTYPE_CODES[source], out_dtype=DTYPE_CODES[target])
    return case if "float" in target else case.no_grad()


@cases("assign")
def assign(r: Draw) -> Case:
    return Case(X=r.pick(r.numbers(r.shape()), r.ragged([2])))


@cases("scale")
def scale(r: Draw) -> Case:
    factor = r.operand("scale", r.real(), "ScaleTensor", dtype="float32")
    x = r.pick(r.floats(r.shape()), r.ragged([2]))
    return Case(X=x, bias=r.real(), bias_after_scale=r.flag(), **factor)


@cases("scale")
def scale_integers(r: Draw) -> Case:
    return Case(X=r.ints(r.shape()), scale=r.real(-4, 4), bias=r.real(-4, 4), bias_after_scale=r.flag())


@cases("fill_constant")
def fill_constant(r: Draw) -> Case:
    dtype = r.pick(*TYPES)
    ways = {"value": r.real(), "str_value": str(r.between(-9, 9)), "ValueTensor": r.numbers([1], dtype)}
    value = dict([r.pick(*ways.items())])
    return Case(dtype=DTYPE_CODES[dtype], **value, **r.operand("shape", r.shape(), "ShapeTensor", "ShapeTensorList"))


@cases("assign_value")
def assign_value(r: Draw) -> Case:
    shape, dtype = r.shape(1), r.pick("bool", "int32", "int64", "float32")
    values = r.numbers(shape, dtype).astype("int32" if dtype == "bool" else dtype).ravel().tolist()
    return Case(shape=shape, dtype=DTYPE_CODES[dtype], **{dtype.replace("float", "fp") + "_values": values})


@cases("scale")
def scale_complex_numbers(r: Draw) -> Case:
    return Case(X=r.complexes([3]), scale=r.real(), bias=r.real(), bias_after_scale=r.flag())


@cases("cast")
def cast_complex_numbers(r: Draw) -> Case:
    x, other = r.pick((r.complexes([3]), "float32"), (r.floats([3]), "complex64"))
    return Case(X=x, in_dtype=DTYPE_CODES[x.dtype.name], out_dtype=DTYPE_CODES[other]).no_grad()


@cases("fill_constant")
def fill_complex_numbers(r: Draw) -> Case:
    return Case(shape=[3], value=r.real(), dtype=DTYPE_CODES["complex64"])
