#include "ops/sort.gen.h"

#include "kernels/convert.h"
#include "kernels/parallel.h"
#include "ops/moves.h"

#include <stdlib.h>
#include <string.h>

enum { ELEMENT_SIZE = 8 }; /* the kernels take int64 and fp64 */

/* An integer that orders as the element does. */
static int64_t key_of(const pt_tensor *tensor, int64_t element) {
    int64_t bits;
    memcpy(&bits, (const char *)tensor->data + element * ELEMENT_SIZE, ELEMENT_SIZE);
    if (tensor->dtype == PT_INT64)
        return bits;
    int64_t magnitude = bits & INT64_MAX, infinity = (int64_t)0x7ff << 52;
    return magnitude > infinity ? INT64_MAX : bits < 0 ? -magnitude : magnitude;
}

typedef struct entry {
    int64_t key, position;
} entry;

static int compare_entries(const void *left, const void *right) {
    const entry *a = left, *b = right;
    return a->key != b->key ? (a->key < b->key ? -1 : 1) : (a->position > b->position) - (a->position < b->position);
}

enum { KEEPS_FIRST, KEEPS_ALL, KEEPS_KTH, KEEPS_COMMONEST };

/* The shape of X, in which a scalar has one axis, and of the results while they keep theirs. */
typedef struct ranking {
    const ranking_args *a;
    pt_shape in, out;
    int axis;
    entry *lines; /* one for each worker */
} ranking;

static bool plan_ranking(pt_call *call, const ranking_args *a, ranking *r) {
    *r = (ranking){.a = a, .in = a->x->shape.rank ? a->x->shape : PT_SHAPE(1)};
    if (!pt_axis(&r->axis, a->axis, r->in.rank, call->error))
        return false;
    int64_t length = r->in.dims[r->axis];
    r->out = r->in;
    r->out.dims[r->axis] = a->keeps == KEEPS_ALL ? length : a->keeps == KEEPS_FIRST ? a->k : 1;
    int64_t needed = a->keeps == KEEPS_KTH ? a->k : r->out.dims[r->axis];
    if (a->keeps == KEEPS_ALL || (needed >= (a->keeps != KEEPS_FIRST) && (length == PT_UNKNOWN || needed <= length)))
        return true;
    return pt_call_fail(call, "%lld elements are asked for along axis %d of %s", (long long)needed, r->axis,
                        pt_shape_text(&a->x->shape).text);
}

static bool infer_ranking(pt_call *call, const ranking_args *a) {
    ranking r;
    if (a->out_grad) /* the gradient of top_k lacks K */
        return true;
    if (!plan_ranking(call, a, &r))
        return false;
    if (a->x->shape.rank == 0 && pt_shape_count(&r.out) != 1)
        return pt_call_fail(call, "k must be 1 for a scalar");
    if (a->x->shape.rank == 0 || (a->keeps >= KEEPS_KTH && !a->keepdim))
        pt_shape_remove(&r.out, r.axis);
    pt_output_shape(a->out, r.out);
    pt_output_shape(a->indices, r.out);
    return true;
}

/* The last entry of the first longest run of equal keys. */
static int64_t commonest(const entry *sorted, int64_t length) {
    int64_t best = 0, best_run = 0;
    for (int64_t i = 0, run = 0; i < length; i++) {
        run = i && sorted[i].key == sorted[i - 1].key ? run + 1 : 1;
        if (run > best_run)
            best = i, best_run = run;
    }
    return best;
}

static void rank_lines(void *context, int64_t first, int64_t end, int worker) {
    const ranking *r = context;
    const ranking_args *a = r->a;
    int64_t length = r->in.dims[r->axis], kept = r->out.dims[r->axis];
    int64_t inner = pt_shape_span(&r->in, r->axis + 1, r->in.rank), *indices = a->indices->data;
    entry *entries = r->lines + worker * length;
    for (int64_t line = first; line < end; line++) {
        int64_t from = line / inner * length * inner + line % inner, to = line / inner * kept * inner + line % inner;
        for (int64_t i = 0; i < length; i++)
            entries[i] = (entry){a->descending ? ~key_of(a->x, from + i * inner) : key_of(a->x, from + i * inner), i};
        qsort(entries, (size_t)length, sizeof *entries, compare_entries);
        int64_t skipped = a->keeps == KEEPS_KTH         ? a->k - 1
                          : a->keeps == KEEPS_COMMONEST ? commonest(entries, length)
                                                        : 0;
        for (int64_t i = 0; i < kept; i++, to += inner) {
            indices[to] = entries[skipped + i].position;
            memcpy((char *)a->out->data + to * ELEMENT_SIZE,
                   (const char *)a->x->data + (from + indices[to] * inner) * ELEMENT_SIZE, ELEMENT_SIZE);
        }
    }
}

static bool run_ranking(pt_call *call, const ranking_args *a) {
    enum { COST_OF_SORTING_ONE = 50 };
    ranking r;
    if (!plan_ranking(call, a, &r))
        return false;
    int64_t length = r.in.dims[r.axis];
    r.lines = pt_call_workspace(call, pt_dim_mul(length, pt_thread_count()), sizeof *r.lines);
    if (r.lines && length)
        pt_parallel_for(pt_shape_count(&r.in) / length, length * COST_OF_SORTING_ONE, rank_lines, &r);
    return r.lines;
}

static bool run_ranking_grad(pt_call *call, const ranking_args *a) {
    pt_tensor indices = *a->indices;
    pt_picks picks;
    int axis;
    if (!pt_axis(&axis, a->axis, a->x->shape.rank, call->error))
        return false;
    if (indices.shape.rank + 1 == a->x->shape.rank && !pt_shape_insert(&indices.shape, axis, 1, call->error))
        return false;
    return pt_pick_along_axis(call, &picks, &a->x->shape, axis, &indices) && pt_run_picks(call, &picks);
}

/* The shape in which X is compared, and the axis along which its slices lie. */
static bool unique_layout(pt_call *call, const unique_args *a, pt_shape *shape, int *axis) {
    bool flattens = !a->axis.count || !a->x->shape.rank;
    *shape = flattens ? PT_SHAPE(pt_tensor_count(a->x)) : a->x->shape;
    return pt_axis(axis, flattens ? 0 : a->axis.at[0], shape->rank, call->error);
}

static bool infer_unique(pt_call *call, const unique_args *a) {
    pt_shape shape;
    int axis;
    if (!unique_layout(call, a, &shape, &axis))
        return false;
    if (a->dtype != PT_INT32 && a->dtype != PT_INT64)
        return pt_call_fail(call, "dtype is %s, not int32 or int64", pt_dtype_name(a->dtype));
    if (a->return_inverse || !(a->is_sorted || a->is_consecutive))
        pt_output_shape(a->inverse, PT_SHAPE(shape.dims[axis]));
    shape.dims[axis] = PT_UNKNOWN;
    pt_output_shape(a->out, shape);
    if (a->return_index)
        pt_output_shape(a->firsts, PT_SHAPE(PT_UNKNOWN));
    if (a->return_counts)
        pt_output_shape(a->counts, PT_SHAPE(PT_UNKNOWN));
    return true;
}

/* Numbers the slices so that equal ones share a number and the numbers rise from 0 with the slices. Each element in
 * turn refines the numbering by those before it. Returns how many numbers there are. */
static int64_t number_slices(const pt_tensor *x, const pt_picks *slices, entry *entries, int64_t *numbers) {
    int64_t count = slices->rows, distinct = count > 0;
    for (int64_t i = 0; i < count; i++)
        entries[i].position = i, numbers[i] = 0;
    for (int64_t element = 0; element < slices->outer * slices->inner && distinct < count; element++) {
        int64_t base = element / slices->inner * count * slices->inner + element % slices->inner;
        distinct = 0;
        for (int64_t first = 0, end = 0; first < count; first = end) {
            for (int64_t tied = numbers[entries[first].position]; end < count && numbers[entries[end].position] == tied;
                 end++)
                entries[end].key = key_of(x, base + entries[end].position * slices->inner);
            qsort(entries + first, (size_t)(end - first), sizeof *entries, compare_entries);
            for (int64_t i = first; i < end; i++) {
                distinct += i == first || entries[i].key != entries[i - 1].key;
                numbers[entries[i].position] = distinct - 1;
            }
        }
    }
    return distinct;
}

static void renumber_by_appearance(int64_t *numbers, int64_t count, int64_t *renamed) {
    memset(renamed, 0, (size_t)count * sizeof *renamed);
    for (int64_t i = 0, seen = 0; i < count; i++) {
        if (!renamed[numbers[i]])
            renamed[numbers[i]] = ++seen;
        numbers[i] = renamed[numbers[i]] - 1;
    }
}

/* Returns how many runs there are. */
static int64_t renumber_by_runs(int64_t *numbers, int64_t count) {
    int64_t runs = 0;
    for (int64_t i = 0, previous = -1; i < count; i++) {
        runs += numbers[i] != previous;
        previous = numbers[i];
        numbers[i] = runs - 1;
    }
    return runs;
}

static bool give_integers(pt_call *call, pt_tensor *output, const int64_t *items, int64_t count) {
    if (output && !pt_call_allocate(call, output, PT_SHAPE(count)))
        return false;
    if (output)
        pt_convert(output->dtype, output->data, PT_INT64, items, count);
    return true;
}

static bool run_unique(pt_call *call, const unique_args *a) {
    pt_shape shape;
    pt_picks firsts;
    int axis;
    if (!unique_layout(call, a, &shape, &axis) ||
        !pt_picks_init(call, &firsts, &shape, axis, axis + 1, shape.dims[axis]))
        return false;
    entry *entries = pt_call_workspace(call, firsts.rows, sizeof *entries);
    int64_t *numbers = pt_call_workspace(call, firsts.rows, sizeof *numbers);
    int64_t *counts = pt_call_workspace(call, firsts.rows, sizeof *counts);
    if (!entries || !numbers || !counts)
        return false;
    firsts.count = shape.dims[axis] = number_slices(a->x, &firsts, entries, numbers);
    if (a->is_consecutive)
        firsts.count = shape.dims[axis] = renumber_by_runs(numbers, firsts.rows);
    else if (!a->is_sorted)
        renumber_by_appearance(numbers, firsts.rows, counts);
    memset(counts, 0, (size_t)firsts.count * sizeof *counts);
    for (int64_t i = 0; i < firsts.rows; i++)
        if (counts[numbers[i]]++ == 0)
            firsts.index[numbers[i]] = i;
    return give_integers(call, a->firsts, firsts.index, firsts.count) &&
           give_integers(call, a->inverse, numbers, firsts.rows) &&
           give_integers(call, a->counts, counts, firsts.count) && pt_call_allocate(call, a->out, shape) &&
           pt_run_picks(call, &firsts);
}

static bool infer_searchsorted(pt_call *call, const searchsorted_args *a) {
    pt_shape lines = a->sequence->shape;
    a->out->shape = a->values->shape;
    a->out->dtype = a->out_int32 ? PT_INT32 : PT_INT64;
    if (!pt_expect_rank(call, a->sequence, 1, PT_MAX_RANK))
        return false;
    lines.dims[lines.rank - 1] = PT_UNKNOWN;
    return lines.rank == 1 || pt_expect_shape(call, a->values, lines);
}

static bool goes_after(const searchsorted_args *a, int64_t value, int64_t item) {
    const pt_tensor *values = a->values, *items = a->sequence;
    if (pt_dtype_is_integer(values->dtype) && pt_dtype_is_integer(items->dtype)) {
        int64_t x = pt_load_integer(values->dtype, values->data, value),
                y = pt_load_integer(items->dtype, items->data, item);
        return a->right ? x >= y : x > y;
    }
    double x = pt_load_double(values->dtype, values->data, value), y = pt_load_double(items->dtype, items->data, item);
    return a->right ? !(x < y) : !(x <= y); /* so NaN goes last */
}

static bool run_searchsorted(pt_call *call, const searchsorted_args *a) {
    if (!pt_dtype_is_real(a->sequence->dtype) || !pt_dtype_is_real(a->values->dtype))
        return pt_call_fail(call, "only real numbers have an order");
    int last = a->sequence->shape.rank - 1;
    int64_t length = a->sequence->shape.dims[last], size = (int64_t)pt_dtype_size(a->out->dtype);
    for (int64_t value = 0, count = pt_tensor_count(a->values); value < count; value++) {
        int64_t line = last ? value / a->values->shape.dims[last] * length : 0, low = 0, high = length;
        while (low < high) {
            int64_t middle = low + (high - low) / 2;
            if (goes_after(a, value, line + middle))
                low = middle + 1;
            else
                high = middle;
        }
        pt_convert(a->out->dtype, (char *)a->out->data + value * size, PT_INT64, &low, 1);
    }
    return true;
}
