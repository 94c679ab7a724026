/* Folding batch norms with fixed statistics into the convolutions before them. */
#ifndef PT_PASSES_BATCH_NORMS_H
#define PT_PASSES_BATCH_NORMS_H

#include "passes/support/outline.h"

/* Edits the outline and the weights. `scaled` gets each of those convolutions' results, whose values have changed. */
bool pt_fold_batch_norms(pt_outline *outline, pt_var_list *scaled, pt_error *error);

#endif
