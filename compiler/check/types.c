/* Comparing, converting and naming types. */
#include "compiler/check/checker.h"

bool type_equal(ast_type a, ast_type b) {
    if (a.base != b.base || a.depth != b.depth || a.part_count != b.part_count)
        return false;
    for (size_t i = 0; i < a.part_count; i++)
        if (!type_equal(a.parts[i], b.parts[i]))
            return false;
    return true;
}

bool type_is_generic(ast_type type) {
    return type.base >= TYPE_AUTO;
}

bool type_is_numeric(ast_type type) {
    return type.base >= TYPE_INT && type.base <= TYPE_MATRIX;
}

bool type_is_sequence(ast_type type) {
    return type_is_numeric(type) && ast_rank(type) == 1;
}

static bool is_vector(ast_base base) {
    return base == TYPE_VECTOR || base == TYPE_ROW_VECTOR;
}

ast_base type_scalar(ast_type type) {
    if (ast_is_complex(type.base))
        return TYPE_COMPLEX;
    return is_vector(type.base) || type.base == TYPE_MATRIX ? TYPE_REAL : type.base;
}

ast_type type_as_real(ast_type type) {
    type.base = ast_real_base(type.base);
    return type;
}

ast_type type_as_complex(ast_type type) {
    if (!type_is_numeric(type))
        return type;
    return ARRAY_TYPE(MAX(type.base, TYPE_REAL) + (TYPE_COMPLEX - TYPE_REAL), type.depth);
}

bool type_any_complex(ast_expressions values) {
    for (size_t i = 0; i < values.count; i++)
        if (ast_is_complex(values.items[i]->type.base))
            return true;
    return false;
}

ast_type type_with_scalar(ast_type type, ast_base scalar) {
    if (scalar == TYPE_COMPLEX)
        return type_as_complex(type);
    type = type_as_real(type);
    return type_scalar(type) == scalar ? ARRAY_TYPE(type.base, type.depth)
                                       : ARRAY_TYPE(scalar, ast_rank(type));
}

ast_type type_common_shape(ast_type a, ast_type b) {
    if (!type_is_numeric(a) || !type_is_numeric(b))
        return (ast_type){.base = TYPE_VOID};
    if (ast_is_scalar(a) || ast_is_scalar(b))
        return ast_is_scalar(a) ? b : a;
    if (type_is_sequence(a) && type_is_sequence(b) && a.depth + b.depth > 0)
        return a.depth > 0 ? b : a;
    bool agree = type_equal(type_with_scalar(a, TYPE_REAL), type_with_scalar(b, TYPE_REAL));
    return agree ? a : (ast_type){.base = TYPE_VOID};
}

ast_type type_element(ast_type type) {
    if (type.depth > 0)
        type.depth--;
    else if (ast_is_complex(type.base))
        type = type_as_complex(type_element(type_as_real(type)));
    else
        type.base = type.base == TYPE_MATRIX ? TYPE_ROW_VECTOR : TYPE_REAL;
    return type;
}

/* Narrower generic types cost less, so that they are preferred. */
static int generic_cost(ast_type from, ast_type to) {
    from.depth -= to.depth;
    bool is_flat = type_is_numeric(from) && ast_rank(from) <= 1;
    bool fits = false;
    int breadth = 1;
    switch (to.base) {
    case TYPE_INTS: fits = is_flat && from.base == TYPE_INT; break;
    case TYPE_VECTORS: fits = is_vector(from.base) && from.depth <= 1; break;
    case TYPE_SEQUENCE: fits = type_is_sequence(from), breadth = 2; break;
    case TYPE_REALS: fits = is_flat, breadth = 3; break;
    case TYPE_LIST: fits = from.depth > 0, breadth = 4; break;
    case TYPE_CONTAINER:
        fits = ast_rank(from) > 0 && !ast_is_complex(from.base), breadth = 5;
        break;
    case TYPE_COMPLEXES:
        fits = ast_rank(from) > 0 && type_is_numeric(type_as_real(from)), breadth = 6;
        break;
    default: fits = true, breadth = 7; break;
    }
    return fits && from.depth >= 0 ? COST_GENERIC + breadth : COST_IMPOSSIBLE;
}

static int tuple_cost(ast_type from, ast_type to, bool allows_stand_ins) {
    if (from.base != to.base || from.depth != to.depth || from.part_count != to.part_count)
        return COST_IMPOSSIBLE;
    int cost = 0;
    for (size_t i = 0; i < to.part_count && cost < COST_IMPOSSIBLE; i++)
        cost += type_cost(from.parts[i], to.parts[i], allows_stand_ins);
    return cost;
}

int type_cost(ast_type from, ast_type to, bool allows_stand_ins) {
    if (type_is_generic(to))
        return generic_cost(from, to);
    if (from.base == TYPE_TUPLE || to.base == TYPE_TUPLE)
        return tuple_cost(from, to, allows_stand_ins);
    if (from.depth == to.depth && from.base == to.base)
        return 0;
    if (ast_is_complex(to.base))
        return type_cost(type_as_real(from), type_as_real(to), allows_stand_ins) +
               (ast_is_complex(from.base) ? 0 : COST_PROMOTION);
    if (from.depth == to.depth && from.base == TYPE_INT && to.base == TYPE_REAL)
        return COST_PROMOTION;
    if (!allows_stand_ins || !type_is_sequence(from) || !type_is_sequence(to))
        return COST_IMPOSSIBLE;
    bool stands_in = (from.depth == 1 && to.base == TYPE_VECTOR) ||
                     (from.base == TYPE_VECTOR && to.base == TYPE_REAL);
    return stands_in ? COST_STAND_IN : COST_IMPOSSIBLE;
}

ast_type type_join(checker *checker, ast_type a, ast_type b) {
    if (a.factor != b.factor)
        a.factor = b.factor = NULL;
    if (a.base == TYPE_TUPLE && b.base == TYPE_TUPLE && a.depth == b.depth &&
        a.part_count == b.part_count) {
        ast_type *parts = JOB_ARRAY(checker->job, ast_type, a.part_count);
        for (size_t i = 0; i < a.part_count; i++) {
            parts[i] = type_join(checker, a.parts[i], b.parts[i]);
            if (parts[i].base == TYPE_VOID)
                return parts[i];
        }
        a.parts = parts;
        return a;
    }
    bool is_extended = checker->frame->is_extended;
    int forward = type_cost(a, b, is_extended), backward = type_cost(b, a, is_extended);
    if (MIN(forward, backward) >= COST_IMPOSSIBLE)
        return (ast_type){.base = TYPE_VOID};
    return forward < backward || (forward == backward && b.depth < a.depth) ? b : a;
}

const char *check_type_name(job *job, ast_type type) {
    static const char *const names[] = {[TYPE_VOID] = "void",
                                        [TYPE_INT] = "int",
                                        [TYPE_REAL] = "real",
                                        [TYPE_VECTOR] = "vector",
                                        [TYPE_MATRIX] = "matrix",
                                        [TYPE_ROW_VECTOR] = "row_vector",
                                        [TYPE_COMPLEX] = "complex",
                                        [TYPE_COMPLEX_VECTOR] = "complex_vector",
                                        [TYPE_COMPLEX_ROW_VECTOR] = "complex_row_vector",
                                        [TYPE_COMPLEX_MATRIX] = "complex_matrix",
                                        [TYPE_TUPLE] = "tuple",
                                        [TYPE_STRING] = "text",
                                        [TYPE_AUTO] = "auto",
                                        [TYPE_ANY] = "any",
                                        [TYPE_REALS] = "reals",
                                        [TYPE_CONTAINER] = "container",
                                        [TYPE_INTS] = "ints",
                                        [TYPE_LIST] = "list",
                                        [TYPE_SEQUENCE] = "sequence",
                                        [TYPE_VECTORS] = "vectors",
                                        [TYPE_COMPLEXES] = "complexes",
                                        [TYPE_DISTRIBUTION] = "distribution"};
    text out = {0};
    for (int d = 0; d < type.depth; d++)
        text_append(job, &out, "%s%s", d == 0 ? "array[" : ",", d + 1 == type.depth ? "] " : "");
    text_append(job, &out, "%s", names[type.base]);
    for (size_t i = 0; i < type.part_count; i++)
        text_append(job, &out, "%s%s%s", i == 0 ? "(" : ", ", check_type_name(job, type.parts[i]),
                    i + 1 == type.part_count ? ")" : "");
    return text_string(&out);
}

const char *type_phrase(checker *checker, ast_type type) {
    const char *name = check_type_name(checker->job, type);
    return job_format(checker->job, "%s %s", strchr("aeiou", name[0]) ? "an" : "a", name);
}

const char *type_list(checker *checker, ast_expressions values) {
    text out = {0};
    for (size_t i = 0; i < values.count; i++)
        text_append(checker->job, &out, "%s%s", i ? ", " : "",
                    check_type_name(checker->job, values.items[i]->type));
    return text_string(&out);
}

/* Tuples of inferred tuples can double in size at every statement. */
enum { MOST_TUPLE_PARTS = 256 };

static size_t require_rank_within(checker *checker, ast_type type, int outer, span where) {
    int rank = outer + ast_rank(type);
    if (rank > SHAPE_MAX_RANK)
        check_fail(checker, where, "a value may have at most %d dimensions", SHAPE_MAX_RANK);
    size_t parts = type.part_count;
    for (size_t i = 0; i < type.part_count; i++)
        parts += require_rank_within(checker, type.parts[i], rank, where);
    if (parts > MOST_TUPLE_PARTS)
        check_fail(checker, where, "a tuple may have at most %d parts in all", MOST_TUPLE_PARTS);
    return parts;
}

void type_require_rank(checker *checker, ast_type type, span where) {
    (void)require_rank_within(checker, type, 0, where);
}
