/* Every op, on a recorded case, in every mix of input types and several scopes: the builder and eager mode choose the
 * types that the documented rules give, and the AMP pass agrees wherever they pin the op. */
#include "api/net.h"
#include "support/recorded.h"
#include "support/testing.h"

typedef struct scope {
    pt_dtype dtype;
    bool promotes;
    const char *level, *wish; /* the wish names the op under test */
} scope;

static const scope scopes[] = {
    {PT_FP16, true, "O1", NULL},   {PT_BF16, false, "O2", NULL}, {PT_FP16, true, "OD", NULL},
    {PT_BF16, true, "O2", "keep"}, {PT_FP16, true, "O1", "low"},
};
static const pt_dtype floats[] = {PT_FP32, PT_FP16, PT_BF16};
enum { MIXES = 27 }; /* all those of three operands; further ones repeat them */

typedef struct trial {
    pt_arena *arena;
    const op_case *source;
    const scope *scope;
    pt_dtype *given; /* by input */
    pt_dtype widest;
    pt_values *inputs;
    pt_error error;
} trial;

static bool is_cast(const op_case *source, const case_operand *input) {
    const pt_slot_def *slot = pt_input_def(source->def, input->slot);
    return input->value.dtype == PT_FP32 && (slot->role == PT_SLOT_COMPUTE || slot->role == PT_SLOT_LABEL);
}

/* False once the mixes of so few operands are used up. */
static bool choose_mix(trial *t, int mix) {
    static const int digits[] = {1, 3, 9};
    int operands = 0;
    t->given = PT_ARRAY(t->arena, pt_dtype, t->source->inputs.count);
    t->widest = PT_NO_DTYPE;
    for (size_t i = 0; i < t->source->inputs.count; i++) {
        t->given[i] = t->source->inputs.at[i].value.dtype;
        if (!is_cast(t->source, &t->source->inputs.at[i]))
            continue;
        t->given[i] = floats[mix / digits[operands++ % 3] % 3];
        t->widest = t->widest == PT_NO_DTYPE || t->widest == t->given[i] ? t->given[i] : PT_FP32;
    }
    return mix < (operands < 3 ? digits[operands] : MIXES);
}

/* The table of docs/building.md. PT_NO_DTYPE for an op that is not pinned. */
static pt_dtype pinned_precision(const trial *t) {
    const scope *s = t->scope;
    pt_precision_class class = t->source->def->precision;
    if (class == PT_CLASS_NEVER || (s->wish && pt_equal(s->wish, "keep")))
        return PT_FP32;
    if (!s->wish && pt_starts_with(t->source->def->type, "deformable_conv"))
        return PT_FP32;
    if (class == PT_CLASS_LOW || s->wish)
        return s->dtype;
    return pt_equal(s->level, "OD") || (class == PT_CLASS_HIGH && pt_equal(s->level, "O1")) ? PT_FP32 : PT_NO_DTYPE;
}

static bool reads_expected_types(trial *t, const pt_op *op, const char *who) {
    pt_dtype pinned = pinned_precision(t);
    pt_dtype precision = pinned != PT_NO_DTYPE ? pinned : t->scope->promotes ? t->widest : t->scope->dtype;
    for (size_t i = 0, item = 0; i < t->source->inputs.count; i++) {
        const case_operand *input = &t->source->inputs.at[i];
        item = i && pt_equal(input[-1].slot, input->slot) ? item + 1 : 0;
        pt_dtype has = pt_slots_find(&op->inputs, input->slot)->at[item]->dtype;
        bool must_match = pt_input_def(op->def, input->slot)->role == PT_SLOT_SHAPE && t->given[i] == PT_FP32;
        pt_dtype expected =
            is_cast(t->source, input) || (must_match && t->widest != PT_NO_DTYPE) ? precision : t->given[i];
        if (has != expected)
            return pt_fail(&t->error, "%s gives %s %s, not %s", who, input->slot, pt_dtype_name(has),
                           pt_dtype_name(expected));
    }
    return true;
}

static const char *const *options_of(const trial *t, const char *last) {
    const scope *s = t->scope;
    const char *options[] = {pt_format(t->arena, "dtype=%s", pt_dtype_short_name(s->dtype)),
                             pt_format(t->arena, "level=%s", s->level),
                             "target=native",
                             last,
                             s->wish ? pt_format(t->arena, "%s=%s", s->wish, t->source->def->type) : NULL,
                             NULL};
    return pt_duplicate(t->arena, options, PT_COUNT(options), sizeof *options);
}

static pt_setting attr_setting(pt_arena *arena, const pt_attr *attr) {
    pt_attr_storage storage = pt_attr_storage_of(attr);
    if (storage == PT_HOLDS_STRINGS || storage == PT_HOLDS_INTS)
        return (pt_setting){attr->name, storage == PT_HOLDS_INTS ? PT_SETTING_INTS : PT_SETTING_STRINGS, attr->count,
                            attr->items};
    double *items = PT_ARRAY(arena, double, attr->count);
    for (size_t i = 0; i < attr->count; i++)
        items[i] = pt_attr_double(attr, i);
    return (pt_setting){attr->name, PT_SETTING_FLOATS, attr->count, items};
}

static pt_setting *add_slots(pt_setting *next, case_operands operands, pt_setting_kind kind, pt_term **terms) {
    for (size_t i = 0; i < operands.count; i++) {
        if (!i || !pt_equal(operands.at[i - 1].slot, operands.at[i].slot))
            *next++ = (pt_setting){operands.at[i].slot, kind, 0, &terms[i]};
        next[-1].count++;
    }
    return next;
}

/* Gives the case's outputs. */
static pt_term **apply_case(const trial *t, pt_net *net) {
    const op_case *c = t->source;
    pt_term **inputs = PT_ARRAY(t->arena, pt_term *, c->inputs.count + c->outputs.count);
    pt_term **outputs = inputs + c->inputs.count;
    for (size_t i = 0; i < c->inputs.count; i++) {
        const pt_shape *shape = &c->inputs.at[i].value.shape;
        inputs[i] = pt_net_input(net, pt_format(t->arena, "in%zu", i), t->given[i], shape->rank, shape->dims);
    }
    pt_setting *settings = PT_ARRAY(t->arena, pt_setting, c->inputs.count + c->outputs.count + c->attrs.count + 1);
    pt_setting *next = add_slots(settings, c->inputs, PT_SETTING_INPUTS, inputs);
    next = add_slots(next, c->outputs, PT_SETTING_OUTPUTS, outputs);
    PT_EACH(attr, c->attrs)
        if (pt_attr_def_find(c->def, attr->name))
            *next++ = attr_setting(t->arena, attr);
    pt_net_apply(net, c->def->type, NULL, settings);
    return outputs;
}

static pt_values *inputs_of(trial *t) {
    pt_values *values = pt_values_new(&t->error);
    for (size_t i = 0; i < t->source->inputs.count; i++) {
        pt_tensor copy;
        assert_done(pt_tensor_copy(&copy, &t->source->inputs.at[i].value, t->given[i], values->pool, &t->error),
                    t->error);
        pt_values_put(values, pt_format(t->arena, "in%zu", i), copy);
    }
    return values;
}

static bool nets_agree(trial *t) {
    pt_net *nets[] = {pt_net_new(&t->error), pt_net_new_eager(t->inputs, &t->error)};
    pt_term **outputs[2];
    bool agree = true;
    for (int i = 0; i < 2 && agree; i++) {
        pt_autocast_begin(nets[i], options_of(t, t->scope->promotes ? "promote=on" : "promote=off"));
        outputs[i] = apply_case(t, nets[i]);
        agree = pt_net_check(nets[i], &t->error) &&
                reads_expected_types(t, nets[i]->builder.last, i ? "eager mode" : "the builder");
    }
    for (size_t i = 0; agree && i < t->source->outputs.count; i++) {
        const pt_value *value = pt_term_value(outputs[1][i]);
        if (value && pt_value_dtype(value) != pt_term_dtype(outputs[0][i]))
            agree = pt_fail(&t->error, "the nets differ on output %s", t->source->outputs.at[i].slot);
    }
    pt_net_free(nets[0]);
    pt_net_free(nets[1]);
    return agree;
}

/* The pass cannot cast a `tied` operand, which might be an array, and an input keeps its type. */
static bool concerns_the_pass(const trial *t) {
    return t->widest == PT_FP32 && pinned_precision(t) != PT_NO_DTYPE &&
           (pinned_precision(t) == PT_FP32 || !(t->source->def->inputs.at[0].flags & PT_SLOT_TIED));
}

static bool pass_agrees(trial *t) {
    pt_net *net = pt_net_new(&t->error);
    pt_term *first = apply_case(t, net)[0];
    const pt_op *op = net->builder.last;
    pt_net_output(net, "out", first);
    pt_model *model = pt_net_finish(net, &t->error);
    bool agrees = model && pt_model_rewrite(model, "amp", options_of(t, "samples=none"), NULL, &t->error) &&
                  reads_expected_types(t, op, "the pass");
    pt_model_free(model);
    return agrees;
}

static bool holds_throughout(trial *t) {
    bool holds = true;
    for (int mix = 0; holds && choose_mix(t, mix); mix++) {
        t->inputs = inputs_of(t);
        for (size_t i = 0; holds && i < PT_COUNT(scopes); i++) {
            t->scope = &scopes[i];
            holds = nets_agree(t) && (mix || !concerns_the_pass(t) || pass_agrees(t));
            if (!holds)
                print_error("%s, mix %d, scope %zu: %s\n", t->source->def->type, mix, i, t->error.message);
        }
        pt_values_free(t->inputs);
    }
    return holds;
}

/* The most operands to cast, and then the most of any kind. */
static size_t merit(const op_case *source) {
    size_t total = source->inputs.count;
    PT_EACH(input, source->inputs)
        total += is_cast(source, input) ? 100 : 0;
    return total;
}

static pt_map best_cases(pt_arena *arena) {
    op_cases cases = recorded_cases(arena);
    pt_map best = {0};
    PT_EACH(each, cases) {
        op_case **held = (op_case **)pt_map_slot(arena, &best, 0, each->def->type);
        if (!*held || (*held)->covered_by || (!each->covered_by && merit(each) > merit(*held)))
            *held = each;
    }
    return best;
}

static void all_three_choose_the_same_types(void **state) {
    pt_map best = best_cases(*state);
    trial t = {.arena = pt_arena_new(*state)};
    int failures = 0, tried = 0;
    for (size_t i = 0; i < pt_op_def_count; i++) {
        const pt_op_def *def = pt_op_defs[i];
        if (def->forward || !pt_def_is_buildable(def) || def->traits & PT_TRAIT_OPTIMIZER)
            continue;
        t.source = pt_map_get(&best, 0, def->type);
        assert_non_null(t.source);
        tried += !t.source->covered_by;
        failures += !t.source->covered_by && !holds_throughout(&t);
        pt_arena_clear(t.arena);
    }
    print_message("%d ops\n", tried);
    assert_true(tried > 300);
    assert_int_equal(failures, 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {TEST(all_three_choose_the_same_types)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
