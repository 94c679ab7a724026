#include "ops/interface.h"

#include "ops/def.h"

#include <stdlib.h>

typedef struct column {
    int64_t position;
    size_t order;
    pt_var *var;
} column;

static int by_position(const void *a, const void *b) {
    const column *x = a, *y = b;
    return x->position != y->position ? (x->position > y->position) - (x->position < y->position)
                                      : (x->order > y->order) - (x->order < y->order);
}

static pt_var_list by_column(pt_arena *arena, const pt_program *program, pt_trait trait) {
    PT_VEC(column) columns = {0};
    PT_EACH(op, program->blocks.at[0]->ops) {
        if (!pt_op_has(*op, trait))
            continue;
        pt_var *var = trait == PT_TRAIT_FEED ? pt_op_output(*op, "Out") : pt_op_input(*op, "X");
        if (var)
            PT_PUSH(arena, &columns, (column){pt_op_int(*op, "col", 0), columns.count, var});
    }
    pt_var_list vars = {0};
    if (columns.count)
        qsort(columns.at, columns.count, sizeof(column), by_position);
    PT_EACH(each, columns)
        PT_PUSH(arena, &vars, each->var);
    return vars;
}

static pt_var_list read_before_written(pt_arena *arena, const pt_program *program) {
    pt_var_list vars = {0};
    bool *seen = PT_ARRAY(arena, bool, program->vars.count);
    PT_EACH(op, program->blocks.at[0]->ops) {
        PT_EACH(slot, (*op)->inputs) {
            PT_EACH(var, *slot) {
                if (!seen[(*var)->id] && (*var)->block && (*var)->kind == PT_VAR_TENSOR &&
                    !pt_var_is(*var, PT_PERSISTABLE))
                    PT_PUSH(arena, &vars, *var);
                seen[(*var)->id] = true;
            }
        }
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                seen[(*var)->id] = true;
    }
    return vars;
}

pt_var_list pt_program_inputs(pt_arena *arena, const pt_program *program) {
    pt_var_list fed = by_column(arena, program, PT_TRAIT_FEED);
    return fed.count ? fed : read_before_written(arena, program);
}

pt_var_list pt_program_outputs(pt_arena *arena, const pt_program *program) {
    return by_column(arena, program, PT_TRAIT_FETCH);
}
