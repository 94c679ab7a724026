/* No op needs a rule of its own here. Each free size of its operands is replaced by a number that stands in for it, and
 * the record's inference shows where that number comes out. Sizes also travel in small tensors (shape, slice, reshape),
 * so the ops on those are run. A size that cannot be traced is a new source, which matches only itself. */
#include "passes/fuse/trace.h"

#include "kernels/convert.h"

#include <math.h>
#include <stdlib.h>

/* A size has to come out in each trial, so that rounding to a multiple or a sum of others is not taken for it. One that
 * a slice caps at a length above these passes for the size itself. That does no harm: the two are 1 together, and past
 * the cap they cannot be broadcast with each other. */
enum { ODD, EVEN, ONES, TRIALS, MOST_FREE = 8, LARGEST_BOUND = 4096 };
static const int64_t stand_ins[TRIALS][MOST_FREE] = {[ODD] = {11, 13, 17, 19, 23, 29, 31, 37},
                                                     [EVEN] = {24, 40, 56, 88, 104, 136, 152, 184},
                                                     [ONES] = {1, 1, 1, 1, 1, 1, 1, 1}};

/* What an op gave for one output in one trial. */
typedef struct outcome {
    pt_shape shape;
    bool has_elements;
    int64_t elements[PT_MOST_TRACED_ELEMENTS];
} outcome;

/* The work on one op. */
typedef struct tracer {
    pt_tracing *tracing;
    pt_evaluator *evaluator;
    const pt_op *op;
    const pt_traced *const *inputs;
    pt_traced *const *results;
    size_t input_count, result_count;
    pt_size free[MOST_FREE];
    int free_count;
    bool is_constant; /* all that it reads is known, as numbers or sizes */
} tracer;

int64_t pt_traced_count(const pt_traced *v) {
    int64_t count = v->rank < 0 ? PT_UNKNOWN : 1;
    for (int axis = 0; axis < v->rank; axis++)
        count = pt_dim_mul(count, pt_size_is_free(v->dims[axis]) ? PT_UNKNOWN : v->dims[axis].number);
    return count;
}

static pt_size joined(pt_tracing *tracing, pt_size a, pt_size b) {
    for (int i = 0; i < b.source_count; i++) {
        if (pt_size_has_source(a, b.sources[i]))
            continue;
        if (a.source_count == PT_MOST_SOURCES)
            return pt_new_source(tracing);
        a.sources[a.source_count++] = b.sources[i];
    }
    return a;
}

static int place_of(const tracer *t, pt_size size) {
    int place = 0;
    while (place < t->free_count && !pt_sizes_match(t->free[place], size))
        place++;
    return place;
}

static bool list_free(tracer *t, const pt_size *list, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        if (!pt_size_is_free(list[i]) || place_of(t, list[i]) < t->free_count)
            continue;
        if (t->free_count == MOST_FREE)
            return false;
        t->free[t->free_count++] = list[i];
    }
    return true;
}

static bool survey(tracer *t) {
    pt_call call;
    if (!pt_evaluator_bind(t->evaluator, t->op, &call))
        return false;
    for (size_t i = 0; i < t->input_count; i++) {
        const pt_traced *v = t->inputs[i];
        const pt_slot_def *slot = call.inputs.at[i].slot;
        if (!list_free(t, v->dims, v->rank) || (v->elements && !list_free(t, v->elements, pt_traced_count(v))))
            return false;
        t->is_constant &= v->elements || (slot && slot->role == PT_SLOT_SHAPE && v->rank > 0);
    }
    return true;
}

/* `numbers` has a stand-in, or PT_UNKNOWN, for each free size. */
static int64_t number_for(const tracer *t, pt_size size, const int64_t *numbers) {
    return pt_size_is_free(size) ? numbers[place_of(t, size)] : size.number;
}

/* Gives the largest magnitude among the elements, or PT_UNKNOWN if they are not known. */
static int64_t supply(const tracer *t, const pt_traced *v, const int64_t *numbers, pt_tensor *tensor) {
    int64_t elements[PT_MOST_TRACED_ELEMENTS], largest = 0;
    for (int axis = 0; axis < v->rank; axis++)
        tensor->shape.dims[axis] = number_for(t, v->dims[axis], numbers);
    if (!v->elements || tensor->kind != PT_VALUE_TENSOR || !pt_dtype_is_real(tensor->dtype)) /* if falsely declared */
        return PT_UNKNOWN;
    for (int64_t i = 0; i < pt_traced_count(v); i++) {
        elements[i] = number_for(t, v->elements[i], numbers);
        if (pt_size_is_free(v->elements[i]) && elements[i] < 0)
            return PT_UNKNOWN;
        largest = PT_MAX(largest, elements[i] < -LARGEST_BOUND ? INT64_MAX : llabs(elements[i]));
    }
    if (!pt_tensor_allocate(tensor, t->evaluator->pool, &t->evaluator->error))
        return PT_UNKNOWN;
    pt_convert(tensor->dtype, tensor->data, PT_INT64, elements, pt_traced_count(v));
    return largest;
}

static bool is_small(const pt_shape *shape) {
    return pt_shape_is_known(shape) && pt_shape_count(shape) <= PT_MOST_TRACED_ELEMENTS;
}

/* Only running a range tells its length, which small bounds keep short. */
static bool is_worth_running(const pt_call *call, int64_t largest) {
    PT_EACH(output, call->outputs) {
        const pt_shape *shape = &output->value->shape;
        bool is_range = call->def->values == PT_VALUES_SIZES && !pt_shape_is_known(shape) && largest <= LARGEST_BOUND;
        if (output->slot->role != PT_SLOT_SHAPE && !is_small(shape) && !is_range)
            return false;
    }
    return pt_op_is_runnable(call->op, call->error);
}

static outcome outcome_of(const pt_tensor *tensor) {
    outcome o = {.shape = tensor->shape,
                 .has_elements = tensor->kind == PT_VALUE_TENSOR && tensor->data && is_small(&tensor->shape) &&
                                 pt_dtype_is_real(tensor->dtype)};
    for (int64_t i = 0; o.has_elements && i < pt_tensor_count(tensor); i++) {
        double element = pt_load_double(tensor->dtype, tensor->data, i);
        o.has_elements = element == floor(element) && fabs(element) <= INT32_MAX;
        o.elements[i] = o.has_elements ? (int64_t)element : 0;
    }
    return o;
}

/* By output, or NULL if the op refuses these sizes. */
static const outcome *try_sizes(const tracer *t, const int64_t *numbers, bool may_run) {
    pt_call call;
    if (!pt_evaluator_bind(t->evaluator, t->op, &call))
        return NULL;
    int64_t largest = 0;
    for (size_t i = 0; i < t->input_count; i++) {
        int64_t magnitude = supply(t, t->inputs[i], numbers, call.inputs.at[i].value);
        may_run &= magnitude >= 0 || !t->inputs[i]->elements;
        largest = PT_MAX(largest, magnitude);
    }
    bool fits = pt_call_infer(&call) && (!may_run || !is_worth_running(&call, largest) || pt_call_run(&call));
    outcome *outcomes = fits ? PT_ARRAY(t->tracing->scratch, outcome, t->result_count) : NULL;
    for (size_t i = 0; fits && i < t->result_count; i++)
        outcomes[i] = outcome_of(call.outputs.at[i].value);
    pt_call_release(&call);
    return outcomes;
}

/* The size that gives these numbers in the trials, or else a new source. */
static pt_size identify(const tracer *t, const int64_t seen[TRIALS], bool may_be_number) {
    for (int place = 0; place < t->free_count; place++)
        if (seen[ODD] == stand_ins[ODD][place] && seen[EVEN] == stand_ins[EVEN][place] && seen[ONES] == 1)
            return t->free[place];
    return may_be_number && seen[ODD] == seen[EVEN] && seen[ODD] == seen[ONES] ? (pt_size){.number = seen[ODD]}
                                                                               : pt_new_source(t->tracing);
}

/* Arithmetic on a size, such as a division by 512, may give one number in all trials and still be none. */
static void trace_elements(const tracer *t, const outcome *const trials[TRIALS], pt_traced *v) {
    int64_t count = pt_traced_count(v);
    for (int trial = 0; trial < TRIALS; trial++)
        if (!trials[trial]->has_elements || pt_shape_count(&trials[trial]->shape) != count)
            return;
    pt_value_rule rule = t->op->def->values;
    bool keeps_numbers =
        !t->free_count || rule == PT_VALUES_MOVES || rule == PT_VALUES_SIZES || pt_op_has(t->op, PT_TRAIT_CAST);
    v->elements = PT_ARRAY(t->tracing->arena, pt_size, count);
    for (int64_t i = 0; i < count; i++)
        v->elements[i] =
            identify(t, (int64_t[]){trials[ODD]->elements[i], trials[EVEN]->elements[i], trials[ONES]->elements[i]},
                     keeps_numbers);
}

/* All free sizes at once, which also sees through the -1 of a reshape. It fails where two of them meet. */
static bool trace_together(const tracer *t) {
    const outcome *all[TRIALS];
    for (int trial = 0; trial < TRIALS; trial++) {
        all[trial] = trial && !t->free_count ? all[0] : try_sizes(t, stand_ins[trial], t->is_constant);
        if (!all[trial])
            return false;
    }
    for (size_t i = 0; i < t->result_count; i++) {
        const outcome *const trials[] = {&all[ODD][i], &all[EVEN][i], &all[ONES][i]};
        const pt_shape *odd = &trials[ODD]->shape, *even = &trials[EVEN]->shape, *ones = &trials[ONES]->shape;
        pt_traced *v = t->results[i];
        for (int axis = 0; odd->rank == v->rank && even->rank == v->rank && ones->rank == v->rank && axis < v->rank;
             axis++)
            if (pt_size_is_free(v->dims[axis]) && odd->dims[axis] >= 0)
                v->dims[axis] =
                    identify(t, (int64_t[]){odd->dims[axis], even->dims[axis], ones->dims[axis]}, !t->free_count);
        trace_elements(t, trials, v);
    }
    return true;
}

/* One free size at a time, while the others are unknown. Where several come out, they were broadcast or are equal. */
static void trace_apart(const tracer *t) {
    pt_size(*traced)[PT_MAX_RANK] = pt_allocate(t->tracing->scratch, t->result_count, sizeof *traced);
    for (int place = 0; place < t->free_count; place++) {
        const outcome *all[ONES];
        for (int trial = 0; trial < ONES; trial++) {
            int64_t numbers[MOST_FREE];
            for (int i = 0; i < MOST_FREE; i++)
                numbers[i] = i == place ? stand_ins[trial][0] : PT_UNKNOWN;
            all[trial] = try_sizes(t, numbers, false);
        }
        for (size_t i = 0; all[ODD] && all[EVEN] && i < t->result_count; i++) {
            const pt_shape *odd = &all[ODD][i].shape, *even = &all[EVEN][i].shape;
            pt_traced *v = t->results[i];
            for (int axis = 0; odd->rank == v->rank && even->rank == v->rank && axis < v->rank; axis++)
                if (pt_size_is_free(v->dims[axis]) && odd->dims[axis] == stand_ins[ODD][0] &&
                    even->dims[axis] == stand_ins[EVEN][0])
                    v->dims[axis] = traced[i][axis] = joined(t->tracing, traced[i][axis], t->free[place]);
        }
    }
}

void pt_trace_op(pt_tracing *tracing, const pt_item *item, const pt_traced *const *inputs, size_t input_count,
                 pt_traced *const *results, size_t result_count) {
    tracer t = {tracing, tracing->evaluator, item->op,     inputs,
                results, input_count,        result_count, .is_constant = pt_item_is_pure(item)};
    if (survey(&t) && !trace_together(&t))
        trace_apart(&t);
}
