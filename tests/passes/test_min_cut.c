/* The cut against brute force: on bare graphs, and on programs, where the casts are counted in the result. */
#include "base/rng.h"
#include "base/text.h"
#include "passes/amp/search/min_cut.h"
#include "support/programs.h"

static int64_t cost_of(const pt_cut_edge *edges, int count, uint32_t low_nodes) {
    int64_t cost = 0;
    for (int i = 0; i < count; i++)
        cost += (low_nodes >> edges[i].low & 1) && !(low_nodes >> edges[i].fp32 & 1) ? edges[i].cost : 0;
    return cost;
}

static void is_the_cheapest_cut_with_most_low_nodes(void **state) {
    enum { MOST_EDGES = 30 };
    pt_rng rng = {1};
    for (int round = 0; round < 2000; round++) {
        pt_arena *arena = pt_arena_new(*state);
        pt_cut_graph graph = pt_cut_graph_new(arena);
        for (int64_t free_nodes = pt_rng_below(&rng, 10); free_nodes > 0; free_nodes--)
            pt_cut_node(&graph);
        pt_cut_edge edges[MOST_EDGES];
        int count = (int)pt_rng_below(&rng, MOST_EDGES);
        for (int i = 0; i < count; i++) {
            edges[i].low = (uint32_t)pt_rng_below(&rng, graph.node_count);
            edges[i].fp32 = (uint32_t)pt_rng_below(&rng, graph.node_count);
            edges[i].cost = 1 + pt_rng_below(&rng, round % 2 ? 3 : 1000);
            pt_cut_charge(&graph, edges[i].low, edges[i].fp32, edges[i].cost);
        }
        int64_t least = INT64_MAX;
        uint32_t low_in_some_best = 0;
        for (uint32_t low_nodes = 1 << PT_CUT_LOW; low_nodes < 1U << graph.node_count; low_nodes += 4) {
            int64_t cost = cost_of(edges, count, low_nodes);
            low_in_some_best = cost < least    ? low_nodes
                               : cost == least ? low_in_some_best | low_nodes
                                               : low_in_some_best;
            least = PT_MIN(least, cost);
        }
        const bool *is_low = pt_cut_solve(&graph);
        for (uint32_t node = 0; node < graph.node_count; node++)
            assert_int_equal(is_low[node], low_in_some_best >> node & 1);
        pt_arena_free(arena);
    }
}

static void a_long_chain_is_cut_at_its_weakest_link(void **state) {
    enum { LENGTH = 200000, WEAKEST = 123456 };
    pt_cut_graph graph = pt_cut_graph_new(*state);
    uint32_t previous = PT_CUT_LOW;
    for (int link = 0; link <= LENGTH; link++) {
        uint32_t next = link == LENGTH ? PT_CUT_FP32 : pt_cut_node(&graph);
        pt_cut_charge(&graph, previous, next, link == WEAKEST ? 5 : 10 + link % 7);
        previous = next;
    }
    const bool *is_low = pt_cut_solve(&graph);
    for (int link = 0; link < LENGTH; link++)
        assert_int_equal(is_low[PT_CUT_LOW + 1 + link], link < WEAKEST);
}

enum { OPS = 11, INPUT = OPS };
typedef enum kind { PRODUCT, SENSITIVE, UNARY, BINARY, KINDS } kind;

typedef struct node {
    kind kind;
    int operands[2];
    bool is_fetched;
} node;

/* Every tensor has one size here, so the cost is the number of tensors that are needed in both precisions. */
static size_t casts_needed(const node *ops, unsigned low_ops) {
    unsigned cast = 0;
    for (int i = 0; i < OPS; i++) {
        for (int j = 0; j < (ops[i].kind == PRODUCT || ops[i].kind == BINARY ? 2 : 1); j++)
            cast |= ((low_ops >> i ^ low_ops >> ops[i].operands[j]) & 1) << ops[i].operands[j];
        cast |= (ops[i].is_fetched & low_ops >> i) << i;
    }
    return (size_t)__builtin_popcount(cast);
}

static const char *random_program(pt_arena *arena, pt_rng *rng, node *ops) {
    static const char *const spellings[KINDS] = {"matmul_v2(t%d, t%d)", "log1p(t%d)", "tanh(t%d)",
                                                 "elementwise_add(t%d, t%d)"};
    pt_text text = {.arena = arena};
    pt_text_printf(&text, "input t%d: fp32[4, 4]\n", INPUT);
    for (int i = 0; i < OPS; i++) {
        ops[i] = (node){.kind = (kind)pt_rng_below(rng, KINDS)};
        ops[i].is_fetched = i == OPS - 1 || pt_rng_below(rng, 5) == 0;
        for (int j = 0; j < 2; j++) {
            int earlier = (int)pt_rng_below(rng, i + 1);
            ops[i].operands[j] = earlier == i ? INPUT : earlier;
        }
        pt_text_printf(&text, spellings[ops[i].kind], ops[i].operands[0], ops[i].operands[1]);
        pt_text_printf(&text, ops[i].is_fetched ? " -> t%d; output t%d\n" : " -> t%d\n", i, i);
    }
    return text.at;
}

static void programs_get_the_fewest_casts(void **state) {
    pt_rng rng = {2};
    for (int round = 0; round < 300; round++) {
        pt_arena *arena = pt_arena_new(*state);
        node ops[OPS];
        pt_program *program = parse_program(arena, random_program(arena, &rng, ops));
        unsigned must_be_low = 0, must_be_fp32 = 0;
        for (int i = 0; i < OPS; i++) {
            must_be_low |= (unsigned)(ops[i].kind == PRODUCT) << i;
            must_be_fp32 |= (unsigned)(ops[i].kind == SENSITIVE) << i;
        }
        size_t fewest = SIZE_MAX;
        for (unsigned low_ops = 0; low_ops < 1U << OPS; low_ops++)
            if ((low_ops & must_be_low) == must_be_low && !(low_ops & must_be_fp32))
                fewest = PT_MIN(fewest, casts_needed(ops, low_ops));
        apply_passes(program, "amp{samples=none}");
        assert_int_equal(count_ops(program, "cast"), fewest);
        const char *once = program_text(program);
        apply_passes(program, "amp{samples=none}");
        assert_string_equal(program_text(program), once);
        pt_arena_free(arena);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(is_the_cheapest_cut_with_most_low_nodes),
        TEST(a_long_chain_is_cut_at_its_weakest_link),
        TEST(programs_get_the_fewest_casts),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
