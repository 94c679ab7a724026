#include "support/op_checks.h"

#include "base/text.h"
#include "ir/nested.h"
#include "kernels/convert.h"
#include "ops/types.h"
#include "support/op_program.h"

#include <stdio.h>

enum { UNKNOWN_SIZE_ROUNDS = 4, PROBES_BESIDE_PADDLE = 6, PROBES_ALONE = 64 };

static const op_program_options forward_only = {0}, with_backward = {.backward = true};

void op_progress_set(op_progress *progress, const char *format, ...) {
    va_list arguments;
    va_start(arguments, format);
    (void)vsnprintf(progress->step, sizeof progress->step, format, arguments);
    va_end(arguments);
}

/* Comparing */

static double largest_finite(const pt_tensor *tensor) {
    double largest = 0;
    for (int64_t i = 0; i < count_elements(tensor); i++)
        if (isfinite(load_element(tensor, i)))
            largest = fmax(largest, fabs(load_element(tensor, i)));
    return largest;
}

static bool compare_elements(const pt_tensor *expected, const pt_tensor *got, double tolerance, pt_error *error) {
    bool is_float = pt_dtype_is_continuous(expected->dtype);
    /* Inputs are about 1, so a smaller result may be what a cancellation left; a huge one is a mask, not a scale. */
    double scale = fmin(fmax(largest_finite(expected), 0.5), 1e4);
    double rounding = pt_dtype_is_low(got->dtype) ? pt_dtype_limits(got->dtype).epsilon : 0;
    for (int64_t i = 0; i < count_elements(expected); i++) {
        double want = load_element(expected, i), have = load_element(got, i);
        double allowed = isfinite(want) ? tolerance * fmax(scale, fabs(want)) + rounding * fabs(want) : 0;
        bool agree =
            is_float ? want == have || fabs(want - have) <= allowed || (isnan(want) && isnan(have))
                     : pt_load_integer(expected->dtype, expected->data, i) == pt_load_integer(got->dtype, got->data, i);
        if (!agree)
            return pt_fail(error, "element %lld is %.9g, not %.9g", (long long)i, have, want);
    }
    return true;
}

static bool compare_tensors(const pt_tensor *expected, const pt_tensor *got, double tolerance, pt_error *error) {
    if (expected->kind == PT_VALUE_NONE)
        return true;
    if (expected->dtype != got->dtype)
        return pt_fail(error, "it is %s, not %s", pt_dtype_name(got->dtype), pt_dtype_name(expected->dtype));
    if (!pt_shapes_agree(&expected->shape, &got->shape))
        return pt_fail(error, "its shape is %s, not %s", pt_shape_text(&got->shape).text,
                       pt_shape_text(&expected->shape).text);
    return !expected->data || compare_elements(expected, got, tolerance, error);
}

bool op_case_compare(const op_case *expected, const op_case *result, bool backward, pt_error *error) {
    for (size_t i = 0; i < expected->outputs.count; i++) {
        const pt_tensor *want = &expected->outputs.at[i].value, *got = &result->outputs.at[i].value;
        if (!compare_tensors(want, got, expected->tolerance, error))
            return pt_failed_at(error, "%s", expected->outputs.at[i].name);
        /* Paddle drops the LoD in many ops where keeping it does no harm. */
        if (want->nesting && !(pt_same_lod(want, got) && pt_same_components(want, got)))
            return pt_fail(error, "%s: its nesting differs", expected->outputs.at[i].name);
    }
    for (size_t i = 0; backward && i < expected->inputs.count; i++) {
        const case_operand *want = &expected->inputs.at[i];
        if (want->has_grad && !compare_tensors(&want->grad, &result->inputs.at[i].grad, expected->tolerance, error))
            return pt_failed_at(error, "the gradient of %s", want->name);
    }
    return true;
}

static bool check_statistics(const op_case *result, const pt_tensor *sample, pt_error *error) {
    double count = (double)count_elements(sample), sum = 0, squares = 0;
    for (int64_t i = 0; i < count_elements(sample); i++) {
        double value = load_element(sample, i);
        if (!(value >= result->random.low - 1e-6 && value <= result->random.high + 1e-6))
            return pt_fail(error, "%g is outside [%g, %g]", value, result->random.low, result->random.high);
        sum += value;
        squares += (value - result->random.mean) * (value - result->random.mean);
    }
    double mean = sum / count, std = sqrt(squares / count), allowed = 5 * result->random.std / sqrt(count) + 1e-6;
    if (fabs(mean - result->random.mean) > allowed || fabs(std - result->random.std) > allowed)
        return pt_fail(error, "the mean and deviation are %g and %g, not %g and %g", mean, std, result->random.mean,
                       result->random.std);
    return true;
}

/* Other precisions */

static pt_dtype retyped(const pt_slot_def *slot, pt_dtype dtype, pt_dtype precision) {
    pt_type_role role = slot && pt_dtype_is_continuous(dtype) ? pt_slot_role(slot, dtype) : PT_SLOT_OWN;
    if (pt_dtype_is_complex(dtype))
        precision = pt_complex_dtype(precision);
    return role == PT_SLOT_COMPUTE || (role == PT_SLOT_FP32 && precision == PT_FP64) ? precision : dtype;
}

/* Whether the case computes in fp32, and so has a counterpart in each other precision. */
static bool is_fp32(const op_case *source) {
    PT_EACH(input, source->inputs) {
        const pt_slot_def *slot = pt_input_def(source->def, input->slot);
        if (slot && pt_slot_role(slot, input->value.dtype) == PT_SLOT_COMPUTE)
            return pt_real_dtype(input->value.dtype) == PT_FP32;
    }
    return false;
}

static void set_type_attr(op_case *variant, const pt_slot_def *slot, pt_dtype dtype) {
    PT_EACH(attr, variant->attrs)
        if (slot && slot->type_attr && pt_equal(attr->name, slot->type_attr) && attr->ints[0] != PT_NO_DTYPE)
            attr->ints = pt_duplicate(variant->arena, &(int64_t){dtype}, 1, sizeof(int64_t));
}

static void convert_in_place(const op_case *owner, pt_tensor *tensor, pt_dtype dtype) {
    if (tensor->data)
        *tensor = op_case_converted(owner, tensor, dtype);
    tensor->dtype = dtype;
}

op_case op_case_in_precision(const op_case *source, pt_dtype precision) {
    op_case variant = op_case_copy(source);
    PT_EACH(input, variant.inputs) {
        const pt_slot_def *slot = pt_input_def(source->def, input->slot);
        pt_dtype dtype = retyped(slot, input->value.dtype, precision);
        convert_in_place(source, &input->value, dtype);
        convert_in_place(source, &input->grad, dtype);
        set_type_attr(&variant, slot, dtype);
    }
    pt_error ignored; /* running the variant will report it */
    pt_program *program = op_case_program(source->arena, &variant, forward_only, &ignored);
    PT_EACH(output, variant.outputs) {
        pt_dtype dtype = program ? pt_block_find(program->blocks.at[0], output->name)->dtype : precision;
        convert_in_place(source, &output->value, dtype);
        convert_in_place(source, &output->grad, dtype);
    }
    return variant;
}

static bool runs_in_fp64(const op_case *source) {
    for (int key = 0; key < PT_KEY_COUNT; key++)
        if (source->def->kernels[key].run &&
            source->def->kernels[key].dtypes & (PT_DTYPES(PT_FP64) | PT_DTYPES(PT_COMPLEX128)))
            return true;
    return false;
}

/* The checks */

static bool check_results(const op_case *source, op_program_options options, pt_error *error) {
    op_case result;
    if (!op_case_run(source, options, &result, error) || !op_case_compare(source, &result, options.backward, error))
        return false;
    PT_EACH(output, result.outputs)
        if (source->random.slot && pt_equal(output->slot, source->random.slot))
            return check_statistics(&result, &output->value, error);
    return true;
}

static bool check_declaration(const pt_var *var, const pt_tensor *value, pt_error *error) {
    pt_shape shape = pt_var_shape(var);
    if (value->kind == PT_VALUE_NONE ||
        (var->dtype == value->dtype && (!shape.rank || pt_shapes_agree(&shape, &value->shape))))
        return true; /* an unknown rank is declared as a scalar is */
    return pt_fail(error, "%s is inferred as %s %s, but it is %s %s", var->name, pt_dtype_name(var->dtype),
                   pt_shape_text(&shape).text, pt_dtype_name(value->dtype), pt_shape_text(&value->shape).text);
}

static bool check_inference(const op_case *source, pt_error *error) {
    pt_rng rng = {1};
    for (int round = 0; round <= UNKNOWN_SIZE_ROUNDS; round++) {
        op_program_options options = {.unknown_chance = (double)round / UNKNOWN_SIZE_ROUNDS, .rng = &rng};
        pt_program *program = op_case_program(source->arena, source, options, error);
        if (!program)
            return false;
        PT_EACH(output, source->outputs)
            if (!check_declaration(pt_block_find(program->blocks.at[0], output->name), &output->value, error))
                return false;
        pt_arena_free(program->arena);
    }
    return true;
}

/* A 16-bit op must give what the fp32 op makes of the same inputs, rounded. */
static bool check_low(const op_case *source, pt_dtype precision, pt_error *error) {
    op_case low = op_case_in_precision(source, precision), wide = op_case_in_precision(&low, PT_FP32), exact, result;
    if (!op_case_run(&wide, forward_only, &exact, error))
        return false;
    op_case expected = op_case_in_precision(&exact, precision);
    for (size_t i = 0; i < source->outputs.count; i++)
        if (!source->outputs.at[i].value.data)
            expected.outputs.at[i].value = (pt_tensor){0};
    if (!op_case_run(&low, source->has_gradient ? with_backward : forward_only, &result, error))
        return false;
    PT_EACH(input, result.inputs)
        if (input->has_grad && input->grad.dtype != input->value.dtype)
            return pt_fail(error, "the gradient of %s is %s", input->name, pt_dtype_name(input->grad.dtype));
    return op_case_compare(&expected, &result, false, error);
}

/* Kernels get NULL for what is unwanted. */
static bool check_lone_gradients(const op_case *source, pt_error *error) {
    for (size_t wanted = 0; wanted < source->inputs.count; wanted++) {
        op_case lone = op_case_copy(source);
        for (size_t i = 0; i < lone.inputs.count; i++)
            lone.inputs.at[i].has_grad &= i == wanted;
        if (lone.inputs.at[wanted].has_grad && !check_results(&lone, with_backward, error))
            return false;
    }
    return true;
}

/* The sum of the outputs weighted by their given gradients, with one element of an input moved by `step`. */
static bool moved_loss(const op_case *wide, pt_program *program, const pt_tensor *input, int64_t index, double step,
                       double *loss, pt_error *error) {
    op_case result;
    double original = load_element(input, index);
    store_element(input, index, original + step);
    bool ok = op_case_run_program(wide, program, false, &result, error);
    store_element(input, index, original);
    *loss = 0;
    PT_EACH(output, result.outputs)
        for (int64_t i = 0; ok && output->has_grad && i < count_elements(&output->value); i++)
            if (i < count_elements(&output->grad) && isfinite(load_element(&output->value, i)))
                *loss += load_element(&output->value, i) * load_element(&output->grad, i);
    return ok;
}

static bool check_difference(const op_case *wide, pt_program *program, const case_operand *input, int64_t index,
                             pt_error *error) {
    const double step = 1e-7, tolerance = 1e-4;
    double below, at, above, ours = load_element(&input->grad, index);
    if (!moved_loss(wide, program, &input->value, index, -step, &below, error) ||
        !moved_loss(wide, program, &input->value, index, step, &above, error))
        return false;
    double slope = (above - below) / (2 * step), noise = 1e-14 * fabs(above) / step;
    double allowed = tolerance * fmax(1, fabs(slope)) + noise;
    if (fabs(ours - slope) <= allowed)
        return true;
    if (!moved_loss(wide, program, &input->value, index, 0, &at, error))
        return false;
    bool is_kink = fabs((above - at) - (at - below)) / step > allowed;
    return is_kink || pt_fail(error, "element %lld of the gradient of %s is %.9g, but the slope is %.9g",
                              (long long)index, input->name, ours, slope);
}

static bool has_fp64_loss(const op_case *wide) {
    PT_EACH(output, wide->outputs)
        if (output->has_grad && pt_real_dtype(output->grad.dtype) != PT_FP64)
            return false;
    return true;
}

static bool check_differences(const op_case *source, pt_error *error) {
    if (!runs_in_fp64(source))
        return pt_fail(error, "the op has no fp64 kernel");
    op_case wide = op_case_in_precision(source, PT_FP64), result;
    pt_program *program = op_case_program(source->arena, &wide, forward_only, error);
    if (!program || !op_case_run(&wide, with_backward, &result, error))
        return false;
    for (size_t i = 0; has_fp64_loss(&wide) && i < result.inputs.count; i++) {
        const case_operand *input = &result.inputs.at[i];
        int64_t count =
            input->has_grad && pt_real_dtype(input->value.dtype) == PT_FP64 ? count_elements(&input->value) : 0;
        int64_t probes = PT_MIN(count, source->inputs.at[i].grad.data ? PROBES_BESIDE_PADDLE : PROBES_ALONE);
        for (int64_t probe = 0; probe < probes; probe++)
            if (!check_difference(&wide, program, input, probe * count / probes, error))
                return false;
    }
    return true;
}

static bool step(op_progress *progress, const char *name) {
    op_progress_set(progress, "%s", name);
    return true;
}

static bool check_forward(const op_case *source, op_progress *progress, pt_error *error) {
    return step(progress, "outputs") && check_results(source, forward_only, error) && step(progress, "inference") &&
           check_inference(source, error);
}

static bool check_backward(const op_case *source, op_progress *progress, pt_error *error) {
    pt_rng rng = {1};
    op_program_options unknown_sizes = {.backward = true, .unknown_chance = 1, .rng = &rng};
    return step(progress, "gradients") && check_results(source, with_backward, error) &&
           step(progress, "gradients with sizes declared unknown") && check_results(source, unknown_sizes, error) &&
           step(progress, "one gradient at a time") && check_lone_gradients(source, error) &&
           step(progress, "finite differences") && (source->skips_differences || check_differences(source, error));
}

static bool check_precisions(const op_case *source, op_progress *progress, pt_error *error) {
    op_case wide = op_case_in_precision(source, PT_FP64);
    op_program_options options = {.backward = source->has_gradient};
    if (runs_in_fp64(source) && step(progress, "fp64") && !check_results(&wide, options, error))
        return false;
    return source->def->precision == PT_CLASS_NEVER || (step(progress, "fp16") && check_low(source, PT_FP16, error) &&
                                                        step(progress, "bf16") && check_low(source, PT_BF16, error));
}

bool op_case_check(const op_case *source, op_progress *progress, pt_error *error) {
    bool ok = check_forward(source, progress, error) &&
              (!source->has_gradient || check_backward(source, progress, error)) &&
              (!is_fp32(source) || check_precisions(source, progress, error));
    return ok || pt_failed_at(error, "%s", progress->step);
}
