/* The share of an expression. */
#include "compiler/lower/lowering.h"
#include "compiler/shards/divider.h"

#include <string.h>

share share_of_plain(divider *d, const ast_expression *e) {
    share s = e ? share_of(d, e) : SHARE_COMMON;
    if (s != SHARE_COMMON && s != SHARE_ROW)
        divider_refuse_mixing(d, e->where);
    return s;
}

static const share *operand_shares(divider *d, const ast_expression *e, bool *has_rows) {
    share *shares = JOB_ARRAY(d->job, share, e->operands.count + 2);
    for (size_t i = 0; i < e->operands.count; i++)
        *has_rows |= (shares[i] = share_of(d, e->operands.items[i])) == SHARE_ROWS;
    return shares;
}

static share join(divider *d, const ast_expression *e, const share *shares) {
    share joined = SHARE_COMMON;
    for (size_t i = 0; i < e->operands.count; i++) {
        if (shares[i] == SHARE_ROWS && e->kind == EXPRESSION_CALL)
            division_refuse(d->job, e->where,
                            job_format(d->job, "'%s' takes all the rows at once", e->text));
        if (shares[i] != SHARE_COMMON && shares[i] != SHARE_ROW)
            divider_refuse_mixing(d, e->where);
        joined = MAX(joined, shares[i]);
    }
    return joined;
}

/* An operand that is taken element by element has the rows, and any other is common. */
static void require_aligned(divider *d, const ast_expression *e, const share *shares) {
    for (size_t i = 0; i < e->operands.count; i++) {
        const ast_expression *operand = e->operands.items[i];
        bool is_mapped = e->is_mapped ? e->is_mapped[i] : !ast_is_scalar(operand->type);
        if (shares[i] != (is_mapped ? SHARE_ROWS : SHARE_COMMON))
            divider_refuse_mixing(d, operand->where);
    }
}

static bool keeps_sum(const ast_expression *e, share left, share right) {
    if (e->kind != EXPRESSION_OPERATOR || !ast_is_scalar(e->type))
        return false;
    bool is_scaled = share_is_additive(left) && right == SHARE_COMMON;
    switch (e->operation) {
    case OPERATOR_NEGATE: return share_is_additive(left);
    case OPERATOR_ADD:
    case OPERATOR_SUBTRACT: return share_is_additive(left) && share_is_additive(right);
    case OPERATOR_MULTIPLY: return is_scaled || (left == SHARE_COMMON && share_is_additive(right));
    case OPERATOR_DIVIDE: return is_scaled;
    default: return false;
    }
}

static share share_of_elements(divider *d, const ast_expression *e) {
    bool has_rows = false;
    const share *shares = operand_shares(d, e, &has_rows);
    if (!has_rows)
        return keeps_sum(e, shares[0], shares[1]) ? SHARE_SUM : join(d, e, shares);
    require_aligned(d, e, shares);
    return SHARE_ROWS;
}

static bool is_looked_up_by_rows(const ast_expression *e, const share *shares, size_t *place) {
    const ast_index *indices = e->indices.items;
    size_t count = e->indices.count, i = 0;
    while (i < count && indices[i].kind == INDEX_SINGLE && shares[i] == SHARE_COMMON)
        i++;
    if (i == count || indices[i].kind != INDEX_MANY || shares[i] != SHARE_ROWS)
        return false;
    for (i++; i < count && indices[i].kind == INDEX_PAIRED; i++)
        if (shares[i] != SHARE_ROWS)
            return false;
    *place = i;
    return true;
}

/* The rows come from the value's first dimension, or from codes that give the result's first. */
static share share_of_index(divider *d, const ast_expression *e) {
    share base = share_of(d, e->operands.items[0]), result = base;
    const ast_index *indices = e->indices.items;
    share *shares = JOB_ARRAY(d->job, share, e->indices.count);
    for (size_t i = 0; i < e->indices.count; i++) {
        if (indices[i].kind != INDEX_RANGE)
            shares[i] = share_of(d, indices[i].first);
        else if (share_of_plain(d, indices[i].first) == SHARE_ROW ||
                 share_of_plain(d, indices[i].last) == SHARE_ROW)
            shares[i] = SHARE_ROW;
    }
    size_t rest = base == SHARE_ROWS;
    bool is_whole = indices->kind == INDEX_RANGE && !indices->first && !indices->last;
    if (base == SHARE_ROWS && shares[0] == SHARE_INDEX)
        result = SHARE_ROW;
    else if (base == SHARE_ROWS && !is_whole)
        divider_refuse_mixing(d, e->where);
    else if (base == SHARE_COMMON && is_looked_up_by_rows(e, shares, &rest))
        result = SHARE_ROWS;
    for (; rest < e->indices.count; rest++) {
        if (shares[rest] == SHARE_ROW && result != SHARE_ROWS)
            result = SHARE_ROW;
        else if (shares[rest] != SHARE_COMMON)
            divider_refuse_mixing(d, e->where);
    }
    return result;
}

/* The library's functions of whole containers that keep rows apart. A pattern has a letter for each
 * operand: r has the rows, n is their count, and c is common. */
static const struct {
    const char *name, *pattern;
    int least_rank, most_rank; /* Of the first operand. */
    share result;
} ROW_FUNCTIONS[] = {
    {"multiply", "rc", 2, 2, SHARE_ROWS},
    {"col", "rc", 2, 2, SHARE_ROWS},
    {"rows_dot_product", "rr", 2, 2, SHARE_ROWS},
    {"rows_dot_self", "r", 2, 2, SHARE_ROWS},
    {"_standardize", "rc", 1, 1, SHARE_ROWS},
    {"_bspline", "rcc", 1, 1, SHARE_ROWS},
    {"to_vector", "r", 1, 1, SHARE_ROWS},
    {"to_array_1d", "r", 1, 1, SHARE_ROWS},
    {"rep_vector", "cn", 0, 0, SHARE_ROWS},
    {"rep_array", "cn", 0, SHAPE_MAX_RANK, SHARE_ROWS},
    {"sum", "r", 1, 2, SHARE_SUM},
    {"dot_self", "r", 1, 1, SHARE_SUM},
    {"dot_product", "rr", 1, 1, SHARE_SUM},
    {"bernoulli_logit_glm_lpmf", "rrcc", 1, 1, SHARE_SUM},
    {"bernoulli_logit_glm_lpmf", "rrrc", 1, 1, SHARE_SUM},
    {"poisson_log_glm_lpmf", "rrcc", 1, 1, SHARE_SUM},
    {"poisson_log_glm_lpmf", "rrrc", 1, 1, SHARE_SUM},
    {"normal_id_glm_lpdf", "rrccc", 1, 1, SHARE_SUM},
    {"normal_id_glm_lpdf", "rrrcc", 1, 1, SHARE_SUM},
    {"neg_binomial_2_log_glm_lpmf", "rrccc", 1, 1, SHARE_SUM},
    {"neg_binomial_2_log_glm_lpmf", "rrrcc", 1, 1, SHARE_SUM},
    {"binomial_logit_glm_lpmf", "rrrcc", 1, 1, SHARE_SUM},
    {"categorical_logit_glm_lpmf", "rrcc", 1, 1, SHARE_SUM},
    {"ordered_logistic_glm_lpmf", "rrcc", 1, 1, SHARE_SUM},
};

static bool matches(const char *pattern, const share *shares, size_t count) {
    static const char letters[SHARE_ROW + 1] = {
        [SHARE_COMMON] = 'c', [SHARE_COUNT] = 'n', [SHARE_ROWS] = 'r'};
    bool is_match = strlen(pattern) == count;
    for (size_t i = 0; is_match && i < count; i++)
        is_match = pattern[i] == letters[shares[i]];
    return is_match;
}

static share share_of_whole_call(divider *d, const ast_expression *e, const share *shares) {
    for (size_t i = 0; !function_is_users(e->function) && i < COUNT_OF(ROW_FUNCTIONS); i++) {
        if (strcmp(e->function->name, ROW_FUNCTIONS[i].name) != 0 ||
            !matches(ROW_FUNCTIONS[i].pattern, shares, e->operands.count))
            continue;
        int rank = ast_rank(e->operands.items[0]->type);
        if (rank >= ROW_FUNCTIONS[i].least_rank && rank <= ROW_FUNCTIONS[i].most_rank)
            return ROW_FUNCTIONS[i].result;
    }
    return join(d, e, shares);
}

static share share_of_call(divider *d, const ast_expression *e) {
    bool has_rows = false;
    const share *shares = operand_shares(d, e, &has_rows);
    share result = e->map == MAP_SUM ? SHARE_SUM : SHARE_ROWS;
    if (!has_rows || e->map == MAP_NONE || e->map == MAP_PRODUCT)
        result = share_of_whole_call(d, e, shares);
    else
        require_aligned(d, e, shares);
    if (function_ends_in(e->function, SUFFIX_TARGET))
        division_refuse(d->job, e->where,
                        "this function uses the target; return its terms instead");
    if (strstr(e->function->name, "_rng") && (result != SHARE_COMMON || d->is_in_rows))
        division_refuse(d->job, e->where, "random draws for each row would depend on the ranks");
    return result;
}

static share share_of_size(divider *d, const ast_expression *e) {
    ast_type type = e->operands.items[0]->type;
    bool is_list = ast_rank(type) == 1;
    bool lies_across = is_list && type.base == TYPE_ROW_VECTOR;
    if (e->builtin == BUILTIN_ROWS || e->builtin == BUILTIN_COLS)
        return lies_across == (e->builtin == BUILTIN_COLS) ? SHARE_COUNT : SHARE_COMMON;
    if ((e->builtin == BUILTIN_NUM_ELEMENTS && is_list) ||
        (e->builtin == BUILTIN_SIZE && (is_list || type.depth > 0)))
        return SHARE_COUNT;
    divider_refuse_mixing(d, e->where);
}

static share share_of_other(divider *d, const ast_expression *e) {
    if (e->kind == EXPRESSION_BUILTIN && e->builtin == BUILTIN_TARGET)
        division_refuse(d->job, e->where, "no rank knows the whole target");
    bool has_rows = false;
    const share *shares = operand_shares(d, e, &has_rows);
    if (e->kind == EXPRESSION_BUILTIN && shares[0] == SHARE_ROWS)
        return share_of_size(d, e);
    bool is_turned = has_rows && e->type.base == TYPE_ROW_VECTOR && e->type.depth == 0;
    return e->kind == EXPRESSION_CONVERT && !is_turned ? shares[0] : join(d, e, shares);
}

share share_of(divider *d, const ast_expression *e) {
    switch (e->kind) {
    case EXPRESSION_VARIABLE:
        return e->skips_blanks && e->variable->is_summarised ? SHARE_COMMON
                                                             : d->shares[e->variable->slot];
    case EXPRESSION_OPERATOR:
    case EXPRESSION_CHOICE: return share_of_elements(d, e);
    case EXPRESSION_INDEX: return share_of_index(d, e);
    case EXPRESSION_CALL: return share_of_call(d, e);
    default: return share_of_other(d, e);
    }
}
