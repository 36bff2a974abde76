/* Translates IR to register bytecode, in one walk that counts uses and one that emits. */
#include "compiler/backend/evaluator/bytecode.h"

#include "base/blas.h"
#include "compiler/ir/cost.h"

#include <assert.h>
#include <string.h>

enum { LARGEST_REGISTER_BUFFER = 64, PLACE_ALIGNMENT = 8 };

typedef struct {
    uint32_t number; /* Of its register, plus one; zero until it has one. */
    uint32_t uses;
    bool needs_address; /* For a buffer, which otherwise lives in registers. */
} prepared_node;

typedef struct {
    job *job;
    const ir_function *function;
    evaluator_routine *routine;
    prepared_node *states;
    uint32_t *step_numbers; /* For loops in lanes. */
    uint32_t zero;
    int64_t fixed_top;
} preparer;

static bool is_in_lanes(const ir_node *node) {
    const ir_node *owner = node->block->owner;
    return owner && owner->op == IR_FOR && owner->detail.in_lanes;
}

static void count_uses(void *context, ir_node *node) {
    preparer *p = context;
    if (node->op == IR_TERM)
        return;
    if (node->need)
        p->states[node->need->id].uses++;
    bool is_scalar_access = ir_is_access(node) && !is_in_lanes(node);
    for (size_t i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        prepared_node *state = &p->states[operand->id];
        /* An access adds the two halves of its index by itself. */
        state->uses += !(is_scalar_access && i == 1 && operand->op == IR_IADD);
        if (operand->op != IR_ALLOC || node->op == IR_WHILE)
            continue;
        int64_t size = MAX(ir_buffer_size(p->function, operand), 1);
        state->needs_address |= !is_scalar_access || !ir_is_constant(node->operands[1]) ||
                                (uint64_t)node->operands[1]->low >= (uint64_t)size;
    }
}

static uint32_t new_registers(preparer *p, uint32_t count) {
    p->routine->register_count += count;
    return p->routine->register_count - count;
}

static uint32_t preset_register(preparer *p, kernel_operand value) {
    uint32_t number = new_registers(p, 1);
    LIST_PUSH(p->job, p->routine->presets, (preset){number, value});
    return number;
}

static uint32_t first_register(preparer *p, const ir_node *node) {
    kernel_operand value = {0};
    switch (node->op) {
    case IR_ARGUMENT: return (uint32_t)node->detail.number;
    case IR_CONSTANT: value.integer = node->detail.constant.integer; break;
    case IR_DATA: value.integers = (int64_t *)node->detail.data->values; break;
    case IR_FUNCTION: value.integer = (int64_t)node->detail.number; break;
    case IR_NONE: value.reals = NULL; break;
    default: return new_registers(p, 1);
    }
    return preset_register(p, value);
}

static uint32_t register_of(preparer *p, const ir_node *node) {
    prepared_node *state = &p->states[node->id];
    if (!state->number)
        state->number = first_register(p, node) + 1;
    return state->number - 1;
}

static uint32_t here(const preparer *p) {
    return (uint32_t)p->routine->code.count;
}

static uint32_t emit(preparer *p, instruction next) {
    LIST_PUSH(p->job, p->routine->code, next);
    return here(p) - 1;
}

static void land_here(preparer *p, uint32_t jump) {
    p->routine->code.items[jump].target = here(p);
}

static uint32_t add_site(preparer *p, const ir_node *node) {
    uint32_t *registers = JOB_ARRAY(p->job, uint32_t, node->operand_count);
    for (size_t i = 0; i < node->operand_count; i++)
        registers[i] = register_of(p, node->operands[i]);
    LIST_PUSH(p->job, p->routine->sites, (bytecode_site){node, registers});
    p->routine->most_site_operands = MAX(p->routine->most_site_operands, node->operand_count);
    return (uint32_t)p->routine->sites.count - 1;
}

static bool lives_in_registers(const preparer *p, const ir_node *buffer) {
    return buffer->op == IR_ALLOC && !p->states[buffer->id].needs_address &&
           (uint64_t)ir_buffer_size(p->function, buffer) <= LARGEST_REGISTER_BUFFER;
}

static uint32_t reserve_fixed(preparer *p, int64_t count) {
    int64_t first = p->fixed_top;
    p->fixed_top += (MAX(count, 1) + PLACE_ALIGNMENT - 1) & -(int64_t)PLACE_ALIGNMENT;
    p->routine->fixed_count = MAX(p->routine->fixed_count, p->fixed_top);
    return (uint32_t)first;
}

/* Returns whether the buffer came from the stack. */
static bool emit_alloc(preparer *p, const ir_node *node) {
    int64_t size = ir_buffer_size(p->function, node);
    bool is_filled = node->detail.fill != IR_FILL_NONE;
    kernel_operand value = {.integer = ir_fill_value(node).integer};
    uint32_t filler = value.integer ? preset_register(p, value) : p->zero;
    if (lives_in_registers(p, node)) {
        uint32_t count = (uint32_t)MAX(size, 1), first = new_registers(p, count);
        p->states[node->id].number = first + 1;
        for (uint32_t i = 0; is_filled && i < count; i++)
            emit(p, (instruction){CODE_MOVE, first + i, .a = filler});
        return false;
    }
    uint32_t buffer = register_of(p, node), count = register_of(p, node->operands[0]);
    bool is_fixed = machine_may_fix(size, p->fixed_top);
    emit(p, is_fixed ? (instruction){CODE_PLACE, buffer, .a = reserve_fixed(p, size)}
                     : (instruction){CODE_TAKE, buffer, .a = count});
    if (is_filled)
        emit(p, (instruction){CODE_FILL, .a = buffer, .b = count, .c = filler});
    return !is_fixed;
}

static void emit_access(preparer *p, const ir_node *node) {
    const ir_node *index = node->operands[1];
    uint32_t buffer = register_of(p, node->operands[0]);
    uint32_t value = register_of(p, node->op == IR_LOAD ? node : node->operands[2]);
    if (lives_in_registers(p, node->operands[0])) {
        uint32_t element = buffer + (uint32_t)index->low;
        emit(p, node->op == IR_LOAD    ? (instruction){CODE_MOVE, value, .a = element}
                : node->op == IR_STORE ? (instruction){CODE_MOVE, element, .a = value}
                                       : (instruction){IR_ADD, element, .a = element, .b = value});
        return;
    }
    uint32_t code = node->op == IR_LOAD    ? CODE_LOAD
                    : node->op == IR_STORE ? CODE_STORE
                                           : CODE_ACCUMULATE;
    bool is_sum = index->op == IR_IADD;
    uint32_t first = register_of(p, is_sum ? index->operands[0] : index);
    uint32_t second = is_sum ? register_of(p, index->operands[1]) : p->zero;
    emit(p, (instruction){code, value, buffer, first, second});
}

static void emit_block(preparer *p, const ir_block *block);

static uint32_t find_register(void *context, const ir_node *node) {
    preparer *p = context;
    return node ? register_of(p, node) : p->zero;
}

static void emit_lanes(preparer *p, const ir_node *node) {
    if (!p->step_numbers)
        p->step_numbers = JOB_ARRAY(p->job, uint32_t, p->function->node_count);
    const blocks_loop *loop = blocks_prepare(p->job, node, p->step_numbers, find_register, p);
    uint32_t scratch = reserve_fixed(p, blocks_scratch_count(loop));
    p->fixed_top = scratch;
    emit(p, (instruction){CODE_LANES, .a = scratch, .b = (uint32_t)p->routine->loops.count});
    LIST_PUSH(p->job, p->routine->loops, loop);
}

static void emit_round(preparer *p, const ir_node *loop) {
    emit_block(p, loop->body);
    if (ir_may_run_long(loop))
        emit(p, (instruction){CODE_POLL, .b = add_site(p, loop)});
}

static void emit_for(preparer *p, const ir_node *node) {
    uint32_t index = register_of(p, node->body->index), count = register_of(p, node->operands[0]);
    uint32_t skip = emit(p, (instruction){CODE_FOR, .a = index, .b = count});
    emit_round(p, node);
    emit(p, (instruction){CODE_NEXT, skip + 1, .a = index, .b = count});
    land_here(p, skip);
}

static void emit_while(preparer *p, const ir_node *node) {
    uint32_t start = here(p), flag = register_of(p, node->operands[0]);
    if (!lives_in_registers(p, node->operands[0])) {
        uint32_t buffer = flag;
        flag = new_registers(p, 1);
        emit(p, (instruction){CODE_LOAD, flag, buffer, p->zero, p->zero});
    }
    uint32_t leave = emit(p, (instruction){CODE_UNLESS, .a = flag});
    emit_round(p, node);
    emit(p, (instruction){.code = CODE_JUMP, .target = start});
    land_here(p, leave);
}

static void emit_if(preparer *p, const ir_node *node) {
    uint32_t skip = emit(p, (instruction){CODE_UNLESS, .a = register_of(p, node->operands[0])});
    emit_block(p, node->body);
    if (node->other->nodes.count) {
        uint32_t leave = emit(p, (instruction){.code = CODE_JUMP});
        land_here(p, skip);
        emit_block(p, node->other);
        skip = leave;
    }
    land_here(p, skip);
}

static void emit_arithmetic(preparer *p, const ir_node *node) {
    assert(ir_ops[node->op].class != IR_CLASS_OTHER);
    uint32_t operands[3] = {0};
    for (size_t i = 0; i < node->operand_count; i++)
        operands[i] = register_of(p, node->operands[i]);
    emit(p, (instruction){node->op, register_of(p, node), operands[0], operands[1], operands[2]});
}

static void emit_node(preparer *p, const ir_node *node) {
    if (node->op == IR_KERNEL)
        blas_require(p->job);
    switch (node->op) {
    case IR_TERM: break;
    case IR_FOR: (node->detail.in_lanes ? emit_lanes : emit_for)(p, node); break;
    case IR_WHILE: emit_while(p, node); break;
    case IR_IF: emit_if(p, node); break;
    case IR_LOAD:
    case IR_STORE:
    case IR_ACCUMULATE: emit_access(p, node); break;
    case IR_PUSH: emit(p, (instruction){CODE_PUSH, .a = register_of(p, node->operands[0])}); break;
    case IR_POP: emit(p, (instruction){.code = CODE_POP, .target = register_of(p, node)}); break;
    case IR_CHECK:
        emit(p, (instruction){CODE_CHECK, .a = register_of(p, node->operands[0]),
                              .b = add_site(p, node)});
        break;
    case IR_SPECIAL:
        emit(p, (instruction){CODE_SPECIAL, register_of(p, node), .b = add_site(p, node)});
        break;
    case IR_RANDOM:
    case IR_RECORD:
    case IR_PRINT:
    case IR_KERNEL:
    case IR_ADJOINT:
        emit(p, (instruction){CODE_PERFORM, register_of(p, node), .b = add_site(p, node)});
        break;
    default: emit_arithmetic(p, node);
    }
}

static void emit_block(preparer *p, const ir_block *block) {
    int64_t fixed_top = p->fixed_top;
    const ir_node *first_taken = NULL, *need = NULL;
    uint32_t skip = 0;
    IR_EACH (node, block) {
        if (node->need != need) {
            if (need)
                land_here(p, skip);
            if ((need = node->need))
                skip = emit(p, (instruction){CODE_UNLESS, .a = register_of(p, need)});
        }
        if (node->op == IR_ALLOC) {
            if (emit_alloc(p, node) && !first_taken)
                first_taken = node;
        } else if (!ir_is_pure(node) || p->states[node->id].uses) {
            emit_node(p, node);
        }
    }
    if (need)
        land_here(p, skip);
    if (first_taken)
        emit(p, (instruction){CODE_RELEASE, .a = register_of(p, first_taken)});
    p->fixed_top = fixed_top;
}

const evaluator_routine *evaluator_prepare(job *job, const ir_function *function) {
    evaluator_routine *routine = JOB_NEW(job, evaluator_routine);
    routine->register_count = routine->argument_count = (uint32_t)function->argument_count;
    preparer p = {.job = job, .function = function, .routine = routine};
    p.states = JOB_ZEROED_BLOCK(job, prepared_node, function->node_count + 1);
    p.zero = preset_register(&p, (kernel_operand){0});
    ir_walk(function->body, count_uses, &p);
    emit_block(&p, function->body);
    emit(&p, (instruction){.code = CODE_RETURN});
    job_block_free(job, p.states);
    return routine;
}
