/* The structure of a PIR file: parameters, inputs, the ops in SSA form, and outputs. */
#include "io/complete.h"
#include "io/params.h"
#include "io/pir/pir.h"
#include "io/pir/writer.h"
#include "ops/interface.h"
#include "ops/mirror.h"

pt_pir_id *pt_pir_held(pt_pir_writer *writer, const pt_var *var) {
    while (writer->values.count <= var->id)
        PT_PUSH(writer->arena, &writer->values, 0);
    return &writer->values.at[var->id];
}

bool pt_pir_use(pt_pir_writer *writer, const pt_var *var, pt_pir_id *id) {
    *id = *pt_pir_held(writer, var);
    return *id || pt_fail(writer->error, "it reads \"%s\", which has no value in PIR", var->name);
}

void pt_pir_store(pt_pir_writer *writer, const pt_var *var, pt_pir_id id) {
    pt_pir_id *held = pt_pir_held(writer, var);
    if (pt_var_is_stored(var) && *held) {
        pt_pir_begin_op(writer, "1.assign_out_", (pt_pir_id[]){id, *held}, 2);
        pt_pir_end_with(writer, var);
    } else {
        *held = id;
    }
}

void pt_pir_forget_sizes(pt_var *var) {
    pt_shape shape = pt_var_shape(var);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = PT_UNKNOWN;
    pt_var_set_shape(var, &shape);
}

static bool reads(const pt_op *op, const pt_var *var) {
    PT_EACH(slot, op->inputs)
        PT_EACH(input, *slot)
            if (*input == var)
                return true;
    return false;
}

/* A variable that is written again owes nothing to the sizes of its earlier value. */
void pt_pir_settle(pt_pir_writer *writer, const pt_op *op) {
    PT_EACH(slot, op->outputs) {
        pt_var *var = slot->count == 1 ? slot->at[0] : NULL;
        if (!var || !*pt_pir_held(writer, var) || var->kind != PT_VAR_TENSOR || pt_var_is(var, PT_PERSISTABLE) ||
            var->id >= writer->original->vars.count || pt_op_sub_block(op) || reads(op, var))
            continue;
        const pt_var *declared = writer->original->vars.at[var->id];
        pt_shape shape = pt_var_shape(declared);
        pt_var_set_dtype(var, declared->dtype);
        pt_var_set_shape(var, &shape);
        pt_pir_forget_sizes(var);
    }
    pt_op_settle_results(writer->scratch, op, 0);
}

/* So that the ops that read them are not refused as well. */
static void pretend_outputs(pt_pir_writer *writer, const pt_op *op) {
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            *pt_pir_held(writer, *var) = ++writer->last_result;
}

/* A block ends by copying its results outwards. A region can yield a value of its own as it is. */
static bool hands_over(pt_pir_writer *writer, const pt_op *op) {
    const pt_var *from = op->def == PT_DEF(assign) && op->block->index ? pt_op_input(op, "X") : NULL;
    const pt_var *to = pt_op_output(op, "Out");
    if (!from || !to || from->block != op->block || from->kind != PT_VAR_TENSOR || !*pt_pir_held(writer, from) ||
        ((from->flags | to->flags) & PT_PERSISTABLE) || from->id >= writer->original->vars.count ||
        writer->flow.vars[from->id].reads != 1)
        return false;
    pt_pir_settle(writer, op);
    pt_pir_store(writer, to, *pt_pir_held(writer, from));
    return true;
}

void pt_pir_write_ops(pt_pir_writer *writer, const pt_block *block) {
    pt_arena *outer_scratch = writer->scratch;
    writer->scratch = pt_arena_new(outer_scratch);
    PT_EACH(var, block->vars)
        if ((*var)->kind == PT_VAR_TENSOR_ARRAY && !pt_var_is(*var, PT_PERSISTABLE))
            pt_pir_store(writer, *var, pt_pir_write_dummy(writer, *var));
    PT_EACH(op, block->ops) {
        pt_arena_clear(writer->scratch);
        if (pt_op_has(*op, PT_TRAIT_FEED | PT_TRAIT_FETCH) || hands_over(writer, *op) || pt_pir_write_op(writer, *op))
            continue;
        pt_pir_refuse(&writer->refusals, (*op)->type, *writer->error->message ? writer->error->message : NULL);
        pretend_outputs(writer, *op);
    }
    pt_arena_free(writer->scratch);
    writer->scratch = outer_scratch;
}

static void write_parameter(pt_pir_writer *writer, pt_var *var) {
    bool frozen = pt_var_is(var, PT_STOP_GRADIENT);
    pt_pir_add_separator(writer);
    pt_text_add(&writer->text, "\n{\"#\":\"p\",\"A\":[0,1,1,");
    pt_pir_add_string(writer, var->name);
    pt_text_printf(&writer->text, "],\"OA\":[1,%d,%d],\"DA\":[],\"QA\":[],\"O\":{\"%%\":%lld,\"TT\":", frozen, !frozen,
                   (long long)++writer->last_result);
    pt_pir_add_type(writer, &var, 1, false);
    pt_text_add(&writer->text, "}}");
    *pt_pir_held(writer, var) = writer->last_result;
}

static void add_name(pt_pir_writer *writer, const char *key, const pt_var *var) {
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = key, .type = PT_ATTR_STRING},
                    &(pt_attr){.type = PT_ATTR_STRING, .count = 1, .strings = &var->name});
}

/* An input, or stored state. */
static void write_data(pt_pir_writer *writer, pt_var *var) {
    pt_pir_begin_op(writer, "1.data", NULL, 0);
    add_name(writer, "name", var);
    pt_pir_add_attr(writer, &(pt_pir_attr){.name = "shape", .encoding = PT_PIR_INT_ARRAY},
                    &(pt_attr){.type = PT_ATTR_LONGS, .count = (uint32_t)var->dims.count, .ints = var->dims.at});
    pt_pir_add_int_attr(writer, "dtype", PT_PIR_DTYPE, var->dtype);
    pt_pir_add_int_attr(writer, "place", PT_PIR_PLACE, false);
    pt_pir_begin_results(writer);
    pt_pir_id id = pt_pir_add_result(writer, &var, 1, false);
    *pt_pir_held(writer, var) = id;
    if (pt_var_is_stored(var))
        pt_pir_end_persistable(writer, 1);
    else
        pt_pir_end_op(writer);
}

static void write_initialized(pt_pir_writer *writer, const pt_var *var) {
    bool is_parameter = pt_var_is(var, PT_IS_PARAMETER);
    pt_pir_begin_op(writer, is_parameter ? "0.set_parameter" : "0.shadow_output", pt_pir_held(writer, var), 1);
    add_name(writer, is_parameter ? "parameter_name" : "output_name", var);
    pt_pir_begin_results(writer);
    pt_pir_end_op(writer);
}

/* Paddle looks for a job's parameters in .pdparams, and for its `data` in .pdopt. An inference model has only the
 * first. */
static bool keeps_state_apart(const pt_program *program) {
    bool has_optimizer = false, marks_parameters = false;
    PT_EACH(block, program->blocks)
        PT_EACH(op, (*block)->ops)
            has_optimizer |= pt_op_has(*op, PT_TRAIT_OPTIMIZER);
    PT_EACH(var, program->vars)
        marks_parameters |= pt_var_is(*var, PT_IS_PARAMETER);
    return has_optimizer || (marks_parameters && pt_program_has_backward(program));
}

static bool is_initialized(const pt_pir_writer *writer, const pt_var *var) {
    const pt_usage *usage = writer->is_startup ? &writer->flow.vars[var->id] : NULL;
    return usage && usage->writes && !usage->starts_with_value && !usage->is_written_afar;
}

static void write_output(pt_pir_writer *writer, const pt_var *var, int64_t column) {
    pt_pir_id id;
    if (!pt_pir_use(writer, var, &id))
        pt_pir_refuse(&writer->refusals, "fetch", writer->error->message);
    pt_pir_begin_op(writer, "1.fetch", &id, 1);
    add_name(writer, "name", var);
    pt_pir_add_int_attr(writer, "col", PT_PIR_PLAIN, column);
    pt_pir_end_with(writer, var);
}

/* Outputs are written last and in order, which is only the same if nothing changes a variable after its fetch. */
static void check_fetches_are_final(pt_pir_writer *writer, const pt_block *block) {
    bool *fetched = PT_ARRAY(writer->arena, bool, writer->program->vars.count);
    PT_EACH(op, block->ops) {
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                if (fetched[(*var)->id])
                    pt_pir_refuse(&writer->refusals, "fetch", "a variable is changed after it is fetched");
        if (pt_op_has(*op, PT_TRAIT_FETCH) && pt_op_input(*op, "X"))
            fetched[pt_op_input(*op, "X")->id] = true;
    }
}

static bool works_in_place(const pt_op *op) {
    pt_pir_spellings spellings = pt_pir_column_of(op->type).spellings;
    return spellings.count && spellings.at[0]->results.count == 1 && spellings.at[0]->results.at[0].overwrites >= 0;
}

static void survey(pt_pir_writer *writer) {
    writer->flow = pt_flow_of(writer->arena, writer->program);
    writer->facts = PT_ARRAY(writer->arena, pt_pir_var_facts, writer->program->vars.count);
    writer->owners = PT_ARRAY(writer->arena, const pt_step *, writer->program->blocks.count);
    PT_EACH(step, writer->flow.steps) {
        const pt_block *body = pt_op_sub_block(step->op);
        if (body && !writer->owners[body->index])
            writer->owners[body->index] = step;
        PT_EACH(use, step->inputs)
            writer->facts[(*use->place)->id].read_before = (uint32_t)(step - writer->flow.steps.at) + 1;
        PT_EACH(use, step->outputs)
            writer->facts[(*use->place)->id].is_replaced |= !works_in_place(step->op);
    }
}

static void write_program(pt_pir_writer *writer) {
    const pt_program *program = writer->program;
    pt_var_list weights = pt_stored_vars(writer->arena, program), inputs = pt_program_inputs(writer->arena, program),
                outputs = pt_program_outputs(writer->arena, program);
    pt_text_add(&writer->text,
                "{\"base_code\":{\"magic\":\"pir\",\"trainable\":true,\"version\":1},\"program\":"
                "{\"regions\":[{\"#\":\"region_0\",\"blocks\":[{\"#\":\"block_0\",\"args\":[],\"ops\":[");
    check_fetches_are_final(writer, program->blocks.at[0]);
    bool has_state = keeps_state_apart(program);
    writer->is_startup = !inputs.count && !outputs.count && !has_state;
    if (program->blocks.count > 1 || writer->is_startup)
        survey(writer);
    PT_EACH(var, weights)
        if (!is_initialized(writer, *var))
            (has_state && !pt_var_is(*var, PT_IS_PARAMETER) ? write_data : write_parameter)(writer, *var);
    PT_EACH(var, inputs)
        write_data(writer, *var);
    pt_pir_write_ops(writer, program->blocks.at[0]);
    PT_EACH(var, weights)
        if (is_initialized(writer, *var))
            write_initialized(writer, *var);
    PT_EACH(var, outputs)
        write_output(writer, *var, var - outputs.at);
    pt_text_add(&writer->text, "]}]}]}}\n");
}

bool pt_pir_print(pt_arena *arena, const pt_program *program, pt_bytes *out, pt_error *error) {
    pt_arena *own = pt_arena_new(arena);
    pt_pir_writer writer = {.original = program,
                            .program = pt_program_clone(own, program),
                            .arena = own,
                            .scratch = pt_arena_new(own),
                            .text = {.arena = own},
                            .refusals = {.arena = own},
                            .error = error};
    bool done = program->blocks.count || pt_fail(error, "the program has no block");
    done = done && (!pt_program_has_backward(program) || pt_pir_prepare_training(own, writer.program, error));
    done = done && pt_pir_prepare_control(own, writer.program, error);
    if (done)
        write_program(&writer);
    done = done && pt_pir_report_refusals(&writer.refusals, "PIR", error) &&
           (!writer.has_bad_text || pt_fail(error, "PIR cannot hold a name or a string that is not UTF-8"));
    if (done)
        *out = (pt_bytes){pt_duplicate(arena, writer.text.at, writer.text.count, 1), writer.text.count};
    pt_arena_free(own);
    return done;
}
