/* The operations that reach outside a function: messages, logs, draws and kernels. */
#include "base/capacity.h"
#include "base/number.h"
#include "compiler/backend/machine/machine_state.h"
#include "compiler/backend/machine/printing.h"
#include "compiler/ir/primitives.h"

#include <assert.h>
#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { LONGEST_KERNEL_MESSAGE = 1024, SHOWN_DIGITS = 6 };

/* Keeps a NUL after the contents. */
static bool append_bytes(machine_bytes *to, const void *bytes, size_t size) {
    if (to->size + size >= to->capacity) {
        size_t capacity = 2 * (to->size + size) + 1;
        bool fits = capacity_holds((int64_t)((to->size + size) / sizeof(ir_scalar)));
        char *grown = fits ? realloc(to->bytes, capacity) : NULL;
        if (!grown)
            return false;
        to->bytes = grown;
        to->capacity = capacity;
    }
    memcpy(to->bytes + to->size, bytes, size);
    to->size += size;
    to->bytes[to->size] = '\0';
    return true;
}

static bool append_string(machine_bytes *to, const char *string) {
    return append_bytes(to, string, strlen(string));
}

/* Six digits, as Stan shows. A check shows all of them where six would look like a round number,
 * since "1 is above 1" explains nothing. */
static void format_real(char *out, double value, bool is_exact) {
    char fewer[NUMBER_TEXT_SIZE];
    snprintf(out, NUMBER_TEXT_SIZE, "%.*g", SHOWN_DIGITS, isnan(value) ? NAN : value);
    snprintf(fewer, sizeof fewer, "%.*g", SHOWN_DIGITS - 2, value);
    if (is_exact && isfinite(value) && strcmp(out, fewer) == 0)
        *number_write(out, value) = '\0';
}

static bool append_message(machine_bytes *to, const ir_node *node, const kernel_operand *values) {
    const char *const *piece = node->detail.message->pieces;
    bool is_check = node->op == IR_CHECK, is_whole = true;
    for (size_t i = is_check; i < node->operand_count; i++) {
        char digits[NUMBER_TEXT_SIZE];
        if (node->operands[i]->type == IR_REAL)
            format_real(digits, values[i].real, is_check);
        else
            snprintf(digits, sizeof digits, "%" PRId64, values[i].integer);
        is_whole = is_whole && append_string(to, *piece++) && append_string(to, digits);
    }
    return is_whole && append_string(to, *piece);
}

run_status machine_fail(machine *machine, run_status status, const char *format, ...) {
    char message[LONGEST_KERNEL_MESSAGE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    machine->failure.size = 0;
    machine->failed_at = (span){0};
    machine->is_exhausted = !append_string(&machine->failure, message);
    return status;
}

const char *machine_failure(const machine *machine, span *where) {
    if (where)
        *where = machine->failed_at;
    if (machine->is_exhausted)
        return "there is not enough memory";
    return machine->failure.size ? machine->failure.bytes : "";
}

static run_status fail_check(machine *machine, const ir_node *node, const kernel_operand *values) {
    machine_bytes message = machine->pending_line;
    machine->pending_line = machine->failure;
    machine->pending_line.size = 0;
    machine->failure = message;
    machine->failed_at = node->where;
    machine->is_exhausted = false;
    if (!append_message(&machine->failure, node, values))
        return machine_out_of_memory(machine);
    return node->detail.message->failure;
}

/* Machines are made in many places, lowering included, but one prints only on its caller's thread.
 */
// NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
static _Thread_local line_printer *thread_printer;

line_printer *printing_redirect(line_printer *printer) {
    line_printer *before = thread_printer;
    thread_printer = printer;
    return before;
}

static run_status print(machine *machine, const ir_node *node, const kernel_operand *values) {
    bool ends_line = node->detail.message->ends_line;
    if (!(ends_line && machine->is_muted) && !append_message(&machine->pending_line, node, values))
        return machine_out_of_memory(machine);
    if (ends_line) {
        /* Standard output is for results, which other programs may be reading. */
        if (!machine->is_muted && thread_printer)
            thread_printer(machine->pending_line.bytes);
        else if (!machine->is_muted)
            fprintf(stderr, "%s\n", machine->pending_line.bytes);
        machine->pending_line.size = 0;
    }
    return RUN_OK;
}

static machine_bytes *find_or_add(machine_bytes **list, size_t *count, size_t number) {
    if (number >= *count) {
        machine_bytes *longer = realloc(*list, (number + 1) * sizeof *longer);
        if (!longer)
            return NULL;
        *list = longer;
        while (*count <= number)
            longer[(*count)++] = (machine_bytes){0};
    }
    return &(*list)[number];
}

static run_status record(machine *machine, size_t number, const kernel_operand *value) {
    machine_bytes *log = find_or_add(&machine->logs, &machine->log_count, number);
    return log && append_bytes(log, value, sizeof *value) ? RUN_OK : machine_out_of_memory(machine);
}

void *machine_spill(machine *machine, size_t number, const void *bytes, size_t size) {
    machine_bytes *spill = find_or_add(&machine->spills, &machine->spill_count, number);
    if (spill && bytes)
        spill->size = 0;
    if (spill && (!bytes || append_bytes(spill, bytes, size)))
        return spill->bytes;
    machine_out_of_memory(machine);
    return NULL;
}

void *machine_memo(machine *machine, size_t size) {
    if (machine->memo.capacity < size) {
        free(machine->memo.bytes);
        machine->memo.bytes = calloc(1, size);
        machine->memo.capacity = machine->memo.bytes ? size : 0;
    }
    return machine->memo.bytes;
}

const ir_scalar *machine_log(const machine *machine, size_t number, size_t *count) {
    machine_bytes log = number < machine->log_count ? machine->logs[number] : (machine_bytes){0};
    *count = log.size / sizeof(ir_scalar);
    return (const ir_scalar *)(void *)log.bytes;
}

static run_status run_kernel(machine *machine, const ir_node *node, const kernel_operand *values) {
    const kernel_info *kernel = node->detail.kernel;
    char *mark = machine->stack_top;
    run_status status =
        node->op == IR_KERNEL
            ? kernel->run(machine, values)
            : kernel->adjoint(machine, values, &values[strlen(kernel->signature)].reals);
    machine_release(machine, mark);
    return status;
}

static run_status perform(machine *machine, const ir_node *node, kernel_operand *values) {
    switch (node->op) {
    case IR_RANDOM:
        if (!machine->random)
            return machine_fail(machine, RUN_FATAL, "random numbers cannot be drawn here");
        values[0].real = node->detail.special->random(machine->random, &values[0].real);
        return RUN_OK;
    case IR_RECORD: return record(machine, node->detail.number, values);
    case IR_CHECK: return fail_check(machine, node, values);
    case IR_PRINT: return print(machine, node, values);
    case IR_FOR:
    case IR_WHILE: return machine_fail(machine, RUN_FATAL, "this loop was interrupted");
    default:
        assert(node->op == IR_KERNEL || node->op == IR_ADJOINT);
        return run_kernel(machine, node, values);
    }
}

run_status machine_perform(machine *machine, const ir_node *node, kernel_operand *values) {
    run_status status = perform(machine, node, values);
    /* A failure inside a callback keeps its own place. */
    if (status != RUN_OK && !machine->failed_at.source)
        machine->failed_at = node->where;
    return status;
}
