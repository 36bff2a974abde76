/* Partial evaluation. A binding-time analysis marks as late whatever depends on parameters or is
 * controlled by something that does. The rest is the same in every call, so it runs once, now, and
 * its variables become known contents. Where late code reads one that is still changing, the values
 * that it reads are recorded. Afterwards every value that depends on data alone is a known one.
 *
 * Sifting is the same, and also records the rounds of a loop in which late code has an effect. The
 * late loop then runs only those, since all that the others did is in the records. That turns a
 * search through the data into its result, and a `while` that the data steer into a `for`. It must
 * come before branches become selects, which would make every round look busy. */
#include "compiler/backend/kernels/kernel.h"
#include "compiler/ir/rows/loop_rows.h"
#include "compiler/ir/usage.h"
#include "compiler/passes/pass.h"

#include <string.h>

/* A `for` is worth sifting if it has this many rounds in all, and few of them are busy. */
enum { FEWEST_SIFTED_ROUNDS = 1000, ROUNDS_PER_BUSY_ROUND = 4 };

/* The logs of a sifted loop: two counts for each time that it runs, and each busy round's index. */
enum { LOG_BUSY_COUNT, LOG_COUNT, LOG_INDEX, LOGS_OF_A_LOOP };

/* A record that waits for the end of the round, to see whether that was busy. */
typedef struct {
    const ir_node *load;
    ir_node *value, *is_set;
} held_record;

typedef struct {
    ir_block *body;
    ir_node *is_busy;
    LIST(held_record) held;
} sifted_round;

typedef struct {
    ir_copier c;
    const ir_usage *usage;
    /* For control, that its course depends on parameters; then so does everything inside it. */
    bool *is_late;
    bool *is_wanted; /* An early load, or a finished buffer, that late code needs. */
    size_t *log_of;
    size_t log_count;
    bool changed;
    machine *machine;
    row_finder finder;
    bool has_too_many_rows;
    bool *is_sifted;     /* NULL unless this is sifting. */
    ir_nodes sifted;     /* Those loops. */
    sifted_round *round; /* That of the innermost loop, if it is sifted. */
    ir_node *totals;     /* The rounds of each sifted loop so far, by its first log. */
} stager;

static bool is_sifted(const stager *s, const ir_node *node) {
    return s->is_sifted && s->is_sifted[node->id];
}

static bool is_early_variable(const stager *s, const ir_node *node) {
    return node->op == IR_ALLOC && !s->is_late[node->id];
}

static bool is_finished(const stager *s, const ir_node *buffer, const ir_node *user) {
    return buffer->block->depth == 0 &&
           s->usage[buffer->id].last_write <
               s->usage[ir_holder_in(user, buffer->block)->id].position;
}

static void make_late(stager *s, const ir_node *node) {
    s->changed |= !s->is_late[node->id];
    s->is_late[node->id] = true;
}

/* Returns whether the block holds anything late. */
static bool classify(stager *s, const ir_block *block, bool is_late_block) {
    bool any_late = false;
    IR_EACH (node, block) {
        bool is_late = is_late_block || s->is_late[node->id] || ir_has_ordered_effect(node);
        for (size_t i = 0; i < node->operand_count; i++) {
            const ir_node *operand = node->operands[i];
            is_late |=
                s->is_late[operand->id] || operand->op == IR_ARGUMENT || operand->op == IR_FUNCTION;
        }
        s->is_late[node->id] = is_late;
        for (size_t i = 0; is_late && i < node->operand_count; i++) {
            const ir_node *buffer = node->operands[i];
            if (buffer->op == IR_ALLOC &&
                (ir_writes_operand(node, i) || !is_finished(s, buffer, node)))
                make_late(s, buffer);
        }
        bool holds_late = node->body && classify(s, node->body, is_late);
        holds_late |= node->other && classify(s, node->other, is_late);
        if (holds_late && node->op == IR_WHILE && !s->is_sifted)
            make_late(s, node);
        any_late |= is_late || holds_late;
    }
    return any_late;
}

static bool is_recorded(const stager *s, const ir_node *node) {
    return node->op == IR_LOAD && is_early_variable(s, node->operands[0]) &&
           !is_finished(s, node->operands[0], node);
}

static bool find_wanted(stager *s, const ir_block *block) {
    bool any = false;
    IR_EACH_REVERSED (node, block) {
        bool *is_wanted = &s->is_wanted[node->id];
        *is_wanted |= s->is_late[node->id];
        if (node->other)
            *is_wanted |= find_wanted(s, node->other);
        if (node->body)
            *is_wanted |= find_wanted(s, node->body);
        if (*is_wanted && (is_recorded(s, node) || is_early_variable(s, node))) {
            s->log_of[node->id] = s->log_count++;
        } else if (is_sifted(s, node)) {
            s->log_of[node->id] = s->log_count;
            s->log_count += LOGS_OF_A_LOOP;
        } else {
            for (size_t i = 0; *is_wanted && i < node->operand_count; i++)
                s->is_wanted[node->operands[i]->id] = true;
        }
        any |= *is_wanted;
    }
    return any;
}

static void record(stager *s, size_t log, ir_node *value) {
    ir_emit(&s->c.b, IR_RECORD, IR_VOID, (ir_detail){.number = log}, &value, 1);
}

static ir_node *new_cell(ir_builder *b, ir_block *home, ir_type type, ir_fill fill) {
    ir_block *here = b->block;
    b->block = home;
    ir_node *cell = ir_alloc(b, type, ir_int(b, 1), fill, NULL);
    b->block = here;
    return cell;
}

static ir_node *increment(ir_builder *b, ir_node *counters, size_t number) {
    ir_node *place = ir_int(b, (int64_t)number);
    ir_node *count = ir_binary(b, IR_IADD, ir_load(b, counters, place), ir_int(b, 1));
    ir_store(b, counters, place, count);
    return count;
}

static void hold_record(stager *s, const ir_node *load) {
    ir_builder *b = &s->c.b;
    held_record held = {load, new_cell(b, s->round->body, load->type, IR_FILL_NONE),
                        new_cell(b, s->round->body, IR_INT, IR_FILL_ZERO)};
    ir_store(b, held.value, ir_int(b, 0), s->c.copies[load->id]);
    ir_store(b, held.is_set, ir_int(b, 0), ir_int(b, 1));
    LIST_PUSH(b->job, s->round->held, held);
}

static void begin_if_set(ir_builder *b, ir_node *flag) {
    ir_begin_if(b, ir_convert(b, ir_load(b, flag, ir_int(b, 0)), IR_BOOL));
}

/* Gives up on a loop with more rounds than can be listed, which includes one that never ends. */
static void count_round(stager *s, const ir_node *loop) {
    static const char *const pieces[] = {"there are too many rounds to list"};
    static const ir_message message = {pieces, RUN_FATAL, false};
    ir_builder *b = &s->c.b;
    ir_node *total = increment(b, s->totals, s->log_of[loop->id]);
    ir_check(b, ir_binary(b, IR_ILE, total, ir_int(b, ROWS_MOST_NESTED)), &message, NULL, 0);
}

static void record_busy_rounds(stager *s, const ir_node *loop) {
    ir_builder *b = &s->c.b;
    size_t logs = s->log_of[loop->id];
    ir_node *zero = ir_int(b, 0), *operand = ir_copied(&s->c, loop->operands[0]), *index = NULL;
    ir_node *busy_count = ir_alloc(b, IR_INT, ir_int(b, 1), IR_FILL_ZERO, NULL);
    if (loop->op == IR_FOR) {
        record(s, logs + LOG_COUNT, operand);
        index = s->c.copies[loop->body->index->id] = ir_begin_for(b, operand);
    } else {
        ir_begin_while(b, operand);
        count_round(s, loop);
    }
    sifted_round round = {b->block, ir_alloc(b, IR_INT, ir_int(b, 1), IR_FILL_ZERO, NULL), {0}};
    s->round = &round;
    ir_copy_block(&s->c, loop->body);
    s->round = NULL;
    begin_if_set(b, round.is_busy);
    increment(b, busy_count, 0);
    if (index) {
        count_round(s, loop);
        record(s, logs + LOG_INDEX, index);
    }
    for (size_t i = 0; i < round.held.count; i++) {
        const held_record *held = &round.held.items[i];
        begin_if_set(b, held->is_set);
        record(s, s->log_of[held->load->id], ir_load(b, held->value, zero));
        ir_end(b);
    }
    ir_end(b);
    ir_end(b);
    record(s, logs + LOG_BUSY_COUNT, ir_load(b, busy_count, zero));
}

static bool is_late_node(const ir_node *node, const void *context) {
    return ((const stager *)context)->is_late[node->id];
}

/* An inner loop counts as an effect, so that its own records need not wait for the outer one. */
static bool makes_busy(const stager *s, const ir_node *node) {
    if (!s->is_late[node->id])
        return ir_is_loop(node) && ir_block_any(node->body, is_late_node, s);
    return !ir_is_pure(node) && node->op != IR_LOAD && node->op != IR_ALLOC;
}

static void visit_early(ir_copier *c, const ir_node *node) {
    stager *s = (stager *)c;
    sifted_round *round = s->round;
    if (round && makes_busy(s, node))
        ir_store(&c->b, round->is_busy, ir_int(&c->b, 0), ir_int(&c->b, 1));
    if (s->is_late[node->id])
        return;
    s->round = ir_is_loop(node) ? NULL : round;
    if (is_sifted(s, node))
        record_busy_rounds(s, node);
    else
        ir_copy_node(c, node);
    s->round = round;
    if (!s->is_wanted[node->id] || !is_recorded(s, node))
        return;
    if (round)
        hold_record(s, node);
    else
        record(s, s->log_of[node->id], c->copies[node->id]);
}

static bool run_early_part(optimiser *o, stager *s, const ir_function *function) {
    s->is_wanted = JOB_ARRAY(o->job, bool, function->node_count);
    s->log_of = JOB_ARRAY(o->job, size_t, function->node_count);
    s->log_count = 0;
    find_wanted(s, function->body);
    s->c = ir_copier_new(o->job, function, visit_early);
    ir_builder *b = &s->c.b;
    *b = ir_begin_from(o->job, function, "data_stage", NULL, 0);
    if (s->is_sifted)
        s->totals = ir_alloc(b, IR_INT, ir_int(b, (int64_t)s->log_count), IR_FILL_ZERO, NULL);
    ir_copy_block(&s->c, function->body);
    IR_EACH (node, function->body) {
        if (!is_early_variable(s, node) || !s->is_wanted[node->id])
            continue;
        ir_node *buffer = ir_copied(&s->c, node);
        record(s, s->log_of[node->id], ir_load(b, buffer, ir_begin_for(b, buffer->operands[0])));
        ir_end(b);
    }
    ir_program *program = JOB_NEW(o->job, ir_program);
    LIST_PUSH(o->job, program->entries, (ir_entry){.function = pass_prune(o, ir_end_function(b))});
    s->machine = machine_in_job(o->job, engine_new(o->job, program));
    bool is_done = machine_call(s->machine, 0, NULL) == RUN_OK;
    job_poll(o->job);
    job_require_memory(o->job, !machine_is_exhausted(s->machine));
    return is_done;
}

static ir_scalar *read_log(const stager *s, size_t number, size_t *count) {
    const ir_scalar *log = machine_log(s->machine, number, count);
    ir_scalar *values = JOB_BLOCK(s->c.b.job, ir_scalar, *count);
    return *count ? memcpy(values, log, *count * sizeof *values) : values;
}

static ir_node *replay(stager *s, size_t log, ir_type type) {
    size_t count;
    ir_scalar *values = read_log(s, log, &count);
    ir_column recorded = ir_column_take(s->finder.store, type, values, count);
    const rows *rows = rows_of(&s->finder, s->c.b.block);
    s->has_too_many_rows |= !rows;
    ir_node *row = rows ? rows_emit_number(&s->finder, rows, &s->c.b, NULL) : ir_int(&s->c.b, 0);
    return ir_column_emit(s->finder.store, &s->c.b, &recorded, row);
}

static void replay_busy_rounds(stager *s, const ir_node *loop) {
    size_t logs = s->log_of[loop->id];
    ir_node *count = replay(s, logs + LOG_BUSY_COUNT, IR_INT);
    if (count->high <= 0)
        return;
    ir_begin_for(&s->c.b, count);
    if (loop->op == IR_FOR)
        s->c.copies[loop->body->index->id] = replay(s, logs + LOG_INDEX, IR_INT);
    ir_copy_block(&s->c, loop->body);
    ir_end(&s->c.b);
}

static void visit_late(ir_copier *c, const ir_node *node) {
    stager *s = (stager *)c;
    if (!s->is_wanted[node->id])
        return;
    if (is_recorded(s, node)) {
        c->copies[node->id] = replay(s, s->log_of[node->id], node->type);
    } else if (is_early_variable(s, node)) {
        size_t count;
        const ir_scalar *values = read_log(s, s->log_of[node->id], &count);
        c->copies[node->id] =
            ir_data_buffer(&c->b, ir_data_new(c->b.job, node->type, values, count, node->name));
    } else if (is_sifted(s, node)) {
        replay_busy_rounds(s, node);
    } else {
        ir_copy_node(c, node);
    }
}

static bool is_early_work(const ir_node *node, const void *context) {
    return is_early_variable(context, node);
}

static void find_late(optimiser *o, stager *s, const ir_function *function) {
    s->usage = ir_find_usage(o->job, function);
    s->is_late = JOB_ARRAY(o->job, bool, function->node_count);
    do {
        s->changed = false;
        classify(s, function->body, false);
    } while (s->changed);
}

static const ir_function *late_part(optimiser *o, stager *s, const ir_function *function) {
    s->c = ir_copier_new(o->job, function, visit_late);
    s->finder = rows_begin(&o->columns, s->c.b.function);
    const ir_function *late = ir_copy_function(&s->c);
    return s->has_too_many_rows ? function : late;
}

const ir_function *pass_stage(optimiser *o, const ir_function *function) {
    stager s = {0};
    find_late(o, &s, function);
    if (!ir_block_any(function->body, is_early_work, &s))
        return function;
    if (run_early_part(o, &s, function))
        function = late_part(o, &s, function);
    else
        o->data_is_invalid = true;
    job_release(o->job, s.machine);
    return function;
}

static bool may_be_idle(const stager *s, const ir_block *body) {
    IR_EACH (node, body)
        if (makes_busy(s, node))
            return false;
    return true;
}

/* A `for` that is in no other loop is left to the passes that split rows. */
static void choose_sifted(optimiser *o, stager *s, const ir_block *block, double runs) {
    double fewest = o->session->takes_few_as_many ? 0 : FEWEST_SIFTED_ROUNDS;
    IR_EACH (node, block) {
        if (!node->body || s->is_late[node->id])
            continue;
        double rounds = node->op == IR_FOR     ? runs * (double)node->operands[0]->high
                        : node->op == IR_WHILE ? runs * FEWEST_SIFTED_ROUNDS
                                               : runs;
        bool is_search = runs > 1 && rounds >= fewest && may_be_idle(s, node->body);
        if (makes_busy(s, node) && (node->op == IR_WHILE || is_search)) {
            s->is_sifted[node->id] = true;
            LIST_PUSH(o->job, s->sifted, node);
        }
        IR_EACH_INNER (inner, node)
            choose_sifted(o, s, inner, rounds);
    }
}

static double log_total(const stager *s, size_t number) {
    size_t count;
    const ir_scalar *log = machine_log(s->machine, number, &count);
    double total = 0;
    for (size_t i = 0; i < count; i++)
        total += (double)MAX(log[i].integer, 0);
    return total;
}

/* A loop that is mostly busy keeps its own index, which steps evenly. Returns whether any does. */
static bool drop_busy_loops(const optimiser *o, stager *s) {
    double fewest = o->session->takes_few_as_many ? 0 : FEWEST_SIFTED_ROUNDS;
    size_t kept = 0, count = s->sifted.count;
    for (size_t i = 0; i < count; i++) {
        ir_node *loop = s->sifted.items[i];
        double all = log_total(s, s->log_of[loop->id] + LOG_COUNT);
        double busy = log_total(s, s->log_of[loop->id] + LOG_BUSY_COUNT);
        if (loop->op == IR_WHILE || (all >= fewest && ROUNDS_PER_BUSY_ROUND * busy <= all))
            s->sifted.items[kept++] = loop;
        else
            s->is_sifted[loop->id] = false;
    }
    s->sifted.count = kept;
    return kept < count;
}

/* If the early part fails, staging will find out whether the data are at fault. */
const ir_function *pass_sift(optimiser *o, const ir_function *function) {
    stager s = {.is_sifted = JOB_ARRAY(o->job, bool, function->node_count)};
    find_late(o, &s, function);
    choose_sifted(o, &s, function->body, 1);
    for (bool is_settled = false; s.sifted.count && !is_settled;) {
        bool has_run = run_early_part(o, &s, function);
        is_settled = !has_run || !drop_busy_loops(o, &s);
        if (has_run && is_settled)
            function = late_part(o, &s, function);
        job_release(o->job, s.machine);
    }
    return function;
}
