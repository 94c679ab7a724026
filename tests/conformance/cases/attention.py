"""Paddle has this only for GPUs, so the reference is the formula in its documentation."""

import math

import numpy as np
from case import Array, Case, Draw, cases


def single(x: Array) -> Array:
    return x.astype("float32")


def attend(q: Array, k: Array, v: Array, mask: Array) -> Array:
    k, v = (np.repeat(x, q.shape[2] // x.shape[2], 2) for x in (k, v))
    powers = np.exp(np.einsum("bqhd,bkhd->bhqk", q, k) / math.sqrt(q.shape[3]) + mask)
    return single(np.einsum("bhqk,bkhd->bqhd", powers / powers.sum(-1, keepdims=True), v))


@cases("flash_attn")
def attention(r: Draw) -> Case:
    batch, queries, keys, causal = r.between(1, 2), r.between(1, 3), 3, r.flag()
    q = r.floats([batch, queries, 2, 2])
    k, v = r.floats([2, batch, keys, r.between(1, 2), 2])
    mask = r.maybe(r.floats([r.pick(1, batch), r.pick(1, 2), queries, keys]))
    hidden = np.triu(np.full([queries, keys], -np.inf), keys - queries + 1) if causal else np.zeros(1)
    scratch = ("softmax", "softmax_lse", "seed_offset")
    case = Case(q=q, k=k, v=v, attn_mask=mask, causal=causal).unchecked(*scratch).no_grad("attn_mask", *scratch)
    return case.expect(out=attend(q, k, v, hidden if mask is None else hidden + mask))
