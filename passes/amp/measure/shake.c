/* Where floats decide an index or a branch, a near tie makes the error jump, and a plan may meet the tolerance by luck:
 * other kernels would round a little differently and miss. Shaking the inputs draws the roundings again. */
#include "passes/amp/measure/measurement.h"
#include "passes/amp/ranges.h"

enum { SHAKES = 4 };
/* Well below a step of either 16-bit type, and so below any tolerance that a 16-bit op can meet. */
static const double shake_size = 0x1p-16;

/* Whether a result that is no float, and that something reads, is made from floats that 16 bits have touched. */
static bool rounding_reaches_choice(const pt_amp_plan *plan, bool *is_rounded) {
    for (size_t index = 0; index < plan->flow.steps.count; index++) {
        const pt_step *step = &plan->flow.steps.at[index];
        bool rounds = plan->ops[index].is_low;
        PT_EACH(input, step->inputs)
            rounds |= pt_amp_use_carries_data(input) && is_rounded[input->value];
        PT_EACH(output, step->outputs) {
            if (pt_dtype_is_float((*output->place)->dtype))
                is_rounded[output->value] |= rounds;
            else if (rounds && plan->flow.values.at[output->value].read_count > 0)
                return true;
        }
    }
    return false;
}

size_t pt_shakes_needed(const pt_measurement *m, pt_arena *scratch) {
    bool has_floats = false, *is_rounded = PT_ARRAY(scratch, bool, m->plan->flow.values.count);
    PT_EACH(input, m->samples.at[0].inputs)
        has_floats |= pt_dtype_is_float(input->value.dtype);
    for (int round = pt_amp_rounds(m->plan); round > 0 && m->has_tolerance && has_floats; round--)
        if (rounding_reaches_choice(m->plan, is_rounded))
            return SHAKES;
    return 0;
}

bool pt_shake_sample(const pt_measurement *m, pt_arena *arena, uint64_t seed, pt_sample *sample) {
    pt_pool *pool = pt_pool_new(arena);
    pt_rng rng = {seed};
    sample->inputs.at = pt_duplicate(arena, sample->inputs.at, sample->inputs.count, sizeof(pt_named_tensor));
    PT_EACH(input, sample->inputs) {
        const pt_tensor given = input->value;
        if (!pt_dtype_is_float(given.dtype))
            continue;
        if (!pt_tensor_copy(&input->value, &given, PT_FP64, pool, m->run->error))
            return false;
        double *elements = input->value.data;
        for (int64_t i = 0, count = pt_tensor_count(&given); i < count; i++)
            if (elements[i] != floor(elements[i])) /* a whole number may be a size, a mask or an index */
                elements[i] *= 1 + shake_size * (2 * pt_rng_uniform(&rng) - 1);
    }
    return true;
}
