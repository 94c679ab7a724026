/* Each function takes what the IR understands out of a message, and keeps what is left as the residue. */
#include "io/depth.h"
#include "io/program_desc.h"
#include "io/wire.h"
#include "ops/def.h"

typedef struct reader {
    pt_program *program;
    pt_block *block;
    pt_arena *scratch; /* holds one variable or op */
    pt_error *error;
} reader;

/* Required fields cannot be taken out, only emptied, which leaves a tag and a zero of each. */
static const pt_bytes *residue_of(const reader *r, const ProtobufCMessage *message, size_t required_fields) {
    if (protobuf_c_message_get_packed_size(message) == 2 * required_fields)
        return NULL;
    pt_bytes bytes = pt_wire_pack(r->program->arena, message);
    return pt_duplicate(r->program->arena, &bytes, 1, sizeof bytes);
}

static int32_t take_number(int32_t *field) {
    int32_t value = *field;
    *field = 0;
    return value;
}

/* The result is in the scratch arena. */
static const char *take_name(const reader *r, ProtobufCBinaryData *field) {
    size_t length = field->len;
    const char *name = pt_string(r->scratch, (const char *)field->data, length);
    field->len = 0;
    if (strlen(name) == length)
        return name;
    pt_error_set(r->error, PT_FAILED, "the name that starts \"%s\" holds a zero byte", name);
    return NULL;
}

static const char *take_interned_name(const reader *r, ProtobufCBinaryData *field) {
    const char *name = take_name(r, field);
    return name ? pt_intern(r->program, name) : NULL;
}

static pt_var **take_vars(const reader *r, ProtobufCBinaryData *names, size_t count) {
    pt_var **vars = PT_ARRAY(r->program->arena, pt_var *, count);
    for (size_t i = 0; i < count; i++) {
        const char *name = take_name(r, &names[i]);
        if (!name)
            return NULL;
        vars[i] = pt_block_resolve(r->block, name);
    }
    return vars;
}

static pt_scalar scalar_of(const Wire__Scalar *scalar) {
    return (pt_scalar){.type = scalar->type,
                       .integer = scalar->type == PT_SCALAR_BOOL ? scalar->b : scalar->i,
                       .real = scalar->c ? scalar->c->r : scalar->r,
                       .imaginary = scalar->c ? scalar->c->i : 0};
}

static const pt_scalar *read_scalars(const reader *r, Wire__Scalar *const *messages, size_t count) {
    pt_scalar *scalars = PT_ARRAY(r->program->arena, pt_scalar, count);
    for (size_t i = 0; i < count; i++) {
        if (messages[i]->type < PT_SCALAR_BOOL || messages[i]->type > PT_SCALAR_COMPLEX) {
            pt_error_set(r->error, PT_FAILED, "a scalar has the unknown type %d", messages[i]->type);
            return NULL;
        }
        scalars[i] = scalar_of(messages[i]);
    }
    return scalars;
}

/* Takes the field's items out of the message, whether it is repeated or optional. */
static void *take_field(Wire__Attr *message, const ProtobufCFieldDescriptor *field, uint32_t *count) {
    void *member = (char *)message + field->offset, *quantifier = (char *)message + field->quantifier_offset;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        size_t *length = quantifier;
        *count = (uint32_t)*length;
        *length = 0;
        return *(void **)member;
    }
    if (field->type == PROTOBUF_C_TYPE_MESSAGE) { /* present if not NULL; the caller clears it */
        *count = *(void **)member != NULL;
    } else {
        *count = *(protobuf_c_boolean *)quantifier;
        *(protobuf_c_boolean *)quantifier = false;
    }
    return member;
}

static const void *read_items(const reader *r, const pt_attr *attr, ProtobufCType type, void *source) {
    pt_arena *arena = r->program->arena;
    switch (pt_attr_storage_of(attr)) {
    case PT_HOLDS_INTS: {
        int64_t *ints = PT_ARRAY(arena, int64_t, attr->count);
        for (size_t i = 0; i < attr->count; i++)
            ints[i] = type == PROTOBUF_C_TYPE_INT64 ? ((int64_t *)source)[i] : ((int32_t *)source)[i];
        return ints;
    }
    case PT_HOLDS_FLOATS: {
        double *floats = PT_ARRAY(arena, double, attr->count);
        for (size_t i = 0; i < attr->count; i++)
            floats[i] = type == PROTOBUF_C_TYPE_DOUBLE ? ((double *)source)[i] : ((float *)source)[i];
        return floats;
    }
    case PT_HOLDS_STRINGS: {
        const char **strings = PT_ARRAY(arena, const char *, attr->count);
        const ProtobufCBinaryData *texts = source;
        for (size_t i = 0; i < attr->count; i++)
            strings[i] = pt_intern_bytes(arena, &r->program->names, texts[i].data, texts[i].len);
        return strings;
    }
    case PT_HOLDS_SCALARS: return read_scalars(r, source, attr->count);
    default: return take_vars(r, source, attr->count);
    }
}

static bool read_attr(const reader *r, Wire__Attr *message, pt_attr *attr) {
    attr->name = take_interned_name(r, &message->name);
    attr->type = take_number(&message->type);
    const ProtobufCFieldDescriptor *field = pt_wire_attr_field(attr->type);
    if (field) {
        void *source = take_field(message, field, &attr->count);
        attr->items = read_items(r, attr, field->type, source);
    }
    if (attr->type == PT_ATTR_SCALAR)
        message->scalar = NULL;
    attr->residue = residue_of(r, &message->base, 2);
    return attr->name && (!field || attr->items);
}

static bool read_slots(const reader *r, Wire__Slot **messages, size_t *count, pt_slot_list *slots) {
    PT_RESERVE(r->program->arena, slots, *count);
    for (size_t i = 0; i < *count; i++) {
        Wire__Slot *message = messages[i];
        pt_slot *slot = &slots->at[slots->count++];
        slot->name = take_interned_name(r, &message->parameter);
        slot->count = message->n_arguments;
        slot->at = take_vars(r, message->arguments, slot->count);
        if (!slot->name || !slot->at)
            return false;
        message->n_arguments = 0;
        slot->residue = residue_of(r, &message->base, 1);
    }
    *count = 0;
    return true;
}

static bool read_op(const reader *r, pt_bytes bytes) {
    Wire__Op *message = pt_wire_unpack(r->scratch, &wire__op__descriptor, bytes);
    if (!message)
        return pt_fail(r->error, "it is damaged");
    const char *type = take_name(r, &message->type);
    if (!type)
        return false;
    pt_op *op = pt_op_new(r->block, type, pt_op_def_find(type));
    op->is_verbatim = true;
    if (!read_slots(r, message->inputs, &message->n_inputs, &op->inputs) ||
        !read_slots(r, message->outputs, &message->n_outputs, &op->outputs))
        return false;
    PT_RESERVE(r->program->arena, &op->attrs, message->n_attrs);
    for (size_t i = 0; i < message->n_attrs; i++) {
        pt_attr attr = {0};
        if (!read_attr(r, message->attrs[i], &attr))
            return false;
        pt_op_append_attr(op, attr);
    }
    message->n_attrs = 0;
    op->residue = residue_of(r, &message->base, 1);
    pt_block_append(r->block, op);
    return true;
}

/* True if nothing is left of it. */
static bool take_tensor(Wire__Tensor *tensor, pt_var *var) {
    if (!tensor || tensor->data_type == PT_NO_DTYPE)
        return false;
    var->dtype = take_number(&tensor->data_type);
    var->dims = (pt_ints){tensor->dims, tensor->n_dims};
    tensor->n_dims = 0;
    return !tensor->base.n_unknown_fields;
}

static void take_type(Wire__VarType *type, pt_var *var) {
    Wire__LodTensor **lod = pt_wire_lod_tensor(type);
    var->kind = take_number(&type->type);
    var->dtype = PT_NO_DTYPE;
    if (var->kind == PT_VAR_SELECTED_ROWS && take_tensor(type->selected_rows, var))
        type->selected_rows = NULL;
    if (!lod || !*lod)
        return;
    var->lod_level = (*lod)->lod_level;
    var->stated |= (*lod)->has_lod_level ? PT_LOD_LEVEL : 0;
    (*lod)->has_lod_level = false;
    if (take_tensor((*lod)->tensor, var) && !(*lod)->base.n_unknown_fields)
        *lod = NULL;
}

static bool read_var(const reader *r, pt_bytes bytes) {
    Wire__Var *message = pt_wire_unpack(r->scratch, &wire__var__descriptor, bytes);
    if (!message)
        return pt_fail(r->error, "it is damaged");
    pt_var fields = {.name = take_name(r, &message->name)};
    if (!fields.name)
        return false;
    pt_wire_flags flags = pt_wire_var_flags(message);
    PT_EACH(flag, flags) {
        fields.flags |= *flag->value ? flag->flag : 0;
        fields.stated |= *flag->present ? flag->flag : 0;
        *flag->present = false;
    }
    take_type(message->type, &fields);
    fields.residue = residue_of(r, &message->base, 3);
    pt_var_declare(r->block, &fields);
    return true;
}

static bool read_each(const reader *r, const ProtobufCBinaryData *items, size_t *count, const char *noun,
                      bool (*read)(const reader *, pt_bytes)) {
    for (size_t i = 0; i < *count; i++) {
        if (!read(r, (pt_bytes){items[i].data, items[i].len}))
            return pt_failed_at(r->error, "block %d, %s %zu", r->block->index, noun, i);
        pt_arena_clear(r->scratch);
    }
    *count = 0;
    return true;
}

/* A block sees only earlier ones, so its names can be resolved before the next is read. */
static bool read_block(reader *r, Wire__Block *message) {
    pt_block *block = r->block = pt_block_new(r->program, take_number(&message->parent_idx));
    int stated_index = take_number(&message->idx);
    if (stated_index != block->index)
        return pt_fail(r->error, "block %d says that it is block %d", block->index, stated_index);
    if (block->parent_index > PT_MAX(block->index - 1, 0))
        return pt_fail(r->error, "block %d lies in block %d, which does not come before it", block->index,
                       block->parent_index);
    if (!pt_check_block_depth(block, r->error))
        return false;
    block->forward_index = message->forward_block_idx;
    block->states_forward_index = message->has_forward_block_idx;
    message->has_forward_block_idx = false;
    PT_RESERVE(r->program->arena, &block->vars, message->n_vars);
    PT_RESERVE(r->program->arena, &block->ops, message->n_ops);
    if (!read_each(r, message->vars, &message->n_vars, "variable", read_var) ||
        !read_each(r, message->ops, &message->n_ops, "op", read_op))
        return false;
    block->residue = residue_of(r, &message->base, 2);
    return true;
}

static bool take_versions(const reader *r, Wire__Program *message) {
    pt_program *program = r->program;
    if (message->version && message->version->has_version) {
        program->has_version = true;
        program->version = message->version->version;
        if (!message->version->base.n_unknown_fields)
            message->version = NULL;
    }
    const Wire__OpVersionMap *map = message->op_version_map;
    if (!map)
        return true;
    program->has_op_versions = true;
    size_t unknown_fields = map->base.n_unknown_fields;
    for (size_t i = 0; i < map->n_pairs; i++) {
        Wire__OpVersionPair *pair = map->pairs[i];
        pt_op_version entry = {take_interned_name(r, &pair->op_name), pair->op_version->version};
        if (!entry.op_type)
            return pt_failed_at(r->error, "op version %zu", i);
        PT_PUSH(program->arena, &program->op_versions, entry);
        unknown_fields += pair->base.n_unknown_fields + pair->op_version->base.n_unknown_fields;
    }
    if (!unknown_fields)
        message->op_version_map = NULL;
    return true;
}

static bool read_program(reader *r, Wire__Program *message) {
    if (!message || !message->n_blocks)
        return pt_fail(r->error, "it is not a Paddle program, or it is cut short or damaged");
    for (size_t i = 0; i < message->n_blocks; i++)
        if (!read_block(r, message->blocks[i]))
            return false;
    message->n_blocks = 0;
    if (!take_versions(r, message))
        return false;
    r->program->residue = residue_of(r, &message->base, 0);
    return true;
}

pt_program *pt_program_desc_parse(pt_arena *parent, pt_bytes bytes, pt_error *error) {
    pt_program *program = pt_program_new(parent);
    pt_arena *messages = pt_arena_new(program->arena);
    reader r = {.program = program, .scratch = pt_arena_new(messages), .error = error};
    bool done = read_program(&r, pt_wire_unpack(messages, &wire__program__descriptor, bytes));
    pt_arena_free(done ? messages : program->arena);
    return done ? program : NULL;
}
