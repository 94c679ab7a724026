#include "interp/feeds.h"

#include "base/text.h"
#include "interp/invariants.h"
#include "ir/weight.h"
#include "kernels/convert.h"
#include "ops/interface.h"

bool pt_find_fetches(pt_arena *arena, const pt_program *program, const pt_run_request *request, pt_var_list *fetched,
                     pt_error *error) {
    const pt_block *block = program->blocks.at[0];
    *fetched = request->fetch_count ? (pt_var_list){0} : pt_program_outputs(arena, program);
    for (size_t i = 0; i < request->fetch_count; i++) {
        pt_var *var = pt_block_find(block, request->fetch[i]);
        if (!var) {
            pt_suggestion suggestion = {.word = request->fetch[i]};
            PT_EACH(other, block->vars)
                pt_suggestion_offer(&suggestion, (*other)->name);
            pt_error_set(error, PT_FAILED, "there is no variable \"%s\" to fetch", request->fetch[i]);
            pt_suggestion_hint(&suggestion, error);
            return false;
        }
        PT_PUSH(arena, fetched, var);
    }
    return true;
}

static bool refuse_missing(pt_arena *arena, const pt_run_request *request, const pt_var *var, pt_error *error) {
    pt_text given = {.arena = arena};
    for (size_t i = 0; i < request->input_count; i++)
        pt_text_printf(&given, "%s\"%s\"", i ? ", " : "", request->inputs[i].name);
    pt_shape shape = pt_var_shape(var);
    pt_error_set(error, PT_FAILED, "the input \"%s\" (%s %s) is missing", var->name, pt_dtype_name(var->dtype),
                 pt_shape_text(&shape).text);
    if (request->input_count == 1 && !*request->inputs[0].name)
        pt_error_hint(error, "an array without a name serves only a program with one input; use an .npz file");
    else if (given.count)
        pt_error_hint(error, "the inputs given are %s", given.at);
    return false;
}

/* Paddle checks a shape only where the declaration asks for it, and old files declare none or a wrong batch size. */
static bool check_shape(const pt_var *var, const pt_tensor *given, pt_error *error) {
    pt_shape declared = pt_var_shape(var);
    bool is_strict = pt_var_is(var, PT_NEED_CHECK_FEED);
    if (!is_strict && declared.rank > 0)
        declared.dims[0] = PT_UNKNOWN;
    if (pt_shapes_agree(&declared, &given->shape) || (!is_strict && declared.rank == 0))
        return true;
    return pt_fail(error, "its shape is %s, but the program wants %s", pt_shape_text(&given->shape).text,
                   pt_shape_text(&declared).text);
}

static bool convert_feed(const pt_var *var, const pt_tensor *given, pt_pool *pool, pt_tensor *value, pt_error *error) {
    bool both_float = pt_dtype_is_float(given->dtype) && pt_dtype_is_float(var->dtype);
    bool both_whole = pt_dtype_is_integer(given->dtype) && pt_dtype_is_integer(var->dtype);
    if (given->dtype != var->dtype && !both_float && !both_whole)
        return pt_fail(error, "it is %s, but the program wants %s", pt_dtype_name(given->dtype),
                       pt_dtype_name(var->dtype));
    if (!pt_tensor_copy(value, given, var->dtype, pool, error))
        return false;
    for (int64_t i = 0, count = pt_tensor_count(given); both_whole && given->dtype != var->dtype && i < count; i++) {
        int64_t wanted = pt_load_integer(given->dtype, given->data, i);
        if (pt_load_integer(value->dtype, value->data, i) != wanted)
            return pt_fail(error, "%lld does not fit the program's %s", (long long)wanted, pt_dtype_name(var->dtype));
    }
    return true;
}

static bool take_input(const pt_var *var, const pt_tensor *given, pt_pool *pool, pt_tensor *value, pt_error *error) {
    pt_tensor_release(value);
    return check_shape(var, given, error) && convert_feed(var, given, pool, value, error);
}

/* A learning rate is a scalar in some programs and has the shape [1] in others. A refused value leaves the old one. */
static bool take_weight(const pt_var *var, const pt_tensor *given, pt_pool *pool, pt_tensor *value, pt_error *error) {
    pt_shape shape = var->weight && !var->dims.count ? var->weight->shape : pt_var_shape(var);
    bool both_single = pt_shape_count(&shape) == 1 && pt_tensor_count(given) == 1;
    if (!both_single && !pt_shapes_agree(&shape, &given->shape))
        return pt_fail(error, "its shape is %s, but the weight of that name has %s", pt_shape_text(&given->shape).text,
                       pt_shape_text(&shape).text);
    pt_tensor copy = {0};
    bool done = convert_feed(var, given, pool, &copy, error);
    if (done) {
        pt_tensor_release(value);
        pt_tensor_share(value, &copy);
        value->shape = both_single ? shape : copy.shape;
    }
    pt_tensor_release(&copy);
    return done;
}

pt_var *pt_fed_weight(const pt_program *program, const pt_named_tensor *given) {
    pt_var *var = pt_block_find(program->blocks.at[0], given->name);
    return var && pt_var_is_stored(var) ? var : NULL;
}

/* `unused` has the arrays that no input took. */
static bool take_weights(const pt_program *program, const pt_run_request *request, const pt_map *unused, pt_plan *plan,
                         pt_pool *pool, pt_tensor *values, pt_error *error) {
    bool done = true, was_constant = false;
    for (size_t i = 0; done && i < request->input_count; i++) {
        const pt_named_tensor *given = &request->inputs[i];
        const pt_var *var = pt_map_get(unused, 0, given->name) == given ? pt_fed_weight(program, given) : NULL;
        if (!var)
            continue;
        was_constant |= plan->is_constant[var->id];
        plan->is_constant[var->id] = false;
        done = take_weight(var, &given->value, pool, &values[var->id], error) ||
               pt_failed_at(error, "input \"%s\"", var->name);
    }
    if (was_constant)
        pt_revise_invariants(plan);
    return done;
}

bool pt_take_feeds(pt_arena *arena, const pt_program *program, const pt_run_request *request, pt_plan *plan,
                   pt_pool *pool, pt_tensor *values, pt_error *error) {
    pt_map by_name = {0};
    for (size_t i = request->input_count; i-- > 0;)
        *pt_map_slot(arena, &by_name, 0, request->inputs[i].name) = (void *)&request->inputs[i];
    pt_var_list inputs = pt_program_inputs(arena, program);
    PT_EACH(var, inputs) {
        const pt_named_tensor *given = pt_map_get(&by_name, 0, (*var)->name);
        if (!given)
            return refuse_missing(arena, request, *var, error);
        if (!take_input(*var, &given->value, pool, &values[(*var)->id], error))
            return pt_failed_at(error, "input \"%s\"", (*var)->name);
    }
    PT_EACH(var, inputs)
        *pt_map_slot(arena, &by_name, 0, (*var)->name) = NULL;
    return take_weights(program, request, &by_name, plan, pool, values, error);
}
