/* A list is a tree whose nodes are shared and copied on write, and absent where all their items are unset. A backward
 * pass adds an array of one item to a shared one at each step of a loop, and so pays for one path only. */
#include "ops/array.h"

#include "ops/interface.h"

enum { SLOT_BITS = 3, SLOTS = 1 << SLOT_BITS, MOST_ITEMS = 1 << 24 };
/* Each block adds a list of scopes and a scope, and the innermost may hold an array. Releasing recurses that deep. */
enum { MOST_DEPTH = 2 * PT_MAX_BLOCK_DEPTH + 1 };

typedef struct node {
    size_t count; /* in a root, of the whole list */
    int depth;    /* in a root, how many levels of lists its items are */
    int height;   /* 0 if the slots are items, and otherwise one more than that of the nodes in them */
    pt_tensor slots[SLOTS];
} node;

bool pt_tensor_is_array(const pt_tensor *value) {
    return value->kind == PT_VALUE_LIST;
}

static const node *node_of(const pt_tensor *value) {
    static const node empty;
    return pt_tensor_is_array(value) && value->data ? value->data : &empty;
}

size_t pt_array_count(const pt_tensor *array) {
    return node_of(array)->count;
}

static size_t slot_for(size_t index, int height) {
    return (index >> (SLOT_BITS * height)) % SLOTS;
}

const pt_tensor *pt_array_item(const pt_tensor *array, size_t index) {
    static const pt_tensor unset;
    if (index >= pt_array_count(array))
        return &unset;
    for (int height = node_of(array)->height; height >= 0; height--)
        array = &node_of(array)->slots[slot_for(index, height)];
    return array;
}

static void drop_slots(void *data) {
    for (size_t i = 0; i < SLOTS; i++)
        pt_tensor_release(&((node *)data)->slots[i]);
}

/* Replaces `*place` by a new node that shares the slots of `model`. */
static node *put_node(pt_call *call, pt_tensor *place, const node *model) {
    pt_buffer *storage = pt_buffer_new(call->pool, sizeof(node), call->error);
    if (!storage)
        return NULL;
    node *made = pt_buffer_data(storage);
    *made = (node){.count = model->count, .depth = model->depth, .height = model->height};
    for (size_t i = 0; i < SLOTS; i++)
        pt_tensor_share(&made->slots[i], &model->slots[i]);
    pt_buffer_on_drop(storage, drop_slots);
    pt_dtype dtype = place->dtype;
    pt_tensor_release(place);
    *place = (pt_tensor){PT_VALUE_LIST, dtype, .shape.rank = PT_UNKNOWN, .data = made, .storage = storage};
    return made;
}

/* Gives `*place` a node of at least this height that nobody shares. */
static node *own_node(pt_call *call, pt_tensor *place, int height) {
    if (!pt_tensor_is_array(place) || !place->data)
        return put_node(call, place, &(node){.height = height});
    for (const node *low = place->data; low->height < height; low = place->data)
        if (!put_node(call, place, &(node){low->count, low->depth, low->height + 1, .slots = {*place}}))
            return NULL;
    return pt_buffer_references(place->storage) > 1 ? put_node(call, place, place->data) : place->data;
}

bool pt_array_put(pt_call *call, pt_tensor *array, size_t index, const pt_tensor *item) {
    int height = 0, depth = pt_tensor_is_array(item) ? node_of(item)->depth + 1 : 0;
    if (index >= MOST_ITEMS)
        return pt_call_fail(call, "an array cannot have more than %d items", MOST_ITEMS);
    if (depth > MOST_DEPTH)
        return pt_call_fail(call, "scopes nest more than %d deep", MOST_DEPTH);
    while (index >> (SLOT_BITS * height) >= SLOTS)
        height++;
    node *root = own_node(call, array, height), *leaf = root;
    while (leaf && leaf->height)
        leaf = own_node(call, &leaf->slots[slot_for(index, leaf->height)], leaf->height - 1);
    if (!leaf)
        return false;
    pt_tensor_release(&leaf->slots[slot_for(index, 0)]);
    pt_tensor_share(&leaf->slots[slot_for(index, 0)], item);
    root->count = PT_MAX(root->count, index + 1);
    root->depth = PT_MAX(root->depth, depth);
    if (item->kind != PT_VALUE_NONE)
        array->dtype = item->dtype;
    return true;
}

static void add_elements(pt_tensor *sum, const pt_tensor *term) {
    int64_t count = pt_tensor_count(sum);
    if (sum->dtype == PT_FP64) {
        for (int64_t i = 0; i < count; i++)
            ((double *)sum->data)[i] += ((const double *)term->data)[i];
    } else {
        for (int64_t i = 0; i < count; i++)
            ((float *)sum->data)[i] += ((const float *)term->data)[i];
    }
}

static bool add_tensors(pt_call *call, pt_tensor *sum, const pt_tensor *term) {
    pt_dtype dtype = sum->dtype, wide = dtype == PT_FP64 ? PT_FP64 : PT_FP32;
    if (!pt_dtype_is_float(dtype) || term->dtype != dtype || pt_tensor_count(sum) != pt_tensor_count(term))
        return pt_call_fail(call, "%s %s cannot be added to %s %s", pt_dtype_name(term->dtype),
                            pt_shape_text(&term->shape).text, pt_dtype_name(dtype), pt_shape_text(&sum->shape).text);
    pt_tensor total = {0}, widened = {0};
    bool done = pt_tensor_copy(&total, sum, wide, call->pool, call->error) &&
                pt_tensor_convert(&widened, term, wide, call->pool, call->error);
    if (done) {
        add_elements(&total, &widened);
        pt_tensor_release(sum);
        done = pt_tensor_convert(sum, &total, dtype, call->pool, call->error);
    }
    pt_tensor_release(&total);
    pt_tensor_release(&widened);
    return done;
}

static bool add_arrays(pt_call *call, pt_tensor *sum, const pt_tensor *term) {
    pt_tensor raised;
    pt_tensor_share(&raised, term);
    node *total = own_node(call, sum, node_of(term)->height);
    bool done = total && (total->height == node_of(term)->height || own_node(call, &raised, total->height));
    for (size_t i = 0; done && i < SLOTS; i++)
        done = pt_value_add(call, &total->slots[i], &node_of(&raised)->slots[i]);
    if (done) {
        total->count = PT_MAX(total->count, node_of(term)->count);
        total->depth = PT_MAX(total->depth, node_of(term)->depth);
    }
    pt_tensor_release(&raised);
    return done;
}

bool pt_value_add(pt_call *call, pt_tensor *sum, const pt_tensor *term) {
    if (!term->data)
        return true;
    if (!sum->data) {
        pt_tensor_share(sum, term);
        return true;
    }
    if (sum->kind != term->kind)
        return pt_call_fail(call, "a tensor and an array cannot be added");
    return pt_tensor_is_array(sum) ? add_arrays(call, sum, term) : add_tensors(call, sum, term);
}

bool pt_value_zeros(pt_call *call, pt_tensor *out, const pt_tensor *like) {
    *out = (pt_tensor){.kind = like->kind, .dtype = like->dtype, .shape = like->shape};
    if (like->kind != PT_VALUE_TENSOR)
        return true;
    if (!pt_tensor_allocate(out, call->pool, call->error))
        return false;
    pt_tensor_zero(out);
    pt_tensor_share_nesting(out, like);
    return true;
}
