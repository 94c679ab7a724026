/* A minimum cut of nodes into a low side and an fp32 side. */
#ifndef PT_AMP_MIN_CUT_H
#define PT_AMP_MIN_CUT_H

#include "base/vec.h"

/* The two nodes whose side is given. */
enum { PT_CUT_FP32, PT_CUT_LOW };
/* Larger costs count as this one, so that no sum of them overflows. */
#define PT_CUT_HIGHEST_COST ((int64_t)1 << 36)

typedef struct pt_cut_edge {
    uint32_t low, fp32;
    int64_t cost;
} pt_cut_edge;

typedef struct pt_cut_graph {
    pt_arena *arena;
    uint32_t node_count;
    PT_VEC(pt_cut_edge) edges;
} pt_cut_graph;

pt_cut_graph pt_cut_graph_new(pt_arena *arena);
uint32_t pt_cut_node(pt_cut_graph *graph);
/* Charges `cost` if the first node ends up low and the second fp32. */
void pt_cut_charge(pt_cut_graph *graph, uint32_t low, uint32_t fp32, int64_t cost);
/* Whether each node is low. Of all cheapest cuts this is the one with the most low nodes, which is unique. */
const bool *pt_cut_solve(const pt_cut_graph *graph);

#endif
