/* Where floats decide an index or a branch, a near tie makes the error jump, and a plan may meet the tolerance by luck:
 * other kernels would round a little differently and miss. So such a plan also has to pass on shaken inputs, which draw
 * the roundings again. And once a choice has been seen to flip, nothing that leads to one is trusted to 16 bits. */
#include "passes/amp/measure/measurement.h"
#include "passes/amp/ranges.h"

enum { SHAKES = 4 };

/* A result that is no float, but is made from floats, and that something reads. */
static bool is_choice(const pt_flow *flow, const pt_step *step, const pt_use *output) {
    bool reads_floats = false;
    PT_EACH(input, step->inputs)
        reads_floats |= pt_amp_use_carries_data(input) && pt_dtype_is_float((*input->place)->dtype);
    return reads_floats && !pt_dtype_is_float((*output->place)->dtype) && flow->values.at[output->value].read_count > 0;
}

void pt_find_choices(pt_measurement *m) {
    const pt_flow *flow = &m->plan->flow;
    bool *matters = PT_ARRAY(m->arena, bool, flow->values.count);
    m->is_choice = PT_ARRAY(m->arena, bool, m->plan->var_count);
    m->leads_to_choice = PT_ARRAY(m->arena, bool, flow->steps.count);
    for (int round = pt_amp_rounds(m->plan); round > 0; round--) {
        for (size_t index = flow->steps.count; index-- > 0;) {
            const pt_step *step = &flow->steps.at[index];
            PT_EACH(output, step->outputs) {
                bool chooses = m->plan->ops[index].is_forward && is_choice(flow, step, output);
                m->is_choice[(*output->place)->id] |= chooses;
                m->leads_to_choice[index] |= chooses || matters[output->value];
            }
            PT_EACH(input, step->inputs)
                matters[input->value] |= m->leads_to_choice[index] && pt_amp_use_carries_data(input);
        }
    }
}

bool pt_rounds_before_choice(const pt_measurement *m) {
    for (size_t index = 0; m->has_tolerance && index < m->plan->flow.steps.count; index++)
        if (m->leads_to_choice[index] && m->plan->ops[index].is_low)
            return true;
    return false;
}

bool pt_note_choices(void *measurement, const pt_call *call, pt_error *error) {
    pt_measurement *m = measurement;
    PT_EACH(output, call->outputs) {
        const pt_tensor *value = output->value;
        if (output->var->id >= m->plan->var_count || !m->is_choice[output->var->id] || value->kind != PT_VALUE_TENSOR)
            continue;
        for (size_t i = 0, bytes = value->data ? pt_tensor_bytes(value) : 0; i < bytes; i++)
            m->choices = pt_rng_next(&(pt_rng){m->choices + ((const uint8_t *)value->data)[i]});
    }
    return true;
}

size_t pt_shakes_needed(const pt_measurement *m) {
    bool has_floats = false;
    PT_EACH(input, m->samples.at[0].inputs)
        has_floats |= pt_dtype_is_float(input->value.dtype);
    return has_floats && pt_rounds_before_choice(m) ? SHAKES : 0;
}

bool pt_shake_sample(const pt_measurement *m, pt_arena *arena, uint64_t seed, double size, pt_sample *sample) {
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
                elements[i] *= 1 + size * (2 * pt_rng_uniform(&rng) - 1);
    }
    return true;
}
