/* Terms are multiplied in from left to right, each by one batched matrix product. A gradient is the same kind of sum,
 * with the result's gradient in the place of the operand. */
#include "ops/families/contraction.h"

#include "base/text.h"
#include "kernels/gemm.h"
#include "kernels/real.h"
#include "kernels/strided.h"

#include <inttypes.h>

/* The axes under an ellipsis are labelled 0, 1, ... from the right, then come A to Z and a to z. */
enum { LETTERS = 26, FIRST_LETTER = PT_MAX_RANK, LABEL_COUNT = FIRST_LETTER + 2 * LETTERS };

typedef uint64_t labels;

typedef struct term {
    pt_shape shape;
    int labels[PT_MAX_RANK];
    void *data;
} term;

typedef struct equation {
    term *terms; /* the operands, then the result */
    size_t operands;
    int64_t sizes[LABEL_COUNT];
} equation;

static labels bit(int label) {
    return (labels)1 << label;
}

static labels labels_of(const term *t) {
    labels set = 0;
    for (int axis = 0; axis < t->shape.rank; axis++)
        set |= bit(t->labels[axis]);
    return set;
}

static int letter_label(char c) {
    return c >= 'A' && c <= 'Z' ? FIRST_LETTER + c - 'A' : c >= 'a' && c <= 'z' ? FIRST_LETTER + LETTERS + c - 'a' : -1;
}

static int count_letters(const char *text, const char *end) {
    int count = 0;
    for (; text < end && count <= PT_MAX_RANK; text++)
        count += letter_label(*text) >= 0;
    return count;
}

/* An ellipsis stands for `unnamed` axes. */
static bool read_labels(pt_call *call, const char *text, const char *end, int unnamed, term *t) {
    t->shape.rank = 0;
    if (count_letters(text, end) + unnamed > PT_MAX_RANK)
        return pt_call_fail(call, "a term of the equation has more than %d axes", PT_MAX_RANK);
    for (bool elided = false; text < end; text++) {
        if (letter_label(*text) >= 0) {
            t->labels[t->shape.rank++] = letter_label(*text);
        } else if (!elided && end - text >= 3 && memcmp(text, "...", 3) == 0) {
            for (int label = unnamed - 1; label >= 0; label--)
                t->labels[t->shape.rank++] = label;
            elided = true;
            text += 2;
        } else if (*text != ' ') {
            return pt_call_fail(call, "the equation cannot be read from \"%s\"", text);
        }
    }
    return true;
}

static bool read_operand(pt_call *call, const char *text, const char *end, const pt_tensor *operand, equation *e) {
    term *t = &e->terms[e->operands++];
    if (operand->kind != PT_VALUE_TENSOR)
        return pt_call_fail(call, "operand %zu is missing", e->operands);
    if (!read_labels(call, text, end, PT_MAX(operand->shape.rank - count_letters(text, end), 0), t) ||
        !pt_expect_rank(call, operand, t->shape.rank, t->shape.rank))
        return false;
    t->shape = operand->shape;
    t->data = operand->data;
    for (int axis = 0; axis < t->shape.rank; axis++) {
        int64_t *size = &e->sizes[t->labels[axis]], own = t->shape.dims[axis];
        if (own != 1 && *size != 1 && !pt_dims_agree(own, *size))
            return pt_call_fail(call, "one label of the equation has the sizes %" PRId64 " and %" PRId64, *size, own);
        if (*size == 1 || (own != 1 && own >= 0))
            *size = own;
    }
    return true;
}

/* Without an arrow, the result has the ellipsis and then, in alphabetical order, the letters that occur once. */
static bool read_result(pt_call *call, const char *text, const char *arrow, equation *e) {
    labels used = 0;
    for (size_t index = 0; index < e->operands; index++)
        used |= labels_of(&e->terms[index]);
    if (!arrow) {
        pt_text implied = {.arena = call->scratch};
        pt_text_add(&implied, "...");
        for (int c = 'A'; c <= 'z'; c++)
            if (letter_label((char)c) >= 0 && strchr(text, c) && strchr(text, c) == strrchr(text, c))
                pt_text_printf(&implied, "%c", c);
        text = pt_text_string(&implied);
    } else {
        text = arrow + 2;
    }
    term *result = &e->terms[e->operands];
    if (!read_labels(call, text, text + strlen(text), __builtin_popcountll(used & (bit(FIRST_LETTER) - 1)), result))
        return false;
    if (labels_of(result) & ~used)
        return pt_call_fail(call, "the result \"%s\" has a label that no operand has", text);
    for (int axis = 0; axis < result->shape.rank; axis++)
        result->shape.dims[axis] = e->sizes[result->labels[axis]];
    return true;
}

static bool read_equation(pt_call *call, const char *text, pt_tensors operands, equation *e) {
    *e = (equation){.terms = PT_ARRAY(call->scratch, term, operands.count + 1)};
    for (int label = 0; label < LABEL_COUNT; label++)
        e->sizes[label] = 1;
    const char *arrow = strstr(text, "->"), *last = arrow ? arrow : text + strlen(text), *start = text;
    while (start <= last && e->operands < operands.count) {
        const char *comma = memchr(start, ',', (size_t)(last - start)), *end = comma ? comma : last;
        if (!read_operand(call, start, end, &operands.at[e->operands], e))
            return false;
        start = end + 1;
    }
    if (start <= last || e->operands < operands.count)
        return pt_call_fail(call, "the equation \"%s\" is not for %zu operands", text, operands.count);
    return read_result(call, text, arrow, e);
}

/* Adds axes for a set of labels. Repeated labels make a diagonal, and absent ones and sizes of 1 are broadcast. */
static void extend_view(pt_view *view, const equation *e, const term *t, labels set) {
    int64_t strides[PT_MAX_RANK];
    pt_shape_strides(&t->shape, strides);
    for (int label = 0; label < LABEL_COUNT; label++) {
        if (!(set & bit(label)))
            continue;
        struct pt_view_axis *added = &view->axes[view->rank++];
        *added = (struct pt_view_axis){e->sizes[label], 0};
        for (int axis = 0; axis < t->shape.rank; axis++)
            if (t->labels[axis] == label && t->shape.dims[axis] != 1)
                added->stride += strides[axis];
    }
}

static int64_t count_of(const equation *e, labels set) {
    int64_t count = 1;
    for (int label = 0; label < LABEL_COUNT; label++)
        count = set & bit(label) ? pt_dim_mul(count, e->sizes[label]) : count;
    return count;
}

static int64_t view_position(const pt_view *view, int64_t index) {
    int64_t position = 0;
    for (int axis = view->rank - 1; axis >= 0; index /= view->axes[axis--].size)
        position += index % view->axes[axis].size * view->axes[axis].stride;
    return position;
}

/* Writes a term in the shape of another, summing over what that lacks. */
static void transfer(pt_dtype dtype, const equation *e, const term *from, const term *to) {
    pt_view source = {0}, target = {0};
    labels all = labels_of(from) | labels_of(to);
    int64_t count = count_of(e, all);
    if (labels_of(to) == all && __builtin_popcountll(all) == to->shape.rank && count == pt_shape_count(&to->shape)) {
        for (int axis = 0; axis < to->shape.rank; axis++)
            extend_view(&source, e, from, bit(to->labels[axis]));
        pt_view_read(pt_dtype_size(dtype), to->data, from->data, &source);
        return;
    }
    extend_view(&source, e, from, all);
    extend_view(&target, e, to, all);
    memset(to->data, 0, pt_real_bytes(dtype, pt_shape_count(&to->shape)));
    for (int64_t index = 0; index < count; index++)
        pt_real_add(dtype, to->data, view_position(&target, index),
                    pt_real_get(dtype, from->data, view_position(&source, index)));
}

/* An uninitialised batch of matrices. */
static bool make_term(pt_call *call, const equation *e, labels batch, labels rows, labels columns, term *t) {
    *t = (term){0};
    const labels groups[] = {batch, rows, columns};
    for (size_t group = 0; group < PT_COUNT(groups); group++)
        for (int label = 0; label < LABEL_COUNT; label++) {
            if (!(groups[group] & bit(label)))
                continue;
            if (!pt_shape_insert(&t->shape, t->shape.rank, e->sizes[label], call->error))
                return false;
            t->labels[t->shape.rank - 1] = label;
        }
    t->data = pt_call_workspace(call, pt_shape_count(&t->shape), pt_dtype_size(call->dtype));
    return t->data;
}

/* Multiplies `product` by `factor`, and sums over the labels that are not `needed` later. */
static bool contract(pt_call *call, const equation *e, term *product, const term *factor, labels needed) {
    labels left = labels_of(product), right = labels_of(factor);
    labels batch = left & right & needed, depth = left & right & ~needed;
    labels rows = left & ~right & needed, columns = right & ~left & needed;
    term a, b, out;
    if (!make_term(call, e, batch, rows, depth, &a) || !make_term(call, e, batch, depth, columns, &b) ||
        !make_term(call, e, batch, rows, columns, &out))
        return false;
    transfer(call->dtype, e, product, &a);
    transfer(call->dtype, e, factor, &b);
    pt_shape batches = PT_SHAPE(count_of(e, batch));
    pt_gemm_batched(&(pt_product){call->dtype, count_of(e, rows), count_of(e, columns), count_of(e, depth),
                                  .a.data = a.data, .b.data = b.data, .out = out.data, .alpha = 1},
                    &(pt_batches){batches, batches, batches});
    *product = out;
    return true;
}

/* Writes the last term from the others. */
static bool evaluate(pt_call *call, const equation *e) {
    term product = e->terms[0];
    for (size_t index = 1; index < e->operands; index++) {
        labels needed = 0;
        for (size_t later = index + 1; later <= e->operands; later++)
            needed |= labels_of(&e->terms[later]);
        if (!contract(call, e, &product, &e->terms[index], needed))
            return false;
    }
    transfer(call->dtype, e, &product, &e->terms[e->operands]);
    return true;
}

bool pt_contraction_shape(pt_call *call, pt_contraction contraction, pt_shape *shape) {
    equation e;
    if (!read_equation(call, contraction.equation, contraction.operands, &e))
        return false;
    *shape = e.terms[e.operands].shape;
    return true;
}

bool pt_contraction_run(pt_call *call, pt_contraction contraction, pt_tensor *out) {
    equation e;
    if (!read_equation(call, contraction.equation, contraction.operands, &e))
        return false;
    e.terms[e.operands].data = out->data;
    return evaluate(call, &e);
}

bool pt_contraction_gradient(pt_call *call, pt_contraction contraction, const pt_tensor *out_grad, size_t index,
                             pt_tensor *gradient) {
    equation e;
    if (!gradient || gradient->kind != PT_VALUE_TENSOR)
        return true;
    if (!read_equation(call, contraction.equation, contraction.operands, &e))
        return false;
    term operand = e.terms[index];
    e.terms[index] = e.terms[e.operands];
    e.terms[index].data = out_grad->data;
    e.terms[e.operands] = operand;
    e.terms[e.operands].data = gradient->data;
    return evaluate(call, &e);
}
