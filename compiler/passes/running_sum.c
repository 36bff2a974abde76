/* The other passes add to a sum in any order, which target() would see. So a sum that the function
 * reads becomes an ordinary variable, added to the real sum at the end. */
#include "compiler/passes/pass.h"

typedef struct {
    ir_copier c;
    LIST(const ir_node *) read_sums;
} running_sum_finder;

static void find_read(void *context, ir_node *node) {
    running_sum_finder *f = context;
    if (node->op != IR_LOAD || !ir_is_sum(f->c.old, node->operands[0]))
        return;
    const ir_node *sum = node->operands[0];
    if (f->c.copies[sum->id])
        return;
    f->c.copies[sum->id] = ir_alloc(&f->c.b, IR_REAL, ir_int(&f->c.b, 1), IR_FILL_ZERO, "target");
    LIST_PUSH(f->c.b.job, f->read_sums, sum);
}

const ir_function *pass_running_sum(optimiser *o, const ir_function *function) {
    running_sum_finder f = {.c = ir_copier_new(o->job, function, NULL)};
    ir_builder *b = &f.c.b;
    ir_walk(function->body, find_read, &f);
    if (f.read_sums.count == 0)
        return function;
    ir_copy_block(&f.c, function->body);
    for (size_t i = 0; i < f.read_sums.count; i++) {
        const ir_node *sum = f.read_sums.items[i];
        ir_accumulate(b, ir_argument_buffer(b, sum->detail.number), ir_int(b, 0),
                      ir_load(b, f.c.copies[sum->id], ir_int(b, 0)));
    }
    return ir_end_function(b);
}
