#include "kernels/attention.h"

#include "kernels/gemm.h"
#include "kernels/parallel.h"
#include "kernels/real.h"
#include "kernels/softmax.h"

#include <math.h>

typedef struct job {
    const pt_attention *attention;
    void *out;
    const void *out_grad;
    const pt_qkv *grads;
} job;

/* One head of one sample: where it starts in each array, and its worker's two matrices of [queries, keys]. */
typedef struct head {
    int64_t sample, index;
    int64_t q, kv, out;
    const uint8_t *kept;
    void *weights, *spare;
} head;

int64_t pt_attention_workspace(const pt_attention *a) {
    return pt_dim_mul(pt_dim_mul(a->queries, a->keys), 2 * (int64_t)pt_thread_count());
}

static pt_matrix slice(const pt_attention *a, const void *array, int64_t start, int64_t stride, bool transposed) {
    return (pt_matrix){pt_real_at(a->dtype, array, start), transposed, .stride = stride};
}

static double score_scale(const pt_attention *a) {
    return 1 / sqrt((double)a->depth);
}

static int64_t mask_element(const pt_shape *shape, const int64_t index[4]) {
    int64_t at = 0;
    for (int axis = 0; axis < shape->rank; axis++)
        at = at * shape->dims[axis] + (shape->dims[axis] == 1 ? 0 : index[4 - shape->rank + axis]);
    return at;
}

static void mask_scores(const pt_attention *a, const head *h, int64_t query) {
    void *row = pt_real_at(a->dtype, h->weights, query * a->keys);
    for (int64_t key = 0; a->mask && key < a->keys; key++) {
        int64_t at = mask_element(&a->mask_shape, (int64_t[]){h->sample, h->index, query, key});
        pt_real_put(a->dtype, row, key, pt_real_get(a->dtype, row, key) + pt_real_get(a->dtype, a->mask, at));
    }
    for (int64_t key = a->keys - 1; a->causal && key >= 0 && key > query + a->keys - a->queries; key--)
        pt_real_put(a->dtype, row, key, -INFINITY);
}

/* Leaves the softmax in `weights`, and what dropout makes of it in `spare`. */
static void weigh(const pt_attention *a, const head *h) {
    pt_gemm(&(pt_product){a->dtype, a->queries, a->keys, a->depth, slice(a, a->in.q, h->q, a->q_stride, false),
                          slice(a, a->in.k, h->kv, a->kv_stride, true), h->weights, .alpha = score_scale(a)});
    for (int64_t query = 0; query < a->queries; query++)
        mask_scores(a, h, query);
    pt_softmax(a->dtype, (pt_lanes){a->queries, a->keys, 1}, false, h->weights, h->weights);
    pt_dropout_apply(a->dropout, a->dtype, h->kept, h->weights, h->spare, a->queries * a->keys);
}

static void forward_head(const job *work, const head *h) {
    const pt_attention *a = work->attention;
    pt_gemm(&(pt_product){a->dtype, a->queries, a->depth, a->keys, slice(a, h->spare, 0, 0, false),
                          slice(a, a->in.v, h->kv, a->kv_stride, false), pt_real_at(a->dtype, work->out, h->out),
                          a->heads * a->depth, .alpha = 1});
}

/* Adds the transpose of `spare` times a matrix with a row for each query to a gradient with a row for each key. */
static void add_by_key(const pt_attention *a, const head *h, void *grad, pt_matrix by_query, double alpha) {
    if (grad)
        pt_gemm(&(pt_product){a->dtype, a->keys, a->depth, a->queries, slice(a, h->spare, 0, 0, true), by_query,
                              pt_real_at(a->dtype, grad, h->kv), a->kv_stride, alpha, .beta = 1});
}

static void backward_head(const job *work, const head *h) {
    const pt_attention *a = work->attention;
    pt_matrix out_grad = slice(a, work->out_grad, h->out, a->heads * a->depth, false);
    add_by_key(a, h, work->grads->v, out_grad, 1);
    pt_gemm(&(pt_product){a->dtype, a->queries, a->keys, a->depth, out_grad,
                          slice(a, a->in.v, h->kv, a->kv_stride, true), h->spare, .alpha = 1});
    pt_dropout_apply(a->dropout, a->dtype, h->kept, h->spare, h->spare, a->queries * a->keys);
    pt_softmax_backward(a->dtype, (pt_lanes){a->queries, a->keys, 1}, false, h->weights, h->spare, h->spare);
    add_by_key(a, h, work->grads->k, slice(a, a->in.q, h->q, a->q_stride, false), score_scale(a));
    if (work->grads->q)
        pt_gemm(&(pt_product){a->dtype, a->queries, a->depth, a->keys, slice(a, h->spare, 0, 0, false),
                              slice(a, a->in.k, h->kv, a->kv_stride, false), pt_real_at(a->dtype, work->grads->q, h->q),
                              a->q_stride, score_scale(a), .beta = 1});
}

/* Threads divide the key heads, so that each gradient has one writer. */
static void run_key_heads(void *context, int64_t first, int64_t end, int worker) {
    const job *work = context;
    const pt_attention *a = work->attention;
    int64_t sharing = a->heads / a->key_heads, scores = a->queries * a->keys;
    for (int64_t i = first * sharing; i < end * sharing; i++) {
        head h = {.sample = i / a->heads, .index = i % a->heads, .kept = a->kept ? a->kept + i * scores : NULL};
        h.q = h.sample * a->queries * a->q_stride + h.index * a->depth;
        h.kv = h.sample * a->keys * a->kv_stride + h.index / sharing * a->depth;
        h.out = (h.sample * a->queries * a->heads + h.index) * a->depth;
        h.weights = pt_real_at(a->dtype, a->workspace, 2 * scores * worker);
        h.spare = pt_real_at(a->dtype, h.weights, scores);
        weigh(a, &h);
        (work->grads ? backward_head : forward_head)(work, &h);
    }
}

static void run(job work) {
    const pt_attention *a = work.attention;
    pt_parallel_for(a->batch * a->key_heads, pt_dim_mul(a->queries * a->keys, 4 * a->depth), run_key_heads, &work);
}

void pt_attention_forward(const pt_attention *attention, void *out) {
    run((job){.attention = attention, .out = out});
}

void pt_attention_backward(const pt_attention *attention, const void *out_grad, const pt_qkv *grads) {
    run((job){.attention = attention, .out_grad = out_grad, .grads = grads});
}
