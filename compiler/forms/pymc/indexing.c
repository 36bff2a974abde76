/* Indices. Stan's count from 1, and each chooses along its own dimension. NumPy's arrays of indices
 * all advance together, and their axis may come first. */
#include "compiler/forms/pymc/translator.h"

typedef struct {
    phrase parts[SHAPE_MAX_RANK + 1];
    bool is_slice[SHAPE_MAX_RANK + 1];
    size_t count;
    size_t array_count; /* Of arrays of indices that advance separately. */
    size_t wanted_axis; /* Where the axis of such an array belongs. */
    bool has_batch;     /* Some single index differs between rounds. */
} subscript;

static void push(subscript *made, phrase part, bool is_slice) {
    made->is_slice[made->count] = is_slice;
    made->parts[made->count++] = part;
}

static size_t slice_count(const subscript *made, size_t end) {
    size_t count = 0;
    for (size_t i = 0; i < end; i++)
        count += made->is_slice[i];
    return count;
}

/* Where NumPy puts the axis of the arrays: in their place, unless a slice parts them. */
static size_t actual_axis(const subscript *made) {
    size_t first = 0, end = made->count;
    while (first < end && made->is_slice[first])
        first++;
    while (end > first && made->is_slice[end - 1])
        end--;
    return slice_count(made, end) == first ? first : 0;
}

static phrase translate_slice(translator *t, ast_index index) {
    phrase ends[] = {phrase_of(""), phrase_of("")};
    if (index.first)
        ends[0] = phrase_plus(translate_expression(t, index.first), -1);
    if (!ends[0].code && ends[0].offset == 0)
        ends[0] = phrase_of("");
    if (index.last)
        ends[1] = translate_expression(t, index.last);
    if (ends[0].is_batched || ends[1].is_batched)
        translator_refuse(t, "a range that differs between the rounds of a loop");
    return phrase_fill(t, "{0}:{1}", ends);
}

static subscript translate_indices(translator *t, phrase base, ast_indices indices) {
    subscript made = {0};
    if (base.is_batched)
        push(&made, phrase_of(":"), true);
    for (const ast_index *index = indices.items; index < indices.items + indices.count; index++) {
        if (index->kind == INDEX_RANGE) {
            push(&made, translate_slice(t, *index), true);
            continue;
        }
        phrase place = phrase_plus(translate_expression(t, index->first), -1);
        if (place.can_stray)
            place = phrase_fill(t, "pt.clip({0}, 0, {1}.shape[{2}] - 1)",
                                PHRASES(place, (phrase){base.code, .is_symbolic = true},
                                        phrase_integer((int64_t)made.count)));
        if (index->kind == INDEX_MANY && !place.is_batched)
            made.wanted_axis = slice_count(&made, made.count);
        made.array_count += index->kind == INDEX_MANY;
        made.has_batch |= place.is_batched && index->kind == INDEX_SINGLE;
        if (place.is_batched && index->kind != INDEX_SINGLE && made.count > 0)
            translator_refuse(t, "these indices in a loop");
        push(&made, place, false);
    }
    made.array_count += made.has_batch;
    if (made.has_batch && base.is_batched) {
        phrase size = translator_batch_size(t);
        made.parts[0] = phrase_fill(t, "np.arange({0})", &size);
        made.is_slice[0] = false;
    }
    return made;
}

static phrase apply(translator *t, phrase base, const subscript *made) {
    phrase all = phrase_join(t, made->parts, made->count), shifted = base;
    /* The offset of a factor's codes, and a condition's type, hold for any part of them. */
    base.offset = 0;
    base.is_boolean = false;
    phrase part =
        phrase_fill(t, "{0}[{1}]", PHRASES(all.is_symbolic ? phrase_tensor(t, base) : base, all));
    part.offset = shifted.offset;
    part.is_boolean = shifted.is_boolean;
    part.can_stray = shifted.can_stray;
    return part;
}

static phrase select_from(translator *t, phrase base, ast_indices indices) {
    subscript made = translate_indices(t, base, indices);
    if (made.array_count > 1) {
        size_t last = indices.count - 1;
        while (indices.items[last].kind != INDEX_MANY)
            last--;
        if (made.has_batch || last == 0)
            translator_refuse(t, "these indices in a loop");
        /* The last array is applied first, which leaves the dimensions before it in place. */
        ast_indices rest = {job_copy(t->job, indices.items, indices.count, sizeof(ast_index)),
                            indices.count, indices.count};
        for (size_t i = 0; i < last; i++)
            rest.items[i] = (ast_index){.kind = INDEX_RANGE};
        indices.count = last;
        return select_from(t, select_from(t, base, rest), indices);
    }
    phrase part = apply(t, base, &made);
    if (made.array_count == 0 || actual_axis(&made) == made.wanted_axis)
        return part;
    return phrase_fill(t, "$.moveaxis({0}, {1}, {2})",
                       PHRASES(part, phrase_integer((int64_t)actual_axis(&made)),
                               phrase_integer((int64_t)made.wanted_axis)));
}

static bool are_all_single(ast_indices indices) {
    for (size_t i = 0; i < indices.count; i++)
        if (indices.items[i].kind != INDEX_SINGLE)
            return false;
    return true;
}

/* Joins the indices of x[i][j], and returns x. */
static const ast_expression *gather_indices(translator *t, const ast_expression *expression,
                                            ast_indices *indices) {
    const ast_expression *base = expression->operands.items[0];
    if (base->kind == EXPRESSION_INDEX && are_all_single(base->indices))
        base = gather_indices(t, base, indices);
    LIST_PUSH_ALL(t->job, *indices, expression->indices.items, expression->indices.count);
    return base;
}

phrase translate_index(translator *t, const ast_expression *expression) {
    ast_indices indices = {0};
    const ast_expression *base = gather_indices(t, expression, &indices);
    return select_from(t, translate_expression(t, base), indices);
}

phrase translate_place(translator *t, const ast_expression *target) {
    ast_indices indices = {0};
    if (target->kind == EXPRESSION_INDEX)
        target = gather_indices(t, target, &indices);
    if (target->kind != EXPRESSION_VARIABLE)
        translator_refuse(t, "an assignment to a tuple, or to a part of a range");
    const python_binding *bound = translator_binding(t, target->variable);
    if (!bound->is_set)
        translator_refuse(t, "'%s', which has no value here", target->variable->name);
    subscript made = translate_indices(t, bound->value, indices);
    const char *rounds = NULL;
    for (size_t i = bound->filter_count; bound->value.is_batched && i < t->at.filters.count; i++)
        rounds = rounds ? job_format(t->job, "%s[%s]", rounds, t->at.filters.items[i])
                        : t->at.filters.items[i];
    if (rounds) {
        made.parts[0] = phrase_of(rounds);
        made.is_slice[0] = false;
        made.array_count += !made.has_batch;
    }
    if (made.array_count > 1 || (made.array_count && actual_axis(&made) != made.wanted_axis))
        translator_refuse(t, "an assignment with these indices");
    return apply(t, bound->value, &made);
}
