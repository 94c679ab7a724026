/* Applying an op to a net: from the caller's settings to an op that is cast, built, checked and perhaps run. */
#include "api/net.h"

#include "ops/call.h"
#include "ops/verify.h"

typedef struct application {
    pt_net *net;
    const char *type;
    const pt_setting *lists[2];
    const pt_op_def *def;
    PT_VEC(pt_arg) args;
    pt_term *result;
    pt_arena *scratch;
    pt_error *error;
} application;

static bool find_op(application *a) {
    a->def = a->type ? pt_op_def_find(a->type) : NULL;
    if (a->def && !pt_def_is_buildable(a->def))
        return pt_misuse(a->error,
                         "the builder has no sub-blocks or tensor arrays, and adds feed and fetch ops itself");
    return a->def || pt_misuse(a->error, "there is no such op");
}

static const pt_arg *find_arg(const application *a, pt_arg like) {
    PT_EACH(arg, a->args) {
        bool is_output = arg->kind == PT_ARG_OUTPUT || arg->kind == PT_ARG_NEW_OUTPUTS;
        bool is_alike =
            is_output ? like.kind == PT_ARG_OUTPUT || like.kind == PT_ARG_NEW_OUTPUTS : like.kind == arg->kind;
        if (is_alike && pt_equal(arg->item.name, like.item.name))
            return arg;
    }
    return NULL;
}

static bool add_arg(application *a, pt_arg arg) {
    if (find_arg(a, arg))
        return pt_misuse(a->error, "it is given twice");
    PT_PUSH(a->scratch, &a->args, arg);
    return true;
}

static bool refuse_attr(const application *a, const char *name) {
    pt_suggestion suggestion = {.word = name};
    PT_EACH(attr, a->def->attrs)
        pt_suggestion_offer(&suggestion, attr->fallback.name);
    pt_error_set(a->error, PT_MISUSED, "the op has no such attribute");
    pt_suggestion_hint(&suggestion, a->error);
    return false;
}

static bool holds_items_of(pt_attr_type type, const pt_setting *setting) {
    for (size_t i = 0; i < setting->count; i++) {
        if (setting->kind == PT_SETTING_STRINGS && !((const char *const *)setting->items)[i])
            return false;
        int64_t item = type == PT_ATTR_INT || type == PT_ATTR_INTS ? ((const int64_t *)setting->items)[i] : 0;
        if (item < INT32_MIN || item > INT32_MAX)
            return false;
    }
    return true;
}

static bool add_attr(application *a, const pt_setting *setting) {
    static const pt_attr_type types[] = {[PT_SETTING_INTS] = PT_ATTR_LONGS,
                                         [PT_SETTING_FLOATS] = PT_ATTR_DOUBLES,
                                         [PT_SETTING_STRINGS] = PT_ATTR_STRINGS};
    const pt_attr_def *def = pt_attr_def_find(a->def, setting->name);
    if (!def || def->flags & PT_ATTR_CONSTANT)
        return refuse_attr(a, setting->name);
    const pt_attr_type_info *wanted = pt_attr_type_info_of(def->fallback.type);
    bool is_text = wanted->storage == PT_HOLDS_STRINGS;
    bool fits = is_text == (setting->kind == PT_SETTING_STRINGS) && (wanted->is_list || setting->count == 1) &&
                (wanted->storage != PT_HOLDS_INTS || setting->kind == PT_SETTING_INTS);
    if (!fits || !holds_items_of(def->fallback.type, setting))
        return pt_misuse(a->error, "the value does not suit an attribute of type %s", wanted->name);
    pt_attr_type type = is_text ? def->fallback.type : types[setting->kind];
    return add_arg(a, (pt_arg)PT_ARG(PT_ARG_ATTR, setting->name, type, setting->count, items, setting->items));
}

static bool add_slot(application *a, const pt_setting *setting) {
    bool is_input = setting->kind == PT_SETTING_INPUTS;
    const pt_slot_def *slot = is_input ? pt_input_def(a->def, setting->name) : pt_output_def(a->def, setting->name);
    pt_term *const *terms = setting->items;
    if (!slot)
        return pt_misuse(a->error, "the op has no such %s", is_input ? "input" : "output");
    if (setting->kind == PT_SETTING_OUTPUTS)
        return add_arg(a, (pt_arg)PT_NEW_OUTS(slot->name, setting->count));
    if (is_input && slot->flags & PT_SLOT_OPTIONAL && setting->count == 1 && !terms[0])
        return true;
    pt_var **vars = PT_ARRAY(a->scratch, pt_var *, setting->count);
    for (size_t i = 0; i < setting->count; i++) {
        if (!pt_net_owns(a->net, terms[i], a->error))
            return false;
        if (!is_input && terms[i]->is_output)
            return pt_misuse(a->error, "\"%s\" is an output, so it cannot be overwritten", terms[i]->var->name);
        vars[i] = terms[i]->var;
    }
    return add_arg(a, (pt_arg)PT_ARG(is_input ? PT_ARG_INPUT : PT_ARG_OUTPUT, slot->name, PT_ATTR_VARS, setting->count,
                                     vars, vars));
}

static bool add_setting(application *a, const pt_setting *setting) {
    if ((unsigned)setting->kind > PT_SETTING_OVERWRITES || (setting->count && !setting->items) ||
        setting->count > UINT32_MAX)
        return pt_misuse(a->error, "the setting is malformed");
    return setting->kind <= PT_SETTING_STRINGS ? add_attr(a, setting) : add_slot(a, setting);
}

/* Such as the in_dtype of a cast, which the caller need not repeat. */
static void add_mirrored_types(application *a) {
    PT_EACH(slot, a->def->inputs) {
        const pt_arg *input = find_arg(a, (pt_arg){PT_ARG_INPUT, {.name = slot->name}});
        const pt_attr_def *attr = slot->type_attr ? pt_attr_def_find(a->def, slot->type_attr) : NULL;
        if (!input || !input->item.count || !attr || !(attr->flags & PT_ATTR_REQUIRED))
            continue;
        int64_t *dtype = pt_duplicate(a->scratch, &(int64_t){input->item.vars[0]->dtype}, 1, sizeof *dtype);
        pt_arg mirror = PT_ARG(PT_ARG_ATTR, slot->type_attr, PT_ATTR_LONG, 1, ints, dtype);
        if (!find_arg(a, mirror))
            PT_PUSH(a->scratch, &a->args, mirror);
    }
}

static bool run_now(pt_net *net, pt_call *call) {
    call->pool = net->pool;
    call->rng = &net->rng;
    PT_EACH(input, call->inputs)
        pt_tensor_share(input->value, &pt_term_of(net, input->var)->value.value);
    bool done = pt_op_is_runnable(call->op, call->error) && pt_call_run(call);
    PT_EACH(output, call->outputs) {
        pt_tensor *held = &pt_term_of(net, output->var)->value.value;
        bool is_unwritten = output->slot->flags & PT_SLOT_LATE && !output->value->data;
        if (!done || is_unwritten || output->value->kind != PT_VALUE_TENSOR)
            continue;
        pt_tensor_release(held);
        pt_tensor_share(held, output->value);
        pt_var_set_shape(output->var, &held->shape);
    }
    pt_call_release(call);
    return done;
}

static bool check_and_run(pt_net *net, pt_op *op, pt_arena *scratch) {
    pt_call call;
    if (!pt_call_bind(&call, op, scratch, &net->error))
        return false;
    call.scratch = scratch;
    pt_call_describe_inputs(&call);
    if (!pt_call_infer(&call))
        return false;
    const pt_fault *fault = pt_type_fault(scratch, &call);
    if (fault)
        return pt_fail(&net->error, "%s", fault->message);
    PT_EACH(output, call.outputs)
        pt_term_of(net, output->var)->casts = (pt_casts){0};
    return !net->pool || run_now(net, &call);
}

bool pt_net_commit(pt_net *net, pt_arena *scratch) {
    pt_op *op = net->builder.last;
    return check_and_run(net, op, scratch) || pt_failed_at(&net->error, "building %s", op->type);
}

/* With NULL for an op, clears the caller's terms. */
static void hand_out(const application *a, const pt_op *op) {
    for (size_t list = 0; list < PT_COUNT(a->lists); list++) {
        for (const pt_setting *setting = a->lists[list]; setting && setting->name; setting++) {
            pt_term **terms = setting->kind == PT_SETTING_OUTPUTS ? (pt_term **)setting->items : NULL;
            for (size_t i = 0; terms && i < setting->count; i++)
                terms[i] = op ? pt_term_of(a->net, pt_slots_find(&op->outputs, setting->name)->at[i]) : NULL;
        }
    }
}

static bool gather_args(application *a) {
    for (size_t list = 0; list < PT_COUNT(a->lists); list++)
        for (const pt_setting *setting = a->lists[list]; setting && setting->name; setting++)
            if (!add_setting(a, setting))
                return pt_failed_at(a->error, "%s", setting->name);
    return true;
}

static bool apply(pt_pass_run *run, void *context) {
    application *a = context;
    pt_net *net = a->net;
    a->scratch = run->scratch;
    a->error = run->error;
    if (!find_op(a) || !gather_args(a))
        return pt_failed_at(a->error, "building %s", a->type ? a->type : "NULL");
    if (!pt_autocast_apply(net, a->def, a->args.at, a->args.count, a->scratch))
        return false;
    add_mirrored_types(a);
    pt_var *first = pt_build(&net->builder, a->def, a->args.at, a->args.count);
    if (net->builder.failed || !pt_net_commit(net, a->scratch))
        return false;
    pt_autocast_finish(net, net->builder.last);
    hand_out(a, net->builder.last);
    a->result = first ? pt_term_of(net, first) : NULL;
    return true;
}

pt_term *pt_net_apply(pt_net *net, const char *type, const pt_setting *operands, const pt_setting *settings) {
    application a = {.net = net, .type = type, .lists = {operands, settings}};
    if (!pt_net_do(net, (pt_job){.work = apply, .context = &a}))
        hand_out(&a, NULL);
    return a.result;
}
