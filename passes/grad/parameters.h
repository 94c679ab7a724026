/* Which weights `grad` trains when none is named. A pass that makes a weight of others keeps that answer the same. */
#ifndef PT_PASSES_PARAMETERS_H
#define PT_PASSES_PARAMETERS_H

#include "ir/program.h"

/* Export for inference drops the mark of a parameter, and then every floating weight is taken for one. */
static inline bool pt_marks_parameters(const pt_program *program) {
    PT_EACH(var, program->vars)
        if (pt_var_is(*var, PT_IS_PARAMETER))
            return true;
    return false;
}

/* NULL is not. */
static inline bool pt_is_trainable(const pt_var *var, bool marks_parameters) {
    return var && pt_var_is_stored(var) && pt_dtype_is_float(var->dtype) && !pt_var_is(var, PT_STOP_GRADIENT) &&
           (!marks_parameters || pt_var_is(var, PT_IS_PARAMETER));
}

/* The flags of a new weight. */
static inline uint8_t pt_weight_flags(bool is_trainable, bool marks_parameters) {
    return PT_PERSISTABLE | (!is_trainable ? PT_STOP_GRADIENT : marks_parameters ? PT_IS_PARAMETER : 0);
}

#endif
