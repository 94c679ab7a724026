/* Options as callers give them, and the tables that say which there are. */
#ifndef PT_PASSES_OPTIONS_H
#define PT_PASSES_OPTIONS_H

#include "passes/manager/pass.h"

/* From a NULL-terminated list of "key=value" or "key". Takes NULL. */
pt_option_list pt_options_split(pt_arena *arena, const char *const *words);
/* All three take a NULL table. */
const pt_option_def *pt_option_def_find(const pt_option_def *table, const char *key);
void pt_option_defs_offer(const pt_option_def *table, pt_suggestion *suggestion);
/* Fails as misuse unless the table lists the key and the value is of its form. */
bool pt_option_check(const pt_option_def *table, const pt_option *option, pt_error *error);

#endif
