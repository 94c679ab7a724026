#include "kernels/tag_chain.h"

#include <math.h>
#include <string.h>

/* The position of the largest a[i] + b[i * stride]. */
static int64_t best_sum(const double *a, const double *b, int64_t stride, int64_t count) {
    int64_t best = 0;
    for (int64_t i = 1; i < count; i++)
        if (a[i] + b[i * stride] > a[best] + b[best * stride])
            best = i;
    return best;
}

/* The logarithm of the sum of exp(a[i] + b[i * stride]). */
static double log_sum(const double *a, const double *b, int64_t stride, int64_t count) {
    int64_t best = best_sum(a, b, stride, count);
    double largest = a[best] + b[best * stride], sum = 0;
    for (int64_t i = 0; i < count; i++)
        sum += exp(a[i] + b[i * stride] - largest);
    return isinf(largest) ? largest : largest + log(sum);
}

double pt_tag_chain_decode(const pt_tag_chain *chain, double *best, int64_t *from, int64_t *path) {
    const pt_tag_scores *s = &chain->scores;
    int64_t tags = chain->tags, last = chain->steps - 1;
    for (int64_t tag = 0; tag < tags; tag++)
        best[tag] = s->start[tag] + s->emission[tag];
    for (int64_t i = tags; i < chain->steps * tags; i++) {
        const double *before = best + (i / tags - 1) * tags, *into = s->transition + i % tags;
        from[i] = best_sum(before, into, tags, tags);
        best[i] = before[from[i]] + into[from[i] * tags] + s->emission[i];
    }
    path[last] = best_sum(best + last * tags, s->stop, 1, tags);
    for (int64_t t = last; t > 0; t--)
        path[t - 1] = from[t * tags + path[t]];
    return best[last * tags + path[last]] + s->stop[path[last]];
}

/* Fills `alpha`, and returns the log-sum of all paths. */
static double sum_paths(const pt_tag_chain *chain, double *alpha) {
    const pt_tag_scores *s = &chain->scores;
    int64_t tags = chain->tags;
    for (int64_t i = 0; i < chain->steps * tags; i++)
        alpha[i] =
            s->emission[i] +
            (i < tags ? s->start[i] : log_sum(alpha + (i / tags - 1) * tags, s->transition + i % tags, tags, tags));
    return log_sum(alpha + (chain->steps - 1) * tags, s->stop, 1, tags);
}

double pt_tag_chain_loss(const pt_tag_chain *chain, const int64_t *path, double *alpha) {
    const pt_tag_scores *s = &chain->scores;
    double score = s->start[path[0]] + s->stop[path[chain->steps - 1]];
    for (int64_t t = 0; t < chain->steps; t++)
        score += s->emission[t * chain->tags + path[t]] + (t ? s->transition[path[t - 1] * chain->tags + path[t]] : 0);
    return sum_paths(chain, alpha) - score;
}

/* Each score's gradient is how often all paths are expected to use it, less how often the given one does. */
void pt_tag_chain_loss_backward(const pt_tag_chain *chain, const int64_t *path, double weight, double *alpha,
                                double *spare, const pt_tag_scores *grads) {
    const pt_tag_scores *s = &chain->scores;
    int64_t tags = chain->tags, last = chain->steps - 1;
    double total = sum_paths(chain, alpha);
    double *after = spare, *onward = spare + tags; /* log-sums of the rest of the paths, without and with this step */
    memcpy(after, s->stop, (size_t)tags * sizeof *after);
    for (int64_t t = last; t >= 0; t--) {
        for (int64_t tag = 0; tag < tags; tag++) {
            double grad = weight * (exp(alpha[t * tags + tag] + after[tag] - total) - (tag == path[t]));
            grads->emission[t * tags + tag] += grad;
            grads->start[tag] += t == 0 ? grad : 0;
            grads->stop[tag] += t == last ? grad : 0;
            onward[tag] = after[tag] + s->emission[t * tags + tag];
        }
        for (int64_t from = 0; t > 0 && from < tags; from++) {
            const double *out_of = s->transition + from * tags;
            for (int64_t to = 0; to < tags; to++)
                grads->transition[from * tags + to] +=
                    weight * (exp(alpha[(t - 1) * tags + from] + out_of[to] + onward[to] - total) -
                              (from == path[t - 1] && to == path[t]));
            after[from] = log_sum(onward, out_of, 1, tags);
        }
    }
}
