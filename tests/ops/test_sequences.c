/* What the recorded cases of the sequence ops cannot show: refusals, and inputs that Paddle does not take. */
#include "support/programs.h"

/* s has the sequences [1, 2], [] and [3]; deep has them in two groups. */
static const char sequences[] = "input x: fp32[3, 1]; input n: int64[3]\n"
                                "lod_reset(x) -> s {target_lod=[0, 2, 2, 3]}\n"
                                "lod_reset(x) -> rows {target_lod=[0, 2, 3]}\n"
                                "lod_reset(rows) -> deep {target_lod=[0, 1, 2, 3], append=true}\n";

static pt_program *program_with(pt_arena *arena, const char *ops, pt_named_tensors *inputs) {
    pt_program *program = parse_program(arena, pt_format(arena, "%s%s; output y", sequences, ops));
    give_random_weights(program, 1);
    *inputs = (pt_named_tensors){0};
    set_input(inputs, program, "x", VALUES(1, 2, 3));
    set_input(inputs, program, "n", VALUES(1, 0, 2));
    return program;
}

static void assert_run_refused(pt_arena *arena, const char *ops, const char *words) {
    pt_named_tensors inputs;
    pt_program *program = program_with(arena, ops, &inputs);
    assert_contains(run_error(program, inputs), words);
}

static void offsets_and_lengths_are_checked(void **state) {
    assert_run_refused(*state, "lod_reset(x) -> y {target_lod=[0, 2, 1, 3]}", "do not rise from 0 to 3");
    assert_run_refused(*state, "sequence_reverse(deep) -> y", "(\"deep\"): its LoD has 2 levels, but should have one");
    assert_run_refused(*state, "sequence_expand_as(s, x) -> y", "input Y (\"x\"): it has no LoD");
    assert_run_refused(*state, "sequence_expand(rows, s) -> y", "X has 2 sequences, but Y has 3 sequences");
    assert_run_refused(*state, "sequence_concat([s, rows]) -> y", "its inputs have 3 and 2 sequences");
    assert_run_refused(*state, "sequence_slice(s, n, n) -> y", "sequence 2 has 1 rows, so not 2 from row 2");
    assert_run_refused(*state, "sequence_unpad(x, n) -> y", "the length 2 is outside [0, 1]");
    assert_run_refused(*state, "sequence_reshape(s) -> y {new_dim=3}", "sequence 0 does not divide into rows of 3");
    assert_run_refused(*state, "weight p: fp32[1]; sequence_pad(s, p) -> y, lengths {padded_length=1}",
                       "a sequence of 2 rows exceeds padded_length, 1");
}

static void there_may_be_more_sequences_than_rows(void **state) {
    pt_named_tensors inputs;
    pt_program *program = program_with(*state,
                                       "lod_reset(x) -> sparse {target_lod=[0, 0, 0, 3, 3]}\n"
                                       "sequence_pool(sparse) -> y {pooltype=AVERAGE, pad_value=-1}",
                                       &inputs);
    const pt_tensor *y = run_program(program, inputs, NULL);
    assert_int_equal(pt_tensor_count(y), 4);
    assert_memory_equal(y->data, ((float[]){-1, -1, 2, -1}), 4 * sizeof(float));
}

static void an_empty_sequence_does_not_disturb_a_gru(void **state) {
    pt_named_tensors inputs;
    pt_program *program = program_with(*state,
                                       "weight w: fp32[1, 3]; matmul_v2(s, w) -> a; matmul_v2(rows, w) -> b\n"
                                       "gru(a, w) -> y {is_reverse=true}; gru(b, w) -> z {is_reverse=true}",
                                       &inputs);
    assert_true(relative_error(run_program(program, inputs, "y"), run_program(program, inputs, "z")) == 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(offsets_and_lengths_are_checked),
        TEST(there_may_be_more_sequences_than_rows),
        TEST(an_empty_sequence_does_not_disturb_a_gru),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
