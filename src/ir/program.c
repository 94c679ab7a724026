#include "ir/program.h"

#include "base/text.h"
#include "ir/op.h"

/* A name is looked up under its block's index. These scopes belong to no block. */
enum {
    INNER_NAMES = -1,  /* in use outside block 0, or undeclared */
    UNDECLARED = -2,   /* used by ops, declared by nobody */
    PERSISTABLES = -3, /* Paddle keeps these in one scope, whichever block declares them */
    SUFFIXES = -4,     /* how many names pt_fresh_name() has derived from this one */
};

pt_program *pt_program_new(pt_arena *parent) {
    pt_arena *arena = pt_arena_new(parent);
    pt_program *program = PT_NEW(arena, pt_program);
    program->arena = arena;
    return program;
}

int pt_program_op_version(const pt_program *program, const char *op_type, int unlisted) {
    PT_EACH(entry, program->op_versions)
        if (pt_equal(entry->op_type, op_type))
            return entry->version;
    return unlisted;
}

size_t pt_program_op_count(const pt_program *program) {
    size_t count = 0;
    PT_EACH(block, program->blocks)
        count += (*block)->ops.count;
    return count;
}

const char *pt_intern(pt_program *program, const char *string) {
    return pt_intern_bytes(program->arena, &program->names, string, strlen(string));
}

pt_block *pt_block_new(pt_program *program, int parent_index) {
    pt_block *block = PT_NEW(program->arena, pt_block);
    *block = (pt_block){
        .program = program, .index = (int)program->blocks.count, .parent_index = parent_index, .forward_index = -1};
    PT_PUSH(program->arena, &program->blocks, block);
    return block;
}

pt_block *pt_program_block(const pt_program *program, int64_t index) {
    return index >= 0 && (size_t)index < program->blocks.count ? program->blocks.at[index] : NULL;
}

/* Only earlier blocks are followed, so that no file can make a cycle. */
static const pt_block *earlier_block(const pt_block *block, int index) {
    return index < block->index ? pt_program_block(block->program, index) : NULL;
}

pt_var *pt_block_find(const pt_block *block, const char *name) {
    for (; block; block = earlier_block(block, block->parent_index)) {
        const pt_map *scopes = &block->program->scopes;
        pt_var *var = pt_map_get(scopes, block->index, name);
        if (!var && earlier_block(block, block->forward_index))
            var = pt_map_get(scopes, block->forward_index, name);
        if (var)
            return var;
    }
    return NULL;
}

static pt_var **scope_slot(pt_program *program, int scope, const char *name) {
    return (pt_var **)pt_map_slot(program->arena, &program->scopes, scope, name);
}

/* The next index has to be free. */
static void move_up(pt_block *block) {
    pt_program *program = block->program;
    PT_EACH(var, block->vars)
        *scope_slot(program, block->index + 1, (*var)->name) = pt_map_get(&program->scopes, block->index, (*var)->name);
    PT_EACH(var, block->vars)
        *scope_slot(program, block->index, (*var)->name) = NULL;
    program->blocks.at[++block->index] = block;
}

static void follow_move(pt_block *block, int first_moved) {
    block->parent_index += block->parent_index >= first_moved;
    block->forward_index += block->forward_index >= first_moved;
    PT_EACH(op, block->ops) {
        PT_EACH(attr, (*op)->attrs) {
            if (!pt_attr_holds_blocks(attr))
                continue;
            int64_t *indices = pt_duplicate(block->program->arena, attr->ints, attr->count, sizeof *indices);
            for (size_t i = 0; i < attr->count; i++)
                indices[i] += indices[i] >= first_moved;
            attr->ints = indices;
        }
    }
}

pt_block *pt_block_insert(pt_program *program, int index, int parent_index) {
    pt_block *block = pt_block_new(program, parent_index);
    for (; block->index > index; block->index--)
        move_up(program->blocks.at[block->index - 1]);
    program->blocks.at[index] = block;
    PT_EACH(other, program->blocks)
        follow_move(*other, index);
    return block;
}

static void set_name(pt_var *var, pt_arena *arena, const char *name) {
    const char *suffix = NULL;
    for (const char *at = name; (at = strchr(at, '@')); at++)
        suffix = pt_starts_with(at, PT_GRAD_SUFFIX) ? at : suffix;
    const char *rest = suffix ? suffix + strlen(PT_GRAD_SUFFIX) : NULL;
    bool has_primal = rest && (!*rest || pt_starts_with(rest, "@RENAME"));
    var->name = pt_string(arena, name, strlen(name));
    var->primal_name = has_primal ? pt_string(arena, name, (size_t)(suffix - name)) : NULL;
    if (has_primal)
        var->gradient = *rest ? PT_GRADIENT_TERM : PT_WHOLE_GRADIENT;
    else
        var->gradient = rest ? PT_MADE_OF_GRADIENT : PT_NO_GRADIENT;
}

static pt_var *add_var(pt_program *program, const char *name) {
    pt_var *var = PT_NEW(program->arena, pt_var);
    set_name(var, program->arena, name);
    var->id = (uint32_t)program->vars.count;
    PT_PUSH(program->arena, &program->vars, var);
    return var;
}

pt_var *pt_block_resolve(pt_block *block, const char *name) {
    pt_program *program = block->program;
    pt_var *var = pt_block_find(block, name);
    if (!var)
        var = pt_map_get(&program->scopes, UNDECLARED, name);
    if (!var) {
        var = add_var(program, name);
        var->kind = PT_VAR_TENSOR;
        var->dtype = PT_NO_DTYPE;
        *scope_slot(program, UNDECLARED, var->name) = var;
        *scope_slot(program, INNER_NAMES, var->name) = var;
    }
    return var;
}

/* Makes `meant` what the declaration's block means by its name. */
static void enter(const pt_var *declaration, pt_var *meant) {
    pt_program *program = declaration->block->program;
    *scope_slot(program, declaration->block->index, declaration->name) = meant;
    if (declaration->block->index > 0)
        *scope_slot(program, INNER_NAMES, declaration->name) = meant;
    if (pt_var_is(declaration, PT_PERSISTABLE))
        *scope_slot(program, PERSISTABLES, declaration->name) = meant;
}

pt_var *pt_var_declare(pt_block *block, const pt_var *fields) {
    pt_program *program = block->program;
    pt_var *var = add_var(program, fields->name);
    var->block = block;
    var->kind = fields->kind;
    var->dtype = fields->dtype;
    var->lod_level = fields->lod_level;
    var->flags = fields->flags;
    var->stated = fields->stated;
    var->dims.at = pt_duplicate(program->arena, fields->dims.at, fields->dims.count, sizeof(int64_t));
    var->dims.count = fields->dims.count;
    var->residue = fields->residue;
    PT_PUSH(program->arena, &block->vars, var);

    pt_var *first = pt_map_get(&program->scopes, block->index, var->name);
    if (!first && pt_var_is(var, PT_PERSISTABLE))
        first = pt_map_get(&program->scopes, PERSISTABLES, var->name);
    if (first) {
        var->is_twin = true;
        var->twin = first->twin;
        first->twin = var;
    }
    enter(var, first ? first : var);
    return var;
}

static bool is_taken(const pt_program *program, const char *name) {
    return pt_map_get(&program->scopes, 0, name) || pt_map_get(&program->scopes, INNER_NAMES, name);
}

const char *pt_fresh_name(pt_program *program, const char *name) {
    if (!is_taken(program, name))
        return name;
    size_t *used = pt_map_get(&program->scopes, SUFFIXES, name);
    if (!used) {
        used = PT_NEW(program->arena, size_t);
        *pt_map_slot(program->arena, &program->scopes, SUFFIXES, pt_intern(program, name)) = used;
    }
    const char *fresh;
    do
        fresh = pt_format(program->arena, "%s_%zu", name, ++*used);
    while (is_taken(program, fresh));
    return fresh;
}

pt_var *pt_var_new(pt_block *block, const char *name, pt_dtype dtype, const pt_var *like) {
    pt_var fields = {.name = pt_fresh_name(block->program, name), .kind = PT_VAR_TENSOR, .dtype = dtype};
    if (like) {
        fields.dims = like->dims;
        fields.lod_level = like->lod_level;
        fields.flags = like->flags & PT_STOP_GRADIENT;
    }
    return pt_var_declare(block, &fields);
}

/* Takes the name out of scope. Outside block 0 it stays taken, since another block may use it too. */
static void leave(pt_var *declaration) {
    pt_program *program = declaration->block->program;
    *scope_slot(program, declaration->block->index, declaration->name) = NULL;
    if (pt_var_is(declaration, PT_PERSISTABLE))
        *scope_slot(program, PERSISTABLES, declaration->name) = NULL;
}

void pt_var_rename(pt_var *var, const char *name) {
    for (pt_var *declaration = var; declaration; declaration = declaration->twin) {
        leave(declaration);
        set_name(declaration, var->block->program->arena, name);
        enter(declaration, var);
    }
}

void pt_program_remove_vars(pt_program *program, const bool *doomed) {
    PT_EACH(var, program->vars) {
        if (!doomed[(*var)->id] || (*var)->is_twin)
            continue;
        for (pt_var *declaration = *var; declaration && declaration->block; declaration = declaration->twin) {
            leave(declaration);
            declaration->block = NULL;
            declaration->weight = NULL;
        }
    }
    PT_EACH(block, program->blocks) {
        pt_var_list *vars = &(*block)->vars;
        size_t kept = 0;
        PT_EACH(var, *vars)
            if ((*var)->block)
                vars->at[kept++] = *var;
        vars->count = kept;
    }
}

void pt_var_set_dtype(pt_var *var, pt_dtype dtype) {
    for (; var; var = var->twin)
        var->dtype = dtype;
}

void pt_var_set_shape(pt_var *var, const pt_shape *shape) {
    size_t rank = (size_t)PT_MAX(shape->rank, 0);
    pt_ints dims = {pt_duplicate(var->block->program->arena, shape->dims, rank, sizeof(int64_t)), rank};
    for (; var; var = var->twin)
        var->dims = dims;
}

pt_shape pt_var_shape(const pt_var *var) {
    pt_shape shape = {.rank = PT_UNKNOWN};
    if (var->dtype != PT_NO_DTYPE && var->dims.count <= PT_MAX_RANK) {
        shape.rank = (int)var->dims.count;
        for (int axis = 0; axis < shape.rank; axis++)
            shape.dims[axis] = PT_MAX(var->dims.at[axis], PT_UNKNOWN);
    }
    return shape;
}
