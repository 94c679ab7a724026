#include "interp/profile.h"

#include "base/clock.h"

#include <stdlib.h>

double pt_profile_clock(const pt_profile *profile) {
    return pt_seconds() - profile->seconds;
}

static pt_op_time *entry_for(pt_profile *profile, const char *type) {
    PT_EACH(entry, profile->types)
        if (entry->type == type)
            return entry;
    PT_PUSH(profile->arena, &profile->types, (pt_op_time){.type = type});
    return &profile->types.at[profile->types.count - 1];
}

void pt_profile_charge_more(pt_profile *profile, const char *type, double since) {
    double seconds = pt_profile_clock(profile) - since;
    entry_for(profile, type)->seconds += seconds;
    profile->seconds += seconds;
}

void pt_profile_charge(pt_profile *profile, const char *type, double since) {
    pt_profile_charge_more(profile, type, since);
    entry_for(profile, type)->calls++;
}

void pt_profile_keep_faster(pt_profile *fastest, pt_profile *latest) {
    if (latest->seconds < fastest->seconds) {
        pt_profile slower = *fastest;
        *fastest = *latest;
        *latest = slower;
    }
    latest->types.count = 0;
    latest->seconds = 0;
}

static int slowest_first(const void *a, const void *b) {
    double first = ((const pt_op_time *)a)->seconds, second = ((const pt_op_time *)b)->seconds;
    return (first < second) - (first > second);
}

void pt_profile_sort(pt_profile *profile) {
    if (profile->types.count)
        qsort(profile->types.at, profile->types.count, sizeof(pt_op_time), slowest_first);
}
