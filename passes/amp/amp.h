#ifndef PT_AMP_AMP_H
#define PT_AMP_AMP_H

#include "passes/amp/settings.h"

/* The four stages, which `amp` and `quantize` run with their own settings. */
bool pt_run_stages(pt_pass_run *run, const pt_amp_settings *settings);

#endif
