#include "support/programs.h"

#include "interp/session.h"
#include "io/text.h"
#include "ir/weight.h"
#include "kernels/convert.h"
#include "ops/interface.h"
#include "ops/verify.h"
#include "passes/manager/pipeline.h"

#include <stdlib.h>

#define HEADING "progtool 1"

static void note_missing_weights(pt_program *program) {
    program->lacks_weights = false;
    PT_EACH(var, program->vars)
        program->lacks_weights |= pt_var_is_stored(*var) && !(*var)->weight;
}

pt_program *parse_program(pt_arena *arena, const char *text) {
    if (!pt_starts_with(text, HEADING))
        text = pt_format(arena, HEADING ";%s", text);
    pt_error error;
    pt_program *program = pt_text_parse(arena, (pt_bytes){(const uint8_t *)text, strlen(text)}, &error);
    assert_done(program, error);
    note_missing_weights(program);
    return program;
}

const char *program_text(const pt_program *program) {
    pt_text text = {.arena = program->arena};
    pt_text_print_brief(program, &text);
    return text.at + strlen(HEADING "\n");
}

pt_var *find_var(const pt_program *program, const char *name) {
    PT_EACH(block, program->blocks)
        if (pt_block_find(*block, name))
            return pt_block_find(*block, name);
    fail_msg("there is no variable \"%s\" in\n%s", name, program_text(program));
    abort();
}

size_t count_ops(const pt_program *program, const char *type) {
    size_t count = 0;
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            count += pt_equal((*op)->type, type);
    return count;
}

/* With the declared shape, in which unknown sizes are `unknown`. */
static pt_tensor tensor_for(const pt_var *var, int64_t unknown) {
    pt_tensor tensor = {.kind = PT_VALUE_TENSOR, .dtype = var->dtype, .shape = pt_var_shape(var)};
    for (int axis = 0; axis < tensor.shape.rank; axis++)
        tensor.shape.dims[axis] = tensor.shape.dims[axis] < 0 ? unknown : tensor.shape.dims[axis];
    tensor.data = pt_allocate(var->block->program->arena, pt_tensor_bytes(&tensor), 1);
    return tensor;
}

static void set_element(pt_tensor *tensor, int64_t index, double value) {
    pt_convert(tensor->dtype, (char *)tensor->data + (size_t)index * pt_dtype_size(tensor->dtype), PT_FP64, &value, 1);
}

static pt_tensor tensor_of(const pt_var *var, pt_floats values) {
    pt_tensor row = tensor_for(var, 1);
    pt_tensor tensor = tensor_for(var, PT_MAX((int64_t)values.count / PT_MAX(pt_tensor_count(&row), 1), 1));
    if (values.count != 1)
        assert_int_equal(values.count, pt_tensor_count(&tensor));
    for (int64_t i = 0; i < pt_tensor_count(&tensor); i++)
        set_element(&tensor, i, values.at[values.count == 1 ? 0 : i]);
    return tensor;
}

static pt_tensor random_tensor(const pt_var *var, pt_rng *rng) {
    pt_tensor tensor = tensor_for(var, 2);
    double least = strstr(var->name, "variance") ? 0.25 : -1;
    for (int64_t i = 0; i < pt_tensor_count(&tensor); i++)
        set_element(&tensor, i,
                    pt_dtype_is_float(var->dtype) ? least + (1 - least) * pt_rng_uniform(rng)
                                                  : (double)pt_rng_below(rng, 2));
    return tensor;
}

void give_weight(pt_program *program, const char *name, pt_floats values) {
    pt_var *var = find_var(program, name);
    pt_tensor value = tensor_of(var, values);
    var->weight = pt_weight_new(program, &value);
    note_missing_weights(program);
}

void give_random_weights(pt_program *program, uint64_t seed) {
    pt_rng rng = {seed};
    PT_EACH(var, program->vars) {
        if (!pt_var_is_stored(*var) || (*var)->weight)
            continue;
        pt_tensor value = random_tensor(*var, &rng);
        (*var)->weight = pt_weight_new(program, &value);
    }
    program->lacks_weights = false;
}

const char *try_passes(pt_program *program, const char *pipeline, pt_error *error) {
    pt_text text = {.arena = program->arena};
    pt_pass_run run = {.program = program,
                       .scratch = pt_arena_new(program->arena),
                       .text = &text,
                       .json = json_object(),
                       .error = error};
    pt_option_list shared = pt_options_split(run.scratch, (const char *const[]){"verify-each", NULL});
    pt_pipeline parsed;
    bool done = pt_pipeline_parse(run.scratch, pipeline, shared, &parsed, error) && pt_pipeline_run(&parsed, &run);
    json_decref(run.json);
    pt_arena_free(run.scratch);
    return done ? pt_text_string(&text) : NULL;
}

const char *apply_passes(pt_program *program, const char *pipeline) {
    pt_error error;
    const char *report = try_passes(program, pipeline, &error);
    if (!report)
        print_error("%s", program_text(program));
    assert_done(report, error);
    return report;
}

const char *program_errors(const pt_program *program) {
    pt_text text = {.arena = program->arena};
    pt_fault_list faults = pt_verify(program->arena, program, PT_FIND_ERRORS);
    PT_EACH(fault, faults) {
        pt_text_add_fault(&text, fault);
        pt_text_add(&text, "\n");
    }
    return pt_text_string(&text);
}

pt_named_tensors random_inputs(const pt_program *program, uint64_t seed) {
    pt_rng rng = {seed};
    pt_named_tensors inputs = {0};
    pt_var_list vars = pt_program_inputs(program->arena, program);
    PT_EACH(var, vars)
        PT_PUSH(program->arena, &inputs, (pt_named_tensor){(*var)->name, random_tensor(*var, &rng)});
    return inputs;
}

void set_input(pt_named_tensors *inputs, const pt_program *program, const char *name, pt_floats values) {
    const pt_var *var = find_var(program, name);
    pt_named_tensor input = {var->name, tensor_of(var, values)};
    PT_EACH(old, *inputs) {
        if (pt_equal(old->name, name)) {
            *old = input;
            return;
        }
    }
    PT_PUSH(program->arena, inputs, input);
}

const pt_tensor *run_program(pt_program *program, pt_named_tensors inputs, const char *fetch) {
    pt_error error;
    pt_session *session = pt_session_new(program->arena, program, &error);
    assert_done(session, error);
    pt_run_request request = {
        .inputs = inputs.at, .input_count = inputs.count, .fetch = &fetch, .fetch_count = fetch != NULL, .threads = 1};
    pt_named_tensors outputs = {0};
    assert_done(pt_session_run(session, &request, &outputs, &error), error);
    assert_true(outputs.count > 0);
    return &outputs.at[0].value;
}

const char *run_error(pt_program *program, pt_named_tensors inputs) {
    pt_error error;
    pt_session *session = pt_session_new(program->arena, program, &error);
    pt_run_request request = {.inputs = inputs.at, .input_count = inputs.count, .threads = 1};
    pt_named_tensors outputs;
    bool ran = session && pt_session_run(session, &request, &outputs, &error);
    return ran ? "(no error)" : pt_format(program->arena, "%s", error.message);
}

double element_at(const pt_tensor *tensor, int64_t index) {
    double value;
    assert_true(index >= 0 && index < pt_tensor_count(tensor));
    pt_convert(PT_FP64, &value, tensor->dtype, (char *)tensor->data + (size_t)index * pt_dtype_size(tensor->dtype), 1);
    return value;
}

double relative_error(const pt_tensor *got, const pt_tensor *expected) {
    if (!pt_shapes_agree(&got->shape, &expected->shape))
        return INFINITY;
    double difference = 0, size = 0;
    for (int64_t i = 0; i < pt_tensor_count(got); i++) {
        difference = hypot(difference, element_at(got, i) - element_at(expected, i));
        size = hypot(size, element_at(expected, i));
    }
    return isnan(difference) ? INFINITY : difference / (size > 0 ? size : 1);
}
