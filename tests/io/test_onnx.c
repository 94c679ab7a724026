/* What an export looks like, and what is refused. tests/conformance/through_onnx.py checks its results. */
#include "base/text.h"
#include "io/model_files.h"
#include "io/onnx/onnx.h"
#include "io/wire.h"
#include "ir/weight.h"
#include "proto/onnx.pb-c.h"
#include "support/command.h"
#include "support/programs.h"

enum { FLOAT = 1, INT8 = 3, INT64 = 7, FLOAT16 = 10 };

static pt_program *with_weights(pt_arena *arena, const char *text) {
    pt_program *program = parse_program(arena, text);
    give_random_weights(program, 1);
    return program;
}

static const Onnx__Model *unpacked(pt_arena *arena, pt_bytes bytes) {
    const Onnx__Model *model = pt_wire_unpack(arena, &onnx__model__descriptor, bytes);
    assert_non_null(model);
    return model;
}

/* With `data`, as two files. */
static const Onnx__Model *export_of(const pt_program *program, int opset, pt_text *data) {
    pt_error error;
    pt_text text = {.arena = program->arena};
    const pt_onnx *onnx = pt_onnx_build(program->arena, program, opset, &error);
    assert_done(onnx && pt_onnx_print(onnx, pt_text_sink(&text), data ? pt_text_sink(data) : NULL, "x.data", &error),
                error);
    return unpacked(program->arena, (pt_bytes){(const uint8_t *)text.at, text.count});
}

static const Onnx__Graph *graph_of(pt_arena *arena, const char *text) {
    return export_of(with_weights(arena, text), 0, NULL)->graph;
}

static const char *operators(pt_arena *arena, const Onnx__Graph *graph) {
    pt_text text = {.arena = arena};
    for (size_t i = 0; i < graph->n_node; i++)
        pt_text_printf(&text, "%s%s", i ? " " : "", graph->node[i]->op_type);
    return pt_text_string(&text);
}

static void assert_operators(pt_arena *arena, const char *text, const char *expected) {
    assert_string_equal(operators(arena, graph_of(arena, text)), expected);
}

static const char *refusal_of(pt_arena *arena, const char *text, int opset) {
    pt_error error;
    assert_null(pt_onnx_build(arena, with_weights(arena, text), opset, &error));
    return pt_format(arena, "%s", error.message);
}

static const Onnx__Tensor *initializer(const Onnx__Graph *graph, const char *name) {
    for (size_t i = 0; i < graph->n_initializer; i++)
        if (pt_equal(graph->initializer[i]->name, name))
            return graph->initializer[i];
    fail_msg("there is no initializer %s", name);
    return NULL;
}

static const char *interface_of(pt_arena *arena, Onnx__Value *const *values, size_t count) {
    pt_text text = {.arena = arena};
    for (size_t i = 0; i < count; i++) {
        const Onnx__TensorType *type = values[i]->type->tensor;
        pt_text_printf(&text, "%s:%d", values[i]->name, type->element);
        for (size_t axis = 0; axis < type->shape->n_dim; axis++) {
            const Onnx__Size *size = type->shape->dim[axis];
            pt_text_printf(&text, ",%s", size->name ? size->name : pt_format(arena, "%d", (int)size->value));
        }
        pt_text_add(&text, " ");
    }
    return pt_text_string(&text);
}

static void the_interface_keeps_names_order_types_and_free_sizes(void **state) {
    const Onnx__Graph *graph = graph_of(*state, "input z: fp32[?, 3]; input unused: int64[2]; input a: fp32[?, 3]\n"
                                                "elementwise_add(z, a) -> s; arg_max(s) -> best {axis=1}\n"
                                                "output s; output best; output z; output s");
    assert_string_equal(interface_of(*state, graph->input, graph->n_input), "z:1,z_dim0,3 unused:7,2 a:1,a_dim0,3 ");
    assert_string_equal(interface_of(*state, graph->output, graph->n_output),
                        "s:1,s_dim0,3 best:7,best_dim0 z:1,z_dim0,3 s.1:1,s.1_dim0,3 ");
}

static void copies_constants_and_sizes_leave_no_nodes(void **state) {
    assert_operators(*state,
                     "input x: fp32[?, 4, 6]; weight b: fp32[6]\n"
                     "dropout(x) -> d {is_test=true, dropout_implementation=\"upscale_in_train\"}; assign(d) -> e\n"
                     "shape(e) -> sizes; slice(sizes) -> n {axes=[0], starts=[0], ends=[1]}\n"
                     "slice(sizes) -> h {axes=[0], starts=[1], ends=[2]}; scale(h) -> twice {scale=2.0}\n"
                     "fill_constant() -> three {dtype=int32, shape=[1], value=3.0}\n"
                     "exp(b) -> factor; elementwise_mul(e, factor) -> m\n"
                     "reshape2(X=m, ShapeTensor=[n, twice, three]) -> r: fp32[?, ?, ?]; scale(r) -> y; output y",
                     "Mul Reshape");
}

static void ops_that_onnx_has_stay_single_nodes(void **state) {
    static const char norm[] = "input x: fp32[?, 8]; weight g: fp32[8]; weight b: fp32[8]\n"
                               "layer_norm(x, g, b) -> y, mean, variance; output y";
    assert_operators(*state, norm, "LayerNormalization");
    assert_contains(operators(*state, export_of(with_weights(*state, norm), 16, NULL)->graph), "ReduceMean Sub Pow");
    assert_operators(*state,
                     "input x: fp32[?, 3, ?, ?]; weight w: fp32[4, 3, 1, 1]; weight b: fp32[4]; weight v: fp32[4, 2]\n"
                     "weight c: fp32[2]; conv2d(x, w) -> h; elementwise_add(h, b) -> s {axis=1}\n"
                     "pool2d(s) -> p {pooling_type=\"avg\", ksize=[1, 1], adaptive=true}; mul(p, v) -> m\n"
                     "elementwise_add(m, c) -> y; output y",
                     "Conv GlobalAveragePool Reshape Gemm");
}

static void a_bias_stays_apart_if_the_product_is_read_too(void **state) {
    assert_operators(*state,
                     "input x: fp32[?, 4]; weight w: fp32[4, 2]; weight b: fp32[2]\n"
                     "matmul_v2(x, w) -> m; elementwise_add(m, b) -> y; output y; output m",
                     "MatMul Add");
}

static const char tied[] = "input ids: int64[?]; weight table: fp32[3000, 8]; weight other: fp32[8, 2100]\n"
                           "lookup_table_v2(table, ids) -> h; matmul_v2(h, table) -> y {trans_y=true}\n"
                           "matmul_v2(h, other) -> z; output y; output z";

static void assert_holds_weight(const pt_program *program, const char *name, const void *bytes, size_t count) {
    const pt_weight *weight = find_var(program, name)->weight;
    assert_same_bytes((pt_bytes){bytes, count}, (pt_bytes){weight->source, pt_weight_bytes(weight)});
}

static void a_tied_weight_is_stored_once(void **state) {
    const pt_program *program = with_weights(*state, tied);
    const Onnx__Graph *graph = export_of(program, 0, NULL)->graph;
    assert_int_equal(graph->n_initializer, 2);
    ProtobufCBinaryData data = initializer(graph, "table")->raw_data;
    assert_holds_weight(program, "table", data.data, data.len);
}

static void external_weights_start_at_pages(void **state) {
    const pt_program *program = with_weights(*state, tied);
    pt_text data = {.arena = *state};
    const Onnx__Tensor *second = initializer(export_of(program, 0, &data)->graph, "other");
    assert_false(second->has_raw_data);
    assert_string_equal(second->external_data[0]->value, "x.data");
    assert_string_equal(second->external_data[1]->value, "131072");
    assert_string_equal(second->external_data[2]->value, "67200");
    assert_holds_weight(program, "other", data.at + 131072, data.count - 131072);
}

static void a_quantized_weight_is_int8(void **state) {
    const Onnx__Graph *graph = graph_of(
        *state,
        "input x: fp32[?, 8]; weight w: fp32[8, 4]; weight x_variance: fp32[1]\n"
        "fake_quantize_dequantize_moving_average_abs_max(x, x_variance) -> q, x_variance {is_test=true, round_type=0}\n"
        "fake_channel_wise_quantize_dequantize_abs_max(w) -> v, scales {quant_axis=1}\n"
        "matmul_v2(q, v) -> y; output y");
    assert_string_equal(operators(*state, graph), "QuantizeLinear DequantizeLinear DequantizeLinear MatMul");
    assert_int_equal(initializer(graph, "w")->data_type, INT8);
}

static void both_sides_of_a_branch_are_one_if(void **state) {
    const Onnx__Graph *graph = graph_of(
        *state,
        "input x: fp32[?]; input c: bool[1]; var a: fp32[?]; var b: fp32[?]\n"
        "conditional_block([c], [x]) -> [a], s: scopes {sub_block=1, is_scalar_condition=true}\n"
        "logical_not(c) -> n; conditional_block([n], [x]) -> [b], t: scopes {sub_block=2, is_scalar_condition=true}\n"
        "cast(c) -> mask: int32[1] {in_dtype=bool, out_dtype=int32}; select_input([b, a], mask) -> y: fp32[?]\n"
        "output y\nblock 1 parent=0\nexp(x) -> a\nblock 2 parent=0\nabs(x) -> b");
    assert_string_equal(operators(*state, graph), "Squeeze If");
    assert_int_equal(graph->node[1]->n_output, 1);
    assert_string_equal(graph->node[1]->attribute[0]->name, "then_branch");
    assert_string_equal(operators(*state, graph->node[1]->attribute[0]->graph), "Exp");
    assert_string_equal(operators(*state, graph->node[1]->attribute[1]->graph), "Abs");
}

static void the_opset_is_the_least_that_serves(void **state) {
    static const char bits[] = "input x: int32[?, 2]; bitwise_not(x) -> n; reduce_max(n) -> y {dim=[1]}; output y";
    assert_int_equal(export_of(with_weights(*state, tied), 0, NULL)->opset_import[0]->version, 17);
    assert_int_equal(export_of(with_weights(*state, tied), 13, NULL)->opset_import[0]->version, 13);
    const Onnx__Model *later = export_of(with_weights(*state, bits), 0, NULL);
    assert_int_equal(later->opset_import[0]->version, 18);
    assert_int_equal(later->graph->node[1]->n_input, 2); /* from then on, its axes are an input */
    assert_string_equal(refusal_of(*state, bits, 17), "bitwise_not needs opset 18, for its BitwiseNot");
}

static void only_what_an_output_needs_is_refused(void **state) {
    assert_operators(*state, "input x: fp32[2]; lgamma(x) -> unused; exp(x) -> y; output y", "Exp");
    static const char *const cases[][2] = {
        {"input x: fp32[2]; lgamma(x) -> g; exp(g) -> y; output y", "op 1 (lgamma): it has no ONNX form"},
        {"input x: fp64[2]; erf(x) -> y; output y", "(erf): ONNX Runtime has no Erf for float64"},
        {"input x: fp32[2]; dropout(x) -> y; output y", "(dropout): it is in training mode"},
        {"input x: fp32[?, 2] lod=1; sequence_pool(x) -> y {pooltype=\"SUM\"}; output y", "(sequence_pool): "},
        {"input x: fp32[?, 2] lod=1; exp(x) -> y; output y", "\"x\" is ragged"},
        {"input g: fp32[2]; weight w: fp32[2]; weight r: fp32[1]; sgd(Param=w, Grad=g, LearningRate=r) -> w; output w",
         "(sgd): ONNX is for inference"},
        {"input x: fp32[2]; weight w: fp32[2]; elementwise_add(w, x) -> w; exp(w) -> y; output y",
         "each run changes \"w\" for the next"},
        {"input x: fp32[2]; exp(x) -> y", "fetches nothing"},
    };
    for (size_t i = 0; i < PT_COUNT(cases); i++)
        assert_contains(refusal_of(*state, cases[i][0], 0), cases[i][1]);
}

static test_folder folder_with(pt_arena *arena, const char *text) {
    pt_error error;
    test_folder folder = make_test_folder(arena);
    assert_done(pt_model_save(with_weights(arena, text), path_in(folder, "in/model.pdmodel"), NULL, &error), error);
    return folder;
}

static void amp_takes_its_target_from_the_extension(void **state) {
    test_folder folder = folder_with(*state, tied);
    assert_contains(progtool_output(folder, "amp --in in --out low.ONNX --opset 14"), "for onnxruntime");
    const Onnx__Model *model = unpacked(*state, get_file(folder, "low.ONNX"));
    assert_int_equal(model->opset_import[0]->version, 14);
    assert_int_equal(initializer(model->graph, "other")->data_type, FLOAT16);
    assert_int_equal(model->graph->input[0]->type->tensor->element, INT64);
    assert_int_equal(model->graph->output[0]->type->tensor->element, FLOAT);
    assert_contains(progtool_output(folder, "amp --in in --out low.onnx --target native"), "for native");
}

static void a_refusal_or_a_wrong_flag_writes_nothing(void **state) {
    test_folder folder = folder_with(*state, "input x: fp32[2]; lgamma(x) -> y; output y");
    put_file(folder, "old.onnx", BYTES("old"));
    const char *before = list_files(folder);
    outcome refused = run_progtool(folder, "convert --in in --out old.onnx");
    assert_int_equal(refused.status, 1);
    assert_contains(refused.err, "old.onnx: block 0, op 1 (lgamma)");
    assert_contains(run_progtool(folder, "convert --in in --out a.onnx --opset 12").err, "from 13 to 21");
    assert_contains(run_progtool(folder, "convert --in in --out a.onnx --opset 1x").err, "a whole number");
    assert_contains(run_progtool(folder, "convert --in in --out a.pdmodel --opset 17").err, "ends in .onnx");
    assert_contains(run_progtool(folder, "train --in in --out a.onnx").err, "cannot hold a training job");
    assert_same_bytes(get_file(folder, "old.onnx"), BYTES("old"));
    assert_string_equal(list_files(folder), before);
}

static void a_batch_writes_onnx_and_follows_its_opset(void **state) {
    test_folder folder = folder_with(*state, tied);
    progtool_output(folder, "batch in --out out");
    for (int opset = 15; opset <= 16; opset++) {
        progtool_output(folder, pt_format(*state, "batch in --out out --format onnx --opset %d", opset));
        const Onnx__Model *model = unpacked(*state, get_file(folder, "out/fp16/model.onnx"));
        assert_int_equal(model->opset_import[0]->version, opset);
        assert_int_equal(initializer(model->graph, "other")->data_type, FLOAT16);
    }
    assert_contains(run_progtool(folder, "batch in --out out --opset 17").err, "ends in .onnx");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(the_interface_keeps_names_order_types_and_free_sizes),
        TEST(copies_constants_and_sizes_leave_no_nodes),
        TEST(ops_that_onnx_has_stay_single_nodes),
        TEST(a_bias_stays_apart_if_the_product_is_read_too),
        TEST(a_tied_weight_is_stored_once),
        TEST(external_weights_start_at_pages),
        TEST(a_quantized_weight_is_int8),
        TEST(both_sides_of_a_branch_are_one_if),
        TEST(the_opset_is_the_least_that_serves),
        TEST(only_what_an_output_needs_is_refused),
        TEST(amp_takes_its_target_from_the_extension),
        TEST(a_refusal_or_a_wrong_flag_writes_nothing),
        TEST(a_batch_writes_onnx_and_follows_its_opset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
