#include "inspect/graph.h"

#include "ops/types.h"

#include <stdlib.h>

static const pt_var *naming_var(const pt_step *step) {
    pt_slot_defs defs = step->op->def ? step->op->def->outputs : (pt_slot_defs){0};
    PT_EACH(def, defs)
        PT_EACH(use, step->outputs)
            if (use->slot == def)
                return *use->place;
    pt_uses uses = step->outputs.count ? step->outputs : step->inputs;
    return uses.count ? *uses.at[0].place : NULL;
}

static int compare_ops(const void *left, const void *right) {
    uintptr_t a = (uintptr_t)(*(const pt_node *const *)left)->step->op;
    uintptr_t b = (uintptr_t)(*(const pt_node *const *)right)->step->op;
    return (a > b) - (a < b);
}

pt_graph pt_graph_of(pt_arena *arena, const pt_program *program) {
    pt_graph graph = {.flow = pt_flow_of(arena, program)};
    graph.count = graph.flow.steps.count;
    graph.at = PT_ARRAY(arena, pt_node, graph.count);
    graph.by_op = PT_ARRAY(arena, const pt_node *, graph.count);
    size_t *placed = PT_ARRAY(arena, size_t, program->blocks.count);
    for (size_t i = 0; i < graph.count; i++) {
        const pt_step *step = &graph.flow.steps.at[i];
        pt_node node = {step, placed[step->op->block->index]++, pt_op_precision(step->op), naming_var(step)};
        if (node.precision == PT_NO_DTYPE && step->op->def && node.name && step->end == i + 1)
            node.precision = node.name->dtype;
        graph.at[i] = node;
        graph.by_op[i] = &graph.at[i];
    }
    qsort((void *)graph.by_op, graph.count, sizeof(pt_node *), compare_ops);
    return graph;
}

const pt_node *pt_graph_find(const pt_graph *graph, const pt_op *op) {
    const pt_node *wanted = &(pt_node){.step = &(pt_step){.op = (pt_op *)op}};
    const pt_node *const *found = (const pt_node *const *)bsearch((const void *)&wanted, (const void *)graph->by_op,
                                                                  graph->count, sizeof(pt_node *), compare_ops);
    return found ? *found : NULL;
}

uint32_t pt_graph_writer(const pt_graph *graph, const pt_use *input) {
    return graph->flow.values.at[input->value].writer;
}

const char *pt_node_kind(const pt_node *node) {
    if (pt_op_has(node->step->op, PT_TRAIT_CAST))
        return "cast";
    return pt_dtype_is_float(node->precision) ? pt_dtype_short_name(node->precision) : "other";
}
