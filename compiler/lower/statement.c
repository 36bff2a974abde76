/* Control flow. The IR has no jumps, so what follows an early exit moves into the other side of its
 * branch where that is possible, and is otherwise skipped by a flag. */
#include "compiler/lower/lowering.h"

#include <assert.h>

typedef enum {
    FLOW_ON,
    FLOW_MAY_LEAVE,
    FLOW_LEAVES,
    FLOW_FAILS /* The machine stops, so nothing need be skipped. */
} flow;

/* The statements that are still to be lowered. */
typedef struct continuation {
    ast_statement *const *items;
    size_t count;
    const struct continuation *then;
} continuation;

static flow lower_continuation(lowering *l, continuation todo, bool is_last);

static bool is_done(continuation *todo) {
    while (todo->count == 0 && todo->then)
        *todo = *todo->then;
    return todo->count == 0;
}

static continuation put_first(lowering *l, ast_statement *const *items, size_t count,
                              continuation rest) {
    return (continuation){items, count, is_done(&rest) ? NULL : JOB_KEEP(l->job, rest)};
}

static continuation only(ast_statement *const *statement) {
    return (continuation){statement, *statement != NULL, NULL};
}

static bool always_leaves(const ast_statement *s) {
    if (!s)
        return false;
    if (s->kind == STATEMENT_IF)
        return always_leaves(s->body) && always_leaves(s->otherwise);
    if (s->kind == STATEMENT_BLOCK)
        return s->statements.count && always_leaves(s->statements.items[s->statements.count - 1]);
    return s->kind == STATEMENT_RETURN || s->kind == STATEMENT_BREAK ||
           s->kind == STATEMENT_CONTINUE;
}

/* The reject or fatal_error that is all of a statement, or NULL. */
static const ast_statement *sole_failure(const ast_statement *s) {
    while (s->kind == STATEMENT_BLOCK && s->statements.count == 1)
        s = s->statements.items[0];
    return s->kind == STATEMENT_REJECT || s->kind == STATEMENT_FATAL ? s : NULL;
}

static void skip_rest(lowering *l, region *r) {
    if (!r->left)
        r->left = branch_flag(l, r->block);
    branch_set(l, r->left, true);
}

static flow lower_exit(lowering *l, const ast_statement *s, bool is_last) {
    call_frame *f = l->frame;
    const value *result = s->value ? lower_expression(l, s->value) : NULL;
    if (s->kind == STATEMENT_RETURN && l->b.block == f->results.home) {
        f->result = result;
        return FLOW_LEAVES;
    }
    if (result)
        branch_give(l, &f->results, result);
    for (region *r = f->region; r; r = s->kind == STATEMENT_RETURN ? r->outer : NULL) {
        if (r != f->region || !is_last)
            skip_rest(l, r);
        if (r->running && s->kind != STATEMENT_CONTINUE)
            branch_set(l, r->running, false);
        r->has_return |= s->kind == STATEMENT_RETURN;
    }
    return FLOW_LEAVES;
}

static flow lower_round(lowering *l, const ast_statement *loop, ir_node *running) {
    region round = {.outer = l->frame->region, .block = l->b.block, .running = running};
    l->frame->region = &round;
    lower_continuation(l, only(&loop->body), true);
    l->frame->region = round.outer;
    return round.has_return ? FLOW_MAY_LEAVE : FLOW_ON;
}

static ir_node *begin_endless_loop(lowering *l) {
    ir_node *running = branch_flag(l, l->b.block);
    branch_set(l, running, true);
    ir_begin_while(&l->b, running);
    return running;
}

static flow end_endless_loop(lowering *l, const ast_statement *loop, ir_node *running,
                             ir_node *goes_on) {
    ir_store(&l->b, running, ir_int(&l->b, 0), ir_convert(&l->b, goes_on, IR_INT));
    ir_begin_if(&l->b, goes_on);
    flow result = lower_round(l, loop, running);
    value_end_loops(l, 2);
    return result;
}

static flow lower_while(lowering *l, const ast_statement *loop) {
    ir_node *running = begin_endless_loop(l);
    return end_endless_loop(l, loop, running, lower_scalar(l, loop->value, IR_BOOL));
}

static flow lower_for(lowering *l, const ast_statement *loop) {
    ir_builder *b = &l->b;
    ir_node *zero = ir_int(b, 0), *one = ir_int(b, 1);
    ir_node *first = lower_scalar(l, loop->value, IR_INT);
    ir_node *last = lower_scalar(l, loop->last, IR_INT);
    if (last->high < first->low)
        return FLOW_ON;
    if (!walk_can_jump(loop->body, STATEMENT_BREAK) &&
        !walk_can_jump(loop->body, STATEMENT_RETURN)) {
        message_require(l, ir_binary(b, IR_ISUB_FITS, last, first), RUN_FATAL, VALUES(first, last),
                        "integer overflow: the length of the range {}:{} does not fit in 64 bits");
        ir_node *count = ir_binary(b, IR_IADD, ir_binary(b, IR_ISUB, last, first), one);
        ir_node *index = ir_begin_for(b, count);
        function_bind(l, loop->variable, value_of(l, ir_binary(b, IR_IADD, first, index)));
        lower_round(l, loop, NULL);
        ir_end(b);
        return FLOW_ON;
    }
    ir_node *next = branch_flag(l, b->block);
    ir_store(b, next, zero, first);
    ir_node *running = begin_endless_loop(l), *current = ir_load(b, next, zero);
    ir_store(b, next, zero, ir_binary(b, IR_IADD, current, one));
    /* Clamping changes nothing in a round that runs, and tells the builder the range. */
    ir_node *clamped = ir_binary(b, IR_IMIN, ir_binary(b, IR_IMAX, current, first), last);
    function_bind(l, loop->variable, value_of(l, clamped));
    return end_endless_loop(l, loop, running, ir_binary(b, IR_ILE, current, last));
}

/* Moves the rest of the continuation into one side when the other is sure to leave. */
static flow lower_if(lowering *l, const ast_statement *s, continuation *todo, bool is_last) {
    ir_node *condition = lower_scalar(l, s->value, IR_BOOL);
    continuation sides[2] = {only(&s->body), only(&s->otherwise)};
    const ast_statement *failure = sole_failure(s->body);
    if (ir_is_constant(condition) || failure) {
        if (!ir_is_constant(condition)) {
            function_point_at(l, failure->where);
            message_statement(l, failure, condition);
        }
        continuation live = sides[!ir_is_integer(condition, true)];
        *todo = put_first(l, live.items, live.count, *todo);
        return FLOW_ON;
    }
    bool leaves[2] = {always_leaves(s->body), always_leaves(s->otherwise)};
    if (leaves[0] || leaves[1]) {
        for (int side = 0; side < 2; side++)
            if (!leaves[side])
                sides[side] = put_first(l, sides[side].items, sides[side].count, *todo);
        *todo = (continuation){0};
    }
    is_last &= is_done(todo);
    ir_begin_if(&l->b, condition);
    flow then = lower_continuation(l, sides[0], is_last);
    ir_begin_else(&l->b);
    flow otherwise = lower_continuation(l, sides[1], is_last);
    ir_end(&l->b);
    if (then == FLOW_FAILS || otherwise == FLOW_FAILS)
        return then == FLOW_FAILS ? otherwise : then;
    return then == otherwise ? then : FLOW_MAY_LEAVE;
}

static flow lower_next(lowering *l, continuation *todo, bool is_last) {
    const ast_statement *s = *todo->items++;
    todo->count--;
    function_point_at(l, s->where);
    if (!l->frame->caller)
        l->origin.statement = s;
    if (l->intercept && !l->frame->caller && l->intercept(l, s))
        return FLOW_ON;
    const refit_data *refit = l->target && !l->frame->caller ? l->unit->options.refit : NULL;
    if (refit && refit->intercept && l->purpose == PURPOSE_DENSITY &&
        refit->intercept(l, s, refit->context))
        return FLOW_ON;
    switch (s->kind) {
    case STATEMENT_DECLARE: lower_declaration(l, s->variable); return FLOW_ON;
    case STATEMENT_ASSIGN: lower_assignment(l, s); return FLOW_ON;
    case STATEMENT_TILDE:
    case STATEMENT_TARGET:
    case STATEMENT_JACOBIAN: density_add(l, s); return FLOW_ON;
    case STATEMENT_CALL: lower_expression(l, s->value); return FLOW_ON;
    case STATEMENT_RETURN:
    case STATEMENT_BREAK:
    case STATEMENT_CONTINUE: return lower_exit(l, s, is_last && is_done(todo));
    case STATEMENT_IF: return lower_if(l, s, todo, is_last);
    case STATEMENT_WHILE: return lower_while(l, s);
    case STATEMENT_FOR: return lower_for(l, s);
    case STATEMENT_BLOCK:
        *todo = put_first(l, s->statements.items, s->statements.count, *todo);
        return FLOW_ON;
    default:
        assert(s->kind != STATEMENT_FOREACH);
        message_statement(l, s, ir_bool(&l->b, true));
        return s->kind == STATEMENT_PRINT ? FLOW_ON : FLOW_FAILS;
    }
}

/* With is_last, nothing follows the continuation in its function or its round of a loop. */
static flow lower_continuation(lowering *l, continuation todo, bool is_last) {
    span before = l->b.where;
    function_descend(l);
    flow result = FLOW_ON;
    while (result == FLOW_ON && !is_done(&todo))
        result = lower_next(l, &todo, is_last);
    if (result == FLOW_MAY_LEAVE && !is_done(&todo)) {
        ir_begin_if(&l->b, ir_unary(&l->b, IR_NOT, branch_is_set(l, l->frame->region->left)));
        if (lower_continuation(l, todo, is_last) >= FLOW_LEAVES)
            result = FLOW_LEAVES;
        ir_end(&l->b);
    }
    function_ascend(l);
    l->b.where = before;
    return result;
}

void lower_statement(lowering *l, ast_statement *statement) {
    lower_continuation(l, only(&statement), true);
}

void lower_body(lowering *l, ast_statement *body) {
    region whole = {.block = l->b.block};
    l->frame->region = &whole;
    lower_statement(l, body);
    l->frame->region = NULL;
}
