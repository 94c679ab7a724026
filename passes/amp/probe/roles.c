/* What an input is for, by what the program does with it. Its name only settles what that leaves open. */
#include "ops/interface.h"
#include "ops/types.h"
#include "passes/amp/probe/probe.h"

static const pt_interval standardised = {-2, 2};

static bool read_given_shape(const pt_evidence *e, pt_input_guesses inputs, const char *text) {
    pt_error *error = e->run->error;
    const char *sign = strrchr(text, '=');
    pt_shape given;
    if (!sign || !pt_parse_shape(sign + 1, &given))
        return pt_misuse(error, "shape is \"%s\", but should be like image=1x3x224x224", text);
    pt_suggestion suggestion = {.word = pt_string(e->graph->arena, text, (size_t)(sign - text))};
    PT_EACH(input, inputs) {
        pt_suggestion_offer(&suggestion, input->var->name);
        if (!pt_equal(input->var->name, suggestion.word))
            continue;
        pt_shape declared = pt_var_shape(input->var);
        input->declared = given;
        return declared.rank <= 0 || pt_shapes_agree(&declared, &given) ||
               pt_fail(error, "the input \"%s\" has the shape %s, not %s", suggestion.word,
                       pt_shape_text(&declared).text, pt_shape_text(&given).text);
    }
    pt_error_set(error, PT_FAILED, "there is no input \"%s\" to give a shape to", suggestion.word);
    pt_suggestion_hint(&suggestion, error);
    return false;
}

/* The least size that an index into this op's first operand may be meant for: a table's rows, or a loss's classes. */
static int64_t table_size(const pt_step *step, const pt_slot_def *index) {
    PT_EACH(input, step->inputs) {
        const pt_var *table = *input->place;
        if (!input->slot || input->slot->role != PT_SLOT_COMPUTE || !table->dims.count)
            continue;
        bool by_rows = index->role == PT_SLOT_INDEX && pt_op_int(step->op, "axis", 0) == 0;
        return by_rows ? PT_MAX(table->dims.at[0], 1) : 1;
    }
    return 1;
}

static int64_t stricter(int64_t a, int64_t b) {
    return a && b ? PT_MIN(a, b) : a + b;
}

/* By variable: what its elements must stay below, since ops that only move them lead to an index. 0 if nothing. */
static const int64_t *index_limits(const pt_amp_graph *graph, pt_arena *arena) {
    int64_t *limits = PT_ARRAY(arena, int64_t, graph->var_count);
    for (size_t index = graph->flow.steps.count; index-- > 0;) {
        const pt_step *step = &graph->flow.steps.at[index];
        int64_t passed = 0;
        PT_EACH(output, step->outputs)
            if (step->op->def && step->op->def->values == PT_VALUES_MOVES)
                passed = stricter(passed, limits[(*output->place)->id]);
        PT_EACH(input, step->inputs) {
            const pt_var *var = *input->place;
            if (input->slot && pt_slot_role(input->slot, var->dtype) == PT_SLOT_INDEX)
                limits[var->id] = stricter(limits[var->id], table_size(step, input->slot));
            else if (pt_amp_use_carries_data(input))
                limits[var->id] = stricter(limits[var->id], passed);
        }
    }
    return limits;
}

const bool *pt_find_constants(pt_arena *arena, const pt_flow *flow) {
    bool *is_constant = PT_ARRAY(arena, bool, flow->values.count);
    for (size_t value = 0; value < flow->values.count; value++)
        is_constant[value] = pt_var_is_stored(flow->values.at[value].var);
    PT_EACH(step, flow->steps) {
        bool all = !pt_op_has(step->op, PT_TRAIT_FEED | PT_TRAIT_RANDOM);
        PT_EACH(input, step->inputs)
            all &= is_constant[input->value] || (input->slot && input->slot->role == PT_SLOT_SHAPE);
        PT_EACH(output, step->outputs)
            is_constant[output->value] |= all;
    }
    return is_constant;
}

const pt_use *pt_only_data_input(const pt_step *step, const bool *is_constant) {
    const pt_use *only = NULL;
    PT_EACH(input, step->inputs) {
        if (!pt_amp_use_carries_data(input) || is_constant[input->value])
            continue;
        if (only && only->value != input->value)
            return NULL;
        only = input;
    }
    return only;
}

/* By variable: whether it goes into a product before it meets other data, as features do and masks do not. */
static const bool *find_features(const pt_amp_graph *graph) {
    const bool *is_constant = pt_find_constants(graph->arena, &graph->flow);
    bool *is_feature = PT_ARRAY(graph->arena, bool, graph->var_count);
    for (size_t index = graph->flow.steps.count; index-- > 0;) {
        const pt_step *step = &graph->flow.steps.at[index];
        const pt_op_def *def = step->op->def;
        bool passes = false;
        PT_EACH(output, step->outputs)
            passes |= is_feature[(*output->place)->id];
        passes &= def && (def->values == PT_VALUES_MOVES || pt_only_data_input(step, is_constant));
        PT_EACH(input, step->inputs)
            if (pt_amp_use_carries_data(input) && (passes || pt_op_is_product(step->op)))
                is_feature[(*input->place)->id] = true;
    }
    return is_feature;
}

static bool mentions(const pt_var *var, const char *const *words) {
    while (*words && !strcasestr(var->name, *words))
        words++;
    return *words != NULL;
}

static int channel_axis_of(const pt_shape *shape) {
    enum { MOST_CHANNELS = 4, LEAST_SIDE = 8 };
    for (int axis = 1; shape->rank == 4 && axis <= 3; axis += 2) {
        int64_t channels = shape->dims[axis], height = shape->dims[2], width = shape->dims[4 - axis];
        if (channels > 0 && channels <= MOST_CHANNELS && (height < 0 || height >= LEAST_SIDE) &&
            (width < 0 || width >= LEAST_SIDE))
            return axis;
    }
    return 0;
}

static pt_interval range_of_type(pt_dtype dtype) {
    switch (dtype) {
    case PT_BOOL: return (pt_interval){0, 1};
    case PT_INT8: return (pt_interval){INT8_MIN, INT8_MAX};
    case PT_INT16: return (pt_interval){INT16_MIN, INT16_MAX};
    default: return pt_dtype_is_float(dtype) ? standardised : (pt_interval){0, UINT8_MAX};
    }
}

static pt_input_role role_of(const pt_var *var, bool is_feature) {
    bool is_float = pt_dtype_is_float(var->dtype),
         is_narrow = pt_dtype_is_integer(var->dtype) && pt_dtype_size(var->dtype) <= 2;
    if (is_feature)
        return PT_INPUT_DATA;
    if (mentions(var, (const char *[]){"shape", "size", "len", "im_info", NULL}) && var->dims.count <= 2)
        return PT_INPUT_SIZE;
    bool is_factor = mentions(var, (const char *[]){"mask", NULL}) ||
                     (mentions(var, (const char *[]){"scale", NULL}) && var->dims.count <= 2);
    return is_factor || !(is_float || is_narrow) ? PT_INPUT_ONES : PT_INPUT_DATA;
}

bool pt_guess_inputs(const pt_evidence *e, pt_input_guesses *inputs) {
    const pt_amp_graph *graph = e->graph;
    pt_var_list vars = pt_program_inputs(graph->arena, graph->program);
    pt_name_list shapes = pt_option_all(e->run, "shape");
    *inputs = (pt_input_guesses){0};
    PT_EACH(var, vars)
        PT_PUSH(graph->arena, inputs, (pt_input_guess){.var = *var, .declared = pt_var_shape(*var)});
    PT_EACH(text, shapes)
        if (!read_given_shape(e, *inputs, *text))
            return false;
    const int64_t *limits = index_limits(graph, graph->arena);
    const bool *is_feature = find_features(graph);
    PT_EACH(input, *inputs) {
        int64_t rows = limits[input->var->id];
        input->role = rows ? PT_INPUT_INDEX : role_of(input->var, is_feature[input->var->id]);
        input->range = rows ? (pt_interval){0, (double)rows} : range_of_type(input->var->dtype);
        input->channel_axis = input->role == PT_INPUT_DATA ? channel_axis_of(&input->declared) : 0;
    }
    return true;
}
