/* Inputs for a program that came without samples. */
#include "kernels/convert.h"
#include "ops/interface.h"
#include "ops/types.h"
#include "passes/amp/calibrate/parts.h"

/* A larger input would make the probe slower than anyone expects a rewrite to be. */
enum { MOST_ELEMENTS = 1 << 25 };

static bool read_given_shape(const pt_evidence *e, pt_var_list inputs, const char *text, pt_given_shape *given) {
    pt_error *error = e->run->error;
    const char *sign = strrchr(text, '=');
    if (!sign || !pt_parse_shape(sign + 1, &given->shape))
        return pt_misuse(error, "shape is \"%s\", but should be like image=1x3x224x224", text);
    pt_suggestion suggestion = {.word = pt_string(e->graph->arena, text, (size_t)(sign - text))};
    PT_EACH(input, inputs) {
        pt_suggestion_offer(&suggestion, (*input)->name);
        if (!pt_equal((*input)->name, suggestion.word))
            continue;
        pt_shape declared = pt_var_shape(given->input = *input);
        return declared.rank <= 0 || pt_shapes_agree(&declared, &given->shape) ||
               pt_fail(error, "the input \"%s\" has the shape %s, not %s", suggestion.word,
                       pt_shape_text(&declared).text, pt_shape_text(&given->shape).text);
    }
    pt_error_set(error, PT_FAILED, "there is no input \"%s\" to give a shape to", suggestion.word);
    pt_suggestion_hint(&suggestion, error);
    return false;
}

bool pt_read_given_shapes(const pt_evidence *e, pt_given_shapes *shapes) {
    pt_name_list texts = pt_option_all(e->run, "shape");
    pt_var_list inputs = pt_program_inputs(e->graph->arena, e->graph->program);
    *shapes = (pt_given_shapes){0};
    PT_EACH(text, texts) {
        pt_given_shape given;
        if (!read_given_shape(e, inputs, *text, &given))
            return false;
        PT_PUSH(e->graph->arena, shapes, given);
    }
    return true;
}

/* A ragged input is one sequence, so its rows are no batch. */
static pt_shape shape_for(const pt_var *input, pt_given_shapes shapes, pt_guess guess) {
    pt_shape shape = pt_var_shape(input);
    PT_EACH(given, shapes)
        if (given->input == input)
            shape = given->shape;
    for (int axis = 0; axis < shape.rank; axis++)
        if (shape.dims[axis] < 0)
            shape.dims[axis] = axis > 0 || input->lod_level > 0 ? guess.size : guess.batch;
    return shape;
}

bool pt_has_free_sizes(const pt_evidence *e, pt_given_shapes shapes) {
    pt_var_list inputs = pt_program_inputs(e->graph->arena, e->graph->program);
    PT_EACH(input, inputs) {
        pt_shape shape = shape_for(*input, shapes, (pt_guess){PT_UNKNOWN, PT_UNKNOWN});
        if (!pt_shape_is_known(&shape))
            return true;
    }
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

static bool mentions(const pt_var *var, const char *const *words) {
    while (*words && !strcasestr(var->name, *words))
        words++;
    return *words != NULL;
}

/* A language model's largest activations come on its special tokens, which stand at the ends of the table, and on
 * frequent ones, which stand early. */
static int64_t made_up_index(int64_t position, int64_t limit, pt_rng *rng) {
    enum { SPACING = 8 };
    const int64_t ends[] = {0, 2, limit - 1, 1};
    int64_t row = position % SPACING == SPACING - 1 ? ends[position / SPACING % (int64_t)PT_COUNT(ends)]
                                                    : (int64_t)pow((double)limit + 1, pt_rng_uniform(rng)) - 1;
    return PT_MIN(row, limit - 1);
}

/* Only its name tells that an input is a size or a mask. `extent` is the last size of the largest input. */
static double made_up_element(const pt_var *input, int64_t extent, pt_rng *rng) {
    if (mentions(input, (const char *[]){"shape", "size", "len", "im_info", NULL}))
        return (double)extent;
    if (!pt_dtype_is_float(input->dtype) || mentions(input, (const char *[]){"mask", "scale", NULL}))
        return 1;
    return 2 * pt_rng_uniform(rng) - 1;
}

static bool make_up(const pt_evidence *e, const pt_var *input, pt_shape shape, int64_t limit, int64_t extent,
                    pt_tensor *value) {
    pt_error *error = e->run->error;
    pt_tensor elements;
    pt_rng rng = {input->id};
    if (input->kind != PT_VAR_TENSOR || !pt_dtype_is_real(input->dtype) || shape.rank < 0)
        return pt_fail(error, "it is no tensor of numbers");
    if (pt_shape_count(&shape) > MOST_ELEMENTS)
        return pt_fail(error, "the shape %s is too large to try", pt_shape_text(&shape).text);
    if (!pt_tensor_create(&elements, e->pool, PT_FP64, &shape, error))
        return false;
    for (int64_t i = 0, count = pt_shape_count(&shape); i < count; i++)
        ((double *)elements.data)[i] =
            limit ? (double)made_up_index(i, limit, &rng) : made_up_element(input, extent, &rng);
    bool done = pt_tensor_convert(value, &elements, input->dtype, e->pool, error);
    pt_tensor_release(&elements);

    enum { MOST_LEVELS = 8 };
    const int64_t one_sequence[] = {0, 1}, all_rows[] = {0, shape.dims[0]};
    pt_ints levels[MOST_LEVELS];
    int level_count = shape.rank > 0 ? PT_MIN(input->lod_level, MOST_LEVELS) : 0;
    for (int level = 0; level < level_count; level++)
        levels[level] = (pt_ints){level + 1 < level_count ? one_sequence : all_rows, 2};
    return done && (level_count <= 0 || pt_tensor_set_lod(value, e->pool, levels, (size_t)level_count, error));
}

bool pt_make_up_inputs(const pt_evidence *e, pt_given_shapes shapes, pt_guess guess, pt_named_tensors *inputs) {
    pt_var_list vars = pt_program_inputs(e->graph->arena, e->graph->program);
    const int64_t *limits = index_limits(e->graph, e->graph->arena);
    int64_t extent = guess.size, most = 0;
    PT_EACH(var, vars) {
        pt_shape shape = shape_for(*var, shapes, guess);
        if (shape.rank > 1 && pt_shape_count(&shape) > most) {
            most = pt_shape_count(&shape);
            extent = shape.dims[shape.rank == 3 ? 1 : shape.rank - 1]; /* the last of three axes holds features */
        }
    }
    *inputs = (pt_named_tensors){0};
    PT_EACH(var, vars) {
        pt_named_tensor input = {.name = (*var)->name};
        if (!make_up(e, *var, shape_for(*var, shapes, guess), limits[(*var)->id], extent, &input.value))
            return pt_failed_at(e->run->error, "input \"%s\"", input.name);
        PT_PUSH(e->graph->arena, inputs, input);
    }
    return true;
}
