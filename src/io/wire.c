#include "io/wire.h"

static void *allocate(void *arena, size_t size) {
    return pt_allocate(arena, size, 1);
}

static void leave_to_arena(void *arena, void *memory) {}

void *pt_wire_unpack(pt_arena *arena, const ProtobufCMessageDescriptor *descriptor, pt_bytes bytes) {
    ProtobufCAllocator allocator = {.alloc = allocate, .free = leave_to_arena, .allocator_data = arena};
    return protobuf_c_message_unpack(descriptor, &allocator, bytes.count, bytes.at);
}

pt_bytes pt_wire_pack(pt_arena *arena, const ProtobufCMessage *message) {
    uint8_t *bytes = pt_allocate(arena, protobuf_c_message_get_packed_size(message), 1);
    return (pt_bytes){bytes, protobuf_c_message_pack(message, bytes)};
}

void *pt_wire_new(pt_arena *arena, const ProtobufCMessageDescriptor *descriptor) {
    void *message = pt_allocate(arena, 1, descriptor->sizeof_message);
    protobuf_c_message_init(descriptor, message);
    return message;
}

const ProtobufCFieldDescriptor *pt_wire_attr_field(pt_attr_type type) {
    static const unsigned numbers[PT_ATTR_TYPE_COUNT] = {
        [PT_ATTR_INT] = 3,      [PT_ATTR_FLOAT] = 4,    [PT_ATTR_STRING] = 5,  [PT_ATTR_INTS] = 6,
        [PT_ATTR_FLOATS] = 7,   [PT_ATTR_STRINGS] = 8,  [PT_ATTR_BOOL] = 10,   [PT_ATTR_BOOLS] = 11,
        [PT_ATTR_BLOCK] = 12,   [PT_ATTR_LONG] = 13,    [PT_ATTR_BLOCKS] = 14, [PT_ATTR_LONGS] = 15,
        [PT_ATTR_DOUBLES] = 16, [PT_ATTR_VAR] = 17,     [PT_ATTR_VARS] = 18,   [PT_ATTR_DOUBLE] = 19,
        [PT_ATTR_SCALAR] = 20,  [PT_ATTR_SCALARS] = 21,
    };
    if ((unsigned)type >= PT_ATTR_TYPE_COUNT)
        return NULL;
    return protobuf_c_message_descriptor_get_field(&wire__attr__descriptor, numbers[type]);
}

pt_wire_flags pt_wire_var_flags(Wire__Var *var) {
    pt_wire_flags flags = {.at = {{PT_PERSISTABLE, &var->persistable, &var->has_persistable},
                                  {PT_NEED_CHECK_FEED, &var->need_check_feed, &var->has_need_check_feed},
                                  {PT_IS_PARAMETER, &var->is_parameter, &var->has_is_parameter},
                                  {PT_STOP_GRADIENT, &var->stop_gradient, &var->has_stop_gradient}},
                           .count = PT_COUNT(flags.at)};
    return flags;
}

Wire__LodTensor **pt_wire_lod_tensor(Wire__VarType *type) {
    if (type->type == PT_VAR_TENSOR_ARRAY)
        return &type->tensor_array;
    return type->type == PT_VAR_TENSOR ? &type->lod_tensor : NULL;
}
