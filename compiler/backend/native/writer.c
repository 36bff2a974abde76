#include "compiler/backend/native/writer.h"

#include "base/printable.h"
#include "compiler/ir/cost.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { INDENT = 4, LONGEST_STEM = 24, PLAIN_SCALE = 1024 };

void writer_line(c_writer *w, const char *format, ...) {
    w->depth -= format[0] == '}';
    text_append(w->job, &w->body, "%*s", INDENT * w->depth, "");
    va_list arguments;
    va_start(arguments, format);
    text_append_list(w->job, &w->body, format, arguments);
    va_end(arguments);
    text_append(w->job, &w->body, "\n");
    w->depth += format[strlen(format) - 1] == '{';
}

void writer_place(c_writer *w, const ir_node *node) {
    span where = node->where;
    if (!where.source ||
        (where.source == w->last_place.source && where.begin == w->last_place.begin))
        return;
    int line = span_line(where);
    if (line != w->last_line)
        writer_line(w, "/* line %d */", line);
    w->last_place = where;
    w->last_line = line;
}

static bool is_letter(char c) {
    return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z');
}

static bool is_in_word(char c) {
    return is_letter(c) || (c >= '0' && c <= '9') || c == '_';
}

/* Of a user's name only letters and digits are kept, so none of it can be read as code. */
static const char *identifier(c_writer *w, const char *stem, size_t number) {
    char safe[LONGEST_STEM + 1] = "v";
    size_t length = 0;
    for (; stem && *stem && length < LONGEST_STEM; stem++)
        if (length > 0 || is_letter(*stem))
            safe[length++] = (char)(is_in_word(*stem) ? *stem : '_');
    return job_format(w->job, "%s_%zu", safe, number);
}

static const char *add_link(c_writer *w, const char *declaration, const char *name,
                            native_link value) {
    const char *gap = strstr(declaration, "%s");
    text_append(w->job, &w->members, "    %.*s%s%s;\n", (int)(gap - declaration), declaration, name,
                gap + 2);
    LIST_PUSH(w->job, w->links, value);
    LIST_PUSH(w->job, w->link_names, name);
    return job_format(w->job, "known->%s", name);
}

const char *writer_link(c_writer *w, const char *declaration, const char *stem, native_link value) {
    return add_link(w, declaration, identifier(w, stem, w->links.count), value);
}

const char *writer_link_function(c_writer *w, const char *declaration, const char *name,
                                 void (*function)(void)) {
    for (size_t i = 0; i < w->named_functions.count; i++)
        if (strcmp(w->link_names.items[w->named_functions.items[i]], name) == 0)
            return job_format(w->job, "known->%s", name);
    LIST_PUSH(w->job, w->named_functions, w->links.count);
    return add_link(w, declaration, name, (native_link){.function = function});
}

/* Any number but a plain one may have come from the data. */
static const char *real_constant(c_writer *w, double value) {
    if (isinf(value))
        return value > 0 ? "__builtin_inf()" : "(-__builtin_inf())";
    if (!(fabs(value) <= PLAIN_SCALE) || value * PLAIN_SCALE != floor(value * PLAIN_SCALE))
        return writer_link(w, "double %s", "number", (native_link){.real = value});
    const char *digits = printable_number(w->job, value);
    return job_format(w->job, signbit(value) ? "(%s%s)" : "%s%s", digits,
                      strpbrk(digits, ".e") ? "" : ".0");
}

static const char *integer_constant(c_writer *w, int64_t value) {
    if (value == INT64_MIN)
        return "(-__INT64_MAX__ - 1)";
    return job_format(w->job, value < 0 ? "(%" PRId64 "L)" : "%" PRId64 "L", value);
}

static const char *first_name(c_writer *w, const ir_node *node) {
    switch (node->op) {
    case IR_CONSTANT:
        return node->type == IR_REAL ? real_constant(w, node->detail.constant.real)
                                     : integer_constant(w, node->detail.constant.integer);
    case IR_DATA:
        return writer_link(w, node->type == IR_REAL ? "const double *%s" : "const int64_t *%s",
                           node->detail.data->name ? node->detail.data->name : "data",
                           (native_link){.pointer = node->detail.data->values});
    case IR_ARGUMENT:
        return job_format(
            w->job, "%s_argument",
            identifier(w, w->function->arguments[node->detail.number].name, node->detail.number));
    case IR_FUNCTION: return integer_constant(w, (int64_t)node->detail.number);
    case IR_NONE: return "0";
    case IR_INDEX: return identifier(w, node->name ? node->name : "i", node->id);
    default: return identifier(w, node->name, node->id);
    }
}

const char *writer_name(c_writer *w, const ir_node *node) {
    if (node->op == IR_ARGUMENT)
        return first_name(w, node);
    if (!w->names[node->id])
        w->names[node->id] = first_name(w, node);
    return w->names[node->id];
}

const char *writer_type(ir_type type) {
    return type == IR_REAL ? "double" : type == IR_INT ? "int64_t" : "_Bool";
}

const char *writer_member(const ir_node *node) {
    if (ir_is_buffer(node) || node->op == IR_NONE)
        return "pointer";
    return node->type == IR_REAL ? "real" : "integer";
}

const char *writer_fill_in(c_writer *w, const char *pattern, const char *const *operands) {
    text filled = {0};
    const char *copied = pattern;
    for (const char *at = pattern; *at; at++) {
        if (*at < 'a' || *at > 'c' || is_in_word(at[1]) || (at > pattern && is_in_word(at[-1])))
            continue;
        text_append(w->job, &filled, "%.*s%s", (int)(at - copied), copied, operands[*at - 'a']);
        copied = at + 1;
    }
    text_append(w->job, &filled, "%s", copied);
    return text_string(&filled);
}

const char *writer_arithmetic(c_writer *w, ir_op op, const char *const *operands) {
    static const char *const patterns[IR_OP_COUNT] = {
#define IR_ARITHMETIC(op, name, result, first, second, third, value) [IR_##op] = #value,
#include "compiler/ir/ops.def"
    };
    /* The code is built so that integers wrap, which spares the reader the casts. */
    const char *plain = op == IR_IADD   ? "a + b"
                        : op == IR_ISUB ? "a - b"
                        : op == IR_IMUL ? "a * b"
                                        : NULL;
    return writer_fill_in(w, plain ? plain : patterns[op], operands);
}

const char *writer_perform(c_writer *w, const ir_node *node, const char *values) {
    const char *stem = node->op == IR_KERNEL || node->op == IR_ADJOINT ? node->detail.kernel->name
                                                                       : ir_ops[node->op].name;
    const char *perform =
        writer_link_function(w, "int (*%s)(struct machine *, const void *, union value *)",
                             "perform", (void (*)(void))machine_perform);
    const char *site = writer_link(w, "const void *%s", stem, (native_link){.pointer = node});
    return job_format(w->job, "%s(machine, %s, %s)", perform, site, values);
}

void writer_poll(c_writer *w, const ir_node *loop) {
    if (ir_may_run_long(loop))
        writer_line(w, "if (RARELY(*machine->interrupt)) return %s;", writer_perform(w, loop, "0"));
}

int64_t writer_reserve(c_writer *w, int64_t count) {
    int64_t first = w->fixed_top;
    w->fixed_top += (MAX(count, 1) + LANES - 1) / LANES * LANES;
    w->fixed_count = MAX(w->fixed_count, w->fixed_top);
    return first;
}
