/* Branches and loops. A block writes the variables around it, and those become the outputs of an If or a Loop. */
#include "io/onnx/forms.gen.h"

#include "base/text.h"
#include "io/onnx/bodies.h"
#include "io/onnx/translate.h"

/* What a block and those within it write. */
typedef struct writes {
    pt_var_list outer, own;
    pt_map seen;
} writes;

static bool encloses(const pt_block *outer, const pt_block *block) {
    while (block && outer && block->index > outer->index)
        block = pt_program_block(block->program, block->parent_index);
    return !outer || block == outer;
}

static void find_writes(pt_export *e, const pt_block *block, writes *found) {
    pt_arena *arena = e->call.scratch;
    PT_EACH(op, block->ops) {
        const pt_block *inner = pt_op_sub_block(*op);
        if (inner && inner->parent_index == block->index)
            find_writes(e, inner, found);
        PT_EACH(slot, (*op)->outputs) {
            PT_EACH(var, *slot) {
                void **seen = pt_map_slot(arena, &found->seen, (int)(*var)->id, "");
                bool is_outer = encloses((*var)->block, e->call.op->block) || pt_var_is_stored(*var);
                if (!*seen && !pt_var_is_placeholder(*var))
                    PT_PUSH(arena, is_outer ? &found->outer : &found->own, *var);
                *seen = *var;
            }
        }
    }
}

static bool scan_block(pt_export *e, writes *found) {
    const pt_block *body = pt_op_sub_block(e->call.op);
    if (!body || body->parent_index != e->call.op->block->index)
        return pt_onnx_decline(e, "its block does not lie within its own");
    find_writes(e, body, found);
    return true;
}

static pt_edge **read_all(pt_export *e, pt_var_list vars) {
    pt_edge **edges = PT_ARRAY(e->call.scratch, pt_edge *, vars.count);
    for (size_t i = 0; i < vars.count; i++)
        edges[i] = pt_onnx_read(e->translation, vars.at[i]);
    return edges;
}

static void write_all(pt_export *e, pt_var_list vars, pt_edge *const *edges) {
    for (size_t i = 0; i < vars.count; i++)
        pt_onnx_write(e->translation, vars.at[i], edges ? edges[i] : NULL);
}

/* Translates the op's block from these values of the outer variables, and returns those that it leaves. */
static pt_edge **run_block(pt_export *e, const writes *w, pt_edge *const *entering) {
    write_all(e, w->outer, entering);
    pt_onnx_translate_block(e->translation, pt_op_sub_block(e->call.op));
    write_all(e, w->own, NULL);
    return read_all(e, w->outer);
}

static bool is_empty_array(const pt_edge *edge) {
    return edge->is_sequence && edge->length == 0;
}

static bool is_alike(const pt_edge *a, const pt_edge *b) {
    return a->dtype == b->dtype && a->is_sequence == b->is_sequence &&
           (a->is_sequence || a->shape.rank == b->shape.rank);
}

/* Paddle's branches may disagree over the type, over [1] and a scalar, and wholly where one has only a filler for a
 * variable that it leaves undefined. NULL if the value cannot be made like the model. */
static pt_edge *made_like(pt_edge *value, const pt_edge *model) {
    if (is_alike(value, model))
        return value;
    bool is_single = !value->is_sequence && pt_shape_count(&value->shape) == 1;
    if (model->is_sequence)
        return is_empty_array(value) || (is_single && value->constant) ? pt_onnx_placeholder(model) : NULL;
    if (value->is_sequence || (value->shape.rank != model->shape.rank && !is_single) || model->shape.rank < 0)
        return NULL;
    if (value->shape.rank != model->shape.rank)
        value = pt_onnx_unsqueeze(pt_onnx_as_scalar(value), pt_onnx_axes(value->onnx, 0, model->shape.rank));
    return pt_onnx_cast(value, model->dtype);
}

/* Whether `a` should be made like `b`, and not `b` like `a`. */
static bool gives_way(const pt_edge *a, const pt_edge *b) {
    if (a->is_sequence || b->is_sequence)
        return !a->is_sequence || (is_empty_array(a) && b->is_sequence);
    bool a_is_single = pt_shape_count(&a->shape) == 1, b_is_single = pt_shape_count(&b->shape) == 1;
    if (a_is_single != b_is_single)
        return a_is_single;
    if (!a->constant != !b->constant && a_is_single)
        return a->constant;
    return pt_dtype_is_float(a->dtype) != pt_dtype_is_float(b->dtype)
               ? pt_dtype_is_float(b->dtype)
               : pt_dtype_size(a->dtype) < pt_dtype_size(b->dtype);
}

static pt_edge *mismatch(pt_export *e, const char *name) {
    return pt_onnx_refused(e->onnx, pt_format(e->onnx->arena, "%s: \"%s\" changes its rank, which ONNX cannot follow",
                                              e->call.op->type, name));
}

/* What a variable is after an If of the current graph, given what it is at the end of each side. */
static pt_edge *join(pt_export *e, pt_onnx_node *node, pt_edge *then, pt_edge *otherwise, const char *name) {
    pt_edge *sides[] = {[PT_ONNX_THEN] = then, [PT_ONNX_ELSE] = otherwise};
    if (then == otherwise || (then && then->refusal))
        return then;
    if (otherwise && otherwise->refusal)
        return otherwise;
    if (then && otherwise) {
        int side = gives_way(then, otherwise) ? PT_ONNX_THEN : PT_ONNX_ELSE;
        pt_onnx_graph *outer = e->onnx->graph;
        e->onnx->graph = node->bodies[side];
        sides[side] = made_like(sides[side], sides[!side]);
        e->onnx->graph = outer;
        if (!sides[side])
            return mismatch(e, name);
    }
    return pt_onnx_if_output(node, sides[PT_ONNX_THEN], sides[PT_ONNX_ELSE]);
}

/* The bool that a condition or a mask comes from, and whether it was negated on the way. */
static const pt_edge *root_of(const pt_edge *condition, bool *is_negated) {
    for (*is_negated = false; condition->node; condition = condition->node->inputs.at[0]) {
        pt_onnx_operator op = condition->node->op;
        bool is_view = op == PT_ONNX_Squeeze || op == PT_ONNX_Unsqueeze || op == PT_ONNX_Reshape;
        if (!is_view && op != PT_ONNX_Not && !(op == PT_ONNX_Cast && condition->node->inputs.at[0]->dtype == PT_BOOL))
            break;
        *is_negated ^= op == PT_ONNX_Not;
    }
    return condition;
}

/* Paddle writes an `if` as a block for each side and then ops that select. They all go into one If, as long as nothing
 * has read it. That If moves to the end of the graph. `*side` is where the condition holds. */
static pt_onnx_node *if_on(pt_export *e, pt_edge *condition, int *side) {
    pt_onnx *onnx = e->onnx;
    pt_onnx_node *node = onnx->graph->last_if;
    bool is_negated, was_negated = false;
    const pt_edge *root = root_of(condition, &is_negated);
    bool is_open = node && root_of(node->inputs.at[0], &was_negated) == root;
    for (size_t i = 0; is_open && i < node->outputs.count; i++)
        is_open = !node->outputs.at[i]->readers;
    if (!is_open)
        node = onnx->graph->last_if = pt_onnx_if_new(pt_onnx_cast(pt_onnx_as_scalar(condition), PT_BOOL));
    *side = is_open && is_negated != was_negated ? PT_ONNX_ELSE : PT_ONNX_THEN;
    pt_onnx_append(onnx, node);
    return node;
}

static pt_edge *on_side(const pt_onnx_node *node, int side, pt_edge *edge) {
    return edge && edge->node == node ? node->bodies[side]->outputs.at[edge->index] : edge;
}

/* Within a side, the variables that hold the If's outputs have that side's values. */
static void add_holders(pt_export *e, const pt_onnx_node *node, writes *w) {
    PT_EACH(var, node->holders) {
        const pt_edge *edge = e->translation->vars[(*var)->id].edge;
        void **seen = pt_map_slot(e->call.scratch, &w->seen, (int)(*var)->id, "");
        if (!*seen && edge && edge->node == node) {
            *seen = *var;
            PT_PUSH(e->call.scratch, &w->outer, *var);
        }
    }
}

bool pt_onnx_form_branch(pt_export *e, const branch_args *a) {
    writes w = {0};
    if (!a->is_scalar_condition || a->cond.count != 1)
        return pt_onnx_decline(e, "its condition is not one bool");
    if (!scan_block(e, &w))
        return false;
    pt_edge *condition = pt_onnx_take(e, a->cond.at);
    if (condition->constant) {
        if (!pt_onnx_is_all(condition, 0))
            run_block(e, &w, read_all(e, w.outer));
        return true;
    }
    int side;
    pt_onnx_graph *outer = e->onnx->graph;
    pt_onnx_node *node = if_on(e, condition, &side);
    add_holders(e, node, &w);
    pt_edge **before = read_all(e, w.outer), **entering = read_all(e, w.outer);
    for (size_t i = 0; i < w.outer.count; i++)
        entering[i] = on_side(node, side, before[i]);
    e->onnx->graph = node->bodies[side];
    pt_edge **after = run_block(e, &w, entering);
    e->onnx->graph = outer;
    for (size_t i = 0; i < w.outer.count; i++) {
        pt_edge *sides[2];
        sides[side] = after[i];
        sides[!side] = on_side(node, !side, before[i]);
        after[i] = after[i] == entering[i]
                       ? before[i]
                       : join(e, node, sides[PT_ONNX_THEN], sides[PT_ONNX_ELSE], w.outer.at[i]->name);
    }
    write_all(e, w.outer, after);
    return true;
}

bool pt_onnx_form_select_input(pt_export *e, const select_input_args *a) {
    pt_edges choices = pt_onnx_take_all(e, a->x);
    pt_edge *mask = pt_onnx_take(e, a->mask);
    if (mask->constant) {
        size_t index = (size_t)pt_onnx_item(mask).known;
        return index < choices.count ? pt_onnx_give(e, a->out, choices.at[index])
                                     : pt_onnx_decline(e, "Mask is beyond its %zu choices", choices.count);
    }
    pt_edge *chosen = choices.at[0];
    for (size_t i = 1; i < choices.count; i++) {
        int side;
        pt_edge *sides[2];
        pt_onnx_node *node =
            if_on(e, choices.count == 2 ? mask : NODE(Equal, mask, pt_onnx_number(mask, (double)i)), &side);
        sides[side] = on_side(node, side, choices.at[i]);
        sides[!side] = on_side(node, !side, chosen);
        chosen = join(e, node, sides[PT_ONNX_THEN], sides[PT_ONNX_ELSE], e->call.outputs.at[0].var->name);
    }
    return pt_onnx_give(e, a->out, chosen);
}

/* The output that is not chosen is never read. */
bool pt_onnx_form_select_output(pt_export *e, const select_output_args *a) {
    PT_EACH(out, a->out)
        pt_onnx_give(e, out, pt_onnx_take(e, a->x));
    return true;
}

/* What a variable is like at the start of any step. It only grows more general, so passes over the block end, and it is
 * kept for when an outer loop comes here again. */
typedef struct carried {
    pt_edge *like;   /* NULL while it has no value; may be refused */
    bool is_settled; /* by a value that the block wrote */
} carried;

/* Takes in a value that the variable has at the start of some step, and tells whether that was news. */
static bool admit(pt_export *e, carried *c, pt_edge *value, const char *name, bool is_written) {
    if (!value || (c->like && c->like->refusal))
        return false;
    bool replaces =
        !c->like || value->refusal || (!c->is_settled && !is_alike(c->like, value) && gives_way(c->like, value));
    c->is_settled |= is_written;
    if (replaces) {
        c->like = pt_duplicate(e->onnx->arena, value, 1, sizeof *value);
        return true;
    }
    pt_edge *like = made_like(value, c->like);
    if (!like)
        c->like = mismatch(e, name);
    return !like || pt_onnx_generalize(c->like, like);
}

static carried *memory_of(pt_export *e, const pt_var *var) {
    void **kept = pt_map_slot(e->onnx->arena, &e->translation->loops, pt_op_sub_block(e->call.op)->index,
                              pt_format(e->onnx->arena, "%u", var->id));
    if (!*kept)
        *kept = PT_NEW(e->onnx->arena, carried);
    return *kept;
}

static bool is_carried(const carried *c) {
    return c->like && !c->like->refusal;
}

typedef struct looping {
    writes w;
    pt_edge **before, **after;
    carried **vars;
    pt_onnx_graph *body;
    pt_onnx_loop loop;
} looping;

/* One pass over the block, which stays open. False if it has to be made again. */
static bool try_body(pt_export *e, looping *l) {
    pt_arena *arena = e->call.scratch;
    size_t count = l->w.outer.count;
    pt_edges likes = {0};
    l->loop.initial = (pt_edges){0};
    for (size_t i = 0; i < count; i++) {
        carried *c = l->vars[i];
        admit(e, c, l->before[i], l->w.outer.at[i]->name, false);
        if (is_carried(c) && !l->before[i])
            pt_onnx_generalize(c->like, pt_onnx_placeholder(c->like));
        if (is_carried(c)) {
            PT_PUSH(arena, &likes, c->like);
            PT_PUSH(arena, &l->loop.initial,
                    l->before[i] ? made_like(l->before[i], c->like) : pt_onnx_placeholder(c->like));
        }
    }
    l->body = pt_onnx_loop_begin(e->onnx, likes);
    pt_edge **entering = PT_ARRAY(arena, pt_edge *, count);
    for (size_t i = 0, next = 0; i < count; i++)
        entering[i] = is_carried(l->vars[i]) ? pt_onnx_carried(l->body, next++) : l->vars[i]->like;
    l->after = run_block(e, &l->w, entering);
    bool changed = false;
    for (size_t i = 0; i < count; i++)
        changed |= admit(e, l->vars[i], l->after[i], l->w.outer.at[i]->name, true);
    return !changed;
}

bool pt_onnx_form_while(pt_export *e, const while_args *a) {
    looping l = {.loop.enters = pt_onnx_as_scalar(pt_onnx_take_as(e, a->condition, PT_BOOL))};
    if (!scan_block(e, &l.w) || pt_onnx_is_all(l.loop.enters, 0))
        return !e->onnx->is_refused;
    pt_var_list vars = l.w.outer;
    l.before = read_all(e, vars);
    l.vars = PT_ARRAY(e->call.scratch, carried *, vars.count);
    for (size_t i = 0; i < vars.count; i++)
        l.vars[i] = memory_of(e, vars.at[i]);
    while (!try_body(e, &l) && !e->onnx->is_refused)
        e->onnx->graph = l.body->parent;
    pt_edge *condition = pt_onnx_read(e->translation, pt_op_input(e->call.op, "Condition"));
    if (e->onnx->is_refused || !condition || condition->refusal) {
        for (size_t i = 0; i < vars.count; i++)
            l.after[i] = pt_onnx_refused(e->onnx, "while: its block cannot be expressed");
        write_all(e, vars, l.after);
        return pt_onnx_decline(e, "%s", condition && condition->refusal ? condition->refusal : "it has no condition");
    }
    l.loop.goes_on = pt_onnx_cast(pt_onnx_as_scalar(condition), PT_BOOL);
    for (size_t i = 0; i < vars.count; i++)
        if (is_carried(l.vars[i]))
            PT_PUSH(e->call.scratch, &l.loop.next,
                    l.after[i] ? made_like(l.after[i], l.vars[i]->like) : pt_onnx_carried(l.body, l.loop.next.count));
    pt_edges results = pt_onnx_loop_end(l.body, &l.loop);
    for (size_t i = 0, next = 0; i < vars.count; i++)
        l.after[i] = is_carried(l.vars[i]) ? results.at[next++] : l.vars[i]->like;
    write_all(e, vars, l.after);
    return true;
}
