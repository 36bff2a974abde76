/* Value numbering over one whole call. Loops and branches on data run as they would, and each other
 * value is named by a 128-bit hash of its operation and its operands' names. A variable's elements
 * hold names too, so equal names mean equal functions of the parameters, through any chain of
 * stores and recurrences. Two different values share a name with a chance of about one in 2^80 in
 * all. Whatever cannot be followed reads all of its buffers, and gives values that equal no others.
 */
#include "compiler/passes/value_numbers.h"

#include "base/hash.h"
#include "compiler/ir/primitives.h"
#include "compiler/ir/usage.h"

#include <xxhash.h>

enum { MOST_STEPS = 1 << 22 };

/* A known value has its bits in the low half, and zero in the high one. */
typedef XXH128_hash_t symbol;

typedef struct {
    symbol held;
    uint32_t writer; /* A round. */
} symbol_cell;

typedef struct {
    symbol_cell *cells; /* NULL until it is allocated. */
    size_t size;
} symbol_buffer;

typedef struct {
    symbol key;
    uint32_t number;
} first_sight;

typedef struct {
    job *job;
    const ir_function *function;
    const ir_usage *usage;
    numbered_run *run;
    symbol *values;         /* By id. */
    symbol_buffer *buffers; /* By id. */
    LIST(first_sight) sights;
    hash_table sight_numbers;
    uint32_t round;
    size_t steps;
} numberer;

static symbol known_symbol(ir_scalar value) {
    return (symbol){.low64 = (uint64_t)value.integer};
}

static symbol combine(const symbol *parts, size_t count) {
    symbol made = XXH3_128bits(parts, count * sizeof *parts);
    made.high64 |= 1;
    return made;
}

/* Even high halves are left for these. */
static symbol fresh_symbol(numberer *n) {
    return (symbol){.low64 = ++n->steps, .high64 = 2};
}

static symbol symbol_of(const numberer *n, const ir_node *node) {
    if (ir_is_constant(node))
        return known_symbol(node->detail.constant);
    return ir_is_buffer(node) ? (symbol){.low64 = node->id, .high64 = 4} : n->values[node->id];
}

static int64_t integer_of(const numberer *n, const ir_node *node) {
    return (int64_t)symbol_of(n, node).low64;
}

static void give_up(numberer *n) {
    n->steps = MOST_STEPS;
}

static bool same_key(const void *sights, size_t number, const void *key) {
    return XXH128_isEqual(((const first_sight *)sights)[number].key, *(const symbol *)key);
}

/* The number that was offered when this value was first met in this role. */
static uint32_t first_number(numberer *n, symbol role, symbol value, uint32_t offered) {
    symbol key = combine((symbol[]){role, value}, 2);
    size_t found = hash_find(&n->sight_numbers, key.low64, same_key, n->sights.items, &key);
    if (found != HASH_ABSENT)
        return n->sights.items[found].number;
    hash_add(n->job, &n->sight_numbers, key.low64, n->sights.count);
    LIST_PUSH(n->job, n->sights, (first_sight){key, offered});
    return offered;
}

static void record(numberer *n, const ir_node *node, size_t number) {
    LIST_PUSH(n->job, n->run->nodes[node->id].executions, (execution){n->round, (uint32_t)number});
}

static symbol read_cell(numberer *n, const symbol_cell *cell) {
    traced_round *round = &n->run->rounds.items[n->round];
    uint32_t last = round->last_source;
    if (cell->writer && cell->writer != n->round &&
        !(last && n->run->sources.items[last - 1].round == cell->writer)) {
        LIST_PUSH(n->job, n->run->sources, (traced_source){cell->writer, last});
        round->last_source = (uint32_t)n->run->sources.count;
    }
    return cell->held;
}

static symbol apply(const numberer *n, const ir_node *node) {
    symbol parts[SPECIAL_MAX_ARITY + 1] = {{(uint64_t)node->detail.constant.integer, node->op}};
    for (size_t i = 0; i < node->operand_count; i++)
        parts[i + 1] = symbol_of(n, node->operands[i]);
    if ((node->op == IR_SELECT || node->op == IR_ISELECT) && !parts[1].high64)
        return parts[parts[1].low64 ? 2 : 3];
    if (!node->is_known)
        return combine(parts, node->operand_count + 1);
    if (node->op == IR_LOAD) {
        const ir_data *data = node->operands[0]->detail.data;
        return parts[2].low64 < data->count ? known_symbol(data->values[parts[2].low64])
                                            : (symbol){0};
    }
    ir_scalar values[SPECIAL_MAX_ARITY] = {0};
    for (size_t i = 0; i < node->operand_count; i++)
        values[i].integer = (int64_t)parts[i + 1].low64;
    return known_symbol(ir_fold(node->op, node->detail, values, node->operand_count));
}

static void allocate(numberer *n, const ir_node *node) {
    size_t size = (size_t)MAX(integer_of(n, node->operands[0]), 1);
    if (!node->operands[0]->is_known || size > MOST_STEPS) {
        give_up(n);
        return;
    }
    symbol_buffer *buffer = &n->buffers[node->id];
    if (size != buffer->size)
        buffer->cells = job_block_resize(n->job, buffer->cells, size, sizeof(symbol_cell));
    buffer->size = size;
    for (size_t i = 0; i < size; i++)
        buffer->cells[i] = (symbol_cell){.held = fresh_symbol(n)};
    for (size_t i = 0; node->detail.fill != IR_FILL_NONE && i < size; i++)
        buffer->cells[i].held = known_symbol(ir_fill_value(node));
}

static bool is_finished(const numberer *n, const ir_node *buffer, const ir_node *load) {
    return buffer->block->depth == 0 &&
           n->usage[buffer->id].last_write <
               n->usage[ir_holder_in(load, buffer->block)->id].position;
}

static void access_variable(numberer *n, const ir_node *node) {
    const ir_node *variable = node->operands[0];
    const symbol_buffer *buffer = &n->buffers[variable->id];
    size_t index = (size_t)integer_of(n, node->operands[1]);
    if (index >= buffer->size) {
        give_up(n);
        return;
    }
    if (node->op == IR_LOAD && is_finished(n, variable, node)) {
        size_t first =
            first_number(n, symbol_of(n, variable), buffer->cells[index].held, (uint32_t)index);
        n->run->nodes[node->id].is_redirected |= first != index;
        index = first;
    }
    if (variable->block->depth == 0)
        record(n, node, index);
    symbol_cell *cell = &buffer->cells[index];
    if (node->op == IR_LOAD) {
        n->values[node->id] = read_cell(n, cell);
        return;
    }
    symbol value = symbol_of(n, node->operands[2]);
    if (node->op == IR_ACCUMULATE)
        value = combine((symbol[]){{0, IR_ADD}, read_cell(n, cell), value}, 3);
    *cell = (symbol_cell){value, n->round};
}

static void classify_effect(numberer *n, const ir_node *node) {
    bool is_check = node->op == IR_CHECK;
    symbol role =
        is_check ? (symbol){node->detail.message->failure, 0} : symbol_of(n, node->operands[0]);
    uint32_t next = (uint32_t)n->run->class_count;
    uint32_t class = first_number(n, role, symbol_of(n, node->operands[is_check ? 0 : 2]), next);
    n->run->class_count += class == next;
    n->run->rounds.items[n->round].is_indispensable |= class == next;
    if (!is_check)
        record(n, node, class);
}

static void pass_over(void *context, ir_node *node) {
    numberer *n = context;
    n->values[node->id] = fresh_symbol(n);
    for (size_t i = 0; i < node->operand_count && n->steps < MOST_STEPS; i++) {
        const symbol_buffer *buffer = &n->buffers[node->operands[i]->id];
        n->run->nodes[node->operands[i]->id].is_pinned = true;
        for (symbol_cell *cell = buffer->cells; cell && cell < buffer->cells + buffer->size;
             cell++) {
            read_cell(n, cell);
            if (ir_writes_operand(node, i))
                *cell = (symbol_cell){fresh_symbol(n), n->round};
        }
        n->steps += buffer->size;
    }
}

static void run_block(numberer *n, const ir_block *block);

static void run_loop(numberer *n, const ir_node *loop) {
    uint32_t parent = n->round, entry = (uint32_t)n->run->nodes[loop->id].executions.count;
    record(n, loop, 0);
    int64_t count = integer_of(n, loop->operands[0]);
    for (int64_t i = 0; i < count && ++n->steps < MOST_STEPS; i++) {
        n->round = (uint32_t)n->run->rounds.count;
        LIST_PUSH(n->job, n->run->rounds, (traced_round){.parent = parent, .entry = entry});
        n->values[loop->body->index->id] = known_symbol((ir_scalar){.integer = i});
        record(n, loop->body->index, (size_t)i);
        run_block(n, loop->body);
    }
    n->round = parent;
}

static void run_node(numberer *n, ir_node *node) {
    const ir_node *first = node->operand_count ? node->operands[0] : node;
    if (ir_is_pure(node) || (node->op == IR_LOAD && ir_is_read_only(n->function, first))) {
        n->values[node->id] = apply(n, node);
    } else if (ir_is_access(node) && first->op == IR_ALLOC && node->operands[1]->is_known) {
        access_variable(n, node);
    } else if (node->op == IR_CHECK ||
               (node->op == IR_ACCUMULATE && ir_is_sum(n->function, first))) {
        classify_effect(n, node);
    } else if (node->op == IR_ALLOC) {
        allocate(n, node);
    } else if (node->op == IR_FOR && first->is_known) {
        run_loop(n, node);
    } else if (node->op == IR_IF && first->is_known) {
        run_block(n, integer_of(n, first) ? node->body : node->other);
    } else {
        n->run->rounds.items[n->round].is_indispensable = true;
        ir_walk_node(node, pass_over, n);
    }
}

static void run_block(numberer *n, const ir_block *block) {
    IR_EACH (node, block) {
        if (++n->steps >= MOST_STEPS)
            return;
        n->run->rounds.items[n->round].work += !node->is_known;
        run_node(n, node);
    }
}

const numbered_run *value_numbers_find(job *job, const ir_function *density) {
    numberer n = {.job = job,
                  .function = density,
                  .usage = ir_find_usage(job, density),
                  .run = JOB_NEW(job, numbered_run),
                  .values = JOB_ARRAY(job, symbol, density->node_count),
                  .buffers = JOB_ARRAY(job, symbol_buffer, density->node_count)};
    n.run->nodes = JOB_ARRAY(job, traced_node, density->node_count);
    LIST_PUSH(job, n.run->rounds, (traced_round){.is_indispensable = true});
    run_block(&n, density->body);
    return n.steps < MOST_STEPS ? n.run : NULL;
}
