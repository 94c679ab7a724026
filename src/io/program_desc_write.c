/* Each function starts from the residue, and puts back what the IR holds. */
#include "io/program_desc.h"
#include "io/wire.h"

typedef struct writer {
    pt_arena *messages; /* holds the program's message, with its variables and ops packed */
    pt_arena *scratch;  /* holds one variable or op */
    pt_error *error;
} writer;

static void *start_message(const writer *w, pt_arena *arena, const ProtobufCMessageDescriptor *descriptor,
                           const pt_bytes *residue) {
    void *message = residue ? pt_wire_unpack(arena, descriptor, *residue) : pt_wire_new(arena, descriptor);
    if (!message)
        pt_error_set(w->error, PT_FAILED, "its residue is no %s message", descriptor->short_name);
    return message;
}

static void *or_new(pt_arena *arena, void *message, const ProtobufCMessageDescriptor *descriptor) {
    return message ? message : pt_wire_new(arena, descriptor);
}

static ProtobufCBinaryData text_of(const char *string) {
    return (ProtobufCBinaryData){strlen(string), (uint8_t *)string};
}

static ProtobufCBinaryData *names_of(const writer *w, pt_var *const *vars, size_t count) {
    ProtobufCBinaryData *names = PT_ARRAY(w->scratch, ProtobufCBinaryData, count);
    for (size_t i = 0; i < count; i++)
        names[i] = text_of(vars[i]->name);
    return names;
}

static Wire__Scalar *scalar_message(const writer *w, const pt_scalar *scalar) {
    Wire__Scalar *message = pt_wire_new(w->scratch, &wire__scalar__descriptor);
    message->type = (int32_t)scalar->type;
    message->has_b = scalar->type == PT_SCALAR_BOOL;
    message->has_i = scalar->type == PT_SCALAR_LONG;
    message->has_r = scalar->type == PT_SCALAR_DOUBLE;
    message->b = scalar->integer != 0;
    message->i = scalar->integer;
    message->r = scalar->real;
    if (scalar->type == PT_SCALAR_COMPLEX) {
        message->c = pt_wire_new(w->scratch, &wire__complex__descriptor);
        message->c->r = scalar->real;
        message->c->i = scalar->imaginary;
    }
    return message;
}

static size_t item_size(ProtobufCType type) {
    switch (type) {
    case PROTOBUF_C_TYPE_INT64:
    case PROTOBUF_C_TYPE_DOUBLE: return sizeof(int64_t);
    case PROTOBUF_C_TYPE_BYTES: return sizeof(ProtobufCBinaryData);
    case PROTOBUF_C_TYPE_MESSAGE: return sizeof(void *);
    default: return sizeof(int32_t);
    }
}

static bool write_item(const writer *w, const pt_attr *attr, size_t i, ProtobufCType type, void *out) {
    switch (type) {
    case PROTOBUF_C_TYPE_BOOL: *(protobuf_c_boolean *)out = attr->ints[i] != 0; break;
    case PROTOBUF_C_TYPE_INT64: *(int64_t *)out = attr->ints[i]; break;
    case PROTOBUF_C_TYPE_FLOAT: *(float *)out = (float)attr->floats[i]; break;
    case PROTOBUF_C_TYPE_DOUBLE: *(double *)out = attr->floats[i]; break;
    case PROTOBUF_C_TYPE_MESSAGE: *(Wire__Scalar **)out = scalar_message(w, &attr->scalars[i]); break;
    case PROTOBUF_C_TYPE_BYTES:
        *(ProtobufCBinaryData *)out =
            pt_attr_holds_vars(attr)
                ? text_of(attr->vars[i]->name)
                : (ProtobufCBinaryData){pt_interned_length(attr->strings[i]), (uint8_t *)attr->strings[i]};
        break;
    default:
        if (attr->ints[i] < INT32_MIN || attr->ints[i] > INT32_MAX)
            return pt_fail(w->error, "%lld does not fit in 32 bits", (long long)attr->ints[i]);
        *(int32_t *)out = (int32_t)attr->ints[i];
    }
    return true;
}

static bool write_attr(const writer *w, const pt_attr *attr, Wire__Attr **out) {
    Wire__Attr *message = *out = start_message(w, w->scratch, &wire__attr__descriptor, attr->residue);
    if (!message)
        return false;
    message->name = text_of(attr->name);
    message->type = (int32_t)attr->type;
    const ProtobufCFieldDescriptor *field = pt_wire_attr_field(attr->type);
    if (!field || !attr->count)
        return true;
    void *items = (char *)message + field->offset, *quantifier = (char *)message + field->quantifier_offset;
    size_t size = item_size(field->type), count = 1;
    if (field->label == PROTOBUF_C_LABEL_REPEATED) {
        count = *(size_t *)quantifier = attr->count;
        void **list = items;
        items = *list = pt_allocate(w->scratch, count, size);
    } else if (field->type != PROTOBUF_C_TYPE_MESSAGE) {
        *(protobuf_c_boolean *)quantifier = true;
    }
    for (size_t i = 0; i < count; i++)
        if (!write_item(w, attr, i, field->type, (char *)items + i * size))
            return false;
    return true;
}

static bool write_slots(const writer *w, const pt_slot_list *slots, Wire__Slot ***messages, size_t *count) {
    *messages = PT_ARRAY(w->scratch, Wire__Slot *, slots->count);
    *count = 0;
    PT_EACH(slot, *slots) {
        Wire__Slot *message = start_message(w, w->scratch, &wire__slot__descriptor, slot->residue);
        if (!message)
            return pt_failed_at(w->error, "slot %s", slot->name);
        message->parameter = text_of(slot->name);
        message->arguments = names_of(w, slot->at, slot->count);
        message->n_arguments = slot->count;
        (*messages)[(*count)++] = message;
    }
    return true;
}

static bool keep_packed(const writer *w, const ProtobufCMessage *message, ProtobufCBinaryData *out) {
    pt_bytes bytes = pt_wire_pack(w->messages, message);
    *out = (ProtobufCBinaryData){bytes.count, (uint8_t *)bytes.at};
    pt_arena_clear(w->scratch);
    return true;
}

static bool write_op(const writer *w, const pt_op *op, ProtobufCBinaryData *out) {
    Wire__Op *message = start_message(w, w->scratch, &wire__op__descriptor, op->residue);
    if (!message || !write_slots(w, &op->inputs, &message->inputs, &message->n_inputs) ||
        !write_slots(w, &op->outputs, &message->outputs, &message->n_outputs))
        return false;
    message->type = text_of(op->type);
    message->attrs = PT_ARRAY(w->scratch, Wire__Attr *, op->attrs.count);
    message->n_attrs = op->attrs.count;
    for (size_t i = 0; i < op->attrs.count; i++)
        if (!write_attr(w, &op->attrs.at[i], &message->attrs[i]))
            return pt_failed_at(w->error, "attribute %s", op->attrs.at[i].name);
    return keep_packed(w, &message->base, out);
}

static Wire__Tensor *write_tensor(const writer *w, const pt_var *var, Wire__Tensor *residue) {
    if (var->dtype == PT_NO_DTYPE)
        return residue;
    Wire__Tensor *tensor = or_new(w->scratch, residue, &wire__tensor__descriptor);
    tensor->data_type = var->dtype;
    tensor->dims = (int64_t *)var->dims.at;
    tensor->n_dims = var->dims.count;
    return tensor;
}

static void write_type(const writer *w, const pt_var *var, Wire__VarType *type) {
    type->type = (int32_t)var->kind;
    if (var->kind == PT_VAR_SELECTED_ROWS)
        type->selected_rows = write_tensor(w, var, type->selected_rows);
    Wire__LodTensor **lod = pt_wire_lod_tensor(type);
    if (!lod || (!*lod && var->dtype == PT_NO_DTYPE))
        return;
    *lod = or_new(w->scratch, *lod, &wire__lod_tensor__descriptor);
    (*lod)->tensor = write_tensor(w, var, (*lod)->tensor);
    (*lod)->lod_level = var->lod_level;
    (*lod)->has_lod_level = var->lod_level || (var->stated & PT_LOD_LEVEL);
}

static bool write_var(const writer *w, const pt_var *var, ProtobufCBinaryData *out) {
    Wire__Var *message = start_message(w, w->scratch, &wire__var__descriptor, var->residue);
    if (!message)
        return false;
    message->name = text_of(var->name);
    message->type = or_new(w->scratch, message->type, &wire__var_type__descriptor);
    write_type(w, var, message->type);
    pt_wire_flags flags = pt_wire_var_flags(message);
    PT_EACH(flag, flags) {
        *flag->value = pt_var_is(var, flag->flag);
        *flag->present = *flag->value || (var->stated & flag->flag);
    }
    return keep_packed(w, &message->base, out);
}

static bool write_block(const writer *w, const pt_block *block, Wire__Block **out) {
    Wire__Block *message = *out = start_message(w, w->messages, &wire__block__descriptor, block->residue);
    if (!message)
        return pt_failed_at(w->error, "block %d", block->index);
    message->idx = block->index;
    message->parent_idx = block->parent_index;
    message->forward_block_idx = block->forward_index;
    message->has_forward_block_idx = block->states_forward_index || block->forward_index != -1;
    message->vars = PT_ARRAY(w->messages, ProtobufCBinaryData, block->vars.count);
    message->n_vars = block->vars.count;
    for (size_t i = 0; i < block->vars.count; i++)
        if (!write_var(w, block->vars.at[i], &message->vars[i]))
            return pt_failed_at(w->error, "block %d, variable \"%s\"", block->index, block->vars.at[i]->name);
    message->ops = PT_ARRAY(w->messages, ProtobufCBinaryData, block->ops.count);
    message->n_ops = block->ops.count;
    for (size_t i = 0; i < block->ops.count; i++)
        if (!write_op(w, block->ops.at[i], &message->ops[i]))
            return pt_failed_in_op(w->error, block->ops.at[i]);
    return true;
}

static void write_versions(pt_arena *arena, const pt_program *program, Wire__Program *message) {
    if (program->has_version) {
        message->version = or_new(arena, message->version, &wire__version__descriptor);
        message->version->has_version = true;
        message->version->version = program->version;
    }
    if (!program->has_op_versions && !program->op_versions.count)
        return;
    Wire__OpVersionMap *map = or_new(arena, message->op_version_map, &wire__op_version_map__descriptor);
    Wire__OpVersionPair **pairs = PT_ARRAY(arena, Wire__OpVersionPair *, program->op_versions.count);
    for (size_t i = 0; i < program->op_versions.count; i++) {
        pairs[i] = or_new(arena, i < map->n_pairs ? map->pairs[i] : NULL, &wire__op_version_pair__descriptor);
        pairs[i]->op_name = text_of(program->op_versions.at[i].op_type);
        pairs[i]->op_version = or_new(arena, pairs[i]->op_version, &wire__op_version__descriptor);
        pairs[i]->op_version->version = program->op_versions.at[i].version;
    }
    map->pairs = pairs;
    map->n_pairs = program->op_versions.count;
    message->op_version_map = map;
}

static bool write_program(const writer *w, pt_arena *arena, const pt_program *program, pt_bytes *out) {
    Wire__Program *message = start_message(w, w->messages, &wire__program__descriptor, program->residue);
    if (!message)
        return false;
    message->blocks = PT_ARRAY(w->messages, Wire__Block *, program->blocks.count);
    message->n_blocks = program->blocks.count;
    for (size_t i = 0; i < program->blocks.count; i++)
        if (!write_block(w, program->blocks.at[i], &message->blocks[i]))
            return false;
    write_versions(w->messages, program, message);
    if (wire__program__get_packed_size(message) > INT32_MAX)
        return pt_fail(w->error, "the program is larger than 2 GiB, which is the most that ProgramDesc holds");
    *out = pt_wire_pack(arena, &message->base);
    return true;
}

bool pt_program_desc_print(pt_arena *arena, const pt_program *program, pt_bytes *out, pt_error *error) {
    pt_arena *messages = pt_arena_new(arena);
    bool done = write_program(&(writer){messages, pt_arena_new(messages), error}, arena, program, out);
    pt_arena_free(messages);
    return done;
}
