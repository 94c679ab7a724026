/* Linear chains of tags, as in a conditional random field. A path's score sums its emissions and transitions. */
#ifndef PT_KERNELS_TAG_CHAIN_H
#define PT_KERNELS_TAG_CHAIN_H

#include <stdint.h>

/* Scores, or their gradients. */
typedef struct pt_tag_scores {
    double *emission;     /* [steps, tags] */
    double *transition;   /* [from, to] */
    double *start, *stop; /* [tags] */
} pt_tag_scores;

typedef struct pt_tag_chain {
    int64_t steps, tags; /* both at least 1 */
    pt_tag_scores scores;
} pt_tag_chain;

/* Writes the best path and returns its score. Ties go to the lower tag. `best` and `from` are room for [steps, tags].
 */
double pt_tag_chain_decode(const pt_tag_chain *chain, double *best, int64_t *from, int64_t *path);
/* The negative log-likelihood of a path. `alpha`, [steps, tags], gets the log-sum of the paths up to each tag. */
double pt_tag_chain_loss(const pt_tag_chain *chain, const int64_t *path, double *alpha);
/* Adds `weight` times the gradient of that loss to `grads`. `alpha` is room for [steps, tags] and `spare` for two
 * steps. */
void pt_tag_chain_loss_backward(const pt_tag_chain *chain, const int64_t *path, double weight, double *alpha,
                                double *spare, const pt_tag_scores *grads);

#endif
