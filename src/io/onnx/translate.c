#include "io/onnx/translate.h"

#include "base/text.h"
#include "ops/interface.h"

/* Protobuf's readers stop at 100 nested messages, and a block takes three. */
enum { DEEPEST_BLOCK = 30, PASSES_FOR_EACH_OP = 64 };

pt_shape pt_onnx_rank_of(const pt_var *var) {
    pt_shape shape = pt_var_shape(var);
    for (int axis = 0; axis < shape.rank; axis++)
        shape.dims[axis] = PT_UNKNOWN;
    return shape;
}

pt_edge *pt_onnx_refused(pt_onnx *onnx, const char *why) {
    pt_edge *edge = pt_onnx_edge_new(onnx, PT_NO_DTYPE, PT_ONNX_NO_RANK);
    edge->refusal = why;
    return edge;
}

/* A weight's name is worth more than that of what was computed from it. */
static void suggest_name(pt_edge *edge, const pt_var *var) {
    if (edge && !edge->is_named) {
        edge->name = var->name;
        edge->is_named = true;
    }
}

static pt_edge *weight_of(pt_onnx *onnx, const pt_var *var) {
    if (!var->weight)
        return pt_onnx_refused(onnx, pt_format(onnx->arena, "the weight \"%s\" has no value", var->name));
    if (!pt_dtype_is_real(var->weight->dtype))
        return pt_onnx_refused(onnx, pt_format(onnx->arena, "the weight \"%s\" is %s, which ONNX Runtime lacks",
                                               var->name, pt_dtype_name(var->weight->dtype)));
    return pt_onnx_weight(onnx, var->weight);
}

pt_edge *pt_onnx_read(pt_translation *t, const pt_var *var) {
    pt_var_state *state = &t->vars[var->id];
    if (!state->edge && !state->stored && pt_var_is_stored(var))
        suggest_name(state->stored = weight_of(t->onnx, var), var);
    return state->edge ? state->edge : state->stored;
}

void pt_onnx_write(pt_translation *t, const pt_var *var, pt_edge *edge) {
    if (pt_var_is_placeholder(var))
        return;
    suggest_name(edge, var);
    if (edge && pt_onnx_comes_from(edge, PT_ONNX_If))
        PT_PUSH(t->onnx->arena, &edge->node->holders, (pt_var *)var);
    t->vars[var->id].edge = edge;
    t->vars[var->id].owners = (pt_owners){0};
}

static bool has_flag(const pt_operand *operand, unsigned flags) {
    return operand->slot && operand->slot->flags & flags;
}

static bool has_role(const pt_operand *operand, pt_type_role role) {
    return operand->slot && operand->slot->role == role;
}

static bool takes_any_rank(const pt_op *op) {
    size_t count = 0;
    PT_EACH(slot, op->inputs)
        count += slot->count;
    return op->def && (op->def->values == PT_VALUES_POINTWISE || pt_op_has(op, PT_TRAIT_CAST)) && count == 1;
}

/* Gives the operand the edge's type and shape, and the elements of a small constant. */
static bool describe_input(pt_export *e, pt_operand *input, const pt_edge *edge) {
    const char *name = input->var->name;
    if (!edge)
        return has_flag(input, PT_SLOT_TIED) || pt_onnx_decline(e, "\"%s\" has no value", name);
    if (edge->is_sequence && !has_flag(input, PT_SLOT_TIED | PT_SLOT_ARRAY))
        return pt_onnx_decline(e, "\"%s\" is an array", name);
    if (edge->shape.rank < 0 && !edge->is_sequence && !has_flag(input, PT_SLOT_TIED) && !takes_any_rank(e->call.op))
        return pt_onnx_decline(e, "the rank of \"%s\" is known only at run time", name);
    *input->value = (pt_tensor){.kind = edge->is_sequence ? PT_VALUE_LIST : PT_VALUE_TENSOR,
                                .dtype = edge->dtype,
                                .shape = edge->shape,
                                .data = pt_onnx_is_small(edge) ? (void *)edge->constant->source : NULL};
    return true;
}

/* The first input that was refused, if any, is what the op gives. */
static const pt_edge *read_inputs(pt_export *e) {
    for (size_t i = 0; i < e->call.inputs.count; i++) {
        pt_operand *input = &e->call.inputs.at[i];
        if (has_role(input, PT_SLOT_LISTED))
            continue;
        e->inputs[i] = pt_onnx_read(e->translation, input->var);
        if (e->inputs[i] && e->inputs[i]->refusal)
            return e->inputs[i];
        describe_input(e, input, e->inputs[i]);
    }
    return NULL;
}

/* Results may be a little larger than the operands, but no weight is widened and no mask is spelled out. */
static bool is_worth_folding(const pt_export *e) {
    enum { ALWAYS_WORTH = 1 << 12 };
    const pt_call *call = &e->call;
    size_t given = 0;
    PT_EACH(input, call->inputs) {
        bool is_known = has_role(input, PT_SLOT_SHAPE) ? pt_shape_is_known(&input->value->shape) : !!input->value->data;
        if (!is_known || has_flag(input, PT_SLOT_TIED))
            return false;
        given += input->value->data ? pt_tensor_bytes(input->value) : 0;
    }
    PT_EACH(output, call->outputs) {
        const pt_tensor *value = output->value;
        if (has_role(output, PT_SLOT_SHAPE))
            continue;
        if (has_flag(output, PT_SLOT_TIED) || has_role(output, PT_SLOT_LISTED) || !pt_shape_is_known(&value->shape) ||
            !pt_dtype_is_real(value->dtype) || pt_tensor_bytes(value) > PT_MAX(given, (size_t)ALWAYS_WORTH))
            return false;
    }
    return !pt_op_has(call->op, PT_TRAIT_RANDOM | PT_TRAIT_EFFECT | PT_TRAIT_COLLECTIVE);
}

/* Runs the op's own kernel. */
static bool fold(pt_export *e) {
    if (!pt_call_run(&e->call))
        return pt_onnx_decline(e, "%s", e->call.error->message);
    for (size_t i = 0; i < e->call.outputs.count; i++) {
        const pt_tensor *value = e->call.outputs.at[i].value;
        if (value->kind == PT_VALUE_TENSOR && value->data)
            e->outputs[i] = pt_onnx_constant(e->onnx, value->dtype, value->shape, value->dtype, value->data);
    }
    pt_call_release(&e->call);
    return true;
}

static bool may_be_open(const pt_onnx_form *form, const char *attr) {
    for (const char *const *each = form->open_attrs; *each; each++)
        if (pt_equal(*each, attr))
            return true;
    return false;
}

static bool apply_form(pt_export *e, const pt_onnx_form *form) {
    PT_EACH(input, e->call.inputs) {
        const char *attr = input->slot ? input->slot->overridden : input->attr;
        if (attr && !input->value->data && !may_be_open(form, attr))
            return pt_onnx_decline(e, "its attribute %s is known only at run time", attr);
    }
    return form->write(e, e->call.args);
}

static bool convert(pt_export *e) {
    const pt_onnx_form *form = pt_onnx_form_of(e->call.def);
    if (!pt_call_infer(&e->call))
        return pt_onnx_decline(e, "%s", e->call.error->message);
    if (!(form && form->is_kept) && is_worth_folding(e))
        return fold(e);
    if (form)
        return apply_form(e, form);
    return pt_onnx_decline(e, "it has no ONNX form%s", e->call.def->decompose ? ", and could not be decomposed" : "");
}

static const char *placed(pt_onnx *onnx, const pt_op *op, size_t position, const char *why) {
    return pt_format(onnx->arena, "block %d, op %zu (%s): %s", op->block->index, position, op->type, why);
}

static void write_outputs(pt_export *e, size_t position) {
    pt_translation *t = e->translation;
    for (size_t i = 0; i < e->call.outputs.count; i++) {
        const pt_operand *output = &e->call.outputs.at[i];
        pt_owners owners = !e->owners[i].of_rows && output->like ? pt_onnx_owners_of(e, output->like) : e->owners[i];
        pt_edge *edge = e->outputs[i];
        if (has_role(output, PT_SLOT_LISTED) || (!edge && pt_var_is_stored(output->var))) /* statistics stay */
            continue;
        if (!edge && !has_flag(output, PT_SLOT_TIED))
            edge = pt_onnx_refused(
                t->onnx, placed(t->onnx, e->call.op, position,
                                pt_format(e->call.scratch, "its output %s has no ONNX form", output->slot->name)));
        pt_onnx_write(t, output->var, edge);
        if (!t->depth) /* the edges of a block do not outlive it */
            t->vars[output->var->id].owners = owners;
    }
}

/* What cannot be expressed spoils only what depends on it. */
static void translate_op(pt_translation *t, const pt_op *op, size_t position, pt_arena *scratch) {
    pt_onnx *onnx = t->onnx;
    pt_onnx_graph *graph = onnx->graph;
    pt_error error;
    pt_export e = {.onnx = onnx, .translation = t};
    const pt_edge *cause = NULL;
    if (!op->def) {
        pt_onnx_refuse(onnx, "this op is unknown");
    } else if (!pt_op_is_runnable(op, &error) || !pt_call_bind(&e.call, op, scratch, &error)) {
        pt_onnx_refuse(onnx, "%s", error.message);
    } else {
        e.call.scratch = scratch;
        e.call.pool = t->pool;
        e.inputs = PT_ARRAY(scratch, pt_edge *, e.call.inputs.count);
        e.outputs = PT_ARRAY(scratch, pt_edge *, e.call.outputs.count);
        e.owners = PT_ARRAY(scratch, pt_owners, e.call.outputs.count);
        onnx->source = op->type;
        if (!(cause = read_inputs(&e)) && !onnx->is_refused && convert(&e) && !onnx->is_refused) {
            write_outputs(&e, position);
            return;
        }
    }
    pt_edge *refused =
        pt_onnx_refused(onnx, cause ? cause->refusal : placed(onnx, op, position, onnx->refusal.message));
    PT_EACH(slot, op->outputs)
        PT_EACH(var, *slot)
            pt_onnx_write(t, *var, refused);
    onnx->is_refused = false;
    onnx->graph = graph;
}

bool pt_onnx_translate_block(pt_translation *t, const pt_block *block) {
    if (t->depth >= DEEPEST_BLOCK)
        return pt_onnx_refuse(t->onnx, "blocks are nested more than %d deep", DEEPEST_BLOCK);
    if ((t->ops_left -= (int64_t)block->ops.count + 1) < 0)
        return pt_onnx_refuse(t->onnx, "the shapes in its loops do not settle");
    if (t->onnx->is_refused)
        return false;
    const char *source = t->onnx->source;
    pt_arena *scratch = pt_arena_new(t->onnx->arena);
    t->depth++;
    for (size_t i = 0; i < block->ops.count; i++) {
        if (!pt_op_has(block->ops.at[i], PT_TRAIT_FEED | PT_TRAIT_FETCH))
            translate_op(t, block->ops.at[i], i, scratch);
        pt_arena_clear(scratch);
    }
    t->depth--;
    pt_arena_free(scratch);
    t->onnx->source = source;
    return true;
}

static bool check_not_training(const pt_program *program, pt_error *error) {
    PT_EACH(block, program->blocks) {
        PT_EACH(op, (*block)->ops) {
            if (pt_op_has(*op, PT_TRAIT_OPTIMIZER | PT_TRAIT_UNSCALES) || ((*op)->def && (*op)->def->forward)) {
                pt_error_set(error, PT_FAILED, "ONNX is for inference, and this op trains");
                pt_error_hint(error, "take the forward part with `cut`");
                return pt_failed_in_op(error, *op);
            }
        }
    }
    return true;
}

static void find_needed_ranks(pt_translation *t) {
    PT_EACH(block, t->program->blocks) {
        for (size_t i = (*block)->ops.count; i-- > 0;) {
            const pt_op *op = (*block)->ops.at[i];
            bool needs = (*block)->index || !(takes_any_rank(op) || pt_op_has(op, PT_TRAIT_FETCH));
            PT_EACH(slot, op->outputs)
                PT_EACH(var, *slot)
                    needs |= t->vars[(*var)->id].needs_rank;
            PT_EACH(slot, op->inputs)
                PT_EACH(var, *slot)
                    t->vars[(*var)->id].needs_rank |= needs;
        }
    }
}

static bool add_inputs(pt_translation *t, pt_error *error) {
    pt_var_list inputs = pt_program_inputs(t->onnx->arena, t->program);
    PT_EACH(var, inputs) {
        pt_shape shape = pt_var_shape(*var);
        if ((*var)->kind != PT_VAR_TENSOR || !pt_onnx_element_type((*var)->dtype) || shape.rank < 0)
            return pt_fail(error, "the input \"%s\" is not a tensor that ONNX Runtime takes", (*var)->name);
        if (!t->vars[(*var)->id].edge)
            pt_onnx_write(t, *var, pt_onnx_add_input(t->onnx->main, pt_onnx_edge_new(t->onnx, (*var)->dtype, shape)));
    }
    return true;
}

static bool add_outputs(pt_translation *t, pt_error *error) {
    pt_var_list outputs = pt_program_outputs(t->onnx->arena, t->program);
    if (!outputs.count) {
        pt_error_set(error, PT_FAILED, "the program fetches nothing, and ONNX needs outputs");
        pt_error_hint(error, "name them with `cut`");
        return false;
    }
    PT_EACH(var, outputs) {
        pt_edge *edge = pt_onnx_read(t, *var);
        if (!edge || edge->refusal)
            return edge ? pt_fail(error, "%s", edge->refusal)
                        : pt_fail(error, "nothing writes the output \"%s\"", (*var)->name);
        if (!edge->is_sequence && edge->shape.rank < 0) /* ONNX wants one all the same */
            edge->shape = pt_onnx_rank_of(*var);
        PT_PUSH(t->onnx->arena, &t->onnx->main->outputs, edge);
        PT_PUSH(t->onnx->arena, &t->onnx->output_names, (*var)->name);
        edge->readers++;
    }
    return true;
}

/* The ops that need the offsets are named first, by the outputs. */
static bool check_dense(const pt_translation *t, pt_error *error) {
    pt_var_list inputs = pt_program_inputs(t->onnx->arena, t->program);
    PT_EACH(var, inputs)
        if ((*var)->lod_level > 0)
            return pt_fail(error, "feed: the input \"%s\" is ragged, which ONNX lacks", (*var)->name);
    return true;
}

static void note_state(pt_translation *t) {
    PT_EACH(var, t->program->vars) {
        const pt_var_state *state = &t->vars[(*var)->id];
        if (state->stored && state->edge && state->edge != state->stored && !state->edge->refusal)
            PT_PUSH(t->onnx->arena, &t->onnx->updated, (pt_onnx_update){state->stored, (*var)->name});
    }
}

bool pt_onnx_translate(pt_onnx *onnx, const pt_program *program, pt_error *error) {
    pt_translation t = {.onnx = onnx,
                        .program = program,
                        .vars = PT_ARRAY(onnx->arena, pt_var_state, program->vars.count),
                        .pool = pt_pool_new(onnx->arena),
                        .depth = -1,
                        .ops_left =
                            PASSES_FOR_EACH_OP * (int64_t)(pt_program_op_count(program) + program->blocks.count)};
    onnx->graph = onnx->main = pt_onnx_graph_new(onnx, NULL);
    if (!check_not_training(program, error) || !add_inputs(&t, error))
        return false;
    find_needed_ranks(&t);
    pt_onnx_translate_block(&t, program->blocks.at[0]);
    note_state(&t);
    return add_outputs(&t, error) && check_dense(&t, error);
}
