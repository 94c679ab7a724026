/* Every kernel copies its state to the outputs and then updates those in place, element by element, in doubles. */
#include "ops/optimizer.gen.h"

#include "base/text.h"
#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "kernels/real.h"

enum { ELEMENT_COST = 8 };

typedef struct update {
    const optimizer_args *a;
    pt_dtype dtype;    /* of all its tensors */
    pt_tensor *weight; /* the master if there is one */
    double rate, decay;
    double mean_factor, square_factor; /* they make up for moments that started from zero */
} update;

PT_INLINE double get(const update *u, const pt_tensor *tensor, int64_t i) {
    return pt_real_get(u->dtype, tensor->data, i);
}

PT_INLINE double put(const update *u, pt_tensor *tensor, int64_t i, double value) {
    pt_real_put(u->dtype, tensor->data, i, value);
    return value;
}

PT_INLINE double move_average(const update *u, pt_tensor *average, int64_t i, double keep, double sample) {
    return put(u, average, i, keep * get(u, average, i) + (1 - keep) * sample);
}

/* The input NAME of the output NAMEOut. */
static const pt_tensor *previous_value(pt_call *call, const pt_operand *output) {
    const char *name = output->slot->name;
    return pt_call_input(call, pt_string(call->scratch, name, strlen(name) - strlen("Out")));
}

static bool is_single(const optimizer_args *a, const pt_tensor *input) {
    return input == a->learning_rate || input == a->beta1_pow || input == a->beta2_pow || input == a->skip_update;
}

static bool infer_update(pt_call *call, const optimizer_args *a) {
    PT_EACH(input, call->inputs)
        if (input->slot && !input->slot->overridden &&
            !pt_expect_count(call, input->value, is_single(a, input->value) ? 1 : pt_tensor_count(a->param)))
            return false;
    PT_EACH(output, call->outputs) {
        const pt_tensor *previous = previous_value(call, output);
        output->value->shape = previous ? previous->shape : a->param->shape;
    }
    if (a->multi_precision && a->master_param && !a->master_param_out)
        return pt_call_fail(call, "output MasterParamOut is missing");
    return !a->centered || (a->mean_grad && a->mean_grad_out) || pt_call_fail(call, "centered needs MeanGrad");
}

static bool is_skipped(const optimizer_args *a) {
    return a->skip_update && pt_load_integer(a->skip_update->dtype, a->skip_update->data, 0);
}

static update begin_update(pt_call *call, const optimizer_args *a) {
    PT_EACH(output, call->outputs) {
        const pt_tensor *previous = previous_value(call, output);
        if (previous)
            memcpy(output->value->data, previous->data, pt_tensor_bytes(previous));
        else
            pt_tensor_zero(output->value);
    }
    bool has_master = a->multi_precision && a->master_param;
    update u = {.a = a, .dtype = call->dtype, .weight = has_master ? a->master_param_out : a->param_out};
    u.rate = get(&u, a->learning_rate, 0);
    u.mean_factor = a->beta1_pow ? 1 / (1 - get(&u, a->beta1_pow, 0)) : 1;
    u.square_factor = a->beta2_pow ? 1 / (1 - get(&u, a->beta2_pow, 0)) : 1;
    return u;
}

static bool finish_update(update *u, pt_loop_part *const parts[PT_ISA_COUNT]) {
    pt_parallel_for(pt_tensor_count(u->weight), ELEMENT_COST, parts[pt_best_isa()], u);
    if (u->weight != u->a->param_out)
        memcpy(u->a->param_out->data, u->weight->data, pt_tensor_bytes(u->weight));
    return true;
}

/* Defines the loops `name` over the function that follows, which gives how far to lower one element of the weight. */
#define STEP(name)                                                                                                 \
    PT_INLINE double name##_step(const update *u, const optimizer_args *a, int64_t i, double weight, double grad); \
    PT_INLINE void name##_in(pt_dtype dtype, update u, int64_t first, int64_t end) {                               \
        const optimizer_args a = *u.a;                                                                             \
        u.dtype = dtype;                                                                                           \
        PT_SIMD for (int64_t i = first; i < end; i++) {                                                            \
            double weight = get(&u, u.weight, i);                                                                  \
            put(&u, u.weight, i, weight - name##_step(&u, &a, i, weight, get(&u, a.grad, i)));                     \
        }                                                                                                          \
    }                                                                                                              \
    PT_VECTORIZED(name, (void *context, int64_t first, int64_t end, int worker), (context, first, end, worker)) {  \
        const update *u = context;                                                                                 \
        if (u->dtype == PT_FP32)                                                                                   \
            name##_in(PT_FP32, *u, first, end);                                                                    \
        else                                                                                                       \
            name##_in(PT_FP64, *u, first, end);                                                                    \
    }                                                                                                              \
    PT_INLINE double name##_step(const update *u, const optimizer_args *a, int64_t i, double weight, double grad)

static bool run_steps(pt_call *call, const optimizer_args *a, pt_loop_part *const parts[PT_ISA_COUNT]) {
    update u = begin_update(call, a);
    return finish_update(&u, parts);
}

STEP(sgd) {
    return u->rate * grad;
}

static bool run_sgd(pt_call *call, const optimizer_args *a) {
    return run_steps(call, a, sgd);
}

PT_INLINE double with_decay(const update *u, const optimizer_args *a, double weight, double grad) {
    return grad * a->rescale_grad + u->decay * weight;
}

PT_INLINE double accelerate(const update *u, const optimizer_args *a, int64_t i, double force) {
    return put(u, a->velocity_out, i, a->mu * get(u, a->velocity_out, i) + force);
}

STEP(momentum) {
    return u->rate * accelerate(u, a, i, with_decay(u, a, weight, grad));
}

/* A loop of its own, since one that tests a flag is not vectorised. */
STEP(nesterov) {
    double force = with_decay(u, a, weight, grad);
    return u->rate * (force + a->mu * accelerate(u, a, i, force));
}

static bool run_momentum(pt_call *call, const optimizer_args *a) {
    update u = begin_update(call, a);
    u.decay = pt_equal(a->regularization_method, "l2_decay") ? a->regularization_coeff : 0;
    return finish_update(&u, a->use_nesterov ? nesterov : momentum);
}

PT_INLINE void move_moments(const update *u, const optimizer_args *a, int64_t i, double grad) {
    move_average(u, a->moment1_out, i, a->beta1, grad);
    move_average(u, a->moment2_out, i, a->beta2, grad * grad);
}

PT_INLINE double adam_direction(const update *u, const optimizer_args *a, int64_t i) {
    double mean = get(u, a->moment1_out, i) * u->mean_factor;
    return mean / (sqrt(get(u, a->moment2_out, i) * u->square_factor) + a->epsilon);
}

static void advance_powers(const update *u, const optimizer_args *a) {
    if (a->beta1_pow_out && !a->use_global_beta_pow)
        put(u, a->beta1_pow_out, 0, get(u, a->beta1_pow, 0) * a->beta1);
    if (a->beta2_pow_out && !a->use_global_beta_pow)
        put(u, a->beta2_pow_out, 0, get(u, a->beta2_pow, 0) * a->beta2);
}

STEP(adam) {
    move_moments(u, a, i, grad);
    return u->rate * (adam_direction(u, a, i) + u->decay * weight);
}

static bool run_adam_with(pt_call *call, const optimizer_args *a, double rate_factor, double decay) {
    if (a->lazy_mode && pt_op_input(call->op, "Grad")->kind == PT_VAR_SELECTED_ROWS)
        return pt_call_fail(call, "lazy_mode needs a sparse gradient, and the interpreter holds them dense");
    update u = begin_update(call, a);
    if (is_skipped(a))
        return true;
    u.rate *= rate_factor;
    u.decay = decay;
    advance_powers(&u, a);
    return finish_update(&u, adam);
}

static bool run_adam(pt_call *call, const optimizer_args *a) {
    return run_adam_with(call, a, 1, 0);
}

static bool run_adamw(pt_call *call, const optimizer_args *a) {
    return run_adam_with(call, a, a->lr_ratio, a->with_decay ? a->coeff : 0);
}

STEP(lamb) {
    return u->rate * (adam_direction(u, a, i) + a->weight_decay * weight);
}

static bool run_lamb(pt_call *call, const optimizer_args *a) {
    update u = begin_update(call, a);
    if (is_skipped(a))
        return true;
    double weight_squares = 0, step_squares = 0;
    for (int64_t i = 0, count = pt_tensor_count(u.weight); i < count; i++) {
        move_moments(&u, a, i, get(&u, a->grad, i));
        double weight = get(&u, u.weight, i), step = adam_direction(&u, a, i) + a->weight_decay * weight;
        weight_squares += weight * weight;
        step_squares += step * step;
    }
    if ((a->weight_decay > 0 || a->always_adapt) && weight_squares > 0 && step_squares > 0)
        u.rate *= sqrt(weight_squares / step_squares);
    advance_powers(&u, a);
    return finish_update(&u, lamb);
}

STEP(adagrad) {
    return u->rate * grad / (sqrt(put(u, a->moment_out, i, get(u, a->moment_out, i) + grad * grad)) + a->epsilon);
}

static bool run_adagrad(pt_call *call, const optimizer_args *a) {
    return run_steps(call, a, adagrad);
}

STEP(rmsprop) {
    double mean = a->centered ? move_average(u, a->mean_grad_out, i, a->decay, grad) : 0;
    double spread = sqrt(move_average(u, a->mean_square_out, i, a->decay, grad * grad) - mean * mean + a->epsilon);
    return put(u, a->moment_out, i, a->momentum * get(u, a->moment_out, i) + u->rate * grad / spread);
}

static bool run_rmsprop(pt_call *call, const optimizer_args *a) {
    return run_steps(call, a, rmsprop);
}

STEP(adamax) {
    double size = put(u, a->inf_norm_out, i, fmax(fabs(grad), a->beta2 * get(u, a->inf_norm_out, i) + a->epsilon));
    return u->rate * u->mean_factor * move_average(u, a->moment_out, i, a->beta1, grad) / size;
}

static bool run_adamax(pt_call *call, const optimizer_args *a) {
    return run_steps(call, a, adamax);
}

STEP(adadelta) {
    double squares = move_average(u, a->avg_squared_grad_out, i, a->rho, grad * grad);
    double step = sqrt((get(u, a->avg_squared_update_out, i) + a->epsilon) / (squares + a->epsilon)) * grad;
    move_average(u, a->avg_squared_update_out, i, a->rho, step * step);
    return u->rate * step;
}

static bool run_adadelta(pt_call *call, const optimizer_args *a) {
    return run_steps(call, a, adadelta);
}
