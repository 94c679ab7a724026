/* Training in the interpreter. Both functions change the model's weights, so it must have no runners; write it with
 * pt_model_write() to keep them. A failure leaves the model as it was. progtool.h has the conventions. */
#ifndef PROGTOOL_TRAIN_H
#define PROGTOOL_TRAIN_H

#include "progtool/progtool.h"

#ifdef __cplusplus
extern "C" {
#endif

/* Runs a startup program, and gives the model the weights that it writes. Of the options, only `seed` counts. */
PT_API bool pt_model_initialize(pt_model *model, pt_model *startup, const char *const *options, pt_error *error);

/* Step n, counted from the model's very first, takes batch n modulo their number. */
typedef struct pt_training {
    const char *path; /* an .npz or a folder of them, in the order of their names; or NULL, to use `batches` */
    const pt_values *const *batches;
    size_t batch_count;
    /* May be NULL. Sees each step of this call, from 0, and returns false to make it the last. */
    bool (*after_step)(void *context, int64_t step, double loss);
    void *context;
} pt_training;

/* Runs a program that has its optimizer. Returns values for the caller to free, in which "losses" has the fp64 loss of
 * each step. Several calls give the same bits as one, even if the model is written and opened between them. A call
 * fails if loss scaling skips all its steps. */
PT_API pt_values *pt_model_train(pt_model *model, const pt_training *training, const char *const *options,
                                 pt_report *report, pt_error *error);
PT_API const pt_option_def *pt_train_options(void);

#ifdef __cplusplus
}
#endif

#endif
