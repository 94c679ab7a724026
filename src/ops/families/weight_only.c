#include "ops/weight_only.gen.h"

#include "kernels/convert.h"
#include "kernels/linear.h"
#include "kernels/quantize.h"
#include "kernels/real.h"

#include <inttypes.h>

enum { INT8, INT4 };
enum { VOLTA = 70, TURING = 75, ADA = 89 };

static int64_t output_count(const weight_only_linear_args *a) {
    return pt_dim_mul(a->weight->shape.dims[0], a->weight_dtype == INT4 ? 2 : 1);
}

static bool infer_weight_only(pt_call *call, const weight_only_linear_args *a) {
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK) || !pt_expect_rank(call, a->weight, 2, 2))
        return false;
    int64_t inputs = a->weight->shape.dims[1], outputs = output_count(a);
    int64_t groups = a->group_size <= 0 ? 1 : inputs < 0 ? PT_UNKNOWN : (inputs - 1) / a->group_size + 1;
    pt_shape expected = a->out->shape = a->x->shape;
    expected.dims[expected.rank - 1] = inputs;
    a->out->shape.dims[expected.rank - 1] = outputs;
    return pt_expect_shape(call, a->x, expected) && pt_expect_count(call, a->bias, outputs) &&
           pt_expect_count(call, a->weight_scale, pt_dim_mul(groups, outputs));
}

static bool check_packing(pt_call *call, const weight_only_linear_args *a, const pt_packed_weight *packed) {
    if (a->weight->dtype != PT_INT8 || !pt_dtype_is_float(a->weight_scale->dtype))
        return pt_call_fail(call, "weight must be int8, and weight_scale floating");
    if (a->arch != VOLTA && (a->arch < TURING || a->arch > ADA))
        return pt_call_fail(call, "the interpreter lacks the packing for arch %" PRId64, a->arch);
    if (packed->outputs % 8 || (packed->interleaved && packed->inputs % 64))
        return pt_call_fail(call, "a weight of shape %s does not fill its tiles",
                            pt_shape_text(&a->weight->shape).text);
    return true;
}

static bool unpack(pt_call *call, const weight_only_linear_args *a, pt_linear *layer) {
    int64_t inputs = a->weight->shape.dims[1], outputs = output_count(a);
    pt_packed_weight packed = {a->weight->data, a->weight_dtype == INT4 ? 4 : 8, a->arch != VOLTA, inputs, outputs};
    void *weight = pt_call_workspace(call, inputs * outputs, pt_dtype_size(call->dtype));
    if (!weight || !check_packing(call, a, &packed))
        return false;
    for (int64_t output = 0; output < outputs; output++)
        for (int64_t input = 0; input < inputs; input++) {
            int64_t group = a->group_size > 0 ? input / a->group_size : 0;
            double scale = pt_load_double(a->weight_scale->dtype, a->weight_scale->data, group * outputs + output);
            pt_real_put(call->dtype, weight, output * inputs + input, pt_packed_level(&packed, input, output) * scale);
        }
    int64_t rows = pt_shape_span(&a->x->shape, 0, a->x->shape.rank - 1);
    *layer = (pt_linear){call->dtype, rows, inputs, outputs, true, a->x->data, weight, pt_data_of(a->bias)};
    return true;
}

static bool run_weight_only(pt_call *call, const weight_only_linear_args *a) {
    pt_linear layer;
    if (!unpack(call, a, &layer))
        return false;
    pt_linear_forward(&layer, a->out->data);
    return true;
}

static bool run_weight_only_grad(pt_call *call, const weight_only_linear_args *a) {
    pt_linear layer;
    if (!unpack(call, a, &layer))
        return false;
    pt_tensor_zero(a->x_grad);
    pt_linear_backward(&layer, a->out_grad->data, pt_data_of(a->x_grad), NULL, NULL);
    return true;
}
