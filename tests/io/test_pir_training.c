/* Training programs in PIR. tests/conformance/jobs.py has Paddle train such results. */
#include "base/text.h"
#include "io/pir/pir.h"
#include "ops/def.h"
#include "support/pir_files.h"

#define SCALAR TENSOR("f32", "[]")
#define NONE "{'#':'NULL'}"
#define STORED "'OA':[" ATTR("persistable", "0.a_array", "[" ITEM("bool", true) "]") "],"
#define WEIGHT(id, name, type) "{'#':'p','A':[0,1,1,'" name "'],'OA':[1,0,1],'O':" DEF(id, type) "},"
#define STATE(id, name, type) \
    "{'#':'1.data','I':[]," STORED "'A':[" ATTR("name", "0.a_str", "'" name "'") "],'O':[" DEF(id, type) "]},"
#define FALSE(name) ATTR(name, "0.a_bool", "false")
#define AXES(id)                                                                                            \
    OP("1.full_int_array", "",                                                                              \
       ATTR("value", "0.a_array", "[" ITEM("i64", 0) "]") "," DTYPE("int64") "," ATTR("place", "1.a_place", \
                                                                                      "[1,0,'']"),          \
       DEF(id, TENSOR("i64", "[1]")))

/* loss = REDUCE(x * w), with one step of SGD. */
static pt_program *job(pt_arena *arena, const char *reduce, const char *more_attrs) {
    const char *parts[] = {
        DATA(1, "x", ROW) WEIGHT(2, "w", ROW) STATE(3, "rate", SCALAR) AXES(4) FULL(5, 1.0),
        OP("1.multiply", USE(1) "," USE(2), "", DEF(6, ROW)),
        pt_format(arena, "{'#':'1.%s','I':[%s],'A':[%s],'O':[%s]},", reduce, USE(6) "," USE(4), FALSE("keepdim"),
                  DEF(7, SCALAR)),
        OP("1.full_like", USE(7) "," USE(5), DTYPE("float32"), DEF(8, SCALAR)),
        pt_format(arena, "{'#':'1.%s_grad','I':[%s],'A':[%s%s],'O':[%s]},", reduce,
                  pt_equal(reduce, "max") ? USE(6) "," USE(7) "," USE(8) "," USE(4) : USE(6) "," USE(8) "," USE(4),
                  FALSE("keepdim") "," FALSE("reduce_all"), more_attrs, DEF(9, ROW)),
        OP("1.multiply_grad", USE(1) "," USE(2) "," USE(9), ATTR("axis", "0.a_i32", "-1"),
           DEF(10, NONE) "," DEF(11, ROW)),
        OP("1.sgd_", USE(2) "," USE(3) "," USE(11) "," USE(0), FALSE("multi_precision"),
           DEF(12, ROW) "," DEF(13, NONE)),
    };
    pt_text ops = {.arena = arena};
    for (size_t i = 0; i < PT_COUNT(parts); i++)
        pt_text_add(&ops, parts[i]);
    return read_pir(arena, pir_file(arena, ops.at));
}

/* The roles of the ops of block 0, as F, L (the loss), S (its seed), B and O. */
static const char *roles_of(const pt_program *program) {
    pt_text text = {.arena = program->arena};
    PT_EACH(op, program->blocks.at[0]->ops) {
        int role = pt_op_role(*op);
        if (!pt_op_has(*op, PT_TRAIT_FEED | PT_TRAIT_FETCH))
            pt_text_add(&text, role & PT_ROLE_LOSS       ? (role & PT_ROLE_BACKWARD ? "S" : "L")
                               : role & PT_ROLE_BACKWARD ? "B"
                               : role                    ? "O"
                                                         : "F");
    }
    return text.at;
}

static void give_state(pt_program *program) {
    give_weight(program, "w", VALUES(1, 1, 1, 1, 1));
    give_weight(program, "rate", VALUES(0.5));
}

static void gradients_get_names_and_ops_get_roles(void **state) {
    pt_program *program = job(*state, "mean", "");
    for (int trip = 0; trip < 2; trip++, program = there_and_back(program)) {
        assert_string_equal(roles_of(program), "FLSBBO");
        assert_non_null(pt_block_find(program->blocks.at[0], "loss@GRAD"));
        give_state(program);
        assert_gives(program, VALUES(5, 10, 15, 20, 25), "w@GRAD", VALUES(1, 2, 3, 4, 5));
    }
}

static void state_stays_data_and_nothing_more_is_fetched(void **state) {
    const char *text = pir_text(job(*state, "mean", ""));
    assert_contains(text, "{\"#\":\"p\",\"A\":[0,1,1,\"w\"]");
    assert_contains(text,
                    "{\"#\":\"1.data\",\"I\":[],\"A\":[{\"N\":\"name\",\"AT\":{\"#\":\"0.a_str\",\"D\":\"rate\"}");
    assert_contains(text, "\"OA\":[{\"N\":\"persistable\"");
    assert_null(strstr(text, "1.fetch"));
}

/* The expected values are those of Paddle 3.3.1 when reading and of 2.6.2 when writing. */
static void ties_get_their_share_of_the_gradient(void **state) {
    pt_program *read = job(*state, "max", "");
    give_state(read);
    assert_gives(read, VALUES(4, 0, 4, 0, 0), "w@GRAD", VALUES(2, 0, 2, 0, 0));
    assert_contains(pir_text(read), "\"1.max_grad\"");
    pt_program *written = parse_program(*state, "input x: fp32[1, 3]; reduce_max(x) -> top {dim=[1]}\n"
                                                "reduce_max_grad(X=x, Out=top, Out@GRAD=top) -> X@GRAD=g {dim=[1]}\n"
                                                "output g");
    assert_gives(there_and_back(written), VALUES(4, 0, 4), "g", VALUES(4, 0, 4));
}

static void an_unknown_gradient_op_keeps_its_forward_op_and_its_constants(void **state) {
    const pt_program *program = job(*state, "mean", "," FALSE("novel"));
    assert_int_equal(count_ops(program, "pir:1.mean"), 1);
    assert_string_equal(roles_of(program), "FFLSBBO");
    assert_non_null(pt_block_find(program->blocks.at[0], "w@GRAD"));
    assert_contains(pir_text(program), "{\"#\":\"1.full_int_array\",\"I\":[],\"A\":[{\"N\":\"value\",\"AT\":{\"#\":"
                                       "\"0.a_array\",\"D\":[{\"#\":\"0.a_i64\",\"D\":0}]}}");
}

/* x is read twice, and the gradient of a reshape and of a transpose need what only the forward op has. */
static void terms_and_clipping_are_told_apart(void **state) {
    pt_program *program = parse_program(
        *state, "input x: fp32[2]; weight w: fp32[2]; elementwise_mul(x, w) -> a; reshape2(a) -> b {shape=[2, 1]}\n"
                "transpose2(b) -> c {axis=[1, 0]}; elementwise_mul(c, w) -> d; scale(d) -> e {scale=3.0}\n"
                "mean(e) -> cost");
    give_weight(program, "w", VALUES(1, 2));
    apply_passes(program, "grad{loss=cost,optimizer=sgd,clip-norm=100}");
    pt_program *back = there_and_back(program);
    assert_string_equal(roles_of(back), roles_of(program));
    assert_contains(program_text(back), "sum([w@GRAD@RENAME@");
    assert_contains(program_text(back), "output cost");
}

/* Otherwise one rank could skip the reduction, and the others would wait for it. */
static void ranks_share_a_gradient_before_it_is_checked(void **state) {
    pt_program *program = there_and_back(parse_program(
        *state,
        "input x: fp32[2]; weight w: fp32[2]; weight rate: fp32[1]; dot(x, w) -> cost\n"
        "fill_constant() -> cost@GRAD {shape=[], value=1.0, op_role=257}\n"
        "dot_grad(X=x, Y=w, Out@GRAD=cost@GRAD) -> Y@GRAD=w@GRAD; scale(w@GRAD) -> half {scale=0.5}\n"
        "c_allreduce_sum(half) -> half {use_calc_stream=true}; c_allreduce_max(half) -> most {use_calc_stream=true}\n"
        "sgd(Param=w, LearningRate=rate, Grad=most) -> ParamOut=w"));
    assert_string_equal(roles_of(program), "LSBBBBO");
    assert_contains(program_text(program), "sgd(w, w@GRAD, rate)");
    const char *text = pir_text(program);
    assert_contains(text, "\"1.all_reduce_\"");
    assert_contains(text, "\"1.all_reduce\"");
}

static void the_gradient_of_a_branch_is_a_second_branch(void **state) {
    pt_program *program = parse_program(
        *state, "input x: fp32[1]; var s: scopes; fill_constant() -> zero {shape=[1]}; greater_than(x, zero) -> c\n"
                "scale(x) -> y {scale=5.0}\n"
                "conditional_block(Cond=c, Input=x) -> Out=y, Scope=s {sub_block=1, is_scalar_condition=true}\n"
                "mean(y) -> cost\n"
                "block 1 parent=0\nsquare(x) -> inner; square(inner) -> outer; assign(outer) -> y");
    apply_passes(program, "grad{loss=cost,for=x}");
    pt_program *back = there_and_back(program);
    assert_int_equal(count_ops(back, "conditional_block_grad"), 0);
    assert_gives(back, VALUES(2), "x@GRAD", VALUES(32));
    assert_gives(back, VALUES(-2), "x@GRAD", VALUES(5));
}

static void a_startup_program_stores_what_it_makes(void **state) {
#define FILLED(id, value)                                                                 \
    "{'#':'1.full','I':[]," STORED "'A':[" ATTR("shape", "1.a_intarray", "[1]") "," ATTR( \
        "value", "0.a_f64", #value) "," DTYPE("float32") "],'O':[" DEF(id, ONE) "]},"
    pt_program *program = read_pir(
        *state,
        pir_file(*state, FILLED(1, 2) OP("0.set_parameter", USE(1), ATTR("parameter_name", "0.a_str", "'w'"), "")
                             FILLED(2, 3) OP("0.shadow_output", USE(2), ATTR("output_name", "0.a_str", "'m'"), "")));
    for (int trip = 0; trip < 2; trip++, program = there_and_back(program)) {
        assert_int_equal(pt_block_find(program->blocks.at[0], "w")->flags, PT_PERSISTABLE | PT_IS_PARAMETER);
        assert_int_equal(pt_block_find(program->blocks.at[0], "m")->flags, PT_PERSISTABLE);
        assert_int_equal(count_ops(program, "fill_constant"), 2);
        assert_null(strstr(pir_text(program), "\"p\""));
        assert_float_equal(element_at(run_program(program, NO_INPUTS, "m"), 0), 3, 0);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        TEST(gradients_get_names_and_ops_get_roles),
        TEST(state_stays_data_and_nothing_more_is_fetched),
        TEST(ties_get_their_share_of_the_gradient),
        TEST(an_unknown_gradient_op_keeps_its_forward_op_and_its_constants),
        TEST(terms_and_clipping_are_told_apart),
        TEST(ranks_share_a_gradient_before_it_is_checked),
        TEST(the_gradient_of_a_branch_is_a_second_branch),
        TEST(a_startup_program_stores_what_it_makes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
