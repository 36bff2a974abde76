/* Each process runs the whole program on its own rows. The processes' results add up to the density
 * if every value is the same in all of them, or belongs to one row, or is a sum over the rows that
 * is only scaled and added to others before it reaches the target. The row analysis shows that for
 * expressions. Within a loop over the rows, only the round's own variables and entries may change.
 */
#include "compiler/analysis/division.h"

#include "compiler/analysis/rows.h"
#include "compiler/analysis/terms.h"
#include "compiler/analysis/walk.h"

/* What a value is to a process that holds only some of the rows. */
typedef struct {
    row_form rows;
    bool is_sum;   /* Over its rows. */
    bool is_local; /* A variable that is declared in a loop over the rows. */
} share;

typedef struct {
    job *job;
    share *shares;        /* By slot. */
    bool is_in_rows;      /* Inside a loop over the rows. */
    bool is_rows_nearest; /* That loop is the innermost. */
    ast_statements row_terms;
} divider;

void division_refuse(job *job, span where, const char *reason) {
    span_fail(job, where,
              "the rows cannot be sharded: %s\nWithout --shard, the chains spread over the ranks, "
              "and each rank holds every row.",
              reason);
}

static _Noreturn void refuse_mixing(const divider *d, span where) {
    division_refuse(d->job, where, "this relates rows to each other, or to their number or order");
}

static bool is_additive(share s) {
    return s.is_sum || s.rows.counts;
}

/* The same in every process or, in a loop over the rows, a function of the present row. */
static bool is_plain(share s) {
    return !is_additive(s) && !s.rows.position && !rows_have_axis(&s.rows);
}

static bool keeps_sum(const ast_expression *e, share left, share right) {
    if (!ast_is_scalar(e->type) || e->kind != EXPRESSION_OPERATOR)
        return ast_is_scalar(e->type) && e->kind == EXPRESSION_CONVERT && is_additive(left);
    bool is_scaled = is_additive(left) && is_plain(right);
    switch (e->operation) {
    case OPERATOR_NEGATE: return is_additive(left);
    case OPERATOR_ADD:
    case OPERATOR_SUBTRACT: return is_additive(left) && is_additive(right);
    case OPERATOR_MULTIPLY: return is_scaled || (is_plain(left) && is_additive(right));
    case OPERATOR_DIVIDE: return is_scaled;
    default: return false;
    }
}

static share accept_step(const divider *d, const ast_expression *e, const row_step *step) {
    share result = {.rows = step->form};
    for (size_t i = 0; i < step->findings.count; i++) {
        row_use use = step->findings.items[i].use;
        bool is_local_fault = use == ROWS_COUNTED || use == ROWS_NUMBERED || use == ROWS_PAIRED;
        if (use == ROWS_SUMMED)
            result.is_sum = true;
        else if (is_local_fault || e->kind != EXPRESSION_CALL)
            refuse_mixing(d, use == ROWS_PAIRED
                                 ? (*walk_part(e, step->findings.items[i].part))->where
                                 : e->where);
        else
            division_refuse(d->job, e->where,
                            job_format(d->job, "'%s' takes all the rows at once", e->text));
    }
    /* No process has the entries for two rows that lie in different ones. */
    if (rows_count_axes(&result.rows, AXIS_NONE) > 1)
        refuse_mixing(d, e->where);
    return result;
}

static share share_of(const divider *d, const ast_expression *e) {
    if (!e || (e->skips_blanks && e->variable->is_summarised))
        return (share){0};
    if (e->kind == EXPRESSION_VARIABLE)
        return d->shares[e->variable->slot];
    if (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET)
        division_refuse(d->job, e->where, "no rank knows the whole target");
    row_form *parts = JOB_ARRAY(d->job, row_form, walk_part_count(e) + 1);
    share pair[2] = {0};
    bool has_sum = false;
    for (size_t i = 0; i < walk_part_count(e); i++) {
        share part = pair[i > 0] = share_of(d, *walk_part(e, i));
        parts[i] = part.rows;
        has_sum |= part.is_sum;
    }
    if (keeps_sum(e, pair[0], pair[1]))
        return (share){.is_sum = true};
    if (has_sum)
        refuse_mixing(d, e->where);
    row_step step = rows_step(d->job, e, parts);
    share result = accept_step(d, e, &step);
    if (function_is_call(e, SUFFIX_TARGET))
        division_refuse(d->job, e->where,
                        "this function uses the target; return its terms instead");
    if (function_is_call(e, SUFFIX_RNG) && (!is_plain(result) || d->is_in_rows))
        division_refuse(d->job, e->where, "random draws for each row would depend on the ranks");
    return result;
}

static void require_plain(const divider *d, const ast_expression *e) {
    if (e && !is_plain(share_of(d, e)))
        refuse_mixing(d, e->where);
}

static share share_of_layout(const divider *d, const ast_layout *layout) {
    share result = {0};
    for (size_t k = 0; walk_extent(layout, k); k++) {
        row_axis counts = share_of(d, walk_extent(layout, k)).rows.counts;
        bool is_constrained = layout->constraint && k >= layout->dimensions.count;
        if (counts && !is_constrained && is_plain(result))
            result.rows.axes[k] = counts;
        else
            require_plain(d, walk_extent(layout, k));
    }
    const ast_expression *settings[] = {layout->lower, layout->upper, layout->offset,
                                        layout->multiplier};
    for (size_t i = 0; i < COUNT_OF(settings); i++)
        require_plain(d, settings[i]);
    for (size_t i = 0; i < layout->parts.count; i++)
        if (!is_plain(share_of_layout(d, layout->parts.items[i])))
            refuse_mixing(d, layout->where);
    return result;
}

static void check_store(const divider *d, span where, share target, share value) {
    if (d->is_in_rows ? !is_plain(target) || !is_plain(value)
                      : is_additive(value) || !rows_have_same_axes(&target.rows, &value.rows))
        refuse_mixing(d, where);
}

static void check_assignment(const divider *d, const ast_statement *s) {
    share target = share_of(d, s->target);
    WALK_STORED (variable, s->target) {
        share whole = d->shares[variable->slot];
        if (is_plain(whole) && (!is_plain(target) || d->is_in_rows != whole.is_local))
            refuse_mixing(d, s->where);
    }
    check_store(d, s->where, target, share_of(d, s->value));
}

static void declare(const divider *d, const ast_variable *variable) {
    const ast_layout *layout = variable->layout;
    share value = share_of(d, variable->value), own = layout ? share_of_layout(d, layout) : value;
    bool is_bounded = layout && (layout->lower || layout->upper);
    if (!d->is_in_rows && is_additive(value) && !variable->is_reassigned && !is_bounded)
        own = value;
    else if (variable->value || d->is_in_rows)
        check_store(d, variable->where, own, value);
    if (variable->role == VARIABLE_PARAMETER && variable->type.base == TYPE_INT)
        division_refuse(d->job, variable->where, "this parameter is discrete");
    if (variable->role == VARIABLE_PARAMETER && !is_plain(own))
        division_refuse(d->job, variable->where, "this has a parameter for each row");
    if (variable->role > VARIABLE_PARAMETER && !is_plain(own))
        division_refuse(d->job, variable->where,
                        "this reads the rows and is saved with the draws; define it in the "
                        "likelihood or model block");
    own.is_local = d->is_in_rows;
    own.rows.is_one = value.rows.is_one && !variable->is_reassigned;
    d->shares[variable->slot] = own;
}

static void divide(divider *d, const ast_statement *s);

static void divide_loop(divider *d, const ast_statement *s) {
    bool was_in_rows = d->is_in_rows, was_nearest = d->is_rows_nearest;
    share first = share_of(d, s->value), last = share_of(d, s->last);
    row_axis over = was_in_rows ? AXIS_NONE : rows_of_loop(&first.rows, &last.rows);
    if (!over) {
        require_plain(d, s->value);
        require_plain(d, s->last);
    }
    if (s->variable)
        d->shares[s->variable->slot] = (share){.rows.position = over};
    d->is_rows_nearest = over;
    d->is_in_rows |= d->is_rows_nearest;
    divide(d, s->body);
    d->is_in_rows = was_in_rows;
    d->is_rows_nearest = was_nearest;
}

static void divide_term(divider *d, ast_statement *s) {
    const ast_expression *added = term_describe(d->job, s).value;
    if (d->is_in_rows)
        require_plain(d, added);
    else if (is_plain(share_of(d, added)))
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
            refuse_mixing(d, s->where);
        break;
    default:
        require_plain(d, s->value);
        WALK_INNER (inner, s)
            divide(d, inner);
    }
}

ast_statements division_find(job *job, const ast_program *program, ast_variables sharded) {
    divider d = {.job = job, .shares = JOB_ARRAY(job, share, program->slot_count + 1)};
    for (size_t i = 0; i < sharded.count; i++) {
        row_form *own = &d.shares[sharded.items[i]->slot].rows;
        *(ast_rank(sharded.items[i]->type) ? own->axes : &own->counts) = AXIS_ROWS;
    }
    for (ast_block block = BLOCK_TRANSFORMED_DATA; block < BLOCK_COUNT; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            divide(&d, program->blocks[block].items[i]);
    return d.row_terms;
}
