#include "ops/interface.h"

#include "ops/all.gen.h"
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

typedef struct input_search {
    pt_arena *arena;
    bool *seen_vars, *seen_blocks;
    pt_var_list found;
} input_search;

static void note_reads(input_search *search, const pt_op *op, bool listed) {
    PT_EACH(slot, op->inputs) {
        const pt_slot_def *def = pt_input_def(op->def, slot->name);
        if ((def && def->role == PT_SLOT_LISTED) != listed)
            continue;
        PT_EACH(var, *slot) {
            if (!search->seen_vars[(*var)->id] && (*var)->block && (*var)->block->index == 0 &&
                (*var)->kind == PT_VAR_TENSOR && !pt_var_is(*var, PT_PERSISTABLE))
                PT_PUSH(search->arena, &search->found, *var);
            search->seen_vars[(*var)->id] = true;
        }
    }
}

/* A loop lists among its inputs what its block only writes, so the block is searched first. */
static void search_block(input_search *search, const pt_block *block, int depth) {
    search->seen_blocks[block->index] = true;
    PT_EACH(op, block->ops) {
        const pt_block *body = pt_op_sub_block(*op);
        note_reads(search, *op, false);
        if (body && !search->seen_blocks[body->index] && depth < PT_MAX_BLOCK_DEPTH)
            search_block(search, body, depth + 1);
        note_reads(search, *op, true);
        PT_EACH(slot, (*op)->outputs)
            PT_EACH(var, *slot)
                search->seen_vars[(*var)->id] = true;
    }
}

static pt_var_list read_before_written(pt_arena *arena, const pt_program *program) {
    input_search search = {.arena = arena,
                           .seen_vars = PT_ARRAY(arena, bool, program->vars.count),
                           .seen_blocks = PT_ARRAY(arena, bool, program->blocks.count)};
    search_block(&search, program->blocks.at[0], 0);
    return search.found;
}

pt_var_list pt_program_inputs(pt_arena *arena, const pt_program *program) {
    pt_var_list fed = by_column(arena, program, PT_TRAIT_FEED);
    return fed.count ? fed : read_before_written(arena, program);
}

pt_var_list pt_program_outputs(pt_arena *arena, const pt_program *program) {
    return by_column(arena, program, PT_TRAIT_FETCH);
}

/* Paddle looks for each holder under the name of its op. */
static pt_op *new_port(pt_program *program, const pt_op_def *def, pt_var *var, size_t position) {
    pt_block *block = program->blocks.at[0];
    bool feeds = def->traits & PT_TRAIT_FEED;
    pt_var *holder = pt_block_find(block, def->type);
    if (!holder || holder->kind == PT_VAR_TENSOR)
        holder = pt_var_declare(block, &(pt_var){.name = pt_fresh_name(program, def->type),
                                                 .kind = feeds ? PT_VAR_FEED_HOLDER : PT_VAR_FETCH_HOLDER,
                                                 .dtype = PT_NO_DTYPE,
                                                 .flags = PT_PERSISTABLE});
    pt_op *op = pt_op_new(block, def->type, def);
    pt_op_set_input(op, "X", feeds ? holder : var);
    pt_op_set_output(op, "Out", feeds ? var : holder);
    pt_op_set_int(op, "col", PT_ATTR_INT, (int64_t)position);
    return op;
}

pt_op *pt_feed_op_new(pt_program *program, pt_var *var, size_t position) {
    return new_port(program, &pt_op_feed, var, position);
}

pt_op *pt_fetch_op_new(pt_program *program, pt_var *var, size_t position) {
    return new_port(program, &pt_op_fetch, var, position);
}
