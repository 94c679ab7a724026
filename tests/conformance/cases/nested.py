import numpy as np
from case import Array, Case, Draw, Ragged, cases, offsets


def components(r: Draw, dtype: str | None = None) -> tuple[list[Array], int]:
    """Some components, now and then an empty one, and their ragged rank."""
    ragged_rank, row, dtype = r.between(1, 2), r.dims(r.between(0, 1), 2, 2), dtype or r.dtype()
    shapes = [[*r.dims(ragged_rank, 0 if r.flag(0.2) else 1, 3), *row] for _ in range(r.between(1, 3))]
    return [r.numbers(shape, dtype) for shape in shapes], ragged_rank


def nested(parts: list[Array], ragged_rank: int) -> Ragged:
    rows = [part.reshape(int(np.prod(part.shape[:ragged_rank])), *part.shape[ragged_rank:]) for part in parts]
    sizes = [list(part.shape[:ragged_rank]) for part in parts]
    return Ragged(np.concatenate(rows), [offsets([len(each) for each in rows])], sizes)


def padded(parts: list[Array], value: int, margin: Array | int = 0) -> Array:
    largest = np.max([part.shape for part in parts], axis=0) + margin
    return np.stack(
        [np.pad(part, [(0, more) for more in largest - part.shape], constant_values=value) for part in parts]
    )


@cases("nested_from_list", "nested_view_list")
def from_list(r: Draw) -> Case:
    parts, rank = components(r)
    case = Case(X=parts, ragged_rank=rank).expect(Out=nested(parts, rank))
    return case.no_differences("a copy stops the gradient") if r.op == "nested_from_list" else case


@cases("nested_unbind")
def unbind(r: Draw) -> Case:
    parts, rank = components(r)
    return Case(X=nested(parts, rank), ragged_rank=rank).expect(Out=parts)


@cases("nested_values")
def values(r: Draw) -> Case:
    x = nested(*components(r))
    return Case(X=x).expect(Out=x.values)


@cases("nested_sizes")
def sizes(r: Draw) -> Case:
    parts, rank = components(r)
    return Case(X=nested(parts, rank), ragged_rank=rank).expect(Out=np.array([part.shape[:rank] for part in parts]))


@cases("nested_size")
def size(r: Draw) -> Case:
    parts = [r.floats([length, 2, 3]) for length in r.dims(r.between(1, 3), 1, 2)]
    dim, expected = r.pick((0, len(parts)), (2, 2), (3, 3), (-1, 3))
    return Case(X=nested(parts, r.between(1, 3)), dim=dim).expect(Out=expected)


@cases("nested_to_padded")
def to_padded(r: Draw) -> Case:
    parts, rank = components(r)
    x = nested(parts, rank)
    x.sizes = r.maybe(x.sizes) if rank == 1 else x.sizes
    return Case(X=x, ragged_rank=rank, pad_value=-7).expect(Out=padded(parts, -7))


@cases("nested_from_padded")
def from_padded(r: Draw) -> Case:
    parts, rank = components(r)
    out, margin = nested(parts, rank), (np.arange(parts[0].ndim) < rank) * r.between(0, 1)
    return Case(X=padded(parts, 5, margin), Sizes=np.array(out.sizes), ragged_rank=rank).expect(Out=out)
