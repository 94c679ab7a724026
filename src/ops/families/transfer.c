#include "ops/transfer.gen.h"

#include <inttypes.h>

static bool run_transfer(pt_call *call, const transfer_args *a) {
    if (a->out)
        pt_tensor_share(a->out, a->x);
    return true;
}

static bool transfer_back(pt_gradient *gradient, const transfer_args *a) {
    PT_BUILD(gradient->builder, assign, PT_IN("X", pt_output_grad(gradient, "Out", 0)),
             PT_OUT("Out", pt_input_grad(gradient, gradient->op->def->inputs.at[0].name, 0)));
    return !gradient->builder->failed;
}

static bool run_on_one_rank(pt_call *call, const transfer_args *a) {
    if (a->nranks > 1 || a->root != 0)
        return pt_call_fail(call, "it needs other ranks, and the interpreter is the only one");
    return run_transfer(call, a);
}

static bool expect_rows(pt_call *call, const transfer_args *a) {
    a->out->shape = a->x->shape;
    return a->nranks > 0 ? pt_expect_rank(call, a->x, 1, PT_MAX_RANK)
                         : pt_call_fail(call, "nranks is %" PRId64 ", but must be positive", a->nranks);
}

static bool infer_gather(pt_call *call, const transfer_args *a) {
    if (!expect_rows(call, a))
        return false;
    a->out->shape.dims[0] = pt_dim_mul(a->x->shape.dims[0], a->nranks);
    return true;
}

static bool infer_scatter(pt_call *call, const transfer_args *a) {
    if (!expect_rows(call, a))
        return false;
    int64_t rows = a->x->shape.dims[0];
    if (rows > 0 && rows % a->nranks)
        return pt_call_fail(call, "%" PRId64 " rows do not divide between %" PRId64 " ranks", rows, a->nranks);
    a->out->shape.dims[0] = rows < 0 ? rows : rows / a->nranks;
    return true;
}

static bool run_wait(pt_call *call, const wait_args *a) {
    return true;
}
