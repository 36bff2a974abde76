/* Straight-line code, called a tape, for a few nodes of a graph. All tapes share one array of
 * registers, which starts with the state, so a later one reuses values that are still current. */
#pragma once

#include "compiler/forms/conditionals/graph.h"

/* Sums, differences and products are all IR_FMA, rounded twice, so that most steps take one branch.
 */
typedef struct {
    ir_op op;
    uint32_t result, operands[GRAPH_MOST_OPERANDS];
    ir_detail detail;
} node_instruction;

typedef struct {
    const node_instruction *code;
    size_t fixed_count, count; /* The first instructions do not depend on the focus. */
    const uint32_t *outputs;   /* Registers. */
    size_t output_count;
} tape;

typedef struct {
    uint32_t place;  /* Its register plus 1, or 0. */
    uint32_t visit;  /* The last tape that needed it. */
    bool is_current; /* An earlier tape of the sweep has left its value in the register. */
    bool varies;
    bool is_shared; /* That tape needed it more than once. */
    bool is_fused;  /* It is a product that its one user works out. */
} tape_entry;

/* Of a register that holds a wide constant. */
typedef struct {
    uint32_t place;
    double value;
} low_part;

typedef LIST(low_part) low_parts;

typedef struct {
    job *job; /* For the tapes and the registers. */
    graph *g;
    LIST(double) registers; /* At the start. */
    low_parts lows;
    LIST(tape_entry) by_node;
    node_ids needed;
    uint32_t visit;
    node_id minus_one;
} tape_writer;

tape_writer tape_begin(job *job, graph *g, size_t state_size);

/* Call it in the order of the sweep, while the elements that the update changes are in focus. */
tape tape_write(tape_writer *w, const node_id *outputs, size_t count);
/* The same for an update that needs no tape. */
void tape_skip(tape_writer *w);

void tape_run(const node_instruction *code, size_t count, double *registers);
/* Runs the part that does not depend on the focus, with its arithmetic wide, and gives the outputs.
 * Lows has each register's low part, and is left as it was. */
void tape_run_wide(const tape *t, double *registers, double *lows, wide *outputs);
