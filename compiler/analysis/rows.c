/* Each kind of expression gives names to the dimensions of its parts, as in Einstein's notation.
 * Those with one name advance together, and the result's dimensions are some of the names. An entry
 * of the result then reads only the same entry of each part, provided that all the dimensions with
 * one name run over one axis, and that every axis is named. Each exception becomes a finding, so an
 * operation that is not known here is taken to depend on the order of its rows. */
#include "compiler/analysis/rows.h"

#include "compiler/analysis/walk.h"

#include <string.h>

enum { NAME_COUNT = 2 * SHAPE_MAX_RANK + 1, NAME_OF_NOTHING = NAME_COUNT - 1 };

typedef struct {
    size_t part;
    int dimension, name;
    row_axis axis;
} naming;

typedef struct {
    job *job;
    const ast_expression *e;
    const row_form *parts;
    row_step step;
    unsigned *is_settled; /* For each part, a bit for each dimension that has been dealt with. */
    LIST(naming) namings;
    row_axis named[NAME_COUNT]; /* The first axis to be given each name. */
    int result[SHAPE_MAX_RANK + 1], rank;
} row_stepper;

int rows_count_axes(const row_form *form, row_axis wanted) {
    int count = 0;
    for (int d = 0; d < SHAPE_MAX_RANK; d++)
        count += form->axes[d] && (!wanted || form->axes[d] == wanted);
    return count;
}

static void find(row_stepper *s, row_use use, row_axis own, size_t part) {
    if (own && use != ROWS_APART)
        LIST_PUSH(s->job, s->step.findings, ((row_finding){.use = use, .axis = own, .part = part}));
}

/* Deals with all the dimensions of a part that are left. */
static void settle(row_stepper *s, size_t part, row_use use) {
    for (int d = 0; d < SHAPE_MAX_RANK; d++)
        if (!(s->is_settled[part] >> d & 1))
            find(s, use, s->parts[part].axes[d], part);
    s->is_settled[part] = ~0U;
}

static void name_axis(row_stepper *s, naming given) {
    s->named[given.name] = s->named[given.name] ? s->named[given.name] : given.axis;
    LIST_PUSH(s->job, s->namings, given);
}

static void name_dimension(row_stepper *s, size_t part, int dimension, int name) {
    s->is_settled[part] |= 1U << dimension;
    name_axis(s, (naming){part, dimension, name, s->parts[part].axes[dimension]});
}

static void name_length(row_stepper *s, size_t part, int name) {
    s->step.roles[part] = s->parts[part].counts ? PART_LENGTH : PART_VALUE;
    name_axis(s, (naming){part, 0, name, s->parts[part].counts});
}

static void add_to_result(row_stepper *s, int name) {
    s->result[s->rank++] = name;
}

static int rank_of(const row_stepper *s, size_t operand) {
    return ast_rank(s->e->operands.items[operand]->type);
}

/* The leading dimensions of the mapped operands, or of all the containers, advance together. */
static void name_elements(row_stepper *s, int rank) {
    for (size_t i = 0; i < s->e->operands.count; i++)
        for (int d = 0; d < MIN(rank, rank_of(s, i)); d++)
            if (!s->e->is_mapped || s->e->is_mapped[i])
                name_dimension(s, i, d, d);
}

static void follow_elements(row_stepper *s, int rank) {
    name_elements(s, rank);
    for (int d = 0; d < rank; d++)
        add_to_result(s, d);
}

/* A reference level is left out by starting at the second. */
static bool takes_all(const row_stepper *s, row_axis base, size_t first) {
    const ast_expression *from = *walk_part(s->e, first), *to = *walk_part(s->e, first + 1);
    bool skips_reference = base & AXIS_LEVELS && !(base & AXIS_FLAT) && from &&
                           from->kind == EXPRESSION_INTEGER && from->integer == 2;
    return base && (!from || s->parts[first].is_one || skips_reference) &&
           (!to || s->parts[first + 1].counts);
}

static void follow_indices(row_stepper *s) {
    int codes = NAME_OF_NOTHING;
    for (int d = 0; d < rank_of(s, 0); d++) {
        name_dimension(s, 0, d, d);
        if ((size_t)d >= s->e->indices.count) {
            add_to_result(s, d);
            continue;
        }
        ast_index index = s->e->indices.items[d];
        size_t first = 1 + 2 * (size_t)d;
        row_axis base = s->parts[0].axes[d], position = s->parts[first].position;
        if (index.kind == INDEX_RANGE) {
            bool is_whole = takes_all(s, base, first);
            if (is_whole && index.last)
                name_length(s, first + 1, d);
            find(s, is_whole ? ROWS_APART : ROWS_ORDERED, base, index.first ? first : 0);
            add_to_result(s, is_whole ? d : NAME_OF_NOTHING);
        } else if (position) {
            s->step.roles[first] = base ? PART_POSITION : PART_VALUE;
            name_axis(s, (naming){first, 0, d, position});
        } else if ((base & (AXIS_LEVELS | AXIS_FLAT)) != AXIS_LEVELS) {
            /* A code names its level wherever that stands, but a row has no such name. */
            find(s, ROWS_ORDERED, base, first);
        }
        if (index.kind == INDEX_MANY)
            add_to_result(s, codes = SHAPE_MAX_RANK + d);
        if (index.kind == INDEX_MANY || index.kind == INDEX_PAIRED)
            name_dimension(s, first, 0, codes);
    }
}

/* The checker flattens only operands that have one shape, so their first axis is still aligned. */
static void flatten(row_stepper *s, bool is_aligned) {
    int d = 0;
    while (d + 1 < SHAPE_MAX_RANK && !s->parts[0].axes[d])
        d++;
    row_axis first = s->parts[0].axes[d];
    s->step.form.axes[0] = first && rank_of(s, 0) > 1 ? first | AXIS_FLAT : first;
    s->is_settled[0] = (unsigned)is_aligned << d;
    settle(s, 0, ROWS_FLATTENED);
}

static void follow_size(row_stepper *s) {
    ast_type type = s->e->operands.items[0]->type;
    type.base = ast_real_base(type.base);
    const row_axis *axes = s->parts[0].axes;
    int rank = ast_rank(type);
    row_axis counts = AXIS_NONE;
    if (s->e->builtin == BUILTIN_ROWS)
        counts = type.base == TYPE_ROW_VECTOR ? AXIS_NONE : axes[0];
    else if (s->e->builtin == BUILTIN_COLS)
        counts = type.base == TYPE_VECTOR || !rank ? AXIS_NONE : axes[rank - 1];
    else if (s->e->builtin == BUILTIN_SIZE ? rank == 1 || type.depth
                                           : rank == 1 && s->e->builtin == BUILTIN_NUM_ELEMENTS)
        counts = axes[0];
    else
        settle(s, 0, ROWS_COUNTED);
    settle(s, 0, counts & AXIS_FLAT ? ROWS_COUNTED : ROWS_APART);
    s->step.form.counts = counts & AXIS_FLAT ? AXIS_NONE : counts;
}

static void follow_builtin(row_stepper *s) {
    if (walk_is_size(s->e))
        follow_size(s);
    if (s->e->builtin == BUILTIN_FLAT)
        flatten(s, true);
    if (s->e->builtin >= BUILTIN_GET_REAL && s->e->builtin <= BUILTIN_TO_COMPLEX)
        follow_elements(s, ast_rank(s->e->type));
    if (s->e->builtin != BUILTIN_TRANSPOSE)
        return;
    name_elements(s, 2);
    for (int d = rank_of(s, 0); d-- > 0;)
        add_to_result(s, d);
}

/* A function's @rows fact is a word for its use of the rows, and then forms.
 *
 * A form is operands, a '>' and the result's dimensions, as in "Mi.,V.>i". Spaces separate the
 * forms, and the first whose types fit applies. An operand starts with a letter for its type:
 *
 *   M matrix   V vector   R row vector   a array   N number   S any of rank 1   T any of rank 2
 *   C anything, with the use for every dimension    F a sample to learn from     * anything
 *
 * A small letter also fits other types, whose dimensions are then unnamed. The letters i and j name
 * the leading dimensions, or the one that a number is the length of. Those with one name pair by
 * position, and have the use. A dimension with a dot, or with no name, is ROWS_ORDERED. */
static row_use use_of(const char *facts) {
    return fact_has_word(facts, FACT_ROWS, "apart")    ? ROWS_APART
           : fact_has_word(facts, FACT_ROWS, "summed") ? ROWS_SUMMED
           : fact_has_word(facts, FACT_ROWS, "pooled") ? ROWS_POOLED
                                                       : ROWS_ORDERED;
}

static bool has_type(ast_type type, char letter) {
    int rank = ast_rank(type);
    type.base = ast_real_base(type.base);
    switch (letter) {
    case 'M':
    case 'm': return rank == 2 && type.base == TYPE_MATRIX;
    case 'V': return rank == 1 && type.base == TYPE_VECTOR;
    case 'R': return rank == 1 && type.base == TYPE_ROW_VECTOR;
    case 'a': return type.depth > 0;
    case 'N': return rank == 0;
    case 'S':
    case 's': return rank == 1;
    case 'T': return rank == 2;
    default: return true;
    }
}

static bool fits(const ast_expression *call, const char *form) {
    for (size_t i = 0; i < call->operands.count; i++, form += *form == ',') {
        if (*form == '>' || (*form < 'a' && !has_type(call->operands.items[i]->type, *form)))
            return false;
        form += strcspn(form, ",>");
    }
    return *form == '>';
}

static void follow_form(row_stepper *s, const char *form, row_use use) {
    for (size_t i = 0; *form != '>'; i++, form += *form == ',') {
        char type = *form++;
        if (type == 'C' || type == 'F')
            settle(s, i, type == 'C' ? use : ROWS_SAMPLED);
        if (type == 'F')
            s->step.roles[i] = PART_SAMPLE;
        for (int d = 0; *form != ',' && *form != '>'; d++, form++) {
            if (type == 'N')
                name_length(s, i, *form - 'i');
            else if (*form != '.' && has_type(s->e->operands.items[i]->type, type))
                name_dimension(s, i, d, *form - 'i');
        }
    }
    while (*++form > ' ')
        add_to_result(s, *form - 'i');
    find(s, use, s->named[0], 0);
    find(s, use, s->named[1], 0);
}

static void follow_call(row_stepper *s) {
    const ast_expression *call = s->e;
    if (call->map == MAP_ELEMENTS || call->map == MAP_ARRAY) {
        follow_elements(s, call->map == MAP_ARRAY ? 1 : ast_rank(call->type));
        return;
    }

    if (call->map != MAP_NONE) {
        name_elements(s, 1);
        find(s, call->map == MAP_SUM ? ROWS_SUMMED : ROWS_POOLED, s->named[0], 0);
    } else {
        const char *form = function_fact(call, FACT_ROWS);
        form = form ? strchr(form, ' ') : NULL;
        while (form && !fits(call, form + 1))
            form = strchr(form + 1, ' ');
        if (form)
            follow_form(s, form + 1, use_of(call->function->facts));
        else if (function_fact(call, FACT_FLATTENS))
            flatten(s, false);
    }
    if (call->map == MAP_SUM || function_fact(call, FACT_REGRESSION) ||
        function_fact(call, FACT_TAKES_ARRAYS))
        s->step.summed = s->named[0];
}

static void follow(row_stepper *s) {
    switch (s->e->kind) {
    case EXPRESSION_OPERATOR:
    case EXPRESSION_CONVERT:
    case EXPRESSION_CHOICE: follow_elements(s, ast_rank(s->e->type)); break;
    case EXPRESSION_ROW:
    case EXPRESSION_ARRAY:
        add_to_result(s, NAME_OF_NOTHING);
        follow_elements(s, ast_rank(s->e->type) - 1);
        break;
    case EXPRESSION_INDEX: follow_indices(s); break;
    case EXPRESSION_BUILTIN: follow_builtin(s); break;
    case EXPRESSION_CALL: follow_call(s); break;
    default: break;
    }
}

row_step rows_step(job *job, const ast_expression *e, const row_form *parts) {
    size_t count = walk_part_count(e);
    if (count == 0)
        return (row_step){.form.is_one = e->kind == EXPRESSION_INTEGER && e->integer == 1};
    row_step plain = {.roles = JOB_ARRAY(job, part_role, count)};
    bool has_rows = false;
    for (size_t i = 0; i < count; i++)
        has_rows |= rows_have_axis(&parts[i]) || parts[i].counts || parts[i].position;
    if (!has_rows)
        return plain;
    row_stepper s = {job, e, parts, plain, .is_settled = JOB_ARRAY(job, unsigned, count)};
    follow(&s);
    for (int d = 0; d < s.rank; d++)
        s.step.form.axes[d] = s.named[s.result[d]];
    for (const naming *n = s.namings.items; n < s.namings.items + s.namings.count; n++)
        if (n->axis != s.named[n->name])
            LIST_PUSH(
                job, s.step.findings,
                ((row_finding){ROWS_PAIRED, s.named[n->name], n->part, n->dimension, n->axis}));
    for (size_t i = 0; i < count; i++) {
        settle(&s, i, ROWS_ORDERED);
        find(&s, s.step.roles[i] == PART_LENGTH ? ROWS_APART : ROWS_COUNTED, parts[i].counts, i);
        find(&s, s.step.roles[i] == PART_POSITION ? ROWS_APART : ROWS_NUMBERED, parts[i].position,
             i);
    }
    return s.step;
}
