/* A product's last step: simple arithmetic on its sums while they are still in the cache, a tile of registers at a
 * time. Each act rounds as a loop of its own would. It needs AVX2. */
#ifndef PT_KERNELS_EPILOGUE_H
#define PT_KERNELS_EPILOGUE_H

#include <stdbool.h>
#include <stdint.h>

typedef enum pt_action {
    PT_ADD,
    PT_MULTIPLY,
    PT_DIVIDE,
    PT_RAISE_TO, /* NaN passes through these two */
    PT_LOWER_TO,
    PT_FROM_INTEGERS, /* the sums and the operand are int32, and their sum becomes a float */
    PT_HARD_SWISH,
    PT_ROUND_TO_WHOLE,
    PT_ROUND_TO_FP16,
    PT_ROUND_TO_BF16,
} pt_action;

typedef struct pt_act {
    pt_action action;
    float constant;       /* the operand, unless there is an array */
    const float *operand; /* one for each column */
    bool has_rows;        /* or for each of the sums */
} pt_act;

enum { PT_MOST_ACTS = 48, PT_EPILOGUE_ROWS = 6 /* of a tile */ };

typedef struct pt_epilogue {
    float *sums; /* [rows, columns] */
    int64_t columns;
    int count;
    pt_act acts[PT_MOST_ACTS];
} pt_epilogue;

/* Applies it to a part of the sums, which must be complete. The epilogue may be NULL. */
void pt_finish_sums(const pt_epilogue *epilogue, int64_t first_row, int64_t rows, int64_t first_column,
                    int64_t columns);

/* For rows that become complete one after another. Waits until they fill some whole tiles, and returns the first row
 * that is still to do. */
static inline int64_t pt_finish_some_sums(const pt_epilogue *epilogue, int64_t first_row, int64_t end_row,
                                          int64_t first_column, int64_t columns) {
    enum { FEWEST_SUMS = 512 };
    if ((end_row - first_row) * columns < FEWEST_SUMS)
        return first_row;
    const int64_t rows = (end_row - first_row) / PT_EPILOGUE_ROWS * PT_EPILOGUE_ROWS;
    pt_finish_sums(epilogue, first_row, rows, first_column, columns);
    return first_row + rows;
}

/* A product that has been prepared, and runs once later ops have added their acts. */
typedef struct pt_producer {
    void (*run)(void *context, const pt_epilogue *epilogue);
    void *context;
    pt_epilogue then;
} pt_producer;

#endif
