/* Putting a tensor together from whole sequences, or rows, of others. */
#ifndef PT_OPS_PIECES_H
#define PT_OPS_PIECES_H

#include "ops/call.h"

/* Items [first, end) of the source, which are its sequences at the level being joined, or its rows past the last. */
typedef struct pt_piece {
    const pt_tensor *source;
    int64_t first, end;
} pt_piece;

typedef PT_VEC(pt_piece) pt_pieces;

int64_t pt_item_count(const pt_tensor *tensor, size_t level);

/* Gives `out` the pieces, of which there is at least one, with their offsets from `level` inwards. `outer`, unless it
 * is empty, becomes a further level around those. Fails on items that do not exist, and on sources that differ. */
bool pt_join_pieces(pt_call *call, pt_tensor *out, pt_pieces pieces, size_t level, pt_ints outer);

#endif
