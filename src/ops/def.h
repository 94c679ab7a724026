/* An op's record, as opgen writes it from the tables. docs/op-records.md explains each column. */
#ifndef PT_OPS_DEF_H
#define PT_OPS_DEF_H

#include "ir/op.h"
#include "ir/tensor.h"
#include "ops/keys.gen.h"

typedef struct pt_op_def pt_op_def;
typedef struct pt_call pt_call;
typedef struct pt_gradient pt_gradient;
typedef struct pt_rewrite pt_rewrite;

typedef enum pt_type_role {
    PT_SLOT_COMPUTE,
    PT_SLOT_FP32,
    PT_SLOT_OWN,
    PT_SLOT_INDEX,
    PT_SLOT_LABEL,
    PT_SLOT_SHAPE,
    PT_SLOT_LISTED,
} pt_type_role;

typedef enum pt_slot_flag {
    PT_SLOT_OPTIONAL = 1 << 0,
    PT_SLOT_LIST = 1 << 1,
    PT_SLOT_LATE = 1 << 2,
    PT_SLOT_SIDE = 1 << 3,
    PT_SLOT_TIED = 1 << 4,
    PT_SLOT_EXACT = 1 << 5,
    PT_SLOT_ANGLE = 1 << 6,
    PT_SLOT_POLE = 1 << 7,
    PT_SLOT_OVERRIDE = 1 << 8, /* stands for an attribute */
    PT_SLOT_GRADIENT = 1 << 9, /* NAME@GRAD */
    PT_SLOT_WIDE = 1 << 10,
    PT_SLOT_STATISTIC = 1 << 11,
    PT_SLOT_ARRAY = 1 << 12,
    PT_SLOT_LOGITS = 1 << 13,
    PT_SLOT_NARROW = 1 << 14,
    PT_SLOT_STORED = 1 << 15,
    PT_SLOT_PIXELS = 1 << 16,
    PT_SLOT_REAL = 1 << 17,
    PT_SLOT_COMPLEX = 1 << 18,
} pt_slot_flag;

enum { PT_NO_FIELD = -1 };

typedef struct pt_slot_def {
    const char *name;
    pt_type_role role;
    unsigned flags;
    int field;             /* offset in the argument struct */
    int primal_field;      /* for NAME@GRAD, that of NAME */
    pt_dtype dtype;        /* type=int32 */
    const char *type_attr; /* type=@ATTR */
    const char *lod_slot;
    const char *overridden; /* the attribute that it stands for */
    const char *primal;     /* the forward slot that it is the gradient of */
} pt_slot_def;

typedef enum pt_field_type {
    PT_FIELD_BOOL,
    PT_FIELD_INT,
    PT_FIELD_DOUBLE,
    PT_FIELD_STRING,
    PT_FIELD_DTYPE,
    PT_FIELD_CHOICE,
    PT_FIELD_INTS,
    PT_FIELD_FLOATS,
    PT_FIELD_STRINGS,
} pt_field_type;

typedef enum pt_attr_flag {
    PT_ATTR_REQUIRED = 1 << 0,
    PT_ATTR_EXTRA = 1 << 1,
    PT_ATTR_FIXED = 1 << 2,
    PT_ATTR_LEVEL = 1 << 3,
    PT_ATTR_CONSTANT = 1 << 4, /* a `set` line: not in files */
} pt_attr_flag;

typedef struct pt_attr_def {
    pt_attr fallback; /* its name, registered type and default */
    pt_field_type field_type;
    unsigned flags;
    int field;
    const char *choices; /* "A|B|C" */
} pt_attr_def;

typedef enum pt_precision_class { PT_CLASS_FOLLOW, PT_CLASS_LOW, PT_CLASS_HIGH, PT_CLASS_NEVER } pt_precision_class;

typedef enum pt_value_rule {
    PT_VALUES_OTHER,
    PT_VALUES_MOVES,
    PT_VALUES_POINTWISE,
    PT_VALUES_SUMS,
    PT_VALUES_PRODUCT,
    PT_VALUES_SIZES,
    PT_VALUES_FUNCTION,
} pt_value_rule;

typedef enum pt_trait {
    PT_TRAIT_GROWS = 1 << 0,
    PT_TRAIT_RANDOM = 1 << 1,
    PT_TRAIT_EFFECT = 1 << 2,
    PT_TRAIT_LOOPS = 1 << 3,
    PT_TRAIT_FEED = 1 << 4,
    PT_TRAIT_FETCH = 1 << 5,
    PT_TRAIT_CAST = 1 << 6,
    PT_TRAIT_OPTIMIZER = 1 << 7,
    PT_TRAIT_COLLECTIVE = 1 << 8,
    PT_TRAIT_UNSCALES = 1 << 9,
    PT_TRAIT_ELEMENTWISE = 1 << 10,
    PT_TRAIT_MAPS = 1 << 11,
    PT_TRAIT_PADDLE3 = 1 << 12,
    PT_TRAIT_PARTS = 1 << 13,
    PT_TRAIT_ADDS = 1 << 14,
    PT_TRAIT_CONVOLVES = 1 << 15,
    PT_TRAIT_BATCH_NORM = 1 << 16,
    PT_TRAIT_CONTROL = 1 << 17,
    PT_TRAIT_MULTIPLIES = 1 << 18,
    PT_TRAIT_COPIES = 1 << 19,
} pt_trait;

/* An op with any of these takes or gives more than its operands, so it runs exactly where and as often as it stands. */
enum { PT_TRAITS_IMPURE = PT_TRAIT_RANDOM | PT_TRAIT_EFFECT | PT_TRAIT_FEED | PT_TRAIT_FETCH | PT_TRAIT_COLLECTIVE };

typedef struct pt_interval {
    double low, high;
} pt_interval;

typedef struct pt_kernel {
    bool (*run)(pt_call *call);
    pt_dtypes dtypes;
} pt_kernel;

typedef struct pt_slot_defs {
    const pt_slot_def *at;
    size_t count;
} pt_slot_defs;

struct pt_op_def {
    const char *type, *family, *doc;
    pt_slot_defs inputs, outputs;
    struct {
        const pt_attr_def *at;
        size_t count;
    } attrs;
    size_t args_size;
    pt_precision_class precision;
    pt_value_rule values;
    unsigned traits;
    bool (*infer)(pt_call *call);
    void (*range)(pt_call *call, pt_interval *range);
    pt_kernel kernels[PT_KEY_COUNT];
    const pt_op_def *grad;    /* TYPE_grad */
    const pt_op_def *forward; /* in that record, this one */
    bool (*gradient)(pt_gradient *gradient, const void *args);
    bool (*decompose)(pt_rewrite *rewrite, const void *args);
};

/* A kind of value that has kernels of its own. keys.ops lists them. */
typedef struct pt_key_def {
    const char *name;
    bool (*matches)(const pt_tensor *value);
    bool (*dense_serves)(pt_call *call); /* where the record has no kernel for the key; sets the error if not */
} pt_key_def;

extern const pt_key_def pt_key_defs[PT_KEY_COUNT];
/* Sorted by type. */
extern const pt_op_def *const pt_op_defs[];
extern const size_t pt_op_def_count;

/* All give NULL for what the table lacks, and the last two take a NULL record. */
const pt_op_def *pt_op_def_find(const char *type);
const pt_slot_def *pt_slot_def_find(pt_slot_defs slots, const char *name);
const pt_slot_def *pt_input_def(const pt_op_def *def, const char *name);
const pt_slot_def *pt_output_def(const pt_op_def *def, const char *name);
const pt_attr_def *pt_attr_def_find(const pt_op_def *def, const char *name);

static inline bool pt_op_has(const pt_op *op, unsigned traits) {
    return op->def && (op->def->traits & traits);
}

/* The public builder makes one block of tensors, and its own feed and fetch ops. */
static inline bool pt_def_is_buildable(const pt_op_def *def) {
    return !((def->forward ? def->forward : def)->traits & (PT_TRAIT_CONTROL | PT_TRAIT_FEED | PT_TRAIT_FETCH));
}

#endif
