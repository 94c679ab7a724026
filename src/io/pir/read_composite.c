/* Ops that Paddle 2 lacks, read as several that it has. */
#include "io/pir/reader.h"

enum { MOST_OPERANDS = 4, MOST_NUMBERS = 2 };

typedef struct arguments {
    pt_var *operands[MOST_OPERANDS];
    double numbers[MOST_NUMBERS];
    size_t result; /* the one to build */
} arguments;

static pt_var *scaled(pt_builder *b, pt_var *x, double factor) {
    return factor == 1 ? x : PT_BUILD(b, scale, PT_IN("X", x), PT_FLOAT("scale", factor));
}

static pt_var *sum(pt_builder *b, pt_var *x, pt_var *y) {
    return PT_BUILD(b, elementwise_add, PT_IN("X", x), PT_IN("Y", y));
}

static pt_var *zeros_like(pt_builder *b, pt_var *x) {
    return PT_BUILD(b, fill_any_like, PT_IN("X", x), PT_FLOAT("value", 0), PT_INT("dtype", PT_INT32));
}

/* Inference cannot tell this shape, and OpenVINO goes by the declared one. */
static pt_var *expanded(pt_builder *b, pt_var *x, pt_var *shape, const pt_var *like) {
    return PT_BUILD(b, expand_v2, PT_IN("X", x), PT_IN("Shape", shape),
                    PT_OUT("Out", pt_var_new(b->block, "expanded", x->dtype, like)));
}

/* Paddle 2's `where` does not broadcast. */
static pt_var *masked_fill(pt_builder *b, const arguments *a) {
    pt_var *x = a->operands[0], *mask = a->operands[1], *value = a->operands[2];
    pt_var *whole = sum(b, zeros_like(b, x), zeros_like(b, mask));
    if (whole && whole->dims.count) {
        pt_var *shape = PT_BUILD(b, shape, PT_IN("Input", whole));
        x = expanded(b, x, shape, whole);
        mask = expanded(b, mask, shape, whole);
        value = expanded(b, value, shape, whole);
    }
    return PT_BUILD(b, where, PT_IN("Condition", mask), PT_IN("X", value), PT_IN("Y", x));
}

/* With a beta of 0, the first operand may hold anything. */
static pt_var *baddbmm(pt_builder *b, const arguments *a) {
    double beta = a->numbers[0], alpha = a->numbers[1];
    pt_var *product = PT_BUILD(b, matmul_v2, PT_IN("X", a->operands[1]), PT_IN("Y", a->operands[2]));
    product = scaled(b, product, alpha);
    return beta == 0 ? product : sum(b, scaled(b, a->operands[0], beta), product);
}

/* The gradient of an operand that was broadcast, from that of the whole. Y only lends its shape, and Paddle 3 frees it.
 */
static pt_var *summed_back(pt_builder *b, pt_var *whole, pt_var *operand) {
    pt_var *like = PT_BUILD(b, fill_any_like, PT_IN("X", whole), PT_INT("dtype", operand->dtype));
    return PT_BUILD(b, elementwise_add_grad, PT_IN("X", operand), PT_IN("Y", like), PT_IN("Out@GRAD", whole),
                    PT_NEW_OUTS("X@GRAD", 1));
}

static pt_var *masked_fill_grad(pt_builder *b, const arguments *a) {
    pt_var *gradient = a->operands[3],
           *shape = gradient->dims.count ? PT_BUILD(b, shape, PT_IN("Input", gradient)) : NULL;
    pt_var *mask = shape ? expanded(b, a->operands[1], shape, gradient) : a->operands[1];
    pt_var *zeros = PT_BUILD(b, fill_any_like, PT_IN("X", gradient), PT_INT("dtype", gradient->dtype));
    pt_var *part = PT_BUILD(b, where, PT_IN("Condition", mask), PT_IN("X", a->result ? gradient : zeros),
                            PT_IN("Y", a->result ? zeros : gradient));
    return summed_back(b, part, a->operands[a->result ? 2 : 0]);
}

static pt_var *baddbmm_grad(pt_builder *b, const arguments *a) {
    pt_var *gradient = scaled(b, a->operands[3], a->numbers[a->result > 0]);
    if (a->result == 0)
        return summed_back(b, gradient, a->operands[0]);
    return PT_BUILD(b, matmul_v2_grad, PT_IN("X", a->operands[1]), PT_IN("Y", a->operands[2]),
                    PT_IN("Out@GRAD", gradient), PT_NEW_OUTS(a->result == 1 ? "X@GRAD" : "Y@GRAD", 1));
}

static pt_var *remainder_grad(pt_builder *b, const arguments *a) {
    pt_var *gradient = a->operands[2];
    if (a->result) {
        pt_var *ratio = PT_BUILD(b, elementwise_div, PT_IN("X", a->operands[0]), PT_IN("Y", a->operands[1]));
        pt_var *slope = scaled(b, PT_BUILD(b, floor, PT_IN("X", ratio)), -1);
        gradient = PT_BUILD(b, elementwise_mul, PT_IN("X", gradient), PT_IN("Y", slope));
    }
    return summed_back(b, gradient, a->operands[a->result]);
}

static const struct composite {
    const char *name;
    size_t operands, results;
    const char *numbers[MOST_NUMBERS]; /* all its attributes */
    pt_var *(*build)(pt_builder *builder, const arguments *a);
} composites[] = {
    {"1.baddbmm", 3, 1, {"beta", "alpha"}, baddbmm},
    {"1.baddbmm_", 3, 1, {"beta", "alpha"}, baddbmm},
    {"1.baddbmm_grad", 4, 3, {"beta", "alpha"}, baddbmm_grad},
    {"1.masked_fill", 3, 1, {0}, masked_fill},
    {"1.masked_fill_", 3, 1, {0}, masked_fill},
    {"1.masked_fill_grad", 4, 2, {0}, masked_fill_grad},
    {"1.remainder_grad", 3, 2, {0}, remainder_grad},
};

static size_t count_attrs(const pt_pir_op *op) {
    const json_t *attrs = json_object_get(op->json, "A");
    size_t count = 0;
    for (size_t i = 0; i < json_array_size(attrs); i++)
        count += !pt_pir_is_annotation(pt_pir_string(json_object_get(json_array_get(attrs, i), "N")));
    return count;
}

static bool bind(pt_pir_reader *reader, const pt_pir_op *op, const struct composite *composite, arguments *a) {
    if (!pt_equal(op->name, composite->name) || op->operands.count != composite->operands ||
        json_array_size(op->results) != composite->results)
        return false;
    for (size_t i = 0; i < op->operands.count; i++) {
        if (op->operands.at[i]->is_tuple || op->operands.at[i]->vars.count != 1)
            return false;
        a->operands[i] = op->operands.at[i]->vars.at[0];
    }
    size_t count = 0;
    for (pt_attr value; count < MOST_NUMBERS && composite->numbers[count]; count++) {
        if (!pt_pir_read_attr(reader->scratch, op->json, composite->numbers[count], &value) ||
            !pt_attr_is_numeric(&value) || value.count != 1)
            return false;
        a->numbers[count] = pt_attr_double(&value, 0);
    }
    return count_attrs(op) == count;
}

static pt_pir_value *read_result(pt_pir_reader *reader, const pt_pir_op *op, const struct composite *composite,
                                 const arguments *a) {
    const json_t *json = json_array_get(op->results, a->result);
    if (composite->results > 1 && pt_equal(pt_pir_tag(json_object_get(json, "TT")), "NULL"))
        return pt_pir_define(reader, json, NULL, &(pt_pir_value){0});
    pt_var *built = composite->build(&reader->builder, a);
    pt_pir_value *result = built ? pt_pir_define(reader, json, composite->name + strlen("1."), NULL) : NULL;
    pt_var *out = result ? pt_pir_single(reader, result) : NULL;
    if (out && composite->results > 1) /* a gradient keeps the op that tells whose it is */
        pt_op_set_output(reader->builder.last, pt_op_output(reader->builder.last, "X@GRAD") ? "X@GRAD" : "Y@GRAD", out);
    else if (out)
        PT_BUILD(&reader->builder, assign, PT_IN("X", built), PT_OUT("Out", out));
    return out ? result : NULL;
}

bool pt_pir_read_composite(pt_pir_reader *reader, const pt_pir_op *op, pt_pir_value **result) {
    *result = NULL;
    for (const struct composite *each = composites; each < composites + PT_COUNT(composites); each++) {
        arguments a;
        if (!bind(reader, op, each, &a))
            continue;
        reader->has_backward |= pt_ends_with(op->name, "_grad");
        for (a.result = 0; a.result < each->results; a.result++)
            if (!(*result = read_result(reader, op, each, &a)))
                return false;
        break;
    }
    return true;
}
