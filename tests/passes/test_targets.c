/* A target is a file, and everything that takes one obeys it. */
#include "progtool/ops.h"
#include "support/command.h"
#include "support/programs.h"

static const char accelerator[] =
    "{\"progtool_backend\": 1, \"table\": {\"file\": \"kernels.tsv\", \"columns\": [\"chip\"]},\n"
    " \"rules\": [\"gelu\"], \"kernels\": [\n"
    "  {\"ops\": [\"matmul_v2\"], \"set\": {\"engine\": \"cube\"}},\n"
    "  {\"ops\": [\"matmul_v*\"], \"when\": {\"trans_y\": true}, \"types\": [\"fp32\"]},\n"
    "  {\"ops\": [\"dot\"], \"sums_in\": [\"bf16\"], \"terms\": \"X.-1\"}]}";

static const char *write_target(test_folder folder, const char *text) {
    put_file(folder, "kernels.tsv",
             BYTES("op\tother\tchip\r\nmatmul_v2\tfp16\tbf16,fp32\r\nmul\tbf16\tfp32\r\ndot\t-\tbf16\r\n"));
    return put_file(folder, "chip.json", (pt_bytes){(const uint8_t *)text, strlen(text)});
}

static pt_program *rewritten(pt_arena *arena, const char *pass) {
    pt_program *program =
        parse_program(arena, "input x: fp32[2, 4]; weight w: fp32[4, 4]; matmul_v2(x, w) -> a; gelu(a) -> g\n"
                             "softmax(g) -> s; matmul_v2(s, s) -> y {trans_y=true}\n"
                             "output y");
    give_random_weights(program, 1);
    apply_passes(program, pt_format(arena, pass, write_target(make_test_folder(arena), accelerator)));
    return program;
}

static void amp_obeys_a_file(void **state) {
    const pt_program *program = rewritten(*state, "amp{dtype=bf16,samples=none,target=\"%s\"}");
    assert_contains(program_text(program), "-> a: bf16[2, 4]");
    assert_non_null(pt_op_attr(program->blocks.at[0]->ops.at[2], "engine"));
    assert_int_equal(find_var(program, "g")->dtype, PT_FP32);
    assert_contains(program_text(program), "matmul_v2(s, s) -> y: fp32[2, 2] {trans_y=true}");
    assert_int_equal(count_ops(rewritten(*state, "amp{dtype=fp16,samples=none,target=\"%s\"}"), "cast"), 0);
}

static void decompose_obeys_it(void **state) {
    const pt_program *program = rewritten(*state, "decompose{backend=\"%s\"}");
    assert_int_equal(count_ops(program, "gelu"), 0);
    assert_int_equal(count_ops(program, "softmax"), 1);
}

static void autocast_obeys_it(void **state) {
    pt_error error;
    test_folder folder = make_test_folder(*state);
    const char *target = pt_format(*state, "target=%s", write_target(folder, accelerator));
    pt_net *net = pt_net_new(&error);
    pt_term *x = pt_net_input(net, "x", PT_FP32, 2, (int64_t[]){2, 2});
    pt_autocast_begin(net, (const char *[]){"dtype=bf16", target, NULL});
    pt_net_output(net, "low", pt_do_matmul_v2(net, x, x, NULL));
    pt_net_output(net, "wide", pt_do_mul(net, x, x, NULL));
    pt_autocast_end(net);
    pt_model *model = pt_net_finish(net, &error);
    assert_done(model && pt_model_write(model, path_in(folder, "net.pdmodel"), NULL, &error), error);
    pt_model_free(model);
    const char *text = progtool_output(folder, "print --in net.pdmodel");
    assert_contains(text, "var low: bf16");
    assert_contains(text, "engine=\"cube\"");
    assert_contains(text, "var wide: fp32");
}

static void the_interpreter_obeys_it(void **state) {
    test_folder folder = make_test_folder(*state);
    write_target(folder, accelerator);
    put_file(folder, "dot.ptxt",
             BYTES("progtool 1\nfill_constant() -> x {shape=[64, 48], value=1.0}\n"
                   "cast(x) -> h {in_dtype=fp32, out_dtype=bf16}; dot(h, h) -> y; output y"));
    assert_contains(progtool_output(folder, "run --in dot.ptxt"), "= 48");
    assert_contains(progtool_output(folder, "run --in dot.ptxt --target ./chip.json"), "from 47");
    put_file(folder, "relu.ptxt",
             BYTES("progtool 1\nfill_constant() -> x {shape=[2], dtype=bf16}; relu(x) -> y; output y"));
    assert_contains(run_progtool(folder, "run --in relu.ptxt --target ./chip.json").err, "has no kernel for it");
}

static void faults_in_a_file_are_named(void **state) {
    static const char *const rows[][2] = {
        {"\"table\": {\"file\": \"kernels.tsv\", \"columns\": [\"npu\"]}", "lacks one of these columns"},
        {"\"kernels\": [{\"types\": []}]", "rule 1: it needs \"ops\""},
        {"\"kernels\": [{\"ops\": [\"mamtul\"]}]", "\"mamtul\" matches no op"},
        {"\"kernels\": [{\"ops\": [\"dot\"], \"sums_in\": [\"fp16\"]}]", "it needs \"terms\""},
        {"\"kernels\": [{\"ops\": [\"dot\"], \"sets\": {}}]", "\"sets\" is no setting of a kernel"},
        {"\"kernels\": [{\"ops\": [\"dot\"], \"when\": {\"axis\": 0.5}}]", "axis should be"},
    };
    for (size_t i = 0; i < PT_COUNT(rows); i++) {
        pt_error error;
        const char *path =
            write_target(make_test_folder(*state), pt_format(*state, "{\"progtool_backend\": 1, %s}", rows[i][0]));
        pt_program *program = parse_program(*state, "input x: fp32[2]; output x");
        assert_refused(try_passes(program, pt_format(*state, "amp{target=\"%s\"}", path), &error), error, rows[i][1]);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(amp_obeys_a_file), TEST(decompose_obeys_it), TEST(autocast_obeys_it),
                                       TEST(the_interpreter_obeys_it), TEST(faults_in_a_file_are_named)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
