/* Vectors of floats, for loops whose registers have to be laid out by hand. They may be anywhere that a float may. */
#ifndef PT_KERNELS_LANES_H
#define PT_KERNELS_LANES_H

typedef float pt_floats8 __attribute__((vector_size(8 * sizeof(float)), aligned(sizeof(float)), may_alias));
typedef float pt_floats16 __attribute__((vector_size(16 * sizeof(float)), aligned(sizeof(float)), may_alias));

#endif
