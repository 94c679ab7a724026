#include "ops/array.h"

enum { MOST_ITEMS = 1 << 24 };

typedef struct list {
    size_t count, capacity;
    pt_tensor items[];
} list;

bool pt_tensor_is_array(const pt_tensor *value) {
    return value->kind == PT_VALUE_LIST;
}

size_t pt_array_count(const pt_tensor *array) {
    return pt_tensor_is_array(array) && array->data ? ((const list *)array->data)->count : 0;
}

const pt_tensor *pt_array_item(const pt_tensor *array, size_t index) {
    static const pt_tensor unset;
    return index < pt_array_count(array) ? &((const list *)array->data)->items[index] : &unset;
}

static void drop_items(void *data) {
    list *items = data;
    for (size_t i = 0; i < items->count; i++)
        pt_tensor_release(&items->items[i]);
}

/* Gives the array a list of its own, with room for `count` items. */
static list *own_list(pt_call *call, pt_tensor *array, size_t count) {
    size_t had = pt_array_count(array);
    if (had && !pt_buffer_is_shared(array->storage) && count <= ((list *)array->data)->capacity)
        return array->data;
    size_t capacity = PT_MAX(count, 2 * had);
    pt_buffer *storage = pt_buffer_new(call->pool, sizeof(list) + capacity * sizeof(pt_tensor), call->error);
    if (!storage)
        return NULL;
    list *copy = pt_buffer_data(storage);
    copy->count = had;
    copy->capacity = capacity;
    for (size_t i = 0; i < had; i++)
        pt_tensor_share(&copy->items[i], pt_array_item(array, i));
    pt_buffer_on_drop(storage, drop_items);
    pt_tensor_release(array);
    *array = (pt_tensor){.kind = PT_VALUE_LIST, .shape.rank = PT_UNKNOWN, .data = copy, .storage = storage};
    return copy;
}

bool pt_array_put(pt_call *call, pt_tensor *array, size_t index, const pt_tensor *item) {
    if (index >= MOST_ITEMS)
        return pt_call_fail(call, "an array cannot have more than %d items", MOST_ITEMS);
    pt_dtype dtype = item->kind == PT_VALUE_NONE ? array->dtype : item->dtype;
    list *items = own_list(call, array, index + 1);
    if (!items)
        return false;
    while (items->count <= index)
        items->items[items->count++] = (pt_tensor){0};
    pt_tensor_release(&items->items[index]);
    pt_tensor_share(&items->items[index], item);
    array->dtype = dtype;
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

bool pt_value_add(pt_call *call, pt_tensor *sum, const pt_tensor *term) {
    if (!term->data)
        return true;
    if (!sum->data) {
        pt_tensor_share(sum, term);
        return true;
    }
    if (sum->kind != term->kind)
        return pt_call_fail(call, "a tensor and an array cannot be added");
    if (!pt_tensor_is_array(sum))
        return add_tensors(call, sum, term);
    bool done = true;
    for (size_t i = 0; done && i < pt_array_count(term); i++) {
        if (!pt_array_item(term, i)->data)
            continue;
        pt_tensor item;
        pt_tensor_share(&item, pt_array_item(sum, i));
        done = pt_value_add(call, &item, pt_array_item(term, i)) && pt_array_put(call, sum, i, &item);
        pt_tensor_release(&item);
    }
    return done;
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
