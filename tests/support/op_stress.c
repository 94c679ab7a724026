/* Damaged cases: wrong shapes, wild indices and attributes, missing operands. */
#include "support/op_checks.h"

#include "base/text.h"
#include "support/op_program.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <unistd.h>

#define PICK(rng, array) ((array)[pt_rng_below(rng, PT_COUNT(array))])

static const int64_t wild_integers[] = {0, -1, 1, 2, -2, 5, -7, 11, 37, INT32_MAX, INT32_MIN};
static const double wild_reals[] = {0, -1, 1e-30, 1e30, -1e30, INFINITY, NAN};

#ifdef __SANITIZE_ADDRESS__
__attribute__((visibility("default"))) const char *__asan_default_options(void);
/* This replaces the default of kernels/onednn_library.c, and so repeats it. */
const char *__asan_default_options(void) {
    return "allocator_may_return_null=1:max_allocation_size_mb=256:intercept_tls_get_addr=0";
}

void limit_memory(void) {}
#else
void limit_memory(void) {
    const rlim_t room = (rlim_t)512 << 20;
    char pages[64] = "";
    FILE *file = fopen("/proc/self/statm", "r");
    struct rlimit limit;
    bool is_known = file && fgets(pages, sizeof pages, file); /* a chroot may lack /proc */
    if (!getrlimit(RLIMIT_AS, &limit)) {
        rlim_t used = is_known ? strtoull(pages, NULL, 10) * (rlim_t)sysconf(_SC_PAGESIZE) : 4 * room;
        limit.rlim_cur = PT_MIN(limit.rlim_cur, used + room);
        setrlimit(RLIMIT_AS, &limit);
    }
    if (file)
        (void)fclose(file);
}
#endif

typedef struct damage {
    op_case target;
    pt_rng *rng;
    op_progress *progress;
} damage;

static case_operand *any_operand(damage *d, const case_operands *operands) {
    return operands->count ? &operands->at[pt_rng_below(d->rng, (int64_t)operands->count)] : NULL;
}

static void reshape(damage *d, pt_tensor *tensor, const char *name) {
    pt_shape shape = tensor->shape;
    pt_error ignored;
    int axis = (int)pt_rng_below(d->rng, PT_MAX(shape.rank, 1));
    switch (shape.rank ? pt_rng_below(d->rng, 6) : 0) {
    case 0: pt_shape_insert(&shape, axis, 1 + pt_rng_below(d->rng, 2), &ignored); break;
    case 1: pt_shape_remove(&shape, axis); break;
    case 2: shape.dims[axis] = 0; break;
    case 3: shape.dims[axis] = PT_MAX(shape.dims[axis] - 1, 0); break;
    case 4: shape.dims[axis] += 3; break;
    default: shape.rank = 0;
    }
    pt_tensor reshaped = op_case_tensor(&d->target, tensor, tensor->dtype, shape);
    if (shape.rank && tensor->shape.rank && shape.dims[0] == tensor->shape.dims[0] && pt_tensor_lod_levels(tensor))
        pt_tensor_share_nesting(&reshaped, tensor);
    *tensor = reshaped;
    op_progress_set(d->progress, "stress: %s has the shape %s", name, pt_shape_text(&shape).text);
}

static bool reshape_input(damage *d) {
    case_operand *input = any_operand(d, &d->target.inputs);
    if (input)
        reshape(d, &input->value, input->name);
    return input;
}

static bool reshape_output_grad(damage *d) {
    case_operand *output = any_operand(d, &d->target.outputs);
    if (!output || !output->grad.data)
        return false;
    reshape(d, &output->grad, pt_format(d->target.arena, "the gradient of %s", output->name));
    return true;
}

static bool spoil(damage *d, pt_tensor *tensor, const char *name) {
    if (!pt_tensor_count(tensor))
        return false;
    double value = pt_dtype_is_float(tensor->dtype) ? PICK(d->rng, wild_reals) : (double)PICK(d->rng, wild_integers);
    int64_t index = pt_rng_below(d->rng, pt_tensor_count(tensor));
    *tensor = op_case_converted(&d->target, tensor, tensor->dtype);
    store_element(tensor, index, value);
    op_progress_set(d->progress, "stress: element %lld of %s is %.10g", (long long)index, name, value);
    return true;
}

static bool spoil_element(damage *d) {
    case_operand *input = any_operand(d, &d->target.inputs);
    return input && spoil(d, &input->value, input->name);
}

static bool change_type(damage *d) {
    static const pt_dtype dtypes[] = {PT_BOOL, PT_UINT8, PT_INT32, PT_INT64, PT_FP16, PT_FP64};
    case_operand *input = any_operand(d, &d->target.inputs);
    if (!input)
        return false;
    input->value = op_case_converted(&d->target, &input->value, PICK(d->rng, dtypes));
    op_progress_set(d->progress, "stress: %s is %s", input->name, pt_dtype_name(input->value.dtype));
    return true;
}

static bool change_lod(damage *d) {
    case_operand *input = any_operand(d, &d->target.inputs);
    if (!input || !input->value.nesting)
        return false;
    int64_t rows = input->value.shape.dims[0], cut = pt_rng_below(d->rng, rows + 1);
    size_t levels = (size_t)pt_rng_below(d->rng, 2);
    input->value = op_case_tensor(&d->target, &input->value, input->value.dtype, input->value.shape);
    op_progress_set(d->progress, "stress: %s has %s", input->name, levels ? "other offsets" : "no LoD");
    return pt_tensor_set_lod(&input->value, d->target.pool, &PT_INTS(0, 0, cut, cut, rows), levels, &(pt_error){0});
}

static bool drop_operand(damage *d) {
    case_operands *operands = pt_rng_below(d->rng, 2) ? &d->target.inputs : &d->target.outputs;
    case_operand *dropped = any_operand(d, operands);
    if (!dropped)
        return false;
    op_progress_set(d->progress, "stress: %s is absent", dropped->name);
    memmove(dropped, dropped + 1, (size_t)(operands->at + --operands->count - dropped) * sizeof *dropped);
    return true;
}

static pt_attr *find_or_add_attr(op_case *target, const pt_attr *fallback) {
    PT_EACH(attr, target->attrs)
        if (pt_equal(attr->name, fallback->name))
            return attr;
    PT_PUSH(target->arena, &target->attrs, *fallback);
    return &target->attrs.at[target->attrs.count - 1];
}

static bool spoil_attr(damage *d) {
    const pt_op_def *def = d->target.def;
    const pt_attr_def *chosen =
        def->attrs.count ? &def->attrs.at[pt_rng_below(d->rng, (int64_t)def->attrs.count)] : NULL;
    if (!chosen || chosen->flags & (PT_ATTR_CONSTANT | PT_ATTR_FIXED) || !pt_attr_is_numeric(&chosen->fallback))
        return false;
    pt_attr *attr = find_or_add_attr(&d->target, &chosen->fallback);
    bool is_list = pt_attr_type_info_of(chosen->fallback.type)->is_list;
    bool is_integer = pt_attr_storage_of(&chosen->fallback) == PT_HOLDS_INTS;
    int64_t growth = PICK(d->rng, ((int[]){0, 0, 0, -1, 1, 12})), count = is_list ? PT_MAX(attr->count + growth, 0) : 1;
    int64_t spoilt = pt_rng_below(d->rng, PT_MAX(count, 1));
    double *items = PT_ARRAY(d->target.arena, double, count + 1);
    for (int64_t i = 0; i < count && attr->count; i++)
        items[i] = pt_attr_double(attr, (size_t)i % attr->count);
    items[spoilt] = is_integer ? (double)PICK(d->rng, wild_integers) : PICK(d->rng, wild_reals);
    *attr = (pt_attr){attr->name, is_list ? PT_ATTR_DOUBLES : PT_ATTR_DOUBLE, (uint32_t)count, .floats = items};
    op_progress_set(d->progress, "stress: item %lld of %lld in the attribute %s is %.10g", (long long)spoilt,
                    (long long)count, attr->name, items[spoilt]);
    return true;
}

static bool damage_operand(damage *d, pt_error *error) {
    static bool (*const kinds[])(damage *) = {reshape_input, reshape_input, reshape_input, reshape_output_grad,
                                              spoil_element, spoil_element, change_type,   change_lod,
                                              drop_operand,  spoil_attr,    spoil_attr,    spoil_attr};
    /* Known sizes let inference refuse the op, and unknown ones leave that to the run. */
    op_program_options options = {d->target.has_gradient, pt_rng_below(d->rng, 4) ? 1 : 0, d->rng};
    op_case result;
    return PICK(d->rng, kinds)(d) && op_case_run(&d->target, options, &result, error);
}

/* The value of a variable of the forward op or, if the case lacks it, something of its type. */
static pt_tensor known_value(const op_case *target, const pt_var *var) {
    for (int side = 0; side < 2; side++)
        PT_EACH(operand, side ? target->outputs : target->inputs)
            if (operand->value.data && pt_equal(operand->name, var->name))
                return operand->value;
    return op_case_tensor(target, NULL, pt_dtype_is_real(var->dtype) ? var->dtype : PT_FP32, PT_SHAPE(2, 3));
}

/* A file may give a gradient op what its forward op never saw or made. */
static bool damage_gradient_op(damage *d, pt_error *error) {
    pt_program *program = op_case_program(d->target.arena, &d->target, (op_program_options){true, 1, d->rng}, error);
    if (!program)
        return false;
    pt_block *block = program->blocks.at[0];
    pt_op *op = block->ops.at[block->ops.count - 1];
    pt_slot *slot = op->inputs.count ? &op->inputs.at[pt_rng_below(d->rng, (int64_t)op->inputs.count)] : NULL;
    if (!slot || !slot->count)
        return false;
    const char *name = pt_format(d->target.arena, "the input %s of %s", slot->name, op->type);
    case_operand damaged = {.slot = slot->name, .name = "damaged", .value = known_value(&d->target, slot->at[0])};
    int64_t kind = pt_rng_below(d->rng, 6);
    if (kind == 0) {
        op_progress_set(d->progress, "stress: %s is absent", name);
        slot->count--;
    } else if (kind > 2 || !spoil(d, &damaged.value, name)) {
        reshape(d, &damaged.value, name);
    }
    pt_var *var = pt_var_new(block, damaged.name, damaged.value.dtype, NULL);
    pt_var_set_shape(var, &damaged.value.shape);
    if (kind)
        slot->at[0] = var;
    PT_PUSH(d->target.arena, &d->target.inputs, damaged);
    op_case result;
    return op_case_run_program(&d->target, program, true, &result, error);
}

static bool damage_and_run(void *context, pt_error *error) {
    damage *d = context;
    return d->target.has_gradient && !pt_rng_below(d->rng, 3) ? damage_gradient_op(d, error) : damage_operand(d, error);
}

void op_case_stress(const op_case *source, int rounds, op_progress *progress) {
    pt_rng rng = {0};
    for (const char *letter = source->name; *letter; letter++)
        rng.state = rng.state * 31 + (uint64_t)*letter;
    for (int round = 0; round < rounds; round++) {
        op_case own = *source;
        own.arena = pt_arena_new(source->arena);
        own.pool = pt_pool_new(own.arena);
        damage d = {op_case_copy(&own), &rng, progress};
        pt_error ignored;
        pt_guarded(own.arena, damage_and_run, &d, &ignored);
        pt_arena_free(own.arena);
    }
}
