/* Push-relabel with a queue and periodic exact distances. Unlike augmenting paths it stays linear on a long chain.
 * Flow runs from the low side, and the two given nodes are folded into the others' excess. */
#include "passes/amp/search/min_cut.h"

typedef struct arc {
    uint32_t to, reverse;
    int64_t room;
} arc;

typedef struct network {
    uint32_t count; /* of nodes; also the height of one that cannot reach the fp32 side */
    uint32_t *first_arc, *current_arc, *height;
    arc *arcs;
    int64_t *excess; /* negative where the fp32 side still takes flow */
    uint32_t *queue;
    size_t head, tail;
} network;

pt_cut_graph pt_cut_graph_new(pt_arena *arena) {
    return (pt_cut_graph){.arena = arena, .node_count = PT_CUT_LOW + 1};
}

uint32_t pt_cut_node(pt_cut_graph *graph) {
    return graph->node_count++;
}

void pt_cut_charge(pt_cut_graph *graph, uint32_t low, uint32_t fp32, int64_t cost) {
    bool can_differ = low != fp32 && low != PT_CUT_FP32 && fp32 != PT_CUT_LOW;
    if (can_differ && !(low == PT_CUT_LOW && fp32 == PT_CUT_FP32))
        PT_PUSH(graph->arena, &graph->edges, (pt_cut_edge){low, fp32, PT_MIN(cost, PT_CUT_HIGHEST_COST)});
}

static bool is_inner(const pt_cut_edge *edge) {
    return edge->low != PT_CUT_LOW && edge->fp32 != PT_CUT_FP32;
}

static network network_of(const pt_cut_graph *graph) {
    pt_arena *arena = graph->arena;
    uint32_t count = graph->node_count;
    network net = {.count = count,
                   .first_arc = PT_ARRAY(arena, uint32_t, count + 1),
                   .current_arc = PT_ARRAY(arena, uint32_t, count),
                   .height = PT_ARRAY(arena, uint32_t, count),
                   .excess = PT_ARRAY(arena, int64_t, count),
                   .queue = PT_ARRAY(arena, uint32_t, count)};
    PT_EACH(edge, graph->edges) {
        net.first_arc[edge->low] += is_inner(edge);
        net.first_arc[edge->fp32] += is_inner(edge);
    }
    for (uint32_t node = 1; node <= count; node++)
        net.first_arc[node] += net.first_arc[node - 1];
    net.arcs = PT_ARRAY(arena, arc, net.first_arc[count]);
    PT_EACH(edge, graph->edges) {
        if (is_inner(edge)) {
            uint32_t forward = --net.first_arc[edge->low], backward = --net.first_arc[edge->fp32];
            net.arcs[forward] = (arc){edge->fp32, backward, edge->cost};
            net.arcs[backward] = (arc){edge->low, forward, 0};
        } else if (edge->low == PT_CUT_LOW) {
            net.excess[edge->fp32] += edge->cost;
        } else {
            net.excess[edge->low] -= edge->cost;
        }
    }
    return net;
}

static void enqueue(network *net, uint32_t node) {
    net->queue[net->tail++ % net->count] = node;
}

static uint32_t dequeue(network *net) {
    return net->queue[net->head++ % net->count];
}

/* Sets each height to the distance from a node that takes flow, and queues the nodes that have flow to give. */
static void measure_heights(network *net) {
    net->head = net->tail = 0;
    for (uint32_t node = 0; node < net->count; node++) {
        net->current_arc[node] = net->first_arc[node];
        net->height[node] = net->excess[node] < 0 ? 0 : net->count;
        if (net->excess[node] < 0)
            enqueue(net, node);
    }
    while (net->head < net->tail) {
        uint32_t node = dequeue(net);
        for (const arc *out = &net->arcs[net->first_arc[node]]; out < &net->arcs[net->first_arc[node + 1]]; out++) {
            if (net->height[out->to] == net->count && net->arcs[out->reverse].room > 0) {
                net->height[out->to] = net->height[node] + 1;
                enqueue(net, out->to);
            }
        }
    }
    /* Farthest first, so that one sweep carries all flow along a chain. */
    size_t reached = net->tail;
    for (size_t i = 0; i < reached / 2; i++) {
        uint32_t near = net->queue[i];
        net->queue[i] = net->queue[reached - 1 - i];
        net->queue[reached - 1 - i] = near;
    }
    net->head = net->tail = 0;
    for (size_t i = 0; i < reached; i++)
        if (net->excess[net->queue[i]] > 0)
            enqueue(net, net->queue[i]);
}

static void push(network *net, uint32_t node, arc *out) {
    int64_t amount = PT_MIN(net->excess[node], out->room), before = net->excess[out->to];
    out->room -= amount;
    net->arcs[out->reverse].room += amount;
    net->excess[node] -= amount;
    net->excess[out->to] += amount;
    if (before <= 0 && before + amount > 0)
        enqueue(net, out->to);
}

static void relabel(network *net, uint32_t node) {
    uint32_t lowest = net->count - 1;
    for (uint32_t i = net->first_arc[node]; i < net->first_arc[node + 1]; i++)
        if (net->arcs[i].room > 0)
            lowest = PT_MIN(lowest, net->height[net->arcs[i].to]);
    net->height[node] = lowest + 1;
    net->current_arc[node] = net->first_arc[node];
}

/* Returns the work spent on relabelling. */
static size_t discharge(network *net, uint32_t node) {
    size_t work = 0;
    while (net->excess[node] > 0 && net->height[node] < net->count) {
        if (net->current_arc[node] == net->first_arc[node + 1]) {
            relabel(net, node);
            work += 1 + net->first_arc[node + 1] - net->first_arc[node];
            continue;
        }
        arc *out = &net->arcs[net->current_arc[node]];
        if (out->room > 0 && net->height[node] == net->height[out->to] + 1)
            push(net, node, out);
        else
            net->current_arc[node]++;
    }
    return work;
}

const bool *pt_cut_solve(const pt_cut_graph *graph) {
    network net = network_of(graph);
    size_t allowance = (size_t)net.count + net.first_arc[net.count];
    for (measure_heights(&net); net.head < net.tail; measure_heights(&net))
        for (size_t work = 0; net.head < net.tail && work < allowance;)
            work += discharge(&net, dequeue(&net));
    bool *is_low = PT_ARRAY(graph->arena, bool, net.count);
    for (uint32_t node = PT_CUT_LOW; node < net.count; node++)
        is_low[node] = net.height[node] == net.count;
    return is_low;
}
