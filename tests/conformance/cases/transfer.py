from case import Case, Draw, cases, covered_by

REDUCTIONS = [f"c_{kind}_{op}" for kind in ("allreduce", "reduce") for op in ("sum", "max", "min", "prod")]

covered_by("tests/interp/test_control.c", "c_sync_comm_stream", "c_wait_comm", "c_wait_compute")


@cases("memcpy", "memcpy_d2h", "memcpy_h2d")
def device_copy(r: Draw) -> Case:
    x = r.floats(r.shape())
    return Case(X=x, dst_place_type=0).expect(Out=x)


@cases("share_data")
def share_data(r: Draw) -> Case:
    return Case(X=r.floats(r.shape())).no_paddle_grad("Paddle has none")


@cases("print")
def printing(r: Draw) -> Case:
    x = r.floats(r.shape())
    return Case(In=x, first_n=0, message="", summarize=1).expect(Out=x)


@cases(*REDUCTIONS, "mp_allreduce_sum", "c_broadcast", "c_allgather", "c_reducescatter", "c_identity", "barrier")
@cases("c_sync_calc_stream", "depend", "merge_selected_rows", "get_tensor_from_selected_rows")
def on_one_dense_rank(r: Draw) -> Case:
    x = r.floats(r.shape(1))
    return Case(X=x, nranks=1 if r.op == "c_allgather" else None).expect(Out=x).no_grad()
