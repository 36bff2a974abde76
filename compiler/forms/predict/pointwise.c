/* The log density, by row and by statement. */
#include "compiler/forms/predict/pointwise.h"

#include "compiler/forms/predict/guarding.h"
#include "compiler/forms/predict/latent.h"
#include "compiler/forms/predict/pieces.h"
#include "compiler/forms/predict/predict.h"
#include "compiler/forms/predict/query.h"

enum { UNITS, BLANKS };

/* Where a term goes. */
typedef struct {
    size_t first;                 /* The column of its table's first row. */
    const ast_variable *position; /* For a term with no subject, any loop variable for its row. */
    bool is_prior;                /* It belongs to no row, and all of it goes to that column. */
} term_destination;

typedef struct {
    query query;
    slice slice;
    LIST(term_destination) destinations; /* For each root. */
    ir_node *numbers;                    /* Known contents: 0, 1, 2 and so on. */
    bool only_counts;
    ir_node *prior; /* The column after the units, if the priors are wanted. */
    const term *current;
    lowered_filter rows;
} adder;

static _Noreturn void refuse(job *job, const term *term, const char *reason) {
    span_fail(job, term->statement->where,
              "the likelihood cannot be split by row: %s\nWrite it with one ~ for each row, or "
              "give each row's log likelihood as log_lik in generated quantities.",
              reason);
}

static size_t first_column(const adder *a) {
    return a->destinations.items[a->current - a->slice.roots.items].first;
}

/* Returns the row's column. Its value is worked out between this and add_to_row. */
static ir_node *begin_row(const adder *a, ir_node *row) {
    lowering *l = a->query.l;
    ir_node *unit = ir_binary(&l->b, IR_IADD, row, ir_int(&l->b, (int64_t)first_column(a)));
    return row_filter_begin(l, &a->rows, unit);
}

static void add_to_row(const adder *a, ir_node *column, ir_node *value) {
    lowering *l = a->query.l;
    row_filter_end(l, &a->rows, a->query.values, column,
                   a->only_counts ? ir_real(&l->b, 1) : value);
}

static ir_node *row_of(lowering *l, const adder *a, const value *units) {
    bool is_view = units->kind == VALUE_VIEW && units->buffer == a->numbers;
    for (int d = 0; d < units->rank; d++)
        if (!is_view || !ir_is_integer(units->strides[d], 0))
            refuse(l->job, a->current, "this distribution takes several rows at once");
    return is_view ? units->offset : value_scalar(l, value_read(l, units), IR_INT);
}

static void add_piece(lowering *l, density_piece *p, void *context) {
    const adder *a = context;
    ir_node *row = p->companions[UNITS] ? row_of(l, a, p->companions[UNITS]) : p->index;
    const value *blank = p->companions[BLANKS];
    if (blank)
        ir_begin_if(&l->b, ir_unary(&l->b, IR_NOT, value_scalar(l, value_read(l, blank), IR_BOOL)));
    ir_node *column = begin_row(a, row);
    if (a->rows.filter && a->rows.filter->marks && p->call == a->current->call)
        density_mark_element(l, a->rows.filter->marks, p->arguments, p->count);
    add_to_row(a, column, a->only_counts ? NULL : piece_density(l, p));
    value_end_loops(l, blank != NULL);
    if (blank && a->prior && model_info_global(a->query.info, a->current->subject)->imputed) {
        ir_begin_if(&l->b, value_scalar(l, value_read(l, blank), IR_BOOL));
        ir_accumulate(&l->b, a->query.values, a->prior, piece_density(l, p));
        ir_end(&l->b);
    }
}

static void add_by_subject(lowering *l, adder *a, const term *term) {
    value *units =
        value_view(l, model_info_shape(a->query.info, term->subject), a->numbers, ir_int(&l->b, 0));
    for (int d = 0; d < units->rank; d++)
        units->strides[d] = ir_int(&l->b, d == 0);
    const ast_expression *outcome = term->call->operands.items[0];
    const value *blanks = model_info_global(a->query.info, term->subject)->blanks;
    density_piece whole = {.call = term->call, .count = term->call->operands.count};
    whole.companions[UNITS] = density_locate(l, outcome, units);
    whole.companions[BLANKS] = blanks ? density_locate(l, outcome, blanks) : NULL;
    bool is_density = a->rows.filter && a->rows.filter->is_total;
    if ((a->prior && !is_density) || !row_filter_is_joint(l->job, term)) {
        pieces_visit(l, whole, NULL, add_piece, a);
        return;
    }
    row_filter_add_joint(l, &a->rows, term, a->query.values, whole.companions[UNITS],
                         first_column(a), whole.companions[BLANKS], a->only_counts);
}

/* Lowers the statement as usual, and returns all that it adds. */
static ir_node *sum_of(lowering *l, const ast_statement *statement) {
    bool (*intercept)(lowering *, const ast_statement *) = l->intercept;
    ir_node *sum = l->target = ir_alloc(&l->b, IR_REAL, ir_int(&l->b, 1), IR_FILL_ZERO, NULL);
    l->intercept = NULL;
    lower_statement(l, (ast_statement *)statement);
    l->intercept = intercept;
    l->target = NULL;
    return ir_load(&l->b, sum, ir_int(&l->b, 0));
}

static void add_along_rows(lowering *l, adder *a, const ast_expression *e) {
    if (ast_is_scalar(e->type) && !function_fact(e, FACT_TOTALS)) {
        pieces_visit(l, (density_piece){.call = e, .count = e->operands.count}, NULL, add_piece, a);
        return;
    }
    const value *v = lower_expression(l, ast_is_scalar(e->type) ? e->operands.items[0] : e);
    ir_node *at[SHAPE_MAX_RANK] = {0};
    value_begin_loops(l, v, v->rank, at);
    ir_node *column = begin_row(a, at[0]);
    add_to_row(a, column, ir_convert(&l->b, value_element(l, v, at), IR_REAL));
    value_end_loops(l, v->rank);
}

static void add_at_position(lowering *l, const adder *a, const ast_variable *position) {
    ir_node *number = function_look_up(l, position)->scalar;
    ir_node *column = begin_row(a, ir_binary(&l->b, IR_ISUB, number, ir_int(&l->b, 1)));
    add_to_row(a, column, sum_of(l, a->current->statement));
}

static bool add_term(lowering *l, const ast_statement *statement) {
    adder *a = l->context;
    const term *term = a->current = slice_find_root(&a->slice, statement);
    if (!term)
        return false;
    term_destination to = a->destinations.items[term - a->slice.roots.items];
    const ast_variable *position = to.position;
    if (to.is_prior)
        ir_accumulate(&l->b, a->query.values, a->prior, sum_of(l, statement));
    else if (term->subject)
        add_by_subject(l, a, term);
    else if (position)
        add_at_position(l, a, position);
    else
        add_along_rows(l, a, term->call ? term->call : statement->value);
    return true;
}

static void note_tail(void *found, const ast_expression *e) {
    *(bool *)found |= function_is_call(e, SUFFIX_TAIL);
}

/* A term with no subject belongs to a row if it would make sense for that row alone, and is about
 * its outcome. */
static bool follows_rows(const outcome_tables *all, const row_table *rows,
                         const clone_term *candidate) {
    const model_info *info = all->info;
    slice reads = model_info_slice(info);
    LIST_PUSH(info->job, reads.roots, candidate->clone);
    slice_cut(&reads, rows->clones.body);
    slice_cut(&reads, rows->clones.preparation);
    bool is_about_outcome = false;
    walk_all(candidate->original->statement, note_tail, &is_about_outcome);
    for (size_t i = 0; i < info->outcomes.count; i++)
        is_about_outcome |= reads.needs[info->first_clone + info->outcomes.items[i]->slot];
    return !reads.poison && is_about_outcome &&
           (candidate->position || candidate->axis == AXIS_ROWS);
}

static term_destination find_destination(const outcome_tables *all, const term *term) {
    size_t outcome = outcome_tables_find_outcome(all->info, term->subject);
    if (outcome != SIZE_MAX)
        return (term_destination){.first = all->outcomes.items[outcome].first_unit};
    for (size_t t = 0; !term->subject && t < all->tables.count; t++) {
        const row_table *rows = &all->tables.items[t];
        for (size_t i = 0; i < rows->clones.terms.count; i++) {
            const clone_term *candidate = &rows->clones.terms.items[i];
            if (candidate->original == term && follows_rows(all, rows, candidate))
                return (term_destination){.first = rows->first_unit,
                                          .position = candidate->position};
        }
    }
    refuse(all->info->job, term, "this depends on the data, but belongs to no one row");
}

static void want(adder *a, const term *term, term_destination to) {
    job *job = a->query.l->job;
    LIST_PUSH(job, a->slice.roots, *term);
    LIST_PUSH(job, a->destinations, to);
}

/* Wants an outcome that is not scored in the second set of columns. */
static void want_unscored(adder *a, const outcome_tables *all, const term *term) {
    term_destination to = find_destination(all, term);
    to.first += all->unit_count;
    want(a, term, to);
}

static void number_units(adder *a, size_t count) {
    lowering *l = a->query.l;
    int64_t *numbers = JOB_BLOCK(l->job, int64_t, count + 1);
    for (size_t i = 0; i <= count; i++)
        numbers[i] = (int64_t)i;
    a->numbers = ir_data_buffer(&l->b, ir_data_new(l->job, IR_INT, numbers, count + 1, NULL));
}

/* After the units comes, for each again, the log prior of its latent values. */
static const draw_function *by_unit(const outcome_tables *all, const latent_list *latents,
                                    const row_filter *filter, bool only_counts, size_t call_count) {
    const model_info *info = all->info;
    if (info->switched_off.source)
        span_fail(info->job, info->switched_off,
                  "the data switch the likelihood off, so the fit has observed nothing");
    size_t width = filter ? filter->width : all->unit_count;
    adder a = {.query = query_begin(info, width * (1 + (latents->count > 0)), call_count),
               .slice = model_info_slice(info),
               .only_counts = only_counts};
    a.rows = row_filter_lower(a.query.l, filter, all->unit_count);
    a.query.skips_rows = filter != NULL;
    for (const term *each = info->terms.items; each < info->terms.items + info->terms.count;
         each++) {
        if (each->is_likelihood && row_filter_scores(all, each))
            want(&a, each, find_destination(all, each));
        else if (each->is_likelihood && latents->count && !(filter && filter->blanks_others))
            want_unscored(&a, all, each);
        for (size_t i = 0; i < latents->count; i++)
            if (each->subject == latents->items[i].variable)
                want(&a, each,
                     (term_destination){.first = all->unit_count + latents->items[i].first_unit});
    }
    if (a.slice.roots.count == 0)
        job_fail(info->job, "%s: error: the model observes no data, so it has no likelihood",
                 info->unit->options.program->source->path);
    number_units(&a, all->unit_count);
    slice_cut(&a.slice, info->body);
    query_fill(&a.query, 0);
    query_lower(&a.query, &a.slice, add_term, &a);
    return query_finish(&a.query);
}

const ir_function *pointwise_with_prior(const outcome_tables *all, const row_filter *filter) {
    const model_info *info = all->info;
    size_t width = filter ? filter->width : all->unit_count;
    adder a = {.query = query_begin(info, width + 1, 1), .slice = model_info_slice(info)};
    lowering *l = a.query.l;
    a.prior = ir_int(&l->b, (int64_t)width);
    a.rows = row_filter_lower(l, filter, all->unit_count);
    for (const term *each = info->terms.items; each < info->terms.items + info->terms.count;
         each++) {
        if (each->is_likelihood && row_filter_scores(all, each))
            want(&a, each, find_destination(all, each));
        else if (each->is_likelihood && filter && filter->blanks_others)
            want_unscored(&a, all, each);
        else
            want(&a, each, (term_destination){.is_prior = true});
    }
    number_units(&a, all->unit_count);
    slice_want_guards(&a.slice, info->guards);
    slice_cut(&a.slice, info->body);
    query_lower(&a.query, &a.slice, add_term, &a);
    guarding_check_constraints(l, info->guards);
    function_end(l, false);
    return l->assembly->program.entries.items->function;
}

void pointwise_add_to_target(lowering *l, const outcome_tables *all, const term *term,
                             row_filter filter) {
    adder a = {.query = {.info = all->info, .l = l, .values = l->target},
               .slice = model_info_slice(all->info),
               .prior = filter.takes_given ? ir_int(&l->b, 0) : NULL};
    term_destination to = find_destination(all, term);
    if (filter.takes_given && !to.position)
        filter.marks = density_list_term(l, term);
    a.rows = row_filter_lower(l, &filter, all->unit_count);
    want(&a, term, to);
    number_units(&a, all->unit_count);
    l->context = &a;
    add_term(l, term->statement);
    l->context = NULL;
    l->target = a.query.values;
}

/* Summing out leaves a count of terms zero only if it is so for every choice. */
static const draw_function *summed_by_unit(const outcome_tables *all, const latent_list *latents,
                                           const row_filter *filter, bool only_counts,
                                           size_t call_count) {
    const draw_function *conditional =
        by_unit(all, latents, filter, only_counts, call_count * latents_choices(latents));
    return latents->count ? latents_sum_out(all->info, latents, conditional) : conditional;
}

const draw_function *pointwise_filtered(const outcome_tables *all, const row_filter *filter,
                                        bool sums_latents, size_t call_count) {
    latent_list latents = sums_latents ? latents_find(all) : (latent_list){0};
    return summed_by_unit(all, &latents, filter, false, call_count);
}

pointwise_functions predict_pointwise(const outcome_tables *all, size_t call_count) {
    latent_list latents = latents_find(all);
    pointwise_functions made = {.term_counts = summed_by_unit(all, &latents, NULL, true, 1)};
    made.log_likelihood = summed_by_unit(all, &latents, NULL, false, call_count);
    return made;
}

static bool add_part(lowering *l, const ast_statement *statement) {
    const adder *a = l->context;
    const term *term = slice_find_root(&a->slice, statement);
    if (term)
        ir_accumulate(&l->b, a->query.values, ir_int(&l->b, term - a->slice.roots.items),
                      sum_of(l, statement));
    return term != NULL;
}

static bool reads_other_parameters(const model_info *info, const term *term) {
    model_info_reads_of(info, term);
    ast_variables read = slice_index_needed(info->index);
    size_t count = 0;
    for (size_t i = 0; i < read.count; i++)
        count += read.items[i]->role == VARIABLE_PARAMETER;
    return count > 1;
}

/* An ordered prior has a second term, for its constant, at the place of the first. */
static const char *name_of_subject(const model_info *info, const term *part) {
    const term *before = part - (part > info->terms.items);
    span own = part->statement->where, earlier = before->statement->where;
    bool is_second = !part->subject && own.source == earlier.source && own.begin == earlier.begin;
    const ast_variable *subject = is_second ? before->subject : part->subject;
    return subject ? subject->name : NULL;
}

const draw_function *predict_parts(const outcome_tables *all, density_parts *parts,
                                   bool with_likelihood, size_t call_count) {
    const model_info *info = all->info;
    adder a = {.slice = model_info_slice(info)};
    for (const term *each = info->terms.items; each < info->terms.items + info->terms.count;
         each++) {
        if (each->is_likelihood && (!with_likelihood || info->switched_off.source))
            continue;
        LIST_PUSH(info->job, a.slice.roots, *each);
        LIST_PUSH(info->job, parts->parts,
                  ((density_part){each->statement->where, name_of_subject(info, each),
                                  each->is_likelihood,
                                  !each->is_likelihood && !reads_other_parameters(info, each)}));
    }
    a.query = query_begin(info, a.slice.roots.count, call_count);
    slice_cut(&a.slice, info->body);
    query_fill(&a.query, 0);
    query_lower(&a.query, &a.slice, add_part, &a);
    return query_finish(&a.query);
}
