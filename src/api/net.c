/* Nets and their terms: what goes in, what comes out, and the model at the end. */
#include "api/net.h"

#include "ir/weight.h"
#include "ops/interface.h"
#include "ops/verify.h"

static bool construct_net(void *object, const void *arguments, pt_error *error) {
    pt_net *net = object;
    net->model = PT_NEW(net->arena, pt_model);
    *net->model = (pt_model){.arena = net->arena, .program = pt_program_new(net->arena)};
    net->builder = (pt_builder){.block = pt_block_new(net->model->program, -1), .error = &net->error};
    return true;
}

static bool construct_eager_net(void *object, const void *inputs, pt_error *error) {
    pt_net *net = object;
    net->pool = pt_pool_new(net->arena);
    net->given = inputs;
    return construct_net(net, NULL, error);
}

pt_net *pt_net_new(pt_error *error) {
    return pt_api_new(sizeof(pt_net), construct_net, NULL, error);
}

pt_net *pt_net_new_eager(const pt_values *inputs, pt_error *error) {
    return pt_api_new(sizeof(pt_net), construct_eager_net, inputs, error);
}

void pt_net_free(pt_net *net) {
    if (net)
        pt_arena_free(net->arena);
}

bool pt_net_check(const pt_net *net, pt_error *error) {
    if (net->error.status != PT_OK)
        *error = net->error;
    return net->error.status == PT_OK;
}

bool pt_net_do(pt_net *net, pt_job job) {
    job.arena = net->arena;
    if (net->error.status != PT_OK || !pt_api_do(&job, &net->error))
        return false;
    net->error.status = PT_OK; /* an op may have tried something that failed */
    return true;
}

pt_term *pt_term_of(pt_net *net, pt_var *var) {
    while (net->terms.count <= var->id)
        PT_PUSH(net->arena, &net->terms, NULL);
    pt_term **term = &net->terms.at[var->id];
    if (!*term)
        *term = pt_duplicate(net->arena, &(pt_term){.net = net, .var = var, .value.name = var->name}, 1, sizeof **term);
    return *term;
}

bool pt_net_owns(const pt_net *net, const pt_term *term, pt_error *error) {
    return (term && term->net == net) || pt_misuse(error, "the term is %s", term ? "of another net" : "NULL");
}

typedef struct naming {
    pt_net *net;
    const char *name;
    pt_dtype dtype;
    int rank;
    const int64_t *dims;
    const void *data;
    pt_term *term;
} naming;

static bool is_free_name(const naming *n, pt_error *error) {
    if (!n->name || !*n->name)
        return pt_misuse(error, "the name is empty");
    bool is_taken = pt_block_find(n->net->builder.block, n->name) || pt_equal(n->name, PT_EMPTY_NAME);
    return !is_taken || pt_misuse(error, "the name \"%s\" is taken", n->name);
}

static bool declare(naming *n, int64_t least_size, unsigned flags, pt_error *error) {
    pt_shape shape;
    if (!is_free_name(n, error))
        return false;
    if (!pt_dtype_is_number(n->dtype))
        return pt_misuse(error, "\"%s\": the type %s is not supported", n->name, pt_dtype_name(n->dtype));
    if (n->rank < 0 || (n->rank && !n->dims))
        return pt_misuse(error, "\"%s\": the rank is negative, or the sizes are missing", n->name);
    for (int axis = 0; axis < n->rank; axis++)
        if (n->dims[axis] < least_size)
            return pt_misuse(error, "\"%s\": the size of axis %d is below %d", n->name, axis, (int)least_size);
    if (!pt_shape_from(&shape, (pt_ints){n->dims, (size_t)n->rank}, error))
        return pt_failed_at(error, "\"%s\"", n->name);
    pt_var *var = pt_var_new(n->net->builder.block, n->name, n->dtype, NULL);
    pt_var_set_shape(var, &shape);
    var->flags |= flags;
    n->term = pt_term_of(n->net, var);
    n->term->keeps_its_name = true;
    return true;
}

static bool take_value(pt_term *term, const pt_tensor *value, pt_error *error) {
    pt_shape declared = pt_var_shape(term->var);
    if (value->dtype != term->var->dtype || !pt_shapes_agree(&value->shape, &declared))
        return pt_fail(error, "\"%s\" is %s %s, but should be %s %s", term->var->name, pt_dtype_name(value->dtype),
                       pt_shape_text(&value->shape).text, pt_dtype_name(term->var->dtype),
                       pt_shape_text(&declared).text);
    pt_var_set_shape(term->var, &value->shape);
    return pt_tensor_copy(&term->value.value, value, value->dtype, term->net->pool, error);
}

static bool add_input(pt_pass_run *run, void *context) {
    naming *n = context;
    pt_net *net = n->net;
    if (!declare(n, PT_UNKNOWN, PT_NEED_CHECK_FEED | PT_STOP_GRADIENT, run->error))
        return false;
    PT_PUSH(net->arena, &net->inputs, n->term->var);
    if (!net->pool)
        return true;
    const pt_value *given = net->given ? pt_values_find(net->given, n->name) : NULL;
    return given ? take_value(n->term, &given->value, run->error)
                 : pt_fail(run->error, "the inputs lack \"%s\"", n->name);
}

static bool add_weight(pt_pass_run *run, void *context) {
    naming *n = context;
    if (!declare(n, 0, PT_PERSISTABLE | PT_IS_PARAMETER, run->error))
        return false;
    pt_tensor value = {PT_VALUE_TENSOR, n->dtype, pt_var_shape(n->term->var), .data = (void *)(n->data ? n->data : "")};
    if (pt_tensor_count(&value) > PT_MAX_ELEMENTS)
        return pt_fail(run->error, "\"%s\" is too large", n->name);
    if (!n->data && pt_tensor_count(&value))
        return pt_misuse(run->error, "\"%s\": the data is missing", n->name);
    if (n->net->pool)
        return take_value(n->term, &value, run->error);
    n->term->var->weight = pt_weight_new(n->net->model->program, &value);
    return true;
}

/* A temporary is renamed. Anything else is copied, which leaves its own name and any later writes to it alone. */
static bool add_output(pt_pass_run *run, void *context) {
    naming *n = context;
    pt_net *net = n->net;
    if (!is_free_name(n, run->error) || !pt_net_owns(net, n->term, run->error))
        return false;
    if (n->term->keeps_its_name) {
        pt_var *copy = PT_BUILD(&net->builder, assign, PT_IN("X", n->term->var));
        if (!copy || !pt_net_commit(net, run->scratch))
            return false;
        n->term = pt_term_of(net, copy);
    }
    pt_var_rename(n->term->var, n->name);
    n->term->value.name = n->term->var->name;
    n->term->keeps_its_name = true;
    n->term->is_output = true;
    PT_PUSH(net->arena, &net->outputs, n->term->var);
    return true;
}

static pt_term *named(bool (*work)(pt_pass_run *, void *), naming n) {
    return pt_net_do(n.net, (pt_job){.work = work, .context = &n}) ? n.term : NULL;
}

pt_term *pt_net_input(pt_net *net, const char *name, pt_dtype dtype, int rank, const int64_t *dims) {
    return named(add_input, (naming){net, name, dtype, rank, .dims = dims});
}

pt_term *pt_net_weight(pt_net *net, const char *name, pt_dtype dtype, int rank, const int64_t *dims, const void *data) {
    return named(add_weight, (naming){net, name, dtype, rank, dims, .data = data});
}

pt_term *pt_net_output(pt_net *net, const char *name, pt_term *term) {
    return named(add_output, (naming){net, name, .term = term});
}

static void add_ports(pt_net *net) {
    pt_block *block = net->builder.block;
    pt_op_list body = block->ops;
    block->ops = (pt_op_list){0};
    for (size_t i = 0; i < net->inputs.count; i++)
        pt_block_append(block, pt_feed_op_new(block->program, net->inputs.at[i], i));
    PT_EACH(op, body)
        pt_block_append(block, *op);
    for (size_t i = 0; i < net->outputs.count; i++)
        pt_block_append(block, pt_fetch_op_new(block->program, net->outputs.at[i], i));
}

static bool finish(pt_pass_run *run, void *context) {
    pt_net *net = context;
    if (net->pool)
        return pt_misuse(run->error, "an eager net makes no model");
    if (net->scopes.count)
        return pt_misuse(run->error, "an autocast scope has not ended");
    add_ports(net);
    pt_fault_list faults = pt_verify(run->scratch, net->model->program, PT_FIND_ERRORS);
    if (faults.count)
        pt_text_add_fault(run->text, faults.at);
    return !faults.count || pt_fail(run->error, "%s", pt_text_string(run->text));
}

pt_model *pt_net_finish(pt_net *net, pt_error *error) {
    if (pt_net_do(net, (pt_job){.work = finish, .context = net}))
        return net->model;
    *error = net->error;
    pt_net_free(net);
    return NULL;
}

pt_dtype pt_term_dtype(const pt_term *term) {
    return term ? term->var->dtype : PT_NO_DTYPE;
}

int pt_term_rank(const pt_term *term) {
    return term ? (int)term->var->dims.count : -1;
}

const int64_t *pt_term_dims(const pt_term *term) {
    return term ? term->var->dims.at : NULL;
}

const pt_value *pt_term_value(const pt_term *term) {
    return term && term->value.value.kind == PT_VALUE_TENSOR && term->value.value.data ? &term->value : NULL;
}
