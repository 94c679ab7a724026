/* Placement: the cheapest assignment under some constraints. It runs nothing. */
#ifndef PT_AMP_PLACE_H
#define PT_AMP_PLACE_H

#include "passes/amp/assignment.h"

/* What rounding costs, when error is traded against speed and size. Products are then not bound to be low. */
typedef struct pt_prices {
    const uint32_t *roundings; /* by variable: the variable that stands for all whose rounding is the same */
    const int64_t *costs;      /* by that variable, in bytes cast */
} pt_prices;

/* `prices` may be NULL. */
pt_assignment *pt_place(pt_arena *arena, const pt_constraints *constraints, const pt_prices *prices);

#endif
