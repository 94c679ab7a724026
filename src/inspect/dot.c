#include "inspect/dot.h"

#include "inspect/graph.h"

/* Within quotes Graphviz gives a meaning to backslashes and to HTML entities. */
static void add_escaped(pt_text *text, const char *name) {
    pt_text shown = {.arena = text->arena};
    pt_text_add_shown(&shown, name);
    for (const char *at = pt_text_string(&shown); *at; at++) {
        if (*at == '"' || *at == '\\')
            pt_text_printf(text, "\\%c", *at);
        else if (*at == '&')
            pt_text_add(text, "&amp;");
        else
            pt_text_append(text, at, 1);
    }
}

static void add_var(pt_text *text, const pt_var *var) {
    pt_shape shape = pt_var_shape(var);
    add_escaped(text, var->name);
    if (var->dtype != PT_NO_DTYPE)
        pt_text_printf(text, "\\n%s %s", pt_dtype_short_name(var->dtype), pt_shape_text(&shape).text);
}

static const char *colour_of(const pt_node *node) {
    if (pt_op_has(node->step->op, PT_TRAIT_CAST))
        return "#f3c4e3";
    return pt_dtype_is_low(node->precision) ? "#a8e0cf" : pt_dtype_is_float(node->precision) ? "#fbd9a5" : "#e4e6ea";
}

static void add_ops(pt_text *text, const pt_graph *graph) {
    for (size_t i = 0; i < graph->count; i++) {
        const pt_node *node = &graph->at[i];
        pt_text_printf(text, "  op%zu [fillcolor=\"%s\", label=\"", i, colour_of(node));
        add_escaped(text, node->step->op->type);
        if (node->name) {
            pt_text_add(text, "\\n");
            add_var(text, node->name);
        }
        pt_text_add(text, "\"];\n");
        if (node->step->end > i + 1) {
            pt_text_printf(text, "  subgraph cluster_%zu { label=\"block %d\";\n", i, node[1].step->op->block->index);
            continue;
        }
        for (uint32_t around = node->step->parent; around != PT_NO_STEP && graph->at[around].step->end == i + 1;
             around = graph->at[around].step->parent)
            pt_text_add(text, "  }\n");
    }
}

/* What no op writes, such as a weight, gets a node of its own. */
static void add_edges(pt_text *text, const pt_graph *graph, bool *is_drawn) {
    for (size_t i = 0; i < graph->count; i++) {
        const pt_step *step = graph->at[i].step;
        PT_EACH(input, step->inputs) {
            uint32_t writer = pt_graph_writer(graph, input);
            if (writer == PT_NO_STEP && !is_drawn[input->value]) {
                is_drawn[input->value] = true;
                pt_text_printf(text, "  value%u [shape=note, style=solid, label=\"", input->value);
                add_var(text, *input->place);
                pt_text_add(text, "\"];\n");
            }
            pt_text_printf(text, "  %s%u -> op%zu;\n", writer == PT_NO_STEP ? "value" : "op",
                           writer == PT_NO_STEP ? input->value : writer, i);
        }
        if (step->end > i + 1)
            pt_text_printf(text, "  op%zu -> op%zu [style=dashed];\n", i, i + 1);
    }
}

void pt_dot_print(const pt_program *program, pt_text *text) {
    pt_arena *arena = pt_arena_new(text->arena);
    pt_graph graph = pt_graph_of(arena, program);
    pt_text_add(text,
                "digraph program {\n  node [shape=box, style=\"filled,rounded\", fontname=Helvetica, fontsize=10];\n");
    add_ops(text, &graph);
    add_edges(text, &graph, PT_ARRAY(arena, bool, graph.flow.values.count));
    pt_text_add(text, "}\n");
    pt_arena_free(arena);
}
