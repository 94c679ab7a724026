/* Complex kernels that are made of the op's own fp64 kernel, which runs on the real and imaginary parts. */
#include "ops/templates.h"

enum { REAL, IMAGINARY };

/* An operand that stands in for one part of itself while the real kernel runs. */
typedef struct stand_in {
    pt_tensor *tensor, whole;
    bool is_output, is_first_factor;
} stand_in;

typedef PT_VEC(stand_in) stand_ins;

static bool add_stand_ins(pt_call *call, stand_ins *list, pt_operands operands, bool is_output) {
    PT_EACH(operand, operands) {
        pt_tensor *value = operand->value;
        if (!operand->slot || operand->slot->role != PT_SLOT_COMPUTE || value->kind != PT_VALUE_TENSOR)
            continue;
        if (operand->is_stored && !pt_call_widen(call, value))
            return false;
        double *part = pt_call_workspace(call, pt_tensor_count(value), sizeof *part);
        if (!part)
            return false;
        /* In a gradient op, one factor is the gradient and the other is whichever forward operand it meets. */
        bool is_first = call->def->forward ? !(operand->slot->flags & PT_SLOT_GRADIENT) : !list->count;
        if (is_output)
            pt_tensor_zero(value);
        PT_PUSH(call->scratch, list, (stand_in){value, *value, is_output, is_first});
        value->dtype = PT_FP64;
        value->data = part;
        value->storage = NULL;
    }
    return true;
}

/* One run of the real kernel: the parts that it reads, and where its results are added. */
typedef struct term {
    int first, second, result;
    double sign;
} term;

static bool add_term(pt_call *call, stand_ins list, term t) {
    PT_EACH(each, list)
        for (int64_t i = 0, count = each->is_output ? 0 : pt_tensor_count(each->tensor); i < count; i++)
            pt_doubles(each->tensor)[i] =
                pt_doubles(&each->whole)[2 * i + (each->is_first_factor ? t.first : t.second)];
    if (!call->def->kernels[PT_KEY_DENSE].run(call))
        return false;
    PT_EACH(each, list)
        for (int64_t i = 0, count = each->is_output ? pt_tensor_count(each->tensor) : 0; i < count; i++)
            pt_doubles(&each->whole)[2 * i + t.result] += t.sign * pt_doubles(each->tensor)[i];
    return true;
}

static bool add_terms(pt_call *call, const term *terms, size_t count) {
    stand_ins list = {0};
    if (call->dtype != PT_COMPLEX128)
        return pt_call_fail(call, "only some of its operands are complex");
    bool done = add_stand_ins(call, &list, call->inputs, false) && add_stand_ins(call, &list, call->outputs, true);
    call->dtype = PT_FP64;
    for (size_t i = 0; done && i < count; i++)
        done = add_term(call, list, terms[i]);
    call->dtype = PT_COMPLEX128;
    PT_EACH(each, list)
        *each->tensor = each->whole;
    return done;
}

bool pt_run_on_parts(pt_call *call) {
    static const term terms[] = {{REAL, REAL, REAL, 1}, {IMAGINARY, IMAGINARY, IMAGINARY, 1}};
    return add_terms(call, terms, PT_COUNT(terms));
}

/* A gradient is multiplied by the conjugate of the other operand. */
bool pt_run_product_on_parts(pt_call *call) {
    double conjugate = call->def->forward ? -1 : 1;
    const term terms[] = {{REAL, REAL, REAL, 1},
                          {REAL, IMAGINARY, IMAGINARY, 1},
                          {IMAGINARY, REAL, IMAGINARY, conjugate},
                          {IMAGINARY, IMAGINARY, REAL, -conjugate}};
    return add_terms(call, terms, PT_COUNT(terms));
}
