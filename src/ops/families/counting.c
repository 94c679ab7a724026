#include "ops/counting.gen.h"

#include "kernels/convert.h"

#include <inttypes.h>

static bool infer_bincount(pt_call *call, const bincount_args *a) {
    a->out->dtype = !a->weights ? PT_INT64 : a->weights->dtype == PT_FP32 ? PT_FP32 : PT_FP64;
    a->out->shape = PT_SHAPE(PT_UNKNOWN);
    if (a->minlength < 0)
        return pt_call_fail(call, "minlength is %" PRId64, a->minlength);
    if (call->running && a->weights && !pt_dtype_is_real(a->weights->dtype))
        return pt_call_fail(call, "the weights must have a real type");
    return pt_expect_rank(call, a->x, 1, 1) && pt_expect_shape(call, a->weights, a->x->shape);
}

static bool run_bincount(pt_call *call, const bincount_args *a) {
    const int64_t *ids = a->x->data;
    int64_t count = pt_tensor_count(a->x), bins = a->minlength;
    for (int64_t i = 0; i < count; i++) {
        if (ids[i] < 0)
            return pt_call_fail(call, "element %" PRId64 " is negative", i);
        bins = PT_MAX(bins, pt_dim_add(ids[i], 1));
    }
    a->out->dtype = PT_FP64; /* converted afterwards, as any result is */
    if (!pt_call_allocate(call, a->out, PT_SHAPE(bins)))
        return false;
    pt_tensor_zero(a->out);
    for (int64_t i = 0; i < count; i++)
        pt_doubles(a->out)[ids[i]] += a->weights ? pt_load_double(a->weights->dtype, a->weights->data, i) : 1;
    return true;
}

static bool infer_tree(pt_call *call, const gather_tree_args *a) {
    a->out->shape = a->ids->shape;
    return pt_expect_rank(call, a->ids, 3, 3) && pt_expect_shape(call, a->parents, a->ids->shape);
}

static bool run_tree(pt_call *call, const gather_tree_args *a) {
    const int64_t *ids = a->ids->data, *parents = a->parents->data, *sizes = a->ids->shape.dims;
    int64_t beams = sizes[2], width = sizes[0] ? sizes[1] * beams : 0;
    for (int64_t end = 0; end < width; end++) {
        for (int64_t step = sizes[0] - 1, beam = end % beams; step >= 0; step--) {
            if (beam < 0 || beam >= beams)
                return pt_call_fail(call, "the parent %" PRId64 " is outside [0, %" PRId64 ")", beam, beams);
            int64_t from = step * width + end / beams * beams + beam;
            ((int64_t *)a->out->data)[step * width + end] = ids[from];
            beam = parents[from];
        }
    }
    return true;
}

static bool run_shard(pt_call *call, const shard_index_args *a) {
    if (a->index_num < 1 || a->shard_id < 0 || a->shard_id >= a->nshards)
        return pt_call_fail(call, "%" PRId64 " ids have no shard %" PRId64 " of %" PRId64, a->index_num, a->shard_id,
                            a->nshards);
    const int64_t *ids = a->x->data, size = 1 + (a->index_num - 1) / a->nshards;
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++) {
        if (ids[i] < 0 || ids[i] >= a->index_num)
            return pt_call_fail(call, "the id %" PRId64 " is outside [0, %" PRId64 ")", ids[i], a->index_num);
        ((int64_t *)a->out->data)[i] = ids[i] / size == a->shard_id ? ids[i] % size : a->ignore_value;
    }
    return true;
}
