/* Priors on differences, on sums, and on a sum_to_zero_vector.
 *
 * If the terms that weigh on a parameter read no other, and their total is a polynomial of degree 2
 * in it, then it is normal. The degree is proved on the IR. The gradient is then h - Q x, so one
 * gradient for each element gives the precision Q exactly. The prior is proper if and only if Q is
 * positive definite, on the subspace where any sums that must be zero are so. */
#include "compiler/forms/predict/gaussian_prior.h"

#include "compiler/pipeline/passes.h"

#include <float.h>
#include <lapacke.h>
#include <math.h>
#include <string.h>

enum { POINT, TOTAL, GRADIENT };
enum { HIGHER = 3 }; /* Any degree above 2, or no polynomial at all. */

/* The degree of each value, and the greatest of all that is ever stored in each buffer. */
typedef struct {
    int *degrees;
    bool has_grown;
    bool has_branch; /* A value decides whether something is stored or rejected. */
} degree_finder;

static void raise_degree(degree_finder *f, const ir_node *node, int degree) {
    degree = MIN(degree, HIGHER);
    f->has_grown |= degree > f->degrees[node->id];
    f->degrees[node->id] = MAX(degree, f->degrees[node->id]);
}

/* Any other test could cut the support down, as that of a half-normal does. */
static bool is_test_of_finiteness(const ir_node *test) {
    return (test->op == IR_EQ && test->operands[0] == test->operands[1]) ||
           (test->op == IR_LT && test->operands[0]->op == IR_FABS &&
            ir_is_real(test->operands[1], INFINITY));
}

static void note_effect(void *has_effect, ir_node *node) {
    *(bool *)has_effect |= node->op == IR_CHECK;
    for (size_t i = 0; i < node->operand_count; i++)
        *(bool *)has_effect |= ir_writes_operand(node, i);
}

static void find_degree(void *context, ir_node *node) {
    degree_finder *f = context;
    int of[3] = {0}, most = 0;
    for (size_t i = 0; i < node->operand_count; i++) {
        of[MIN(i, 2)] = f->degrees[node->operands[i]->id];
        most = MAX(most, of[MIN(i, 2)]);
    }
    int degree = most ? HIGHER : 0;
    switch (node->op) {
    case IR_ADD:
    case IR_SUB:
    case IR_NEG: degree = most; break;
    case IR_MUL:
    case IR_FMA: degree = MAX(of[0] + of[1], of[2]); break;
    case IR_POW: degree = ir_is_real(node->operands[1], 2) ? 2 * of[0] : degree; break;
    case IR_SELECT: degree = of[0] ? HIGHER : most; break;
    case IR_DIV:
    case IR_LOAD:
    case IR_STORE:
    case IR_ACCUMULATE: degree = of[1] ? HIGHER : most; break;
    default: break;
    }
    if (node->op == IR_CHECK ? of[0] && !is_test_of_finiteness(node->operands[0])
                             : node->body && most)
        ir_walk_node(node, note_effect, &f->has_branch);
    raise_degree(f, node, degree);
    IR_EACH_WRITTEN (buffer, node)
        raise_degree(f, buffer, ir_is_write(node) && !of[1] ? of[2] : degree);
}

static bool is_quadratic(job *job, const ir_function *function, const ir_node *point,
                         const ir_node *total) {
    degree_finder f = {JOB_ARRAY(job, int, function->node_count + 1), .has_grown = true};
    f.degrees[point->id] = 1;
    while (f.has_grown) {
        f.has_grown = false;
        ir_walk(function->body, find_degree, &f);
    }
    return !f.has_branch && f.degrees[total->id] <= 2;
}

/* The terms of its prior, or none if any of them reads an outcome or another parameter. */
static term_list own_terms(const model_info *info, const ast_variable *parameter,
                           bool *has_parents) {
    term_list found = {0};
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++) {
        const bool *needs = model_info_reads_of(info, t);
        bool reads_outcome = model_info_has_outcome(info, needs);
        if (!needs[parameter->slot] ||
            (t->is_distribution ? t->subject != parameter : t->is_likelihood && reads_outcome))
            continue;
        ast_variables read = slice_index_needed(info->index);
        for (size_t i = 0; i < read.count; i++)
            *has_parents |= read.items[i]->role == VARIABLE_PARAMETER && read.items[i] != parameter;
        if (reads_outcome || !t->value || (t->is_likelihood && !t->only_picks) ||
            model_info_lacks_any(info, needs))
            return (term_list){0};
        LIST_PUSH(info->job, found, *t);
    }
    return found;
}

/* Returns NULL unless the total is quadratic. */
static machine *total_of(const model_info *info, const ast_variable *parameter, term_list terms,
                         size_t count) {
    const ir_argument arguments[] = {[POINT] = {"point", IR_REAL, IR_ACTIVE, (int64_t)count},
                                     [TOTAL] = {"total", IR_REAL, IR_SUM, 1}};
    query query = query_begin_with(info, arguments, COUNT_OF(arguments));
    lowering *l = query.l;
    ir_node *point = ir_argument_buffer(&l->b, POINT);
    ir_node *total = l->target = ir_argument_buffer(&l->b, TOTAL);
    function_bind(l, parameter, saved_place(l, model_info_shape(info, parameter), point, 0));
    slice statements = model_info_slice(info);
    statements.roots = terms;
    slice_cut(&statements, info->body);
    query_lower(&query, &statements, NULL, NULL);
    bool is_normal = is_quadratic(l->job, l->b.function, point, total);
    function_end(l, true);
    if (!is_normal)
        return NULL;
    const ir_program *program = passes_run(l->job, &l->assembly->program, &(pass_session){0});
    return machine_for_program(l->job, program, NULL);
}

static bool find_precision(job *job, machine *total, size_t count, double *h, double *precision) {
    double *point = JOB_ZEROED_BLOCK(job, double, count), sum = 0;
    bool has_run = machine_call_derivative(total, 0, (void *[]){point, &sum, h}) == RUN_OK;
    for (size_t j = 0; has_run && j < count; j++) {
        double *column = precision + j * count;
        point[j] = 1;
        has_run = machine_call_derivative(total, 0, (void *[]){point, &sum, column}) == RUN_OK;
        point[j] = 0;
        for (size_t i = 0; i < count; i++)
            column[i] = h[i] - column[i];
    }
    return has_run;
}

static int zero_sum_dimensions(const ast_layout *layout) {
    return (layout->constraint == CONSTRAINT_SUM_TO_ZERO_VECTOR) +
           2 * (layout->constraint == CONSTRAINT_SUM_TO_ZERO_MATRIX);
}

/* Subtracts the mean along each dimension that sums to zero. The elements are `step` apart. */
static void project(const value *shape, int dimensions, size_t count, double *x, size_t step) {
    size_t stride = count;
    for (int d = shape->rank - 1; d >= shape->rank - dimensions; d--) {
        size_t extent = value_count_of(shape->extents[d]);
        stride /= extent;
        for (size_t first = 0; first < count; first++) {
            if (first / stride % extent)
                continue;
            double sum = 0;
            for (size_t k = 0; k < extent; k++)
                sum += x[(first + k * stride) * step];
            for (size_t k = 0; k < extent; k++)
                x[(first + k * stride) * step] -= sum / (double)extent;
        }
    }
}

/* With the projection P, makes Q into P (Q - c I) P + c I. That is Q within the subspace, and gives
 * the directions outside it a precision of their own, so that projecting a draw removes them. */
static void restrict_precision(const value *shape, int dimensions, size_t count,
                               double *precision) {
    double c = DBL_MIN;
    for (size_t i = 0; i < count; i++)
        c = fmax(c, precision[i * (count + 1)]);
    for (size_t i = 0; i < count; i++)
        precision[i * (count + 1)] -= c;
    for (size_t i = 0; i < 2 * count; i++)
        project(shape, dimensions, count, i < count ? precision + i * count : precision + i - count,
                i < count ? 1 : count);
    for (size_t i = 0; i < count; i++)
        precision[i * (count + 1)] += c;
}

/* For Q = U'U, leaves the inverse of U in its place, and solves for the mean. */
static bool factor(job *job, gaussian_prior *prior) {
    int n = (int)prior->count;
    double *u = prior->root, *diagonal = JOB_ARRAY(job, double, prior->count);
    for (size_t i = 0; i < prior->count; i++)
        diagonal[i] = u[i * (prior->count + 1)];
    if (LAPACKE_dpotrf_work(LAPACK_COL_MAJOR, 'U', n, u, n) != 0)
        return false;
    for (size_t i = 0; i < prior->count; i++) {
        double *pivot = &u[i * (prior->count + 1)];
        if (!(*pivot * *pivot > 64 * n * DBL_EPSILON * diagonal[i]))
            return false;
        memset(pivot + 1, 0, (prior->count - i - 1) * sizeof *u);
    }
    return LAPACKE_dpotrs_work(LAPACK_COL_MAJOR, 'U', n, 1, u, n, prior->mean, n) == 0 &&
           LAPACKE_dtrtri_work(LAPACK_COL_MAJOR, 'U', 'N', n, u, n) == 0;
}

gaussian_prior gaussian_prior_find(const model_info *info, const ast_variable *parameter,
                                   size_t most_elements) {
    job *job = info->job;
    const ast_layout *layout = parameter->layout;
    int dimensions = zero_sum_dimensions(layout);
    if (parameter->type.base == TYPE_INT || parameter->type.base == TYPE_TUPLE || layout->lower ||
        layout->upper || parameter->has_reference || info->jacobian.source ||
        (layout->constraint != CONSTRAINT_NONE && !dimensions))
        return (gaussian_prior){0};
    const value *shape = model_info_shape(info, parameter);
    size_t count = 1;
    for (int d = 0; d < shape->rank; d++)
        count *= value_count_of(shape->extents[d]);
    bool has_parents = false;
    term_list terms = own_terms(info, parameter, &has_parents);
    if (has_parents && dimensions)
        return (gaussian_prior){
            .reason = "its prior reads another parameter, and cutting it down to a sum of zero "
                      "changes the prior of that\nGive it a fixed scale, and multiply it by the "
                      "parameter where it is used."};
    machine *total =
        terms.count && count && !has_parents ? total_of(info, parameter, terms, count) : NULL;
    if (!total)
        return (gaussian_prior){0};
    if (count > most_elements)
        return (gaussian_prior){
            .reason =
                job_format(job, "its prior ties more than %zu elements together", most_elements)};
    gaussian_prior made = {count, JOB_ZEROED_BLOCK(job, double, count),
                           .root = JOB_ZEROED_BLOCK(job, double, count *count)};
    if (!find_precision(job, total, count, made.mean, made.root))
        return (gaussian_prior){0};
    project(shape, dimensions, count, made.mean, 1);
    if (dimensions)
        restrict_precision(shape, dimensions, count, made.root);
    if (!factor(job, &made))
        return (gaussian_prior){.reason = "its prior is improper, since it leaves some direction "
                                          "flat, as one on differences leaves the mean"};
    for (size_t j = 0; j < count; j++)
        project(shape, dimensions, count, made.root + j * count, 1);
    return made;
}

void gaussian_prior_draw(const query *query, const ast_variable *parameter, gaussian_prior prior) {
    lowering *l = query->l;
    value *vector = value_shape_of_type(l, (ast_type){.base = TYPE_VECTOR});
    value *matrix = value_shape_of_type(l, (ast_type){.base = TYPE_MATRIX});
    vector->extents[0] = matrix->extents[0] = matrix->extents[1] =
        ir_int(&l->b, (int64_t)prior.count);
    const value *arguments[] = {evaluate_contents(l, vector, prior.mean, NULL),
                                evaluate_contents(l, matrix, prior.root, NULL)};
    const value *draw = value_whole(
        l, call_library_named(l, "_rooted_normal_rng", parameter->name,
                              (ast_type[]){{.base = TYPE_VECTOR}, {.base = TYPE_MATRIX}}, arguments,
                              COUNT_OF(arguments)));
    const value *shape = model_info_shape(query->info, parameter);
    query_bind_copy(query, parameter, shape, saved_place(l, shape, draw->buffer, 0));
}
