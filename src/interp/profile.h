/* Where the time of a session's runs goes. */
#ifndef PT_INTERP_PROFILE_H
#define PT_INTERP_PROFILE_H

#include "ir/op.h"

typedef struct pt_op_time {
    const char *type;
    int64_t calls;
    double seconds; /* without those of the ops in its block */
} pt_op_time;

typedef struct pt_profile {
    pt_arena *arena;
    PT_VEC(pt_op_time) types;
    double seconds;    /* of all ops */
    size_t live_bytes; /* the most that tensors and workspaces took at once, apart from the large constant weights */
} pt_profile;

/* A clock that stands still for the time that has been charged, so that an op is not charged for its block. */
double pt_profile_clock(const pt_profile *profile);
/* Types are told apart by their address. */
void pt_profile_charge(pt_profile *profile, const char *type, double since);
/* The same for a call that is counted elsewhere. */
void pt_profile_charge_more(pt_profile *profile, const char *type, double since);
/* Leaves the faster of the two in `fastest`, and `latest` empty for the next run. */
void pt_profile_keep_faster(pt_profile *fastest, pt_profile *latest);
/* Slowest first. */
void pt_profile_sort(pt_profile *profile);

#endif
