/* compare, the reports, run --stop-at-nan and print --dot, as a user meets them. */
#include "support/command.h"
#include "support/testing.h"

#include <string.h>

static void put_program(test_folder folder, const char *name, const char *x, const char *body) {
    const char *text = pt_format(
        folder.arena, "progtool 1\nassign_value() -> x {shape=[1, 2], dtype=fp32, fp32_values=[%s]}\n%s\n", x, body);
    put_file(folder, name, (pt_bytes){(const uint8_t *)text, strlen(text)});
}

static test_folder two_programs(pt_arena *arena, const char *second) {
    test_folder folder = make_test_folder(arena);
    put_program(folder, "a.ptxt", "1.0, 2.0", "relu(x) -> a; scale(a) -> y; output y");
    put_program(folder, "b.ptxt", "1.0, 2.0", second);
    return folder;
}

static const char *text_of(test_folder folder, const char *name) {
    pt_bytes bytes = get_file(folder, name);
    return pt_string(folder.arena, (const char *)bytes.at, bytes.count);
}

static void assert_fails(test_folder folder, const char *words, int status, const char *message) {
    outcome result = run_progtool(folder, words);
    assert_contains(result.err, message);
    assert_int_equal(result.status, status);
}

static void compare_names_the_op_and_holds_a_tolerance(void **state) {
    test_folder folder = two_programs(*state, "relu(x) -> a; scale(a) -> y {scale=1.25}; output y");
    const char *report = progtool_output(folder, "compare a.ptxt b.ptxt");
    assert_contains(report, "y: relative error 2.50e-01, largest 5.00e-01, cosine 1.000000, top-1 100%\n");
    assert_contains(report, "first to differ block 0, op 2 (scale, fp32) y: error 2.50e-01 after 0.00e+00\n");
    assert_string_equal(progtool_output(folder, "compare --in a.ptxt --with b.ptxt"), report);
    assert_contains(progtool_output(folder, "compare a.ptxt b.ptxt --json --tolerance 0.3"), "\"first_apart\": null");
    assert_contains(progtool_output(folder, "compare a.ptxt b.ptxt --fetch a --tolerance 0"),
                    "a: relative error 0.00e+00");
    assert_fails(folder, "compare a.ptxt b.ptxt --tolerance 0.2", 1,
                 "b.ptxt: output \"y\" has a relative error of 2.50e-01");
}

static void compare_fails_on_a_nan_or_infinity_that_one_side_lacks(void **state) {
    test_folder folder = make_test_folder(*state);
    put_program(folder, "finite.ptxt", "1.0, 2.0", "log(x) -> y; output y");
    put_program(folder, "nan.ptxt", "-1.0, 2.0", "log(x) -> y; output y");
    put_program(folder, "infinite.ptxt", "0.0, 2.0", "log(x) -> y; output y");
    assert_fails(folder, "compare finite.ptxt nan.ptxt", 1,
                 "\"y\" has NaN or infinities where the reference is finite");
    assert_fails(folder, "compare finite.ptxt infinite.ptxt", 1, "where the reference is finite");
    assert_fails(folder, "compare nan.ptxt finite.ptxt", 1, "\"y\" lacks NaN or infinities that the reference has");
    assert_fails(folder, "compare nan.ptxt infinite.ptxt", 1, "lacks NaN or infinities");
    progtool_output(folder, "compare nan.ptxt nan.ptxt");

    put_program(folder, "job.ptxt", "1.0, 2.0", "log(x) -> y");
    put_program(folder, "broken.ptxt", "-1.0, 2.0", "log(x) -> y");
    assert_fails(folder, "compare job.ptxt broken.ptxt", 1, "op 1 (log): only one of the programs has a NaN");
    progtool_output(folder, "compare job.ptxt broken.ptxt --fetch x");
}

static void compare_refuses_what_it_cannot_judge(void **state) {
    test_folder folder = two_programs(*state, "relu(x) -> a; scale(a) -> y; output y; output a");
    assert_fails(folder, "compare a.ptxt", 2, "needs two programs");
    assert_fails(folder, "compare a.ptxt b.ptxt a.ptxt", 2, "one word too many");
    assert_fails(folder, "compare a.ptxt a.ptxt --tolerance -1", 2, "negative");
    assert_fails(folder, "compare a.ptxt b.ptxt", 1, "b.ptxt: it has 2 outputs, but the reference has 1");
    put_program(folder, "c.ptxt", "1.0, 2.0", "tile(x) -> y {repeat_times=[2]}; output y");
    assert_fails(folder, "compare a.ptxt c.ptxt", 1, "output \"y\" cannot be compared");
    put_program(folder, "d.ptxt", "1.0, 2.0", "relu(x) -> a");
    assert_fails(folder, "compare d.ptxt d.ptxt --tolerance 1", 1, "no output");
}

static void compare_shows_what_led_up_to_a_failure(void **state) {
    test_folder folder =
        two_programs(*state, "scale(x) -> a {scale=9.0}; cast(a) -> i {in_dtype=fp32, out_dtype=int64}\n"
                             "index_sample(x, i) -> y; output y");
    outcome result = run_progtool(folder, "compare a.ptxt b.ptxt --report page.html");
    assert_int_equal(result.status, 1);
    assert_contains(result.err, "b.ptxt: block 0, op 3 (index_sample): the index 9 is outside");
    assert_contains(result.out, "first to differ block 0, op 1 (scale");
    assert_contains(text_of(folder, "page.html"), "\"error\":8,");
    assert_fails(folder, "compare b.ptxt a.ptxt", 1, "b.ptxt: block 0, op 3");
}

static void a_run_stops_at_the_first_infinity_or_nan(void **state) {
    test_folder folder = make_test_folder(*state);
    put_program(folder, "a.ptxt", "0.0, 1.0", "log(x) -> a; elementwise_sub(a, a) -> b; relu(x) -> y; output y");
    progtool_output(folder, "run --in a.ptxt");
    assert_fails(folder, "run --in a.ptxt --stop-at-nan", 1,
                 "op 1 (log): output Out (\"a\", float32) has 0 NaN and 1 infinite");
    assert_fails(folder, "run --in a.ptxt --stop-at-nan --allow-inf", 1,
                 "op 2 (elementwise_sub): output Out (\"b\", float32) has 1 NaN");
}

static const char odd_names[] = "matmul_v2(x, x) -> \"</script><b>&\\\"\\\\\" {trans_y=true}\n"
                                "softmax(\"</script><b>&\\\"\\\\\") -> y; output y";

static void the_amp_page_has_reasons_ranges_and_escaped_names(void **state) {
    test_folder folder = two_programs(*state, odd_names);
    progtool_output(folder, "amp --in b.ptxt --report page.html");
    const char *page = text_of(folder, "page.html");
    assert_contains(page, "\"kind\":\"fp16\",\"name\":\"\\u003c/script\\u003e\\u003cb\\u003e\\u0026\\u0022\\u005c\"");
    assert_null(strstr(page, "<b>"));
    assert_contains(page, "\"least\":5,\"most\":5");
    assert_contains(strstr(page, "\"type\":\"softmax\""), "\"reason\":\"sensitive to rounding");
    assert_null(strstr(page, "://"));

    const char *written = text_of(folder, "b.amp.ptxt");
    progtool_output(folder, "amp --in b.ptxt");
    assert_string_equal(text_of(folder, "b.amp.ptxt"), written);
    progtool_output(folder, "amp --in b.ptxt --samples none --report page.html");
    assert_contains(text_of(folder, "page.html"), "\"measured\":false");
}

static void graphviz_gets_edges_blocks_and_escaped_names(void **state) {
    test_folder folder = two_programs(*state, odd_names);
    const char *graph = progtool_output(folder, "print --in b.ptxt --dot");
    assert_contains(graph, "label=\"matmul_v2\\n</script><b>&amp;\\\"\\\\\\nfp32 [1, 1]\"");
    assert_contains(graph, "op1 -> op2;");
    put_program(folder, "c.ptxt", "1.0, 2.0",
                "is_empty(x) -> go; while([x], go) -> [x] {sub_block=1}; relu(x) -> y\n"
                "block 1 parent=0\nwhile([x], go) -> [x] {sub_block=2}\n"
                "block 2 parent=1\nscale(x) -> x");
    graph = progtool_output(folder, "print --in c.ptxt --dot");
    assert_contains(graph, "subgraph cluster_3 { label=\"block 2\";\n  op4 ");
    assert_contains(graph, "  }\n  }\n  op5 ");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(compare_names_the_op_and_holds_a_tolerance),
        TEST(compare_fails_on_a_nan_or_infinity_that_one_side_lacks),
        TEST(compare_refuses_what_it_cannot_judge),
        TEST(compare_shows_what_led_up_to_a_failure),
        TEST(a_run_stops_at_the_first_infinity_or_nan),
        TEST(the_amp_page_has_reasons_ranges_and_escaped_names),
        TEST(graphviz_gets_edges_blocks_and_escaped_names),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
