import numpy as np
from case import Case, Draw, Outputs, cases, covered_by, values_of

covered_by("tests/ops/test_image_ops.c", "einsum_grad")


def operands_for(r: Draw, equation: str) -> Case:
    sizes = {label: r.dims(1, 2, 3) for label in "bijkl"} | {".": r.dims(r.between(1, 2), 1, 2)}
    terms = equation.replace("...", ".").split("->")[0].split(",")
    operands = [r.floats([size for label in term for size in sizes[label]]) for term in terms]
    scratch = Outputs(len(terms))
    return Case(Operands=operands, equation=equation, InnerCache=scratch, XShape=scratch).unchecked(
        "InnerCache", "XShape"
    )


@cases("einsum")
def einsum(r: Draw) -> Case:
    products = ("bij,bjk->bik", "bik,bjk->bij", "i,j->ij", "i,i->", "ijk,kl->li", "...ij,...jk->...ik", "ij,ij->ji")
    return operands_for(r, r.pick(*products, "ijk->ki", "ij->"))


@cases("einsum")
def einsum_beyond_paddles_op(r: Draw) -> Case:
    case = operands_for(r, r.pick("ij,jk,kl->il", "kj,ji", "...ij,j", "ii", "iij->ij", "iij,jk->ik", "bi,bj,bij->b"))
    return case.expect(Out=np.einsum(case.attrs["equation"], *map(values_of, case.inputs["Operands"])))


@cases("multi_dot")
def multi_dot(r: Draw) -> Case:
    sizes = r.dims(r.between(3, 5), 1, 3)
    shapes = [sizes[index : index + 2] for index in range(len(sizes) - 1)]
    shapes[0], shapes[-1] = shapes[0][r.between(0, 1) :], shapes[-1][: r.between(1, 2)]
    return Case(X=[r.floats(shape) for shape in shapes])


@cases("bilinear_tensor_product")
def bilinear(r: Draw) -> Case:
    batch, left, right, forms = r.dims(4, 1, 3)
    case = Case(X=r.floats([batch, left]), Y=r.floats([batch, right]), Weight=r.floats([forms, left, right]))
    return case.add(Bias=r.maybe(r.floats([1, forms])))
