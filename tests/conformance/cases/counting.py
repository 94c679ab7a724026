from case import Case, Draw, cases


@cases("bincount")
def bincount(r: Draw) -> Case:
    x = r.indices([r.between(1, 8)], 5)
    return Case(X=x, Weights=r.maybe(r.numbers(x.shape)), minlength=r.between(0, 7)).no_grad()


@cases("gather_tree")
def beams(r: Draw) -> Case:
    ids = r.indices(r.dims(3, 2, 3), 9)
    return Case(Ids=ids, Parents=r.ints(ids.shape, 0, ids.shape[2] - 1, ids.dtype.name))


@cases("shard_index")
def shard(r: Draw) -> Case:
    return Case(X=r.indices([6, 1], 10), index_num=10, nshards=3, shard_id=r.between(0, 2), ignore_value=r.pick(-1, 9))
