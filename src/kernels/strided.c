#include "kernels/strided.h"

#include "base/arena.h"
#include "kernels/parallel.h"

#include <string.h>

pt_view pt_view_of(const pt_shape *shape) {
    pt_view view = {.rank = shape->rank};
    int64_t stride = 1;
    for (int axis = shape->rank; axis-- > 0; stride *= shape->dims[axis])
        view.axes[axis] = (struct pt_view_axis){shape->dims[axis], stride};
    return view;
}

pt_view pt_view_broadcast(const pt_shape *from, const pt_shape *to) {
    pt_view source = pt_view_of(from), view = {.rank = to->rank};
    for (int axis = 0; axis < to->rank; axis++) {
        int own = axis - (to->rank - from->rank);
        view.axes[axis].size = to->dims[axis];
        view.axes[axis].stride = own < 0 || from->dims[own] == 1 ? 0 : source.axes[own].stride;
    }
    return view;
}

void pt_view_narrow(pt_view *view, int axis, int64_t first, int64_t count, int64_t step) {
    view->offset += first * view->axes[axis].stride;
    view->axes[axis].size = count;
    view->axes[axis].stride *= step;
}

void pt_view_permute(pt_view *view, const int *order) {
    pt_view former = *view;
    for (int axis = 0; axis < view->rank; axis++)
        view->axes[axis] = former.axes[order[axis]];
}

int64_t pt_view_count(const pt_view *view) {
    int64_t count = 1;
    for (int axis = 0; axis < view->rank; axis++)
        count = pt_dim_mul(count, view->axes[axis].size);
    return count;
}

int64_t pt_view_element(const pt_view *view, const int64_t *position) {
    int64_t element = view->offset;
    for (int axis = 0; axis < view->rank; axis++)
        element += position[axis] * view->axes[axis].stride;
    return element;
}

bool pt_view_repeats(const pt_view *view) {
    for (int axis = 0; axis < view->rank; axis++)
        if (view->axes[axis].stride == 0 && view->axes[axis].size > 1)
            return pt_view_count(view) > 0;
    return false;
}

/* One axis of a move, with its steps in bytes. */
typedef struct loop {
    int64_t count, to, from;
} loop;

typedef void line_mover(char *to, const char *from, loop line, size_t size);

/* The innermost two loops go tile by tile, so that a transpose uses the whole of each cache line that it fetches. */
enum { TILE_ROWS = 16, TILE_COLUMNS = 64 };

typedef struct move {
    char *to;
    const char *from;
    size_t size;
    line_mover *move_line;
    loop outer[PT_VIEW_MAX_RANK], rows, columns; /* `outer` has the innermost first */
    int outer_count;
    int64_t tile_columns, bands; /* a band is TILE_ROWS rows */
} move;

static inline __attribute__((always_inline)) void copy_elements(char *to, const char *from, loop line, size_t size) {
    for (int64_t i = 0; i < line.count; i++)
        memcpy(to + i * line.to, from + i * line.from, size);
}

static void copy_line(char *to, const char *from, loop line, size_t size) {
    if (line.to == (int64_t)size && line.from == (int64_t)size) {
        memcpy(to, from, (size_t)line.count * size);
        return;
    }
    switch (size) { /* a constant size makes each copy one instruction */
    case 1: copy_elements(to, from, line, 1); break;
    case 2: copy_elements(to, from, line, 2); break;
    case 4: copy_elements(to, from, line, 4); break;
    case 8: copy_elements(to, from, line, 8); break;
    default: copy_elements(to, from, line, size);
    }
}

static void add_line(char *to, const char *from, loop line, size_t size) {
    for (int64_t i = 0; i < line.count; i++)
        *(double *)(to + i * line.to) += *(const double *)(from + i * line.from);
}

static void move_bands(void *context, int64_t first, int64_t end, int worker) {
    const move *m = context;
    for (int64_t band = first; band < end; band++) {
        int64_t top = band % m->bands * TILE_ROWS, bottom = PT_MIN(top + TILE_ROWS, m->rows.count);
        int64_t to = 0, from = 0, rest = band / m->bands;
        for (int i = 0; i < m->outer_count; rest /= m->outer[i++].count) {
            to += rest % m->outer[i].count * m->outer[i].to;
            from += rest % m->outer[i].count * m->outer[i].from;
        }
        loop line = m->columns;
        for (int64_t left = 0; left < m->columns.count; left += m->tile_columns) {
            line.count = PT_MIN(m->tile_columns, m->columns.count - left);
            for (int64_t row = top; row < bottom; row++)
                m->move_line(m->to + (to + row * m->rows.to + left * line.to),
                             m->from + (from + row * m->rows.from + left * line.from), line, m->size);
        }
    }
}

/* Lists the view's loops, innermost first, without those of one step and with neighbours that continue each other
 * joined. `from` steps through the view and `to` through the contiguous array. */
static int fewest_loops(loop *loops, const pt_view *view, int64_t size) {
    int count = 0;
    int64_t contiguous = size;
    for (int axis = view->rank; axis-- > 0; contiguous *= view->axes[axis].size) {
        loop next = {view->axes[axis].size, contiguous, view->axes[axis].stride * size};
        if (count && next.from == loops[count - 1].from * loops[count - 1].count)
            loops[count - 1].count *= next.count;
        else if (next.count > 1)
            loops[count++] = next;
    }
    while (count < 2)
        loops[count++] = (loop){1, size, size};
    return count;
}

static void run_move(move *m, const pt_view *view, bool into_view) {
    int64_t size = (int64_t)m->size;
    if (pt_view_count(view) == 0)
        return;
    loop loops[PT_VIEW_MAX_RANK];
    int count = fewest_loops(loops, view, size), rows = 1;
    bool transposes = false;
    for (int i = 1; i < count && loops[0].from > size; i++)
        if (loops[i].from == size && loops[i].count > 1)
            rows = i, transposes = true;
    /* Each line costs a call, so a few channels are not the line if the other axis is long. */
    int columns = 0;
    if (transposes && loops[0].count < TILE_ROWS / 2 && loops[rows].count > loops[0].count)
        columns = rows, rows = 0;
    for (int i = 0; i < count; i++) {
        loop *place = i == columns ? &m->columns : i == rows ? &m->rows : &m->outer[m->outer_count++];
        *place = into_view ? (loop){loops[i].count, loops[i].from, loops[i].to} : loops[i];
    }
    if (into_view)
        m->to += view->offset * size;
    else
        m->from += view->offset * size;
    m->tile_columns = transposes ? TILE_COLUMNS : m->columns.count;
    m->bands = (m->rows.count + TILE_ROWS - 1) / TILE_ROWS;
    int64_t bands = m->bands;
    for (int i = 0; i < m->outer_count; i++)
        bands *= m->outer[i].count;
    if (into_view && pt_view_repeats(view))
        move_bands(m, 0, bands, 0);
    else
        pt_parallel_for(bands, PT_MIN(m->rows.count, TILE_ROWS) * m->columns.count, move_bands, m);
}

void pt_view_read(size_t size, void *out, const void *array, const pt_view *view) {
    run_move(&(move){.to = out, .from = array, .size = size, .move_line = copy_line}, view, false);
}

void pt_view_write(size_t size, void *array, const pt_view *view, const void *in) {
    run_move(&(move){.to = array, .from = in, .size = size, .move_line = copy_line}, view, true);
}

void pt_view_add(double *array, const pt_view *view, const double *in) {
    run_move(&(move){.to = (char *)array, .from = (const char *)in, .size = sizeof(double), .move_line = add_line},
             view, true);
}
