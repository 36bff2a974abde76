/* Orders a pattern by approximate minimum degree, and lays out its factor. Row k of L has an entry
 * in each column on the paths up the elimination tree from the entries of row k of the matrix
 * (Davis, Direct Methods for Sparse Linear Systems, chapter 4). */
#include "runtime/sparse/factor.h"

#include "base/blas.h"

#include <amd.h>
#include <ldl.h>
#include <limits.h>
#include <math.h>
#include <string.h>

/* A smaller supernode is solved more quickly by scalar code. */
enum { LEAST_BLOCK_WIDTH = 3, LEAST_BLOCK_LENGTH = 12 };
enum { MOST_SHORT_ENTRIES = 64, MOST_TARGETS = 1 << 24, LEAST_DENSE = 128 };
/* Vector code does this many operations in the time of one on scattered entries. */
#define BLOCK_SPEED 6.0
/* An entry of a dense end is copied twice, and read by the solves that follow a factorisation. */
#define DENSE_ENTRY_COST 6.0

/* The upper triangle, renumbered. */
static sparse_pattern permute(job *scratch, sparse_pattern given, const int *ranks) {
    int *starts = JOB_ARRAY(scratch, int, given.count + 2);
    int *rows = JOB_ARRAY(scratch, int, (size_t)given.starts[given.count]);
    for (int pass = 0; pass < 2; pass++) {
        for (size_t column = 0; column < given.count; column++)
            for (int at = given.starts[column]; at < given.starts[column + 1]; at++) {
                int a = ranks[column], b = ranks[given.rows[at]];
                if (pass == 0)
                    starts[MAX(a, b) + 2]++;
                else
                    rows[starts[MAX(a, b) + 1]++] = MIN(a, b);
            }
        for (size_t column = 0; column < given.count && pass == 0; column++)
            starts[column + 2] += starts[column + 1];
    }
    return (sparse_pattern){given.count, starts, rows};
}

static int length_of(const factor_plan *plan, int column) {
    return plan->starts[column + 1] - plan->starts[column];
}

/* The supernode that starts at a column. */
static supernode supernode_from(const factor_plan *plan, const int *parents, int first) {
    int last = first;
    while (parents[last] == last + 1 && length_of(plan, last) == length_of(plan, last + 1) + 1)
        last++;
    return (supernode){first, last - first + 1};
}

static bool is_block(const factor_plan *plan, supernode node) {
    return node.width >= LEAST_BLOCK_WIDTH && length_of(plan, node.first) >= LEAST_BLOCK_LENGTH;
}

static double dense_cost(double width) {
    return width * width * width / (3 * FACTOR_BLAS_SPEED);
}

/* Fills in the last columns, where that saves most. */
static void choose_dense_end(factor_plan *plan, int *parents) {
    int count = (int)plan->count, first = count;
    double sparse_cost = 0, best = 0;
    for (int column = count - 1; column >= 0; column--) {
        double length = length_of(plan, column), width = count - column;
        sparse_cost += length * length / BLOCK_SPEED + DENSE_ENTRY_COST * length;
        double saving = sparse_cost - dense_cost(width) - DENSE_ENTRY_COST * width * width / 2;
        bool is_full = first == column + 1 && first < count && length == width - 1;
        if (width >= LEAST_DENSE && (saving > best || is_full)) {
            best = saving;
            first = column;
        }
    }
    plan->dense_start = (size_t)first;
    for (int column = first; column < count; column++) {
        plan->starts[column + 1] = plan->starts[column] + count - 1 - column;
        parents[column] = column + 1 < count ? column + 1 : -1;
    }
}

/* Returns the number of blocks, and counts the targets. */
static size_t count_costs(factor_plan *plan, const int *parents, size_t *target_count) {
    size_t block_count = 0;
    plan->factor_cost = dense_cost((double)(plan->count - plan->dense_start));
    for (supernode node = {0}; (size_t)(node.first += node.width) < plan->count;) {
        node = supernode_from(plan, parents, node.first);
        block_count += is_block(plan, node);
        double speed = fmin(node.width, BLOCK_SPEED);
        bool is_short = node.width * (double)length_of(plan, node.first) <= MOST_SHORT_ENTRIES &&
                        *target_count < MOST_TARGETS;
        for (int column = node.first; column < node.first + node.width; column++) {
            double length = length_of(plan, column);
            plan->is_short[column] = is_short;
            *target_count += is_short ? (size_t)(length * (length - 1) / 2) : 0;
            plan->factor_cost += (size_t)column >= plan->dense_start
                                     ? DENSE_ENTRY_COST * length
                                     : length * length / speed + 12 * (length + 3);
            plan->solve_cost += (is_block(plan, node) ? 1 : 3) * length + 12;
        }
    }
    return block_count;
}

static void fill_rows(factor_plan *plan, job *scratch, sparse_pattern upper, const int *parents) {
    int *next = job_copy(scratch, plan->starts, plan->count, sizeof(int));
    int *seen_by = JOB_ARRAY(scratch, int, plan->count);
    for (int row = 0; row < (int)plan->count; row++) {
        seen_by[row] = row;
        for (int at = upper.starts[row]; at < upper.starts[row + 1]; at++)
            for (int column = upper.rows[at];
                 seen_by[column] != row && (size_t)column < plan->dense_start;
                 column = parents[column]) {
                seen_by[column] = row;
                plan->rows[next[column]++] = row;
            }
        for (int column = (int)plan->dense_start; column < row; column++)
            plan->rows[next[column]++] = row;
    }
}

static void list_targets(const factor_plan *plan) {
    int *next = plan->targets;
    for (size_t column = 0; column < plan->count; column++)
        for (int a = plan->starts[column]; plan->is_short[column] && a < plan->starts[column + 1];
             a++)
            for (int b = a + 1; b < plan->starts[column + 1]; b++)
                *next++ = factor_place(plan, plan->rows[b], plan->rows[a]);
}

static void list_updates(job *job, factor_plan *plan, const int *parents) {
    int *starts = plan->update_starts = JOB_ARRAY(job, int, plan->count + 2);
    for (int pass = 0; pass < 2; pass++) {
        supernode *block = plan->blocks;
        for (supernode node = {0}; (size_t)(node.first += node.width) < plan->count;) {
            node = supernode_from(plan, parents, node.first);
            if (is_block(plan, node))
                *block++ = node;
            if (plan->is_short[node.first] || (size_t)node.first >= plan->dense_start)
                continue;
            int end = plan->starts[node.first + 1];
            for (int at = plan->starts[node.first]; at < end; at++) {
                int row = plan->rows[at];
                if (pass == 0)
                    starts[row + 2]++;
                else
                    plan->updates[starts[row + 1]++] = (column_update){
                        node.first, MIN(node.width, row - node.first), end - at - 1};
            }
        }
        *block = (supernode){(int)plan->count, 0};
        for (size_t column = 0; column < plan->count && pass == 0; column++)
            starts[column + 2] += starts[column + 1];
        if (pass == 0)
            plan->updates = JOB_ARRAY(job, column_update, (size_t)starts[plan->count + 1]);
    }
}

const factor_plan *factor_plan_new(job *owner, job *scratch, sparse_pattern pattern,
                                   double most_cost) {
    size_t count = pattern.count;
    factor_plan *plan = JOB_KEEP(owner, (factor_plan){count, JOB_ARRAY(owner, int, count + 1),
                                                      JOB_ARRAY(owner, int, count),
                                                      .starts = JOB_ARRAY(owner, int, count + 1)});
    double info[AMD_INFO];
    job_require_memory(owner, amd_order((int)count, pattern.starts, pattern.rows, plan->order, NULL,
                                        info) >= AMD_OK);
    /* Laying out a factor takes as long as it is large, so a hopeless one is refused first. */
    if (info[AMD_LNZ] > fmin(most_cost, INT_MAX / 8))
        return NULL;
    for (size_t k = 0; k < count; k++)
        plan->ranks[plan->order[k]] = (int)k;
    sparse_pattern upper = permute(scratch, pattern, plan->ranks);
    int *parents = JOB_ARRAY(scratch, int, 3 * count + 1);
    ldl_symbolic((int)count, (int *)upper.starts, (int *)upper.rows, plan->starts, parents,
                 parents + count, parents + 2 * count, NULL, NULL);
    choose_dense_end(plan, parents);
    plan->is_short = JOB_ARRAY(owner, bool, count);
    size_t target_count = 0, block_count = count_costs(plan, parents, &target_count);
    if (plan->factor_cost > most_cost)
        return NULL;
    if (plan->dense_start < count)
        blas_require(owner);
    plan->targets = JOB_ARRAY(owner, int, target_count);
    plan->rows = JOB_ARRAY(owner, int, factor_diagonal_place(plan));
    plan->blocks = JOB_ARRAY(owner, supernode, block_count + 1);
    fill_rows(plan, scratch, upper, parents);
    list_targets(plan);
    list_updates(owner, plan, parents);
    return plan;
}

int factor_place(const factor_plan *plan, int row, int column) {
    if (row == column)
        return (int)factor_diagonal_place(plan) + row;
    int low = plan->starts[MIN(row, column)], high = plan->starts[MIN(row, column) + 1] - 1;
    while (low < high) {
        int middle = low + (high - low) / 2;
        if (plan->rows[middle] < MAX(row, column))
            low = middle + 1;
        else
            high = middle;
    }
    return low;
}
