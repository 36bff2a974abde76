/* A table that is sorted by series has each series in one block of rows, and its model may find a
 * row's past in the row before. Further rows come after the last block, so one that belongs to an
 * earlier series would start it afresh, or take another series' past for its own. */
#include "compiler/forms/forecast/forecast.h"

enum { DEEPEST_CALL = 6 };

typedef struct {
    const ast_variable *column;
    int depth;
    span comparison; /* Of two of its rows, as in shop[i] == shop[i - 1]. */
    bool has_lag;    /* Some index is a difference. */
} neighbour_search;

static bool is_difference(const ast_expression *e, const void *unused) {
    (void)unused;
    return e->kind == EXPRESSION_OPERATOR && e->operation == OPERATOR_SUBTRACT;
}

static const ast_variable *indexed(const ast_expression *e) {
    return walk_unconverted(e)->kind == EXPRESSION_INDEX ? walk_root(e) : NULL;
}

static bool is_column(const ast_expression *e, const void *column) {
    return e->kind == EXPRESSION_VARIABLE && e->variable == column;
}

static void note_neighbours(void *context, const ast_expression *e) {
    neighbour_search *search = context;
    for (size_t i = e->operands.count; i < walk_part_count(e); i++)
        search->has_lag |= walk_find(*walk_part(e, i), is_difference, NULL) != NULL;
    if (e->kind == EXPRESSION_OPERATOR &&
        (e->operation == OPERATOR_EQUAL || e->operation == OPERATOR_NOT_EQUAL) &&
        indexed(e->operands.items[0]) == search->column &&
        indexed(e->operands.items[1]) == search->column)
        search->comparison = e->where;
    if (e->kind != EXPRESSION_CALL || !function_is_users(e->function) ||
        search->depth == DEEPEST_CALL)
        return;
    for (size_t i = 0; i < e->operands.count; i++) {
        if (!walk_find(e->operands.items[i], is_column, search->column))
            continue;
        neighbour_search inner = {e->function->parameters.items[i], .depth = search->depth + 1};
        walk_all(e->function->body, note_neighbours, &inner);
        search->comparison = inner.comparison.source ? inner.comparison : search->comparison;
        search->has_lag |= inner.has_lag;
    }
}

/* The first new row that goes back to an earlier block. It is SIZE_MAX if none does, or if the
 * fitted codes are not in blocks. */
static size_t find_return(job *job, const data_value *fitted, const data_value *added) {
    size_t before = fitted->shape.extents[0], count = before + added->shape.extents[0], blocks = 0;
    label_dictionary seen = {0};
    int64_t last = 0;
    for (size_t i = 0; i < count; i++) {
        int64_t code = i < before ? fitted->integers[i] : added->integers[i - before];
        if (i > 0 && code == last)
            continue;
        last = code;
        if (labels_add(job, &seen, job_format(job, "%lld", (long long)code)) < (int64_t)blocks)
            return i >= before ? i - before : SIZE_MAX;
        if (2 * ++blocks > count)
            break;
    }
    return SIZE_MAX;
}

static void screen_column(const forecast *s, const ast_variable *column, size_t row) {
    const ast_program *program = s->info->unit->options.program;
    neighbour_search search = {.column = column};
    for (ast_block block = BLOCK_TRANSFORMED_DATA; block < BLOCK_GENERATED_QUANTITIES; block++)
        for (size_t i = 0; i < program->blocks[block].count; i++)
            walk_all(program->blocks[block].items[i], note_neighbours, &search);
    if (search.comparison.source)
        forecast_refuse(s, search.comparison,
                        "this takes the rows of each '%s' to lie together, but new row %zu "
                        "follows those of another\nPut the rows in their places among the fitted "
                        "ones, with blank outcomes, fit again, and predict with no data.",
                        column->name, row + 1);
    if (search.has_lag && column->type.factor)
        job_warn(s->info->job,
                 "warning: the fitted rows are sorted by '%s', but new row %zu follows those of "
                 "another level, and a lag by position reads those",
                 column->name, row + 1);
}

void forecast_screen_panels(const forecast *s) {
    const ast_variables *data = &s->info->unit->declared[BLOCK_DATA];
    for (size_t i = 0; i < data->count; i++) {
        const ast_variable *column = data->items[i];
        const data_value *added = s->added.values[column->slot];
        if (!added || added->absence || !added->is_integer || added->shape.rank != 1 ||
            !s->needs[s->info->first_clone + column->slot] ||
            clones_axis(&s->clones, column, 0) != AXIS_ROWS)
            continue;
        size_t row = find_return(s->info->job, model_info_global(s->info, column)->data, added);
        if (row != SIZE_MAX)
            screen_column(s, column, row);
    }
}
