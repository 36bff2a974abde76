/* The sparse factor of a graph's Laplacian, for processes on a map.
 *
 * The trees of the elimination forest are the graph's connected parts. Adding 1 to the diagonal at
 * each root makes the matrix positive definite. The diagonal of its inverse comes from Takahashi's
 * recurrence, which needs only those entries of the inverse that the factor has. */
#include "compiler/backend/kernels/kernel_functions.h"

#include <amd.h>
#include <ldl.h>
#include <limits.h>
#include <string.h>

/* Both triangles of the Laplacian, with the diagonal first in each column, and the layout of its
 * factor. */
typedef struct {
    int count;
    int *starts, *rows;
    int *factor_starts, *parents, *lengths, *flags;
} laplacian;

static int *integers(machine *machine, size_t count) {
    int *made = machine_scratch(machine, count + 1, sizeof(int));
    return made ? memset(made, 0, (count + 1) * sizeof(int)) : NULL;
}

/* The operands are the edges' two ends, their number, and that of the nodes. Returns false if
 * memory is short. */
static bool read_graph(machine *machine, const kernel_operand *operands, laplacian *made) {
    const int64_t *ends[] = {operands[0].integers, operands[1].integers};
    size_t edge_count = (size_t)operands[2].integer, count = (size_t)operands[3].integer;
    int *all = integers(machine, 6 * (count + 2) + 2 * edge_count);
    if (!all)
        return false;
    size_t part = count + 2;
    *made = (laplacian){(int)count,     all,           all + 5 * part, all + part, all + 2 * part,
                        all + 3 * part, all + 4 * part};
    for (size_t e = 0; e < 2 * edge_count; e++)
        made->starts[ends[e % 2][e / 2] + 1]++;
    for (size_t i = 0; i < count; i++)
        made->starts[i + 2] += made->starts[i + 1] + 1;
    for (size_t i = 0; i < count; i++)
        made->rows[made->starts[i + 1]++] = (int)i;
    for (size_t e = 0; e < 2 * edge_count; e++)
        made->rows[made->starts[ends[e % 2][e / 2]]++] = (int)ends[!(e % 2)][e / 2] - 1;
    return true;
}

run_status kernel_graph_order(machine *machine, const kernel_operand *operands) {
    laplacian g;
    int *order = integers(machine, 4 * (size_t)operands[6].integer);
    if (!order || !read_graph(machine, operands + 3, &g))
        return RUN_FATAL;
    int n = g.count, *ranks = order + n, *roots = ranks + n, *offsets = roots + n;
    double info[AMD_INFO];
    if (amd_order(n, g.starts, g.rows, order, NULL, info) < AMD_OK || info[AMD_LNZ] > INT_MAX / 8)
        return machine_fail(machine, RUN_FATAL, "the map is too large to factor");
    ldl_symbolic(n, g.starts, g.rows, g.factor_starts, g.parents, g.lengths, g.flags, order, ranks);
    operands[2].integers[0] = g.factor_starts[n];

    /* Parts share no entry, so putting each together leaves the factor as large as it was. */
    int *sizes = memset(g.lengths, 0, (size_t)n * sizeof(int));
    for (int k = n; k-- > 0;)
        sizes[roots[k] = g.parents[k] < 0 ? k : roots[g.parents[k]]]++;
    for (int k = 1; k < n; k++)
        offsets[k] = offsets[k - 1] + sizes[k - 1];
    int *placed = memset(g.flags, 0, (size_t)n * sizeof(int));
    for (int k = 0; k < n; k++) {
        int root = roots[k], place = placed[root]++;
        operands[0].integers[offsets[root] + place] = order[k] + 1;
        operands[1].integers[offsets[root] + place] = sizes[root] == 1 ? -1 : place;
    }
    return RUN_OK;
}

/* Column j of the inverse is minus the later part of the inverse times column j of L. */
static void invert_diagonal(laplacian g, const int *rows, const double *entries,
                            const double *pivots, double *inverse, double *diagonal) {
    const int *starts = g.factor_starts;
    for (int j = g.count; j-- > 0;) {
        for (int a = starts[j]; a < starts[j + 1]; a++)
            inverse[a] = -diagonal[rows[a]] * entries[a];
        diagonal[j] = 1 / pivots[j];
        for (int a = starts[j]; a < starts[j + 1]; a++) {
            /* The later rows of this column are among those of column rows[a], in order. */
            for (int b = a + 1, at = starts[rows[a]]; b < starts[j + 1]; b++) {
                while (rows[at] != rows[b])
                    at++;
                inverse[a] -= inverse[at] * entries[b];
                inverse[b] -= inverse[at] * entries[a];
            }
            diagonal[j] -= entries[a] * inverse[a];
        }
    }
}

run_status kernel_graph_factor(machine *machine, const kernel_operand *operands) {
    laplacian g;
    if (!read_graph(machine, operands + 5, &g))
        return RUN_FATAL;
    int n = g.count;
    ldl_symbolic(n, g.starts, g.rows, g.factor_starts, g.parents, g.lengths, g.flags, NULL, NULL);
    size_t fill = (size_t)g.factor_starts[n];
    int *rows = integers(machine, fill + (size_t)n);
    double *values = kernel_reals(machine, (size_t)g.starts[n]);
    double *work = kernel_reals(machine, fill + (size_t)n);
    if (!rows || !values || !work)
        return RUN_FATAL;
    for (int j = 0; j < n; j++) {
        values[g.starts[j]] = g.starts[j + 1] - g.starts[j] - 1 + (g.parents[j] < 0);
        for (int at = g.starts[j] + 1; at < g.starts[j + 1]; at++)
            values[at] = -1;
    }
    double *entries = operands[2].reals, *pivots = operands[3].reals;
    ldl_numeric(n, g.starts, g.rows, values, g.factor_starts, g.parents, g.lengths, rows, entries,
                pivots, work, rows + fill, g.flags, NULL, NULL);
    invert_diagonal(g, rows, entries, pivots, work, operands[4].reals);
    for (int j = 0; j <= n; j++)
        operands[0].integers[j] = g.factor_starts[j] + 1;
    for (size_t at = 0; at < fill; at++)
        operands[1].integers[at] = rows[at] + 1;
    return RUN_OK;
}
