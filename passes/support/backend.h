/* A back end: which ops it wants decomposed, and in which types it runs the rest. docs/back-ends.md has the format. */
#ifndef PT_PASSES_BACKEND_H
#define PT_PASSES_BACKEND_H

#include "ops/def.h"

typedef struct pt_backend {
    const char *name, *about;
    pt_dtypes low_dtypes; /* the 16-bit types of the ops that are not native */
    pt_map taken;         /* by rule: not NULL if it applies */
    pt_map native;        /* by op: its pt_dtypes */
    pt_arena *arena;
} pt_backend;

/* Those that ship, and NULL after the last. */
const char *pt_backend_name_at(size_t index);
/* Whether the word is meant as a file, or is the name of one that ships. */
bool pt_names_backend(const char *word);
pt_backend *pt_backend_load(pt_arena *arena, const char *name_or_path, pt_error *error);

/* A rule covers an op and its gradient op, and goes by the first that it rewrites. NULL if the op has none. */
const char *pt_rule_name(const pt_op_def *def);
/* Takes or leaves the rules that match a glob. Fails if there are none. */
bool pt_backend_choose(pt_backend *backend, const char *pattern, bool take, pt_error *error);
bool pt_backend_takes(const pt_backend *backend, const char *rule);

/* The types in which the back end has this op, or its forward op, as a whole. */
pt_dtypes pt_backend_native_dtypes(const pt_backend *backend, const pt_op_def *def);
/* Whether the op can be given this 16-bit type. */
bool pt_backend_runs(const pt_backend *backend, const pt_op_def *def, pt_dtype low);

#endif
