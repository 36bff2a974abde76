#include "compiler/shards/divider.h"

void division_refuse(job *job, span where, const char *reason) {
    span_fail(job, where,
              "the rows cannot be sharded: %s\nWithout --shard, the chains spread over the ranks, "
              "and each rank holds every row.",
              reason);
}

void divider_refuse_mixing(const divider *d, span where) {
    division_refuse(d->job, where, "this relates rows to each other, or to their number or order");
}

static share share_of_layout(divider *d, const ast_layout *layout) {
    const ast_expressions *lists[] = {&layout->dimensions, &layout->sizes};
    share result = SHARE_COMMON;
    bool can_be_rows = layout->dimensions.count || layout->base != TYPE_ROW_VECTOR;
    for (size_t k = 0; k < COUNT_OF(lists); k++) {
        for (size_t i = 0; i < lists[k]->count; i++, can_be_rows = false) {
            if (can_be_rows && share_of(d, lists[k]->items[i]) == SHARE_COUNT)
                result = SHARE_ROWS;
            else
                share_of_plain(d, lists[k]->items[i]);
        }
    }
    const ast_expression *settings[] = {layout->lower, layout->upper, layout->offset,
                                        layout->multiplier};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        share_of_plain(d, settings[i]);
    for (size_t i = 0; i < layout->parts.count; i++)
        if (share_of_layout(d, layout->parts.items[i]) != SHARE_COMMON)
            divider_refuse_mixing(d, layout->where);
    if (result == SHARE_ROWS && layout->constraint != CONSTRAINT_NONE && !layout->dimensions.count)
        divider_refuse_mixing(d, layout->where);
    return result;
}

static void check_store(divider *d, span where, share target, share value) {
    bool is_apart = d->is_in_rows
                        ? target == SHARE_ROW && (value == SHARE_ROW || value == SHARE_COMMON)
                        : target == value && !share_is_additive(target);
    if (!is_apart)
        divider_refuse_mixing(d, where);
}

/* In a loop over the rows, only the row's own variables and entries may change. */
static void check_assignment(divider *d, const ast_statement *s) {
    const ast_expression *root = s->target;
    while (root->kind == EXPRESSION_INDEX || root->kind == EXPRESSION_PART)
        root = root->operands.items[0];
    share whole = share_of(d, root), target = share_of(d, s->target);
    if (root->kind == EXPRESSION_TUPLE ? whole != SHARE_COMMON
                                       : whole == SHARE_COMMON && target != whole)
        divider_refuse_mixing(d, s->where);
    check_store(d, s->where, target, share_of(d, s->value));
}

static void declare(divider *d, const ast_variable *variable) {
    share value = variable->value ? share_of(d, variable->value) : SHARE_COMMON;
    share own = variable->layout ? share_of_layout(d, variable->layout) : value;
    if (d->is_in_rows && own == SHARE_COMMON)
        own = SHARE_ROW;
    bool is_bounded = variable->layout && (variable->layout->lower || variable->layout->upper);
    if (!d->is_in_rows && share_is_additive(value) && !variable->is_reassigned && !is_bounded)
        own = value;
    else if (variable->value)
        check_store(d, variable->where, own, value);
    if (d->is_in_rows && own != SHARE_ROW)
        divider_refuse_mixing(d, variable->where);
    if (variable->role == VARIABLE_PARAMETER && variable->type.base == TYPE_INT)
        division_refuse(d->job, variable->where, "this parameter is discrete");
    if (variable->role == VARIABLE_PARAMETER && own != SHARE_COMMON)
        division_refuse(d->job, variable->where, "this has a parameter for each row");
    if (variable->role > VARIABLE_PARAMETER && own != SHARE_COMMON)
        division_refuse(d->job, variable->where,
                        "this reads the rows and is saved with the draws; define it in the "
                        "likelihood or model block");
    d->shares[variable->slot] = own;
}

static void divide(divider *d, const ast_statement *s);

static void divide_loop(divider *d, const ast_statement *s) {
    bool was_in_rows = d->is_in_rows, was_nearest = d->is_rows_nearest;
    d->is_rows_nearest = s->kind == STATEMENT_FOR && !was_in_rows &&
                         s->value->kind == EXPRESSION_INTEGER && s->value->integer == 1 &&
                         share_of(d, s->last) == SHARE_COUNT;
    if (!d->is_rows_nearest) {
        share_of_plain(d, s->value);
        share_of_plain(d, s->last);
    }
    share inner = was_in_rows ? SHARE_ROW : SHARE_COMMON;
    if (s->kind == STATEMENT_FOR)
        d->shares[s->variable->slot] = d->is_rows_nearest ? SHARE_INDEX : inner;
    d->is_in_rows |= d->is_rows_nearest;
    divide(d, s->body);
    d->is_in_rows = was_in_rows;
    d->is_rows_nearest = was_nearest;
}

static void divide_term(divider *d, ast_statement *s) {
    const ast_expression *term = s->tilde ? s->tilde->density : s->value;
    if (d->is_in_rows)
        share_of_plain(d, term);
    else if (share_of(d, term) == SHARE_COMMON)
        return;
    if (s->kind == STATEMENT_JACOBIAN)
        division_refuse(d->job, s->where, "this part of the Jacobian reads the rows");
    LIST_PUSH(d->job, d->row_terms, s);
}

static void divide(divider *d, const ast_statement *s) {
    switch (s->kind) {
    case STATEMENT_DECLARE: declare(d, s->variable); break;
    case STATEMENT_ASSIGN: check_assignment(d, s); break;
    case STATEMENT_TILDE:
    case STATEMENT_TARGET:
    case STATEMENT_JACOBIAN: divide_term(d, (ast_statement *)s); break;
    case STATEMENT_WHILE:
    case STATEMENT_FOR: divide_loop(d, s); break;
    case STATEMENT_BREAK:
        if (d->is_rows_nearest)
            divider_refuse_mixing(d, s->where);
        break;
    default:
        share_of_plain(d, s->value);
        if (s->body)
            divide(d, s->body);
        if (s->otherwise)
            divide(d, s->otherwise);
        for (size_t i = 0; i < s->statements.count; i++)
            divide(d, s->statements.items[i]);
    }
}

ast_statements division_find(job *job, const ast_program *program, share *shares) {
    divider d = {.job = job, .shares = shares};
    for (ast_block block = BLOCK_TRANSFORMED_DATA; block < BLOCK_COUNT; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            divide(&d, program->blocks[block].items[i]);
    return d.row_terms;
}
