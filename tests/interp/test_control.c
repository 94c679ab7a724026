#include "interp/session.h"
#include "support/programs.h"

static bool try_run(pt_program *program, int64_t max_loop_steps, pt_error *error) {
    pt_session *session = pt_session_new(program->arena, program, error);
    pt_named_tensors outputs;
    return session && pt_session_run(session, &(pt_run_request){.max_loop_steps = max_loop_steps}, &outputs, error);
}

static void assert_elements(const pt_tensor *tensor, pt_floats expected) {
    assert_int_equal(pt_tensor_count(tensor), expected.count);
    for (size_t i = 0; i < expected.count; i++)
        assert_float_equal(element_at(tensor, (int64_t)i), expected.at[i], 0);
}

/* Collects [i, i + 1/2] for each i below 3. */
static const char collecting[] = "create_array() -> items: array fp32[1, 2]\n"
                                 "assign_value() -> row {shape=[1, 2], dtype=fp32, fp32_values=[0.0, 0.5]}\n"
                                 "fill_constant() -> i {dtype=int64, shape=[1]}\n"
                                 "fill_constant() -> n {dtype=int64, shape=[1], value=3.0}\n"
                                 "less_than(i, n) -> go\n"
                                 "while([row, i, n], go) -> [items, row, i, go] {sub_block=1}\n"
                                 "lod_array_length(items) -> length: int64[1]\n"
                                 "tensor_array_to_tensor(items) -> rows: fp32[?, 2], sizes: int32[?]\n"
                                 "tensor_array_to_tensor(items) -> columns: fp32[1, 2, ?] {axis=-1, use_stack=true}\n"
                                 "output length\n"
                                 "block 1 parent=0\n"
                                 "write_to_array(row, i) -> items; scale(row) -> row {bias=1.0}\n"
                                 "increment(i) -> i; less_than(i, n) -> go";

static void a_loop_fills_an_array(void **state) {
    pt_program *program = parse_program(*state, collecting);
    assert_elements(run_program(program, NO_INPUTS, "length"), VALUES(3));
    assert_elements(run_program(program, NO_INPUTS, "rows"), VALUES(0, 0.5, 1, 1.5, 2, 2.5));
    assert_elements(run_program(program, NO_INPUTS, "sizes"), VALUES(1, 1, 1));
    assert_elements(run_program(program, NO_INPUTS, "columns"), VALUES(0, 1, 2, 0.5, 1.5, 2.5));
}

static void loop_steps_are_limited(void **state) {
    pt_error error;
    assert_done(try_run(parse_program(*state, collecting), 3, &error), error);
    assert_refused(try_run(parse_program(*state, collecting), 2, &error), error, "(while): loops have taken 2 steps");
}

static void a_copy_of_an_array_keeps_its_items(void **state) {
    pt_program *program =
        parse_program(*state, "fill_constant() -> i {dtype=int64, shape=[1]}\n"
                              "fill_constant() -> one {shape=[1], value=1.0}; scale(one) -> two {scale=2.0}\n"
                              "write_to_array(one, i) -> a: array fp32[1]; assign(a) -> b: array fp32[1]\n"
                              "write_to_array(two, i) -> a; read_from_array(b, i) -> old: fp32[1]\n"
                              "sum([a, b]) -> c: array fp32[1]; read_from_array(c, i) -> total: fp32[1]");
    assert_elements(run_program(program, NO_INPUTS, "old"), VALUES(1));
    assert_elements(run_program(program, NO_INPUTS, "total"), VALUES(3));
}

static void assert_offsets(const pt_tensor *tensor, size_t level, pt_ints expected) {
    assert_int_equal(pt_tensor_lod(tensor, level).count, expected.count);
    assert_memory_equal(pt_tensor_lod(tensor, level).at, expected.at, expected.count * sizeof(int64_t));
}

/* Two documents, of the sentences [0, 1] and of [2], [3, 4, 5]. */
static void nested_sequences_go_step_by_step(void **state) {
    pt_program *program = parse_program(
        *state,
        "input x: fp32[?, 1]; lod_rank_table(x) -> table: rank_table; max_sequence_len(table) -> longest\n"
        "lod_tensor_to_array(x, table) -> steps: array fp32[?, 1]; fill_constant() -> i {dtype=int64, shape=[1]}\n"
        "read_from_array(steps, i) -> first: fp32[?, 1]; array_to_lod_tensor(steps, table) -> back: fp32[?, 1]\n"
        "reorder_lod_tensor_by_rank(x, table) -> sorted: fp32[?, 1]; scale(i) -> one {bias=1.0}\n"
        "shrink_rnn_memory(sorted, table, one) -> running: fp32[?, 1]; concat([i, one]) -> mask\n"
        "reorder_lod_tensor_by_rank_grad(sorted, table) -> unsorted: fp32[?, 1]\n"
        "split_lod_tensor(x, mask) -> yes: fp32[?, 1], no: fp32[?, 1]\n"
        "merge_lod_tensor(x, mask, no, yes) -> swapped: fp32[?, 1]");
    pt_named_tensors inputs = {0};
    set_input(&inputs, program, "x", VALUES(0, 1, 2, 3, 4, 5));
    pt_error error;
    pt_ints levels[] = {PT_INTS(0, 1, 3), PT_INTS(0, 2, 3, 6)};
    assert_done(pt_tensor_set_lod(&inputs.at[0].value, pt_pool_new(*state), levels, 2, &error), error);
    assert_elements(run_program(program, inputs, "longest"), VALUES(2));
    assert_elements(run_program(program, inputs, "first"), VALUES(2, 0, 1));
    assert_offsets(run_program(program, inputs, "first"), 0, PT_INTS(0, 1, 3));
    assert_elements(run_program(program, inputs, "back"), VALUES(0, 1, 2, 3, 4, 5));
    assert_offsets(run_program(program, inputs, "back"), 0, levels[0]);
    assert_offsets(run_program(program, inputs, "back"), 1, levels[1]);
    assert_elements(run_program(program, inputs, "unsorted"), VALUES(0, 1, 2, 3, 4, 5));
    assert_elements(run_program(program, inputs, "running"), VALUES(2, 3, 4, 5));
    assert_elements(run_program(program, inputs, "swapped"), VALUES(2, 3, 4, 5, 0, 1));
    assert_offsets(run_program(program, inputs, "swapped"), 1, PT_INTS(0, 1, 4, 6));
}

static double after_branch(pt_arena *arena, const char *op, int holds, int size) {
    const char *text = pt_format(arena,
                                 "fill_constant() -> c {dtype=bool, shape=[1], value=%d.0}\n"
                                 "fill_constant() -> x {shape=[%d]}; fill_constant() -> y {shape=[1], value=1.0}\n"
                                 "%s\nblock 1 parent=0\nscale(y) -> y {scale=5.0}",
                                 holds, size, op);
    return element_at(run_program(parse_program(arena, text), NO_INPUTS, "y"), 0);
}

static void a_branch_that_is_not_taken_changes_nothing(void **state) {
    const char *scalar = "conditional_block_infer([c], [x, y]) -> [y] {sub_block=1, is_scalar_condition=true}";
    const char *by_size = "conditional_block([c], [x, y]) -> [y] {sub_block=1}";
    assert_true(after_branch(*state, scalar, true, 0) == 5);
    assert_true(after_branch(*state, scalar, false, 1) == 1);
    assert_true(after_branch(*state, by_size, false, 1) == 5);
    assert_true(after_branch(*state, by_size, true, 0) == 1);
}

static void waiting_keeps_the_values(void **state) {
    pt_program *program =
        parse_program(*state, "fill_constant() -> x {shape=[1], value=2.0}; c_wait_compute([x]) -> [x]\n"
                              "c_wait_comm([x]) -> [x]; c_sync_comm_stream([x]) -> [x]\n"
                              "equal(x, x) -> holds; assert(holds)");
    assert_elements(run_program(program, NO_INPUTS, "x"), VALUES(2));
}

static void faults_are_reported_where_they_happen(void **state) {
    static const char start[] =
        "fill_constant() -> x {shape=[2]}; fill_constant() -> i {dtype=int64, shape=[1], value=1.0}\n"
        "fill_constant() -> no {dtype=bool, shape=[1]}; logical_not(no) -> yes\n"
        "write_to_array(x, i) -> a: array fp32[2]\n";
    static const char *const rows[][2] = {
        {"scale(i) -> j {scale=0.0}; read_from_array(a, j) -> y: fp32[2]", "no item 0 in an array of 2"},
        {"scale(i) -> j {scale=-1.0}; write_to_array(x, j) -> a", "the position -1 is negative"},
        {"scale(i) -> j {scale=1e12}; write_to_array(x, j) -> a", "cannot have more than"},
        {"tensor_array_to_tensor(a) -> y: fp32[?] {use_stack=true}", "item 0 is unset"},
        {"tanh(a) -> y: fp32[2]", "is an array, not a tensor"},
        {"select_input([x], i) -> y: fp32[2]", "Mask is 1, but there are 1 choices"},
        {"max_sequence_len(i) -> y", "is no rank table"},
        {"assert(no)", "\"no\" is false"},
        {"c_allgather(x) -> y {nranks=2}", "needs other ranks"},
        {"while([x], i) -> [x] {sub_block=1}\nblock 1 parent=0", "not one bool"},
        {"while([x], yes) -> [x] {sub_block=0}", "no block of its own"},
        {"while([x], yes) -> [x] {sub_block=1}\nblock 1 parent=0\nassert(no)", "(while): block 1, op 0 (assert)"},
        {"while([x], no) -> [x] {sub_block=1}\nblock 1 parent=0\nmystery(X=x)", "cannot run: mystery"},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_error error;
        pt_program *program = parse_program(*state, pt_format(*state, "%s%s", start, rows[i][0]));
        assert_refused(try_run(program, 0, &error), error, rows[i][1]);
    }
}

/* The slice is one scope. Taken for a list of scopes, its array `a` would give the id of a variable. */
static void a_forged_scope_is_refused(void **state) {
    pt_program *program = parse_program(
        *state, "fill_constant() -> i {dtype=int64, shape=[1]}; increment(i) -> one; scale(i) -> wild {bias=1e9}\n"
                "fill_constant() -> x {shape=[1]}; fill_constant() -> go {dtype=bool, shape=[1], value=1.0}\n"
                "while([x], go) -> [go], steps: scopes {sub_block=1}\n"
                "slice(steps) -> forged: array int64[1] {axes=[0], starts=[0], ends=[1], decrease_axis=[0]}\n"
                "while_grad(X=[x], StepScopes=forged) {sub_block=2}\n"
                "block 1; write_to_array(wild, i) -> a: array int64[1]; write_to_array(wild, one) -> a\n"
                "logical_not(go) -> go\n"
                "block 2 forward=1; lod_array_length(a) -> length: int64[1]");
    assert_contains(run_error(program, NO_INPUTS), "(while_grad): its forward op left no scope");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(a_loop_fills_an_array),
        TEST(loop_steps_are_limited),
        TEST(nested_sequences_go_step_by_step),
        TEST(a_copy_of_an_array_keeps_its_items),
        TEST(a_branch_that_is_not_taken_changes_nothing),
        TEST(waiting_keeps_the_values),
        TEST(a_forged_scope_is_refused),
        TEST(faults_are_reported_where_they_happen),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
