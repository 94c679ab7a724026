/* Placement: the cheapest assignment under some constraints. It runs nothing. */
#ifndef PT_AMP_PLACE_H
#define PT_AMP_PLACE_H

#include "passes/amp/assignment.h"

/* What a stored byte costs where there are prices, and so products to compete with, in bytes cast. */
enum { PT_PRICED_BYTE_COST = 48 };

/* What rounding costs, when error is traded against speed and size. Products are then not bound to be low. */
typedef struct pt_prices {
    const uint32_t *roundings; /* by variable: the variable that stands for all whose rounding is the same */
    const int64_t *costs;      /* by rung of the ladder and then by that variable, in bytes cast */
} pt_prices;

/* `prices` may be NULL. */
pt_assignment *pt_place(pt_arena *arena, const pt_constraints *constraints, const pt_prices *prices);

/* place_weights.c: the same for a target that only stores narrow formats, or rounds them behind ops of their own. */
void pt_place_weights(const pt_constraints *constraints, const pt_prices *prices, pt_assignment *out);
/* Adds the exclusions under which that gives the same formats without prices. */
void pt_exclude_smaller_formats(pt_constraints *constraints, const pt_assignment *priced);

#endif
