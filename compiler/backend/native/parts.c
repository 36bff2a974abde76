/* A C compiler slows down sharply on a long function, so a long one is cut into parts, and so is
 * the body of a long loop or branch. A build then takes time in proportion to the program. Each
 * part is a C function, and hands values on to the others through the fixed memory. */
#include "compiler/backend/native/writer.h"

#include <inttypes.h>

enum { PART_COST = 700, LONGEST_WHOLE_CONTROL = 2000 };

typedef struct {
    c_writer *w;
    size_t routine;
    text finished; /* The parts so far, each before the one that calls it. */
    int64_t next_slot;
    size_t part, part_count;
    size_t *made_in, *declared_in; /* By node id. Parts count from 1. */
    bool has_taken; /* Whether a buffer of the block came from the machine's stack. */
} function_splitter;

static bool is_split(const c_writer *w, const ir_node *node) {
    return node->body && !(node->op == IR_FOR && node->detail.in_lanes) &&
           budget_cost(w->budgeted, node) > LONGEST_WHOLE_CONTROL;
}

static size_t part_end(const c_writer *w, const ir_block *block, size_t first) {
    size_t end = first;
    for (double cost = 0; end < block->nodes.count && cost < PART_COST; end++)
        cost += budget_cost(w->budgeted, block->nodes.items[end]);
    return end;
}

static const ir_node *used_by(const ir_node *node, size_t i) {
    return i < node->operand_count ? node->operands[i] : node->need;
}

/* Visits the node, and those inside it that are in the same part. */
static void walk_in_part(function_splitter *s, ir_node *node, void (*visit)(void *, ir_node *)) {
    if (is_split(s->w, node))
        visit(s, node);
    else
        ir_walk_node(node, visit, s);
}

static void note_uses(void *context, ir_node *node) {
    function_splitter *s = context;
    for (size_t i = 0; i <= node->operand_count; i++) {
        const ir_node *used = used_by(node, i);
        if (used && s->made_in[used->id] && s->made_in[used->id] != s->part)
            s->w->outlives_part[used->id] = true;
    }
}

static void find_handed_on(function_splitter *s, const ir_block *block) {
    for (size_t i = 0; i < block->nodes.count;) {
        size_t part = ++s->part_count;
        for (size_t end = part_end(s->w, block, i); i < end; i++) {
            ir_node *node = block->nodes.items[i];
            s->made_in[node->id] = s->part = part;
            walk_in_part(s, node, note_uses);
            if (!is_split(s->w, node))
                continue;
            if (node->body->index)
                s->made_in[node->body->index->id] = part;
            IR_EACH_INNER (inner, node)
                find_handed_on(s, inner);
        }
    }
}

static void declare_again(void *context, ir_node *node) {
    function_splitter *s = context;
    for (size_t i = 0; i <= node->operand_count; i++) {
        const ir_node *used = used_by(node, i);
        if (used && s->w->declarations[used->id] && s->declared_in[used->id] != s->part) {
            s->declared_in[used->id] = s->part;
            writer_line(s->w, "%s", s->w->declarations[used->id]);
        }
    }
}

static void hand_on(function_splitter *s, const ir_node *node) {
    c_writer *w = s->w;
    s->declared_in[node->id] = s->part;
    if (!w->outlives_part[node->id] || w->declarations[node->id])
        return;
    if (s->next_slot % LANES == 0)
        s->next_slot = writer_reserve(w, LANES);
    const char *place = job_format(w->job, "((union value *)fixed)[%" PRId64 "].%s", s->next_slot++,
                                   writer_member(node));
    writer_line(w, "%s = %s;", place, writer_name(w, node));
    w->declarations[node->id] =
        job_format(w->job, "%s %s%s = %s;", writer_type(node->type), ir_is_buffer(node) ? "*" : "",
                   writer_name(w, node), place);
}

static name_list write_block_in_parts(function_splitter *s, const ir_block *block);

static const char *argument_name(c_writer *w, size_t number) {
    return writer_name(w, &(ir_node){.op = IR_ARGUMENT, .detail.number = number});
}

static void call_parts(void *context, const ir_block *block) {
    function_splitter *s = context;
    c_writer *w = s->w;
    int64_t fixed_top = w->fixed_top, next_slot = s->next_slot;
    bool has_taken = s->has_taken;
    s->next_slot = 0;
    s->has_taken = false;
    if (block->index)
        hand_on(s, block->index);
    name_list parts = write_block_in_parts(s, block);
    text arguments = {0};
    for (size_t i = 0; i < w->function->argument_count; i++)
        text_append(w->job, &arguments, ", %s", argument_name(w, i));
    if (s->has_taken) {
        writer_line(w, "void *mark = known->take(machine, 0);");
        writer_line(w, "if (!mark) return FATAL;");
    }
    writer_line(w, "int status;");
    for (size_t i = 0; i < parts.count; i++)
        writer_line(w, "if ((status = %s(known, machine, fixed%s))) return status;", parts.items[i],
                    text_string(&arguments));
    if (s->has_taken)
        write_release(w, "mark");
    w->fixed_top = fixed_top;
    s->next_slot = next_slot;
    s->has_taken = has_taken;
}

/* A value is fetched just before its first use and saved as soon as it is made, so few are live at
 * once. Nodes with the same need stay together. */
static void write_part(function_splitter *s, ir_node *const *nodes, size_t count) {
    for (size_t first = 0, end = 1; first < count; first = end++) {
        while (end < count && nodes[first]->need && nodes[end]->need == nodes[first]->need)
            end++;
        for (size_t i = first; i < end; i++)
            walk_in_part(s, nodes[i], declare_again);
        if (is_split(s->w, nodes[first]))
            write_control(s->w, nodes[first], call_parts, s);
        else
            s->has_taken |= write_nodes(s->w, nodes + first, end - first) != NULL;
        for (size_t i = first; i < end; i++)
            hand_on(s, nodes[i]);
    }
}

/* Buffers never alias, and only parameters can tell that to a C compiler. */
static void begin_part(c_writer *w, const char *name, bool is_alone) {
    text parameters = {0};
    for (size_t i = 0; i < w->function->argument_count; i++)
        text_append(w->job, &parameters, ",\n        %s *restrict %s",
                    writer_type(w->function->arguments[i].type), argument_name(w, i));
    writer_line(w,
                "\n%sstatic int %s(const struct known *restrict known,\n"
                "        struct machine *restrict machine, double *restrict fixed%s) {",
                is_alone ? "" : "__attribute__((noinline))\n", name, text_string(&parameters));
}

/* The caller's text waits meanwhile. Returns the names of the parts. */
static name_list write_block_in_parts(function_splitter *s, const ir_block *block) {
    c_writer *w = s->w;
    text caller = w->body;
    int depth = w->depth;
    size_t calling_part = s->part;
    name_list names = {0};
    for (size_t first = 0, end; first < block->nodes.count; first = end) {
        end = part_end(w, block, first);
        s->part = ++s->part_count;
        text_push(w->job, &names, "part_%zu_%zu", s->routine, s->part);
        w->body = (text){0};
        w->depth = 0;
        begin_part(w, names.items[names.count - 1],
                   !block->owner && end - first == block->nodes.count);
        write_part(s, block->nodes.items + first, end - first);
        writer_line(w, "return 0;");
        writer_line(w, "}");
        text_append(w->job, &s->finished, "%s", text_string(&w->body));
    }
    w->body = caller;
    w->depth = depth;
    s->part = calling_part;
    return names;
}

name_list write_parts(c_writer *w, size_t routine) {
    function_splitter s = {.w = w,
                           .routine = routine,
                           .made_in = JOB_ARRAY(w->job, size_t, w->function->node_count),
                           .declared_in = JOB_ARRAY(w->job, size_t, w->function->node_count)};
    find_handed_on(&s, w->function->body);
    s.part_count = 0;
    name_list names = write_block_in_parts(&s, w->function->body);
    text_append(w->job, &w->body, "%s", text_string(&s.finished));
    return names;
}
