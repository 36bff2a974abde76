/* Expressions for the new rows. */
#include "compiler/predict/twinner.h"

#include <string.h>

/* Library functions that keep some dimensions apart. Each operand has a letter for its type
 * (Matrix, Table of any two dimensions, Vector, Row vector, Sequence, Number, or Fitted for a
 * sample that stays the fit's) and then names its dimensions, or the one that it counts. A dot is a
 * dimension that the function mixes. */
static const struct {
    const char *name, *operands, *result;
} signatures[] = {
    {"multiply", "Mi.,V.", "i"},
    {"multiply", "R.,M.j", "j"},
    {"multiply", "Mi.,M.j", "ij"},
    {"multiply", "Vi,Rj", "ij"},
    {"to_vector", "Si", "i"},
    {"to_row_vector", "Si", "i"},
    {"to_array_1d", "Si", "i"},
    {"to_matrix", "Tij", "ij"},
    {"to_array_2d", "Tij", "ij"},
    {"rep_vector", "N,Ni", "i"},
    {"rep_row_vector", "N,Ni", "i"},
    {"rep_array", "N,Ni", "i"},
    {"rep_array", "Sj,Ni", "ij"},
    {"rep_array", "N,Ni,Nj", "ij"},
    {"rep_matrix", "N,Ni,Nj", "ij"},
    {"rep_matrix", "Vi,Nj", "ij"},
    {"rep_matrix", "Rj,Ni", "ij"},
    {"zeros_vector", "Ni", "i"},
    {"zeros_row_vector", "Ni", "i"},
    {"zeros_array", "Ni", "i"},
    {"zeros_int_array", "Ni", "i"},
    {"ones_vector", "Ni", "i"},
    {"ones_row_vector", "Ni", "i"},
    {"ones_array", "Ni", "i"},
    {"ones_int_array", "Ni", "i"},
    {"append_col", "Mi.,Mi.", "i."},
    {"append_col", "Mi.,Vi", "i."},
    {"append_col", "Vi,Mi.", "i."},
    {"append_col", "Vi,Vi", "i."},
    {"col", "Mi.,N", "i"},
    {"row", "M.j,N", "j"},
    {"rows_dot_product", "Mi.,Mi.", "i"},
    {"rows_dot_self", "Mi.", "i"},
    {"columns_dot_product", "M.j,M.j", "j"},
    {"columns_dot_self", "M.j", "j"},
    {"diag_pre_multiply", "Si,Mij", "ij"},
    {"diag_post_multiply", "Mij,Sj", "ij"},
    {"_standardize", "Si,F", "i"},
    {"_standardize", "Mi.,F", "i."},
    {"_bspline", "Si,N,F", "i."},
};

ast_expression *twin_obstacle(const twinner *t, span where, const char *reason) {
    ast_expression *made = ast_expression_new(t->study->job, EXPRESSION_STRING, where);
    made->text = reason;
    return made;
}

ast_expression *twin_coupling(const twinner *t, const ast_expression *e, const form *f) {
    if (f->obstacle)
        return f->obstacle;
    return twin_obstacle(t, f->loss.source ? f->loss : e->where,
                         "this does not treat each row, or each level, by itself");
}

size_t twin_length(const twinner *t, axis axis) {
    return axis == AXIS_ROWS ? t->request.row_count : t->request.level_counts[axis - AXIS_LEVELS];
}

axis twin_level_axis(const twinner *t, const ast_variable *factor) {
    const size_t *counts = t->request.level_counts;
    return factor && counts && counts[factor->slot] ? AXIS_LEVELS + factor->slot : AXIS_NONE;
}

ast_expression *twin_value(const twinner *t, const ast_expression *e, const form *f) {
    if (f->obstacle)
        return f->obstacle;
    if (f->position)
        return twin_obstacle(t, e->where, "this uses the position of a row, or of a level");
    return f->twin ? f->twin : (ast_expression *)e;
}

ast_expression *twin_size(const twinner *t, const ast_expression *e, const form *f) {
    if (!f->counts)
        return twin_value(t, e, f);
    ast_expression *length = ast_expression_new(t->study->job, EXPRESSION_INTEGER, e->where);
    length->type.base = TYPE_INT;
    length->integer = (int64_t)twin_length(t, f->counts);
    length->is_data = true;
    return length;
}

static ast_expression *copy_of(const twinner *t, const ast_expression *e) {
    job *job = t->study->job;
    ast_expression *copy = job_copy(job, e, 1, sizeof *e);
    copy->operands.items = job_copy(job, e->operands.items, e->operands.count, sizeof copy);
    copy->indices.items = job_copy(job, e->indices.items, e->indices.count, sizeof(ast_index));
    return copy;
}

/* Notes in a form what one of its parts brings, and returns the part's expression. */
static ast_expression *take_part(const twinner *t, form *whole, const ast_expression *e,
                                 const form *part) {
    ast_expression *taken = twin_value(t, e, part);
    whole->is_local |= part->is_local;
    if (!whole->loss.source)
        whole->loss = part->loss;
    if (taken->kind == EXPRESSION_STRING && !whole->obstacle)
        whole->obstacle = taken;
    return taken;
}

/* The same operation on the twins of its operands. */
static form rebuilt(const twinner *t, const ast_expression *e, const form *operands) {
    form made = {0};
    for (size_t i = 0; i < e->operands.count; i++) {
        ast_expression *operand = take_part(t, &made, e->operands.items[i], &operands[i]);
        if (operand != e->operands.items[i] && !made.twin)
            made.twin = copy_of(t, e);
        if (made.twin)
            made.twin->operands.items[i] = operand;
    }
    return made;
}

/* What does not follow the rows one by one has the fit's value, if the fit has one. */
static form as_fitted(const twinner *t, const ast_expression *e, form made) {
    form fitted = {.is_local = made.is_local, .loss = made.loss.source ? made.loss : e->where};
    made.loss = fitted.loss;
    fitted.obstacle = made.is_local ? twin_coupling(t, e, &made) : NULL;
    return fitted;
}

static bool any_has_axis(const form *operands, size_t count) {
    for (size_t i = 0; i < count; i++)
        if (form_has_axis(&operands[i]))
            return true;
    return false;
}

/* Makes the form follow the operands that are marked, or with no marks all its containers. The rest
 * must have no axis. */
static bool follow_elements(form *made, const ast_expression *e, const form *operands,
                            const bool *is_marked, int rank) {
    bool is_first = true;
    for (size_t i = 0; i < e->operands.count; i++) {
        bool follows = is_marked ? is_marked[i] : ast_rank(e->operands.items[i]->type) > 0;
        for (int d = 0; d < SHAPE_MAX_RANK; d++) {
            if (follows && is_first && d < rank)
                made->axes[d] = operands[i].axes[d];
            if (operands[i].axes[d] != (follows ? made->axes[d] : AXIS_NONE))
                return false;
        }
        is_first &= !follows;
    }
    return true;
}

static bool has_type(const ast_expression *e, char letter) {
    int rank = ast_rank(e->type);
    switch (letter) {
    case 'M': return rank == 2 && e->type.base == TYPE_MATRIX;
    case 'V': return rank == 1 && e->type.base == TYPE_VECTOR;
    case 'R': return rank == 1 && e->type.base == TYPE_ROW_VECTOR;
    default: return letter == 'F' || rank == (letter == 'T' ? 2 : letter == 'S');
    }
}

static bool follow_signature(const twinner *t, form *made, const ast_expression *call,
                             const form *operands, size_t number) {
    const char *pattern = signatures[number].operands;
    ast_expression *twin = copy_of(t, call);
    axis named[2] = {0};
    bool is_named[2] = {0};
    for (size_t i = 0; i < call->operands.count; i++, pattern += *pattern == ',') {
        const ast_expression *operand = call->operands.items[i];
        char type = *pattern++;
        if (!type || !has_type(operand, type) || (type == 'F' && operands[i].is_local))
            return false;
        if (type != 'F')
            twin->operands.items[i] =
                (type == 'N' && *pattern > ',' ? twin_size : twin_value)(t, operand, &operands[i]);
        for (int d = 0; *pattern > ','; d++, pattern++) {
            axis own = type == 'N' ? operands[i].counts : operands[i].axes[d];
            int letter = *pattern - 'i';
            if (*pattern == '.' ? own != AXIS_NONE : is_named[letter] && named[letter] != own)
                return false;
            if (*pattern != '.') {
                named[letter] = own;
                is_named[letter] = true;
            }
        }
    }
    if (*pattern || (!named[0] && !named[1]))
        return false;
    for (const char *result = signatures[number].result, *c = result; *c; c++)
        made->axes[c - result] = *c == '.' ? AXIS_NONE : named[*c - 'i'];
    made->twin = twin;
    return true;
}

/* standardize(x) and bspline(x, K), with the fit's x as one more operand to learn from. */
static form of_preparation(twinner *t, const ast_expression *call) {
    job *job = t->study->job;
    ast_expressions operands = {0};
    ast_type types[3];
    for (size_t i = 0; i <= call->operands.count; i++) {
        LIST_PUSH(job, operands, call->operands.items[i % call->operands.count]);
        types[i] = operands.items[i]->type;
    }
    ast_expression *longer = check_resolve_in(job, t->study->unit->options.checker,
                                              job_format(job, "_%s", call->function->name), types,
                                              operands.count, call->where);
    longer = copy_of(t, longer);
    longer->operands = operands;
    longer->text = call->text;
    return twin_expression(t, longer);
}

static bool flattens(const ast_expression *e) {
    if (e->kind == EXPRESSION_BUILTIN)
        return e->builtin == BUILTIN_FLAT;
    return strcmp(e->function->name, "to_vector") == 0 ||
           strcmp(e->function->name, "to_array_1d") == 0;
}

static form of_call(twinner *t, const ast_expression *call, const form *operands, form made) {
    const char *name = call->function->name;
    size_t count = call->operands.count;
    bool has_axis = any_has_axis(operands, count), is_users = function_is_users(call->function);
    if (function_is_call(call, SUFFIX_RNG))
        return (form){.is_local = true,
                      .loss = call->where,
                      .obstacle = twin_obstacle(t, call->where,
                                                "this random draw was made for the fitted rows")};
    if (call->map == MAP_ELEMENTS)
        return follow_elements(&made, call, operands, call->is_mapped, SHAPE_MAX_RANK)
                   ? made
                   : as_fitted(t, call, made);
    for (size_t i = 0; !is_users && i < COUNT_OF(signatures); i++)
        if (strcmp(name, signatures[i].name) == 0 && follow_signature(t, &made, call, operands, i))
            return made;
    if (!has_axis)
        return made;
    if (is_users && call->map == MAP_NONE && !made.is_local && !made.obstacle) {
        form followed = twin_call(t, call, operands);
        return followed.twin ? followed : as_fitted(t, call, made);
    }
    if (!is_users && (strcmp(name, "standardize") == 0 || strcmp(name, "bspline") == 0))
        return of_preparation(t, call);
    made.axes[0] = AXIS_FLAT;
    return !is_users && flattens(call) ? made : as_fitted(t, call, made);
}

static form of_builtin(const twinner *t, const ast_expression *e, const form *operands, form made) {
    if (!any_has_axis(operands, e->operands.count))
        return made;
    ast_type type = e->operands.items[0]->type;
    const axis *axes = operands[0].axes;
    int rank = ast_rank(type);
    if (e->builtin == BUILTIN_TRANSPOSE || flattens(e)) {
        made.axes[0] = flattens(e) && rank > 1 ? AXIS_FLAT : axes[rank - 1];
        made.axes[1] = flattens(e) || rank == 1 ? AXIS_NONE : axes[0];
        return made;
    }
    form size = made.is_local ? as_fitted(t, e, made) : (form){0};
    if (e->builtin == BUILTIN_ROWS)
        size.counts = type.base == TYPE_ROW_VECTOR ? AXIS_NONE : axes[0];
    else if (e->builtin == BUILTIN_COLS)
        size.counts = type.base == TYPE_VECTOR ? AXIS_NONE : axes[rank - 1];
    else if (e->builtin == BUILTIN_SIZE ? rank == 1 || type.depth
                                        : rank == 1 && e->builtin == BUILTIN_NUM_ELEMENTS)
        size.counts = axes[0];
    size.counts = size.counts == AXIS_FLAT ? AXIS_NONE : size.counts;
    return size;
}

static bool is_integer(const ast_expression *e, int64_t value) {
    return e->kind == EXPRESSION_INTEGER && e->integer == value;
}

/* Whether a range takes a whole axis. A reference level is left out by starting at the second. */
static bool takes_all(axis base, ast_index index, const form *last) {
    bool skips_reference = base >= AXIS_LEVELS && index.first && is_integer(index.first, 2);
    return (!index.first || is_integer(index.first, 1) || skips_reference) &&
           (!index.last || last->counts == base);
}

/* Rewrites one index of made->twin. Returns false if it does not treat the entries alike. */
static bool follow_index(twinner *t, form *made, int *rank, axis base, ast_index *index) {
    const ast_expression *first = index->first, *last = index->last;
    form from = first ? twin_expression(t, first) : (form){0};
    form to = last ? twin_expression(t, last) : (form){0};
    if (index->kind == INDEX_SINGLE && from.position && from.position == base) {
        index->first = from.twin;
        made->is_local = true;
        return true;
    }
    bool is_whole = index->kind == INDEX_RANGE && base && takes_all(base, *index, &to);
    index->first = first ? take_part(t, made, first, &from) : NULL;
    index->last = last && !is_whole ? take_part(t, made, last, &to) : NULL;
    if (index->kind == INDEX_RANGE) {
        made->axes[(*rank)++] = base;
        return !base || is_whole;
    }
    if (index->kind == INDEX_MANY)
        made->axes[(*rank)++] = from.axes[0];
    else if (index->kind == INDEX_PAIRED && made->axes[*rank - 1] != from.axes[0])
        return false;
    /* New levels come after the fit's, so any code may index them. */
    axis levels = from.twin ? twin_level_axis(t, first->type.factor) : AXIS_NONE;
    return levels ? base == levels : base == AXIS_NONE || base >= AXIS_LEVELS;
}

static form of_index(twinner *t, const ast_expression *e, const form *base) {
    form made = {.twin = copy_of(t, e)};
    made.twin->operands.items[0] = take_part(t, &made, e->operands.items[0], base);
    bool follows = true, is_changed = base->twin != NULL;
    int rank = 0;
    for (size_t d = 0; d < (size_t)ast_rank(e->operands.items[0]->type); d++) {
        if (d >= e->indices.count) {
            made.axes[rank++] = base->axes[d];
            continue;
        }
        ast_index *index = &made.twin->indices.items[d], old = *index;
        follows &= follow_index(t, &made, &rank, base->axes[d], index);
        is_changed |= index->first != old.first || index->last != old.last;
    }
    if (!follows || (!made.is_local && !form_has_axis(&made) && is_changed))
        return as_fitted(t, e, made);
    made.twin = is_changed ? made.twin : NULL;
    return made;
}

static form of_variable(const twinner *t, const ast_expression *e) {
    const twin_slot *slot = &t->slots[e->variable->slot];
    if (e->skips_blanks)
        return (form){0};
    if (slot->is_stale)
        return (form){.is_local = true,
                      .obstacle =
                          twin_obstacle(t, e->where, "this carries a value from row to row")};
    form made = slot->form;
    if (slot->twin) {
        made.twin = copy_of(t, e);
        made.twin->variable = slot->twin;
    }
    return made;
}

static const form *of_operands(twinner *t, const ast_expression *e) {
    form *operands = JOB_ARRAY(t->study->job, form, e->operands.count + 1);
    for (size_t i = 0; i < e->operands.count; i++)
        operands[i] = twin_expression(t, e->operands.items[i]);
    return operands;
}

/* New levels have no place in the order of the fit's. */
static bool orders_levels(const twinner *t, const ast_expression *e) {
    return e->kind == EXPRESSION_OPERATOR && e->operation != OPERATOR_EQUAL &&
           e->operation != OPERATOR_NOT_EQUAL &&
           (twin_level_axis(t, e->operands.items[0]->type.factor) ||
            twin_level_axis(t, e->operands.items[e->operands.count - 1]->type.factor));
}

form twin_expression(twinner *t, const ast_expression *e) {
    if (e->kind == EXPRESSION_VARIABLE)
        return of_variable(t, e);
    if (e->kind == EXPRESSION_LEVELS)
        return (form){.counts = twin_level_axis(t, e->variable)};
    const form *operands = of_operands(t, e);
    if (e->kind == EXPRESSION_INDEX)
        return of_index(t, e, operands);
    form made = rebuilt(t, e, operands);
    if (e->kind == EXPRESSION_CALL)
        return of_call(t, e, operands, made);
    if (e->kind == EXPRESSION_BUILTIN)
        return of_builtin(t, e, operands, made);
    bool is_by_element = e->kind == EXPRESSION_OPERATOR || e->kind == EXPRESSION_CONVERT ||
                         e->kind == EXPRESSION_CHOICE;
    if (e->kind == EXPRESSION_ROW || e->kind == EXPRESSION_ARRAY) {
        bool is_even = follow_elements(&made, e, operands, NULL, SHAPE_MAX_RANK);
        memmove(made.axes + 1, made.axes, sizeof made.axes - sizeof *made.axes);
        made.axes[0] = AXIS_NONE;
        return is_even ? made : as_fitted(t, e, made);
    }
    bool follows = is_by_element ? follow_elements(&made, e, operands, NULL, SHAPE_MAX_RANK)
                                 : !any_has_axis(operands, e->operands.count);
    return follows && !orders_levels(t, e) ? made : as_fitted(t, e, made);
}

/* The operands of which a density takes one entry for each outcome, or NULL. */
static const bool *mark_rows(const twinner *t, const ast_expression *call) {
    const char *name = call->function->name;
    bool is_glm = strstr(name, "_glm_"), is_multivariate = strncmp(name, "multi_", 6) == 0;
    if (call->map == MAP_SUM || function_is_users(call->function) || !(is_glm || is_multivariate))
        return call->map == MAP_SUM ? call->is_mapped : NULL;
    bool *marks = JOB_ARRAY(t->study->job, bool, call->operands.count);
    for (size_t i = 0; i < call->operands.count; i++) {
        ast_type type = call->operands.items[i]->type;
        const char *parameter = call->function->parameters.items[i]->name;
        if (is_multivariate)
            marks[i] = type.depth > 0;
        else if (strcmp(parameter, "x") == 0)
            marks[i] = type.base == TYPE_MATRIX;
        else
            marks[i] = ast_rank(type) > 0 && strcmp(parameter, "beta") != 0 &&
                       strcmp(parameter, "c") != 0 && (i == 0 || !strstr(name, "categorical"));
    }
    return marks;
}

form twin_addition(twinner *t, const ast_expression *e) {
    if (e->kind != EXPRESSION_CALL || !ast_is_scalar(e->type))
        return twin_expression(t, e);
    if (strcmp(e->function->name, "sum") == 0 && !function_is_users(e->function) && !t->loops.count)
        return twin_expression(t, e->operands.items[0]);
    const form *operands = of_operands(t, e);
    form made = rebuilt(t, e, operands);
    if (!any_has_axis(operands, e->operands.count))
        return made;
    const bool *marks = mark_rows(t, e);
    return marks && follow_elements(&made, e, operands, marks, 1) ? made : as_fitted(t, e, made);
}
