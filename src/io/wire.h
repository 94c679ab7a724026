/* protobuf-c on arenas, and what the reader and the writer of ProgramDesc both know about the schema. */
#ifndef PT_IO_WIRE_H
#define PT_IO_WIRE_H

#include "ir/op.h"
#include "proto/framework.pb-c.h"

/* NULL if the bytes are no such message. */
void *pt_wire_unpack(pt_arena *arena, const ProtobufCMessageDescriptor *descriptor, pt_bytes bytes);
pt_bytes pt_wire_pack(pt_arena *arena, const ProtobufCMessage *message);
/* A message with no field set. */
void *pt_wire_new(pt_arena *arena, const ProtobufCMessageDescriptor *descriptor);

/* The field that holds the value of an attribute of this type, or NULL for an unknown type. */
const ProtobufCFieldDescriptor *pt_wire_attr_field(pt_attr_type type);

/* Where a variable's flag and its presence are kept. */
typedef struct pt_wire_flag {
    pt_var_flag flag;
    protobuf_c_boolean *value, *present;
} pt_wire_flag;

typedef struct pt_wire_flags {
    pt_wire_flag at[4];
    size_t count;
} pt_wire_flags;

pt_wire_flags pt_wire_var_flags(Wire__Var *var);
/* Where a variable of this type keeps a tensor with a LoD level, or NULL if its kind has none. */
Wire__LodTensor **pt_wire_lod_tensor(Wire__VarType *type);

#endif
