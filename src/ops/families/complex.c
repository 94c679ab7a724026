#include "ops/complex.gen.h"

#include "kernels/strided.h"
#include "ops/complexes.h"
#include "ops/gradient.h"

static bool run_part(pt_call *call, const part_args *a) {
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_doubles(a->out)[i] = pt_doubles(a->x)[2 * i + a->part];
    return true;
}

static bool run_part_grad(pt_call *call, const part_args *a) {
    pt_tensor_zero(a->x_grad);
    for (int64_t i = 0, count = a->x_grad ? pt_tensor_count(a->x_grad) : 0; i < count; i++)
        pt_doubles(a->x_grad)[2 * i + a->part] = pt_doubles(a->out_grad)[i];
    return true;
}

static bool run_angle(pt_call *call, const part_args *a) {
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_doubles(a->out)[i] =
            call->dtype == PT_COMPLEX128 ? carg(pt_complexes(a->x)[i]) : M_PI * (pt_doubles(a->x)[i] < 0);
    return true;
}

static bool run_angle_grad(pt_call *call, const part_args *a) {
    pt_tensor_zero(a->x_grad);
    for (int64_t i = 0, count = a->x_grad && call->dtype == PT_COMPLEX128 ? pt_tensor_count(a->x) : 0; i < count; i++)
        if (pt_complexes(a->x)[i] != 0)
            pt_complexes(a->x_grad)[i] =
                __builtin_complex(0.0, pt_doubles(a->out_grad)[i]) / conj(pt_complexes(a->x)[i]);
    return true;
}

static bool copy_elements(pt_tensor *out, const pt_tensor *x) {
    memcpy(out->data, x->data, pt_tensor_bytes(x));
    return true;
}

static bool run_conj(pt_call *call, const conj_args *a) {
    if (call->dtype != PT_COMPLEX128)
        return copy_elements(a->out, a->x);
    for (int64_t i = 0, count = pt_tensor_count(a->x); i < count; i++)
        pt_complexes(a->out)[i] = conj(pt_complexes(a->x)[i]);
    return true;
}

static bool infer_complex(pt_call *call, const complex_args *a) {
    return pt_shape_broadcast(&a->out->shape, &a->x->shape, &a->y->shape, call->error);
}

static pt_view view_of_part(const pt_tensor *whole, int part) {
    return (pt_view){.rank = 1, .offset = part, .axes = {{pt_tensor_count(whole), 2}}};
}

static bool run_complex(pt_call *call, const complex_args *a) {
    double *spread = pt_call_workspace(call, pt_tensor_count(a->out), sizeof *spread);
    for (int part = 0; spread && part < 2; part++) {
        const pt_tensor *given = part ? a->y : a->x;
        pt_view from = pt_view_broadcast(&given->shape, &a->out->shape), to = view_of_part(a->out, part);
        pt_view_read(sizeof *spread, spread, given->data, &from);
        pt_view_write(sizeof *spread, a->out->data, &to, spread);
    }
    return spread;
}

static bool run_complex_grad(pt_call *call, const complex_args *a) {
    double *spread = pt_call_workspace(call, pt_tensor_count(a->out_grad), sizeof *spread);
    pt_shape shape;
    if (!spread || !pt_shape_broadcast(&shape, &a->x->shape, &a->y->shape, call->error))
        return false;
    for (int part = 0; part < 2; part++) {
        pt_tensor *grad = part ? a->y_grad : a->x_grad;
        if (!grad)
            continue;
        pt_view from = view_of_part(a->out_grad, part), to = pt_view_broadcast(&grad->shape, &shape);
        pt_view_read(sizeof *spread, spread, a->out_grad->data, &from);
        pt_tensor_zero(grad);
        pt_view_add(grad->data, &to, spread);
    }
    return true;
}

static bool infer_as_complex(pt_call *call, const as_complex_args *a) {
    if (!pt_expect_rank(call, a->x, 1, PT_MAX_RANK))
        return false;
    pt_shape pairs = a->out->shape = a->x->shape;
    pairs.dims[--a->out->shape.rank] = 2;
    return pt_expect_shape(call, a->x, pairs);
}

static bool run_as_complex(pt_call *call, const as_complex_args *a) {
    return copy_elements(a->out, a->x);
}

static bool infer_as_real(pt_call *call, const as_real_args *a) {
    a->out->shape = a->x->shape;
    return pt_shape_insert(&a->out->shape, a->x->shape.rank, 2, call->error);
}

static bool run_as_real(pt_call *call, const as_real_args *a) {
    return copy_elements(a->out, a->x);
}

static bool apply_to_gradient(pt_gradient *gradient, const pt_op_def *def) {
    pt_var *x_grad = pt_input_grad(gradient, "X", 0);
    if (x_grad)
        pt_build(gradient->builder, def,
                 (pt_arg[]){PT_IN("X", pt_output_grad(gradient, "Out", 0)), PT_OUT("Out", x_grad)}, 2);
    return !gradient->builder->failed;
}

static bool conj_back(pt_gradient *gradient, const conj_args *a) {
    return apply_to_gradient(gradient, PT_DEF(conj));
}

static bool as_complex_back(pt_gradient *gradient, const as_complex_args *a) {
    return apply_to_gradient(gradient, PT_DEF(as_real));
}

static bool as_real_back(pt_gradient *gradient, const as_real_args *a) {
    return apply_to_gradient(gradient, PT_DEF(as_complex));
}
