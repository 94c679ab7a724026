# Nothing reads floating-point exception flags, and only without them may a loop with `?:` be vectorised.
# Without contraction a formula gives the same bits on every instruction set.
target_compile_options(progtool PUBLIC -fno-trapping-math -ffp-contract=off)
# Sums of products are the exception, as they are in any BLAS.
set_source_files_properties(src/kernels/band.c src/kernels/conv_depthwise.c src/kernels/conv_planewise.c
                            PROPERTIES COMPILE_OPTIONS -ffp-contract=fast)
