/* The IR as text, for `mcmcc emit --ir`. */
#include "base/printable.h"
#include "compiler/ir/ir.h"
#include "compiler/ir/primitives.h"

#include <inttypes.h>

typedef struct {
    job *job;
    text *out;
    const ir_function *function;
} printer;

static void print_constant(const printer *p, const ir_node *node) {
    if (node->type == IR_REAL)
        text_append(p->job, p->out, "%s", printable_number(p->job, node->detail.constant.real));
    else
        text_append(p->job, p->out, "%" PRId64, node->detail.constant.integer);
}

static void print_value(const printer *p, const ir_node *node) {
    switch (node->op) {
    case IR_CONSTANT: print_constant(p, node); break;
    case IR_DATA:
        text_append(p->job, p->out, "$%s.%u[%zu]",
                    node->detail.data->name ? node->detail.data->name : "", node->id,
                    node->detail.data->count);
        break;
    case IR_ARGUMENT:
        text_append(p->job, p->out, "@%s", p->function->arguments[node->detail.number].name);
        break;
    case IR_FUNCTION: text_append(p->job, p->out, "function %zu", node->detail.number); break;
    case IR_NONE: text_append(p->job, p->out, "none"); break;
    default: text_append(p->job, p->out, "%s%%%u", node->name ? node->name : "", node->id);
    }
}

static const char *detail_text(const ir_node *node) {
    static const char *const fills[] = {"", "zero", "nan"};
    switch (node->op) {
    case IR_SPECIAL:
    case IR_RANDOM: return node->detail.special->name;
    case IR_KERNEL:
    case IR_ADJOINT: return node->detail.kernel->name;
    case IR_TERM: return node->detail.term->distribution;
    case IR_ALLOC: return fills[node->detail.fill];
    case IR_FOR: return node->detail.in_lanes ? "lanes" : "";
    case IR_LOG:
    case IR_LOG1P: return node->detail.is_pooled ? "pooled" : "";
    case IR_CHECK: return node->detail.message->failure == RUN_FATAL ? "fatal" : "";
    default: return "";
    }
}

static void print_block(const printer *p, const ir_block *block) {
    int indent = 2 * (block->depth + 1);
    IR_EACH (node, block) {
        text_append(p->job, p->out, "%*s", indent, "");
        if (node->type != IR_VOID || node->op == IR_FOR) {
            print_value(p, node->op == IR_FOR ? node->body->index : node);
            text_append(p->job, p->out, " = ");
        }
        const char *detail = detail_text(node);
        text_append(p->job, p->out, "%s%s%s", ir_ops[node->op].name, *detail ? "." : "", detail);
        for (size_t i = 0; i < node->operand_count; i++) {
            text_append(p->job, p->out, i ? ", " : " ");
            print_value(p, node->operands[i]);
        }
        if (node->need) {
            text_append(p->job, p->out, " where ");
            print_value(p, node->need);
        }
        if (node->type == IR_VOID && node->where.source)
            text_append(p->job, p->out, "  // line %d", span_line(node->where));
        text_append(p->job, p->out, "\n");
        if (node->body)
            print_block(p, node->body);
        if (node->other && node->other->nodes.count) {
            text_append(p->job, p->out, "%*selse\n", indent, "");
            print_block(p, node->other);
        }
    }
}

void ir_print(job *job, text *out, const ir_function *function) {
    text_append(job, out, "function %s(", function->name);
    for (size_t i = 0; i < function->argument_count; i++)
        text_append(job, out, "%s@%s", i ? ", " : "", function->arguments[i].name);
    text_append(job, out, ")\n");
    print_block(&(printer){job, out, function}, function->body);
}
