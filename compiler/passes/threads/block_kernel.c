#include "compiler/passes/threads/block_kernel.h"

#include "compiler/backend/engine/thread_pool.h"

/* The operands start with these, and then each argument has its own three. */
enum { FUNCTION, BLOCK_COUNT, ARGUMENT_COUNT, FIXED_OPERANDS };
enum { BUFFER, FIRST_SUM, SUM_COUNT, OPERANDS_EACH };

#define EACH_ARGUMENT(each, x)                                                                     \
    for (const kernel_operand *each = (x) + FIXED_OPERANDS;                                        \
         each < (x) + FIXED_OPERANDS + OPERANDS_EACH * (x)[ARGUMENT_COUNT].integer;                \
         each += OPERANDS_EACH)

static run_status call_block(machine *worker, const void *context, int64_t block, double *sums) {
    const kernel_operand *x = context;
    void **arguments =
        machine_scratch(worker, (size_t)x[ARGUMENT_COUNT].integer + 1, sizeof(void *));
    if (!arguments)
        return RUN_FATAL;
    size_t count = 0;
    arguments[count++] = &block;
    EACH_ARGUMENT (each, x) {
        arguments[count++] = each[SUM_COUNT].integer ? sums : each[BUFFER].reals;
        sums += each[SUM_COUNT].integer;
    }
    return machine_call(worker, (size_t)x[FUNCTION].integer, arguments);
}

static run_status run_blocks(machine *machine, const kernel_operand *x) {
    thread_pool_work work = {call_block, x, x[BLOCK_COUNT].integer, 0};
    EACH_ARGUMENT (each, x)
        work.sum_count += each[SUM_COUNT].integer;
    double *totals;
    run_status status = thread_pool_run(machine, &work, &totals);
    if (status != RUN_OK)
        return status;
    EACH_ARGUMENT (each, x)
        for (int64_t i = 0; i < each[SUM_COUNT].integer; i++)
            each[BUFFER].reals[each[FIRST_SUM].integer + i] += *totals++;
    return RUN_OK;
}

void call_emit_blocks(ir_builder *b, size_t function, int64_t block_count,
                      const call_argument *arguments, size_t count) {
    size_t operand_count = FIXED_OPERANDS + OPERANDS_EACH * count;
    ir_node **operands = JOB_ARRAY(b->job, ir_node *, operand_count);
    operands[FUNCTION] = ir_emit(b, IR_FUNCTION, IR_INT, (ir_detail){.number = function}, NULL, 0);
    operands[BLOCK_COUNT] = ir_int(b, block_count);
    operands[ARGUMENT_COUNT] = ir_int(b, (int64_t)count);
    text signature = {0};
    text_append(b->job, &signature, "fii");
    for (size_t i = 0; i < count; i++) {
        ir_node **each = operands + FIXED_OPERANDS + OPERANDS_EACH * i;
        each[BUFFER] = arguments[i].buffer;
        each[FIRST_SUM] = ir_int(b, arguments[i].first_sum);
        each[SUM_COUNT] = ir_int(b, arguments[i].sum_count);
        const char *letters = arguments[i].buffer->type == IR_REAL ? "ba" : "BO";
        text_append(b->job, &signature, "%cii", letters[arguments[i].is_written]);
    }
    kernel_info *kernel = JOB_NEW(b->job, kernel_info);
    *kernel = (kernel_info){"each_block", text_string(&signature), .run = run_blocks};
    ir_emit(b, IR_KERNEL, IR_VOID, (ir_detail){.kernel = kernel}, operands, operand_count);
}
