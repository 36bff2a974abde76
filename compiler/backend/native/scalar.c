/* C for everything but the loops in lanes. */
#include "compiler/backend/evaluator/blocks.h"
#include "compiler/backend/native/writer.h"

#include <inttypes.h>
#include <math.h>

/* Small buffers are C arrays, which the compiler can keep in registers. Calls may nest deeply, so
 * their total is bounded. */
enum { LARGEST_LOCAL_BUFFER = 16, MOST_LOCAL_SCALARS = 192 };

#define FUNCTION(f) ((void (*)(void))(f))

static const char *operand(c_writer *w, const ir_node *node, size_t i) {
    return writer_name(w, node->operands[i]);
}

static const char *operand_list(c_writer *w, const ir_node *node) {
    text list = {0};
    for (size_t i = 0; i < node->operand_count; i++)
        text_append(w->job, &list, "%s%s", i ? ", " : "", operand(w, node, i));
    return text_string(&list);
}

static const char *pure_value(c_writer *w, const ir_node *node) {
    static void (*const maths[IR_OP_COUNT])(void) = {
#define IR_MATHS(op, name, arity) [IR_##op] = FUNCTION(name),
#include "compiler/ir/ops.def"
    };
    if (node->op == IR_SPECIAL) {
        const special_info *special = node->detail.special;
        const char *name = job_format(w->job, "special_%s", special->name);
        return job_format(
            w->job, "%s((double[]){%s})",
            writer_link_function(w, "double (*%s)(const double *)", name, FUNCTION(special->pure)),
            operand_list(w, node));
    }
    if (maths[node->op]) {
        const char *declaration =
            node->operand_count == 1 ? "double (*%s)(double)" : "double (*%s)(double, double)";
        return job_format(
            w->job, "%s(%s)",
            writer_link_function(w, declaration, ir_ops[node->op].name, maths[node->op]),
            operand_list(w, node));
    }
    const char *operands[3];
    for (size_t i = 0; i < node->operand_count; i++)
        operands[i] = operand(w, node, i);
    return writer_arithmetic(w, node->op, operands);
}

static const char *values_of(c_writer *w, ir_node *const *nodes, size_t count) {
    text list = {0};
    for (size_t i = 0; i < count; i++)
        text_append(w->job, &list, "%s{.%s = %s%s}", i ? ", " : "", writer_member(nodes[i]),
                    nodes[i]->op == IR_DATA ? "(void *)" : "", writer_name(w, nodes[i]));
    return count ? text_string(&list) : "{0}";
}

static void write_effect(c_writer *w, const ir_node *node) {
    if (node->op == IR_RANDOM)
        writer_line(w, "double %s;", writer_name(w, node));
    writer_line(w, "{");
    writer_line(w, "union value values[] = {%s};",
                values_of(w, node->operands, node->operand_count));
    writer_line(w, "int status = %s;", writer_perform(w, node, "values"));
    writer_line(w, "if (status) return status;");
    if (node->op == IR_RANDOM)
        writer_line(w, "%s = values[0].real;", writer_name(w, node));
    writer_line(w, "}");
}

static void write_check(c_writer *w, const ir_node *node) {
    const char *values = node->operand_count == 1
                             ? "0"
                             : job_format(w->job, "(union value[]){%s}",
                                          values_of(w, node->operands, node->operand_count));
    writer_line(w, "if (RARELY(!%s)) return %s;", operand(w, node, 0),
                writer_perform(w, node, values));
}

static void write_fill(c_writer *w, const ir_node *node) {
    const char *name = writer_name(w, node);
    int64_t size = ir_buffer_size(w->function, node);
    if (size < 0 || size > LARGEST_LOCAL_BUFFER) {
        const char *fill = writer_link_function(w, "void (*%s)(void *, int64_t, union value)",
                                                "fill", FUNCTION(machine_fill));
        writer_line(w, "%s(%s, %s, (union value){.integer = %" PRId64 "});", fill, name,
                    operand(w, node, 0), ir_fill_value(node).integer);
        return;
    }
    const char *value = node->detail.fill == IR_FILL_ZERO ? "0"
                        : node->type == IR_REAL           ? "__builtin_nan(\"\")"
                                                          : "-2147483648L";
    for (int64_t i = 0; i < MAX(size, 1); i++)
        writer_line(w, "%s[%" PRId64 "] = %s;", name, i, value);
}

/* Returns whether the buffer came from the machine's stack. */
static bool write_alloc(c_writer *w, const ir_node *node) {
    const char *name = writer_name(w, node), *type = writer_type(node->type);
    int64_t size = ir_buffer_size(w->function, node);
    bool is_taken = !machine_may_fix(size, w->fixed_top);
    if (is_taken) {
        writer_line(w, "%s *%s = known->take(machine, %s);", type, name, operand(w, node, 0));
        writer_line(w, "if (!%s) return FATAL;", name);
    } else if (!w->outlives_part[node->id] &&
               (size <= 1 ||
                (size <= LARGEST_LOCAL_BUFFER && w->local_count + size <= MOST_LOCAL_SCALARS))) {
        w->local_count += size > 1 ? size : 0;
        writer_line(w, "%s %s[%" PRId64 "];", type, name, MAX(size, 1));
    } else {
        const char *declaration = job_format(w->job, "%s *%s = (%s *)(fixed + %" PRId64 ");", type,
                                             name, type, writer_reserve(w, size));
        writer_line(w, "%s", declaration);
        w->declarations[node->id] = w->outlives_part[node->id] ? declaration : NULL;
    }
    if (node->detail.fill != IR_FILL_NONE)
        write_fill(w, node);
    return is_taken;
}

static void write_push(c_writer *w, const ir_node *node) {
    const char *grow = writer_link_function(w, "int (*%s)(struct machine *)", "grow_tape",
                                            FUNCTION(machine_grow_tape));
    writer_line(w,
                "if (RARELY(machine->tape_top == machine->tape_end) && %s(machine)) return FATAL;",
                grow);
    writer_line(w, "(machine->tape_top++)->%s = %s;", writer_member(node->operands[0]),
                operand(w, node, 0));
}

void write_release(c_writer *w, const char *buffer) {
    writer_line(w, "%s(machine, %s);",
                writer_link_function(w, "void (*%s)(struct machine *, void *)", "release",
                                     FUNCTION(machine_release)),
                buffer);
}

static void write_block(void *context, const ir_block *block) {
    c_writer *w = context;
    int64_t fixed_top = w->fixed_top;
    const ir_node *first_taken = write_nodes(w, block->nodes.items, block->nodes.count);
    if (first_taken)
        write_release(w, writer_name(w, first_taken));
    w->fixed_top = fixed_top;
}

typedef struct {
    c_writer *w;
    ir_nodes nodes;
} register_list;

/* Register 0 holds zero. */
static uint32_t add_register(void *context, const ir_node *node) {
    register_list *list = context;
    if (!node)
        return 0;
    size_t i = 0;
    while (i < list->nodes.count && list->nodes.items[i] != node)
        i++;
    if (i == list->nodes.count)
        LIST_PUSH(list->w->job, list->nodes, (ir_node *)node);
    return (uint32_t)i + 1;
}

static void write_delegated(c_writer *w, const ir_node *node) {
    register_list list = {.w = w};
    const blocks_loop *loop = blocks_prepare(w->job, node, w->step_numbers, add_register, &list);
    const char *run = writer_link_function(
        w, "int (*%s)(const void *, const union value *, double *, struct machine *)", "evaluate",
        FUNCTION(blocks_run));
    const char *code = writer_link(w, "const void *%s", "loop", (native_link){.pointer = loop});
    int64_t scratch = writer_reserve(w, blocks_scratch_count(loop));
    w->fixed_top = scratch;
    writer_line(w,
                "{ int status = %s(%s, (union value[]){{0}, %s}, fixed + %" PRId64
                ", machine); if (status) return status; }",
                run, code, values_of(w, list.nodes.items, list.nodes.count), scratch);
}

void write_control(c_writer *w, const ir_node *node,
                   void (*write_inner)(void *context, const ir_block *block), void *context) {
    if (node->op == IR_FOR) {
        const char *index = writer_name(w, node->body->index);
        writer_line(w, "for (int64_t %s = 0; %s < %s; %s++) {", index, index, operand(w, node, 0),
                    index);
    } else {
        writer_line(w, node->op == IR_IF ? "if (%s) {" : "while (%s[0]) {", operand(w, node, 0));
    }
    write_inner(context, node->body);
    writer_poll(w, node);
    if (node->other && node->other->nodes.count) {
        writer_line(w, "} else {");
        write_inner(context, node->other);
    }
    writer_line(w, "}");
}

static void define(c_writer *w, const ir_node *node, const char *value) {
    writer_line(w, "%s %s = %s;", writer_type(node->type), writer_name(w, node), value);
}

static void write_node(c_writer *w, const ir_node *node) {
    switch (node->op) {
    case IR_TERM: break;
    case IR_FOR:
        if (w->budgeted->is_delegated[node->id])
            write_delegated(w, node);
        else if (node->detail.in_lanes)
            write_lanes(w, node);
        else
            write_control(w, node, write_block, w);
        break;
    case IR_WHILE:
    case IR_IF: write_control(w, node, write_block, w); break;
    case IR_LOAD:
        define(w, node, job_format(w->job, "%s[%s]", operand(w, node, 0), operand(w, node, 1)));
        break;
    case IR_STORE:
    case IR_ACCUMULATE:
        writer_line(w, "%s[%s] %s %s;", operand(w, node, 0), operand(w, node, 1),
                    node->op == IR_STORE ? "=" : "+=", operand(w, node, 2));
        break;
    case IR_PUSH: write_push(w, node); break;
    case IR_POP:
        define(w, node, job_format(w->job, "(--machine->tape_top)->%s", writer_member(node)));
        break;
    case IR_CHECK: write_check(w, node); break;
    default:
        if (ir_is_pure(node))
            define(w, node, pure_value(w, node));
        else
            write_effect(w, node);
    }
}

/* Writes the nodes from here on that have the same need, and returns how many there are. */
static size_t write_needed(c_writer *w, ir_node *const *nodes, size_t most) {
    size_t count = 0;
    for (; count < most && nodes[count]->need == nodes[0]->need; count++)
        define(w, nodes[count], "0");
    writer_line(w, "if (%s) {", writer_name(w, nodes[0]->need));
    for (size_t i = 0; i < count; i++)
        writer_line(w, "%s = %s;", writer_name(w, nodes[i]), pure_value(w, nodes[i]));
    writer_line(w, "}");
    return count;
}

const ir_node *write_nodes(c_writer *w, ir_node *const *nodes, size_t count) {
    const ir_node *first_taken = NULL;
    for (size_t i = 0; i < count; i++) {
        const ir_node *node = nodes[i];
        writer_place(w, node);
        if (node->need)
            i += write_needed(w, nodes + i, count - i) - 1;
        else if (node->op != IR_ALLOC)
            write_node(w, node);
        else if (write_alloc(w, node) && !first_taken)
            first_taken = node;
    }
    return first_taken;
}
