/* Which ops the public builder offers. opgen shares this, so it needs nothing that opgen writes. */
#ifndef PT_OPS_BUILDABLE_H
#define PT_OPS_BUILDABLE_H

#include "base/text.h"

/* The builder makes one block of tensors, and these families are about sub-blocks and tensor arrays. */
static inline bool pt_family_is_buildable(const char *family) {
    return !pt_equal(family, "control") && !pt_equal(family, "routing") && !pt_equal(family, "arrays") &&
           !pt_equal(family, "ranked");
}

#endif
