from case import Case, Draw, Outputs, Shape, cases


def resized(shape: Shape, axis: int, size: int) -> Shape:
    return [size if each == axis % len(shape) else old for each, old in enumerate(shape)]


@cases("concat")
def concat(r: Draw) -> Case:
    shape, dtype = r.shape(1, 3), r.dtype()
    axis = r.axis(len(shape))
    parts = [r.numbers(resized(shape, axis, size), dtype) for size in r.dims(r.between(1, 3), 1, 3)]
    return Case(X=parts, **r.operand("axis", axis, "AxisTensor"))


@cases("concat")
def concat_empty(r: Draw) -> Case:
    return Case(X=[r.floats([0, 3]), r.floats([2, 3]), r.floats([0, 3])], axis=0).no_grad()


@cases("concat")
def concat_nested_rows(r: Draw) -> Case:
    levels = r.between(1, 2)
    return Case(X=[r.ragged([2], r.lod(levels)) for _ in range(2)], axis=0)


@cases("concat")
def concat_nested_columns(r: Draw) -> Case:
    lod = r.lod()
    return Case(X=[r.ragged([2], lod), r.ragged([1], lod)], axis=1)


@cases("stack")
def stack(r: Draw) -> Case:
    shape, dtype = r.shape(0, 3), r.dtype()
    return Case(X=[r.numbers(shape, dtype) for _ in range(r.between(1, 3))], axis=r.axis(len(shape) + 1))


@cases("split")
def split_evenly(r: Draw) -> Case:
    shape, count = r.shape(1, 3), r.between(1, 3)
    axis = r.between(0, len(shape) - 1)
    x = r.numbers(resized(shape, axis, count * r.between(1, 2)))
    return Case(X=x, num=count, Out=Outputs(count), **r.operand("axis", axis, "AxisTensor"))


@cases("split")
def split_sections(r: Draw) -> Case:
    shape, sections = r.shape(1, 3), r.dims(r.between(2, 3), 1, 3)
    axis = r.between(0, len(shape) - 1)
    case = Case(X=r.numbers(resized(shape, axis, sum(sections))), axis=axis, Out=Outputs(len(sections)))
    if r.flag():
        sections[r.axis(len(sections))] = -1
    return case.add(**{"sections": sections, **r.operand("sections", sections, tensors="SectionsTensorList")})


@cases("split")
def split_from_the_end(r: Draw) -> Case:
    """Paddle's Python resolves a negative axis, and its kernel does not."""
    x = r.floats([2, 3])
    return Case(X=x, axis=-1, sections=[1, 2], Out=Outputs(2)).expect(Out=[x[:, :1], x[:, 1:]])


@cases("unstack", "unbind")
def unstack(r: Draw) -> Case:
    x = r.numbers(r.shape(1, 3))
    axis = r.axis(x.ndim)
    count = x.shape[axis]
    if r.op == "unbind":
        return Case(X=x, axis=axis, Out=Outputs(count))
    return Case(X=x, axis=axis, num=count, Y=Outputs(count))
