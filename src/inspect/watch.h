/* Stopping a run at the first op whose result is not finite. */
#ifndef PT_INSPECT_WATCH_H
#define PT_INSPECT_WATCH_H

#include "interp/session.h"

pt_observer pt_stop_at_nan_or_infinity;
/* For programs whose masks hold infinities on purpose. */
pt_observer pt_stop_at_nan;

#endif
