/* What has to happen to a program, in fp32, before anything is decided. */
#ifndef PT_AMP_PREPARE_H
#define PT_AMP_PREPARE_H

#include "passes/amp/settings.h"

/* Ends the name of a convolution's result once a batch norm's factors are in it. */
#define PT_FOLDED_SUFFIX ".folded"

typedef struct pt_preparation {
    const pt_program *unfolded; /* a clone from before batch norms were folded, or the program itself if none were */
    size_t folded;
    bool was_other_type; /* it was in the other 16-bit type, and has been widened */
} pt_preparation;

bool pt_amp_prepare(const pt_pass_run *run, const pt_amp_settings *settings, pt_preparation *preparation);

#endif
