/* Sizes for the axes that a program leaves free. A run that fails shows which numbers the failing op has and wants, and
 * sizes that are derived from those are tried, for as long as that takes the run further. */
#include "kernels/convert.h"
#include "ops/host.h"
#include "passes/amp/probe/probe.h"

enum { MOST_NUMBERS = 24, MOST_ATTEMPTS = 400, LARGEST_SIZE = 1 << 16, SMALL_ROW = 2048 };
/* Attempts end once they have computed this many elements, which takes a few seconds. */
static const double most_work = 5e8;

typedef struct numbers {
    int64_t at[MOST_NUMBERS];
    size_t count;
} numbers;

typedef struct attempt {
    size_t ops; /* that ran before the first failure */
    bool has_failed;
    numbers sizes, wanted; /* of the failing op's computed operands, and in its attributes, weights and declarations */
} attempt;

typedef PT_VEC(int64_t *) axes;

typedef struct finder {
    const pt_recorder *recorder;
    pt_input_guesses inputs;
    attempt best, present;
    int attempts;
    double work;
} finder;

static void add_number(numbers *list, int64_t number) {
    for (size_t i = 0; i < list->count; i++)
        if (list->at[i] == number)
            return;
    if (number > 1 && list->count < MOST_NUMBERS)
        list->at[list->count++] = number;
}

/* Each item, and the product of those that are given. */
static void add_numbers(numbers *list, const int64_t *items, size_t count) {
    int64_t product = 1;
    for (size_t i = 0; i < count; i++) {
        add_number(list, items[i]);
        product = pt_dim_mul(product, PT_MAX(items[i], 1));
    }
    add_number(list, product);
}

static bool count_op(void *context, const pt_call *call, pt_error *error) {
    finder *f = context;
    f->present.ops++;
    PT_EACH(output, call->outputs)
        f->work +=
            output->value->kind == PT_VALUE_TENSOR && output->value->data ? (double)pt_tensor_count(output->value) : 0;
    return true;
}

static void note_failure(attempt *failed, const pt_call *call) {
    failed->has_failed = true;
    PT_EACH(attr, call->op->attrs)
        if (pt_attr_storage_of(attr) == PT_HOLDS_INTS && !pt_attr_is_annotation(attr))
            add_numbers(&failed->wanted, attr->ints, attr->count);
    PT_EACH(input, call->inputs) {
        const pt_tensor *value = &call->host->values[input->var->id];
        if (input->var->weight || value->kind != PT_VALUE_TENSOR) {
            add_numbers(&failed->wanted, input->var->dims.at, input->var->dims.count);
            continue;
        }
        add_numbers(&failed->sizes, value->shape.dims, (size_t)PT_MAX(value->shape.rank, 0));
        for (int64_t i = 0; pt_dtype_is_integer(value->dtype) && value->data && pt_tensor_count(value) <= PT_MAX_RANK &&
                            i < pt_tensor_count(value);
             i++)
            add_number(&failed->wanted, pt_load_integer(value->dtype, value->data, i));
    }
    for (size_t i = 0; i < failed->sizes.count; i++) /* one operand may have to match another */
        add_number(&failed->wanted, failed->sizes.at[i]);
}

typedef struct run {
    pt_watch watch; /* first, so that it is the context of its own functions too */
    finder *finder;
} run;

/* No size helps an op that the interpreter lacks, nor a loop that has had its share of steps. */
static bool stop_at_misfit(void *context, const pt_call *call, pt_error *error) {
    finder *f = ((run *)context)->finder;
    if (f->present.has_failed)
        return false;
    if (pt_op_sub_block(call->op) || !pt_op_def_find(call->def->type))
        return pt_make_up_outputs(context, call, error);
    note_failure(&f->present, call);
    return false;
}

/* Whether the present sizes take the run further than any before. */
static bool gets_further(finder *f) {
    const pt_evidence *e = f->recorder->evidence;
    pt_arena *scratch = pt_arena_new(f->recorder->arena);
    pt_reference reference = {0};
    run watched = {{e, &reference, .observe = count_op, .context = f}, f};
    pt_sample sample;
    pt_named_tensors results;
    f->present = (attempt){0};
    f->attempts++;
    if (pt_make_up_sample(f->inputs, PT_PATTERN_NOISE, NULL, scratch, &sample, e->run->error)) {
        pt_run_request request = pt_request_for(e, &reference, scratch, &sample);
        request.observe = pt_watch_op;
        request.recover = stop_at_misfit;
        request.observer_context = &watched;
        f->present.has_failed |= !pt_session_run(f->recorder->session, &request, &results, e->run->error);
    } else {
        f->present.has_failed = true;
    }
    pt_arena_free(scratch);
    bool is_better = f->attempts == 1 || !f->present.has_failed || f->present.ops > f->best.ops;
    f->best = is_better ? f->present : f->best;
    return is_better;
}

static bool may_go_on(const finder *f) {
    return f->best.has_failed && f->attempts < MOST_ATTEMPTS && f->work < most_work;
}

/* Gives this size to all these axes, and keeps it if that helps. */
static bool try_size(finder *f, axes group, int64_t size) {
    if (!group.count || size < 1 || size > LARGEST_SIZE || size == *group.at[0] || !may_go_on(f))
        return false;
    int64_t *before = PT_ARRAY(f->recorder->arena, int64_t, group.count);
    for (size_t i = 0; i < group.count; i++) {
        before[i] = *group.at[i];
        *group.at[i] = size;
    }
    if (gets_further(f))
        return true;
    for (size_t i = 0; i < group.count; i++)
        *group.at[i] = before[i];
    return false;
}

static int64_t least_common_multiple(int64_t a, int64_t b) {
    int64_t divisor = a;
    for (int64_t rest = b; rest;) {
        int64_t next = divisor % rest;
        divisor = rest;
        rest = next;
    }
    return pt_dim_mul(a / divisor, b);
}

/* An operand's size follows from the input's by a factor, for a picture by its square, or by an offset. */
static bool try_derived_sizes(finder *f, axes group) {
    const attempt failed = f->best;
    int64_t size = group.count ? *group.at[0] : 0;
    PT_EACH(wanted, failed.wanted)
        if (try_size(f, group, *wanted) || (size && try_size(f, group, least_common_multiple(size, *wanted))))
            return true;
    PT_EACH(wanted, failed.wanted) {
        PT_EACH(has, failed.sizes) {
            double ratio = (double)*wanted / (double)*has,
                   derived[] = {(double)size * ratio, (double)size * sqrt(ratio), (double)(size + *wanted - *has)};
            for (size_t i = 0; i < PT_COUNT(derived); i++)
                if (derived[i] == floor(derived[i]) && derived[i] <= LARGEST_SIZE &&
                    try_size(f, group, (int64_t)derived[i]))
                    return true;
        }
    }
    return false;
}

/* Networks need a size to be as large as their stride, or as small as their table of positions, or one row or several.
 */
static bool improve(finder *f, axes batches, axes others) {
    static const int64_t usual_batches[] = {1, 4, 2}, usual_sizes[] = {224, 4, 2, 1};
    for (size_t i = 0; i < PT_COUNT(usual_batches); i++)
        if (try_size(f, batches, usual_batches[i]))
            return true;
    if (try_derived_sizes(f, others))
        return true;
    for (size_t i = 0; i < PT_COUNT(usual_sizes); i++)
        if (try_size(f, others, usual_sizes[i]))
            return true;
    if (try_derived_sizes(f, batches))
        return true;
    for (size_t i = 0; others.count > 1 && i < others.count; i++)
        if (try_derived_sizes(f, (axes){&others.at[i], 1, 1}))
            return true;
    for (size_t i = 0; batches.count > 1 && i < batches.count; i++)
        if (try_derived_sizes(f, (axes){&batches.at[i], 1, 1}))
            return true;
    return false;
}

/* The rows of a ragged input are no batch. */
static bool is_batch(const pt_input_guess *input, int axis) {
    return axis == 0 && input->var->lod_level <= 0;
}

/* Small inputs get several rows, so that an error is an average. */
void pt_guess_sizes(pt_input_guesses inputs) {
    enum { USUAL_SIZE = 32, SIDE_OF_PICTURE = 96, ROWS_OF_SMALL_INPUTS = 8 };
    bool is_small = true;
    PT_EACH(input, inputs) {
        int64_t row = pt_shape_span(&input->declared, PT_MIN(input->declared.rank, 1), input->declared.rank);
        is_small &= row >= 0 && row <= SMALL_ROW && input->var->lod_level <= 0 && input->role != PT_INPUT_INDEX;
    }
    PT_EACH(input, inputs) {
        input->shape = input->declared;
        for (int axis = 0; axis < input->shape.rank; axis++) {
            int64_t size = input->channel_axis ? SIDE_OF_PICTURE : USUAL_SIZE;
            if (input->shape.dims[axis] < 0)
                input->shape.dims[axis] = !is_batch(input, axis) ? size : is_small ? ROWS_OF_SMALL_INPUTS : 1;
        }
    }
}

bool pt_find_better_sizes(const pt_recorder *recorder, pt_input_guesses inputs) {
    axes batches = {0}, others = {0};
    PT_EACH(input, inputs)
        for (int axis = 0; axis < input->shape.rank; axis++)
            if (input->declared.dims[axis] < 0)
                PT_PUSH(recorder->arena, is_batch(input, axis) ? &batches : &others, &input->shape.dims[axis]);
    finder f = {.recorder = recorder, .inputs = inputs};
    bool has_improved = false;
    if (batches.count + others.count && gets_further(&f))
        while (may_go_on(&f) && improve(&f, batches, others))
            has_improved = true;
    return has_improved;
}
