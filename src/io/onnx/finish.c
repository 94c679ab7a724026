#include "io/onnx/finish.h"

#include "base/text.h"
#include "io/onnx/bodies.h"

typedef struct finishing {
    pt_onnx *onnx;
    pt_edges pending, marked;
    pt_map names; /* to how many edges have asked for each */
    const pt_onnx_node *latest;
} finishing;

static void need(finishing *f, pt_edge *edge) {
    if (!edge)
        return;
    edge->readers = edge->is_live ? edge->readers + 1 : 1;
    if (!edge->is_live) {
        edge->is_live = true;
        PT_PUSH(f->onnx->arena, &f->pending, edge);
        PT_PUSH(f->onnx->arena, &f->marked, edge);
    }
}

static size_t carried_count(const pt_onnx_node *loop) {
    return loop->inputs.count - PT_ONNX_LOOP_CONTROLS;
}

static void need_node(finishing *f, pt_onnx_node *node) {
    bool loops = node->op == PT_ONNX_Loop;
    for (size_t i = 0; !node->is_live && i < (loops ? PT_ONNX_LOOP_CONTROLS : node->inputs.count); i++) {
        need(f, node->inputs.at[i]);
        need(f, loops ? node->bodies[0]->inputs.at[i] : NULL);
    }
    need(f, loops && !node->is_live ? node->bodies[0]->outputs.at[0] : NULL);
    node->is_live = true;
}

/* Of an If or a Loop, each output is needed or not by itself. */
static void need_sources(finishing *f, const pt_edge *edge) {
    pt_onnx_node *node = edge->node;
    if (!node) {
        bool is_carried = edge->graph && edge->graph->owner && edge->index >= PT_ONNX_LOOP_CONTROLS;
        need(f, is_carried ? edge->graph->owner->outputs.at[edge->index - PT_ONNX_LOOP_CONTROLS] : NULL);
        return;
    }
    need_node(f, node);
    if (node->op == PT_ONNX_If) {
        need(f, node->bodies[PT_ONNX_THEN]->outputs.at[edge->index]);
        need(f, node->bodies[PT_ONNX_ELSE]->outputs.at[edge->index]);
    } else if (node->op == PT_ONNX_Loop) {
        need(f, node->bodies[0]->outputs.at[1 + edge->index]);
        if (edge->index < carried_count(node)) {
            need(f, node->inputs.at[PT_ONNX_LOOP_CONTROLS + edge->index]);
            need(f, pt_onnx_carried(node->bodies[0], edge->index));
        }
    }
}

/* Also counts the readers anew. */
static void mark_live(finishing *f) {
    PT_EACH(edge, f->marked) {
        (*edge)->is_live = false;
        if ((*edge)->node)
            (*edge)->node->is_live = false;
    }
    f->marked.count = 0;
    PT_EACH(output, f->onnx->main->outputs)
        need(f, *output);
    while (f->pending.count)
        need_sources(f, f->pending.at[--f->pending.count]);
}

/* Drops the items, from `first` on, that stand for the dead among these outputs. */
static void keep_live(pt_edges *list, size_t first, pt_edges outputs) {
    size_t kept = first;
    for (size_t i = first; i < list->count; i++)
        if (outputs.at[i - first]->is_live)
            list->at[kept++] = list->at[i];
    list->count = kept;
}

static void drop_dead_outputs(pt_onnx_node *node) {
    if (node->op == PT_ONNX_Loop) {
        keep_live(&node->inputs, PT_ONNX_LOOP_CONTROLS, node->outputs);
        keep_live(&node->bodies[0]->inputs, PT_ONNX_LOOP_CONTROLS, node->outputs);
        keep_live(&node->bodies[0]->outputs, 1, node->outputs);
    } else {
        keep_live(&node->bodies[PT_ONNX_THEN]->outputs, 0, node->outputs);
        keep_live(&node->bodies[PT_ONNX_ELSE]->outputs, 0, node->outputs);
    }
    keep_live(&node->outputs, 0, node->outputs);
}

static pt_edge *copy_of(pt_onnx *onnx, pt_edge *edge) {
    pt_onnx_node *node = pt_onnx_node_new(onnx, PT_ONNX_Identity, NO_ATTRS, EDGES(edge));
    node->since = edge->is_sequence ? 14 : node->since;
    pt_onnx_append(onnx, node);
    return pt_onnx_add_output(node, onnx->graph, edge);
}

static pt_edge *result_or_placeholder(const pt_onnx_graph *graph, size_t index) {
    if (graph->owner && !graph->outputs.at[index])
        return pt_onnx_placeholder(graph->owner->outputs.at[index]);
    return graph->outputs.at[index];
}

/* Each output of a graph has to come from a node of its own there, but for an input that keeps its name. */
static void own_outputs(finishing *f, pt_onnx_graph *graph) {
    pt_onnx *onnx = f->onnx;
    onnx->graph = graph;
    onnx->source = graph->owner ? graph->owner->source : "fetch";
    for (size_t i = 0; i < graph->outputs.count; i++) {
        pt_edge **output = &graph->outputs.at[i];
        *output = result_or_placeholder(graph, i);
        bool is_input = !graph->owner && (*output)->graph && !(*output)->node &&
                        pt_equal((*output)->name, onnx->output_names.at[i]);
        if ((*output)->is_output || (*output)->graph != graph || !((*output)->node || is_input))
            *output = copy_of(onnx, *output);
        (*output)->is_output = true;
        for (pt_edge *made = *output; made && made->node && !made->node->is_live;) {
            made->node->is_live = true;
            made = made->node->inputs.count ? made->node->inputs.at[0] : NULL;
        }
    }
}

static void for_each_graph(finishing *f, pt_onnx_graph *graph, void (*visit)(finishing *, pt_onnx_graph *)) {
    visit(f, graph);
    PT_EACH(node, graph->nodes)
        for (int side = 0; side < 2 && (*node)->bodies[side]; side++)
            for_each_graph(f, (*node)->bodies[side], visit);
}

static void drop_dead_nodes(finishing *f, pt_onnx_graph *graph) {
    size_t kept = 0;
    for (size_t i = 0; i < graph->nodes.count; i++) {
        pt_onnx_node *node = graph->nodes.at[i];
        if (node->is_live && node->position == i)
            graph->nodes.at[node->position = kept++] = node;
    }
    graph->nodes.count = kept;
}

static void simplify(finishing *f, pt_onnx_graph *graph) {
    drop_dead_nodes(f, graph);
    pt_onnx_absorb_biases(f->onnx, graph);
}

static void fit_products(finishing *f, pt_onnx_graph *graph) {
    drop_dead_nodes(f, graph);
    pt_onnx_fit_integer_products(f->onnx, graph);
}

static void close_graph(finishing *f, pt_onnx_graph *graph) {
    own_outputs(f, graph);
    drop_dead_nodes(f, graph);
    PT_EACH(node, graph->nodes) {
        if ((*node)->bodies[0])
            drop_dead_outputs(*node);
        if (!f->latest || (*node)->since > f->latest->since)
            f->latest = *node;
    }
}

static void settle_name(finishing *f, pt_edge *edge, const char *stem) {
    pt_arena *arena = f->onnx->arena;
    if (edge->has_final_name)
        return;
    const char *wanted = edge->name && *edge->name ? edge->name : stem;
    size_t *uses = pt_map_get(&f->names, 0, wanted);
    for (edge->name = wanted; pt_map_get(&f->names, 0, edge->name);)
        edge->name = pt_format(arena, "%s.%zu", wanted, ++*uses);
    *pt_map_slot(arena, &f->names, 0, edge->name) = PT_NEW(arena, size_t);
    edge->has_final_name = true;
}

static void name_edges(finishing *f, pt_onnx_graph *graph) {
    pt_arena *arena = f->onnx->arena;
    PT_EACH(input, graph->inputs)
        settle_name(f, *input, "carried");
    PT_EACH(node, graph->nodes) {
        PT_EACH(input, (*node)->inputs) {
            if (*input && (*input)->constant && !(*input)->has_final_name) {
                PT_PUSH(arena, &f->onnx->constants, *input);
                settle_name(f, *input, "constant");
            }
        }
        PT_EACH(output, (*node)->outputs)
            settle_name(f, *output, pt_format(arena, "%s/%s", (*node)->source, pt_onnx_schemas[(*node)->op].name));
    }
}

const pt_onnx_node *pt_onnx_finish(pt_onnx *onnx) {
    finishing f = {.onnx = onnx};
    pt_onnx_graph *graph = onnx->main;
    mark_live(&f);
    for_each_graph(&f, graph, simplify);
    mark_live(&f);
    for_each_graph(&f, graph, fit_products);
    mark_live(&f);
    for_each_graph(&f, graph, close_graph);
    PT_EACH(input, graph->inputs)
        settle_name(&f, *input, "input");
    for (size_t i = 0; i < graph->outputs.count; i++) {
        graph->outputs.at[i]->name = onnx->output_names.at[i];
        settle_name(&f, graph->outputs.at[i], "output");
    }
    for_each_graph(&f, graph, name_edges);
    return f.latest;
}
