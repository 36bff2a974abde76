/* Indexing and slicing, by numbers, labels and factors. */
#include "compiler/check/checker.h"

static const ast_variable *labels_of(const ast_expression *value, size_t dimension) {
    return value->labels ? value->labels->of[dimension] : NULL;
}

static const char *subject(checker *checker, const ast_expression *base) {
    return base->kind == EXPRESSION_VARIABLE ? job_format(checker->job, "'%s'", base->text)
                                             : "this";
}

static void require_enough_dimensions(checker *checker, span where, const ast_expression *base,
                                      size_t count) {
    int rank = ast_rank(base->type);
    if (rank == 0 && base->type.base == TYPE_TUPLE)
        check_fail(checker, where, "the parts of a tuple are written as in x.1");
    if (rank == 0)
        check_fail(checker, where, "%s is a single %s, so it takes no index",
                   subject(checker, base), check_type_name(checker->job, base->type));
    if (count > (size_t)rank)
        check_fail(checker, where, "%s is %s, so it takes at most %d %s, not %zu",
                   subject(checker, base), type_phrase(checker, base->type), rank,
                   rank == 1 ? "index" : "indices", count);
}

static ast_expression *check_position(checker *checker, ast_expression *position,
                                      const ast_expression *base, size_t dimension) {
    const ast_variable *labelled = labels_of(base, dimension);
    if (position->kind == EXPRESSION_STRING && checker->frame->is_extended) {
        if (!labelled)
            check_fail(checker, position->where,
                       "%s has no labels here, so its index must be a number",
                       subject(checker, base));
        return factor_label(checker, position, labelled);
    }
    position = expression_check(checker, position);
    const ast_variable *factor = position->type.factor;
    if (factor && labelled && factor != labelled)
        check_fail(checker, position->where, "%s has one entry for each %s '%s', not of '%s'",
                   subject(checker, base),
                   labelled->column == COLUMN_FACTOR ? "level of" : "column of",
                   factor_title(labelled), factor_title(factor));
    return position;
}

static void check_index(checker *checker, ast_index *index, const ast_expression *base,
                        size_t dimension) {
    if (index->first)
        index->first = check_position(checker, index->first, base, dimension);
    if (index->last)
        index->last = expression_check_int(
            checker, check_position(checker, index->last, base, dimension), "the end of a range");
    if (!index->first)
        return;
    if (index->kind == INDEX_SINGLE && type_equal(index->first->type, ARRAY_TYPE(TYPE_INT, 1))) {
        index->kind = INDEX_MANY;
        return;
    }
    const ast_variable *column = walk_root(index->first);
    if (column && column->column == COLUMN_NUMBER && column->type.base == TYPE_VECTOR)
        check_fail(checker, index->first->where,
                   "an index must be an int, but '%s' is a real column\nFor groups, declare it as: "
                   "factor %s;",
                   column->name, column->name);
    index->first = expression_check_int(checker, index->first, "an index");
    if (checker->frame->is_extended && index->first->kind == EXPRESSION_INTEGER &&
        index->first->integer < 1)
        check_fail(checker, index->first->where,
                   "indices start at 1\nThe last element of x is x[size(x)].");
}

static ast_type indexed_type(ast_type type, const bool *is_dropped) {
    if (ast_is_complex(type.base))
        return type_as_complex(indexed_type(type_as_real(type), is_dropped));
    const bool *inner = is_dropped + type.depth;
    if (type.base == TYPE_MATRIX && inner[0])
        type.base = inner[1] ? TYPE_REAL : TYPE_ROW_VECTOR;
    else if (type.base == TYPE_MATRIX && inner[1])
        type.base = TYPE_VECTOR;
    else if (ast_rank(type) == type.depth + 1 && inner[0])
        type.base = TYPE_REAL;
    for (const bool *dropped = is_dropped; dropped < inner; dropped++)
        type.depth -= *dropped;
    return type;
}

ast_expression *index_apply(checker *checker, span where, ast_expression *base,
                            ast_indices indices) {
    ast_expression *node =
        node_new(checker, EXPRESSION_INDEX, where, base->type, LIST_OF(checker, base));
    node->indices = indices;
    bool is_dropped[SHAPE_MAX_RANK] = {0}, has_labels = false;
    ast_labels labels = {0};
    for (size_t d = 0, kept = 0; d < (size_t)ast_rank(base->type); d++) {
        ast_index index =
            d < indices.count ? indices.items[d] : (ast_index){INDEX_RANGE, NULL, NULL};
        bool is_whole = index.kind == INDEX_RANGE && !index.first && !index.last;
        is_dropped[d] = index.kind == INDEX_SINGLE || index.kind == INDEX_PAIRED;
        node->is_data &=
            (!index.first || index.first->is_data) && (!index.last || index.last->is_data);
        if (is_dropped[d])
            continue;
        const ast_variable *labelled = is_whole ? labels_of(base, d) : NULL;
        if (index.kind == INDEX_MANY)
            labelled = labels_of(index.first, 0);
        has_labels |= labelled != NULL;
        labels.of[kept++] = labelled;
    }
    if (has_labels)
        node->labels = JOB_KEEP(checker->job, labels);
    node->type = indexed_type(base->type, is_dropped);
    return node;
}

ast_expression *index_one(checker *checker, ast_expression *base, ast_index index) {
    ast_indices indices = {0};
    LIST_PUSH(checker->job, indices, index);
    return index_apply(checker, base->where, base, indices);
}

ast_expression *index_check(checker *checker, ast_expression *node) {
    ast_expression *base = expression_check(checker, node->operands.items[0]);
    require_enough_dimensions(checker, node->where, base, node->indices.count);
    bool follows_factor = false;
    for (size_t d = 0; d < node->indices.count; d++) {
        ast_index *index = &node->indices.items[d];
        check_index(checker, index, base, d);
        if (index->kind != INDEX_MANY)
            continue;
        if (follows_factor && index->first->type.factor)
            index->kind = INDEX_PAIRED;
        follows_factor = index->first->type.factor != NULL;
    }
    return index_apply(checker, node->where, base, node->indices);
}
