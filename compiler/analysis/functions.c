#include "compiler/analysis/functions.h"

#include <string.h>

static const function_facts table[] = {
    {"multiply", "Mi.,V.>i R.,M.j>j Mi.,M.j>ij Vi,Rj>ij", ROWS_APART, 0},
    {"diag_pre_multiply", "Si,Mij>ij", ROWS_APART, 0},
    {"diag_post_multiply", "Mij,Sj>ij", ROWS_APART, 0},
    {"rows_dot_product", "Mi,Mi>i Vi,Vi>i", ROWS_APART, 0},
    {"rows_dot_self", "Mi>i Vi>i", ROWS_APART, 0},
    {"columns_dot_product", "M.j,M.j>j Rj,Rj>j", ROWS_APART, 0},
    {"columns_dot_self", "M.j>j Rj>j", ROWS_APART, 0},
    {"append_col", "Mi,Mi>i Mi,Vi>i Vi,Mi>i Vi,Vi>i", ROWS_APART, 0},
    {"col", "Mi,N>i", ROWS_APART, 0},
    {"row", "M.j,N>j", ROWS_APART, 0},
    {"to_vector", "Si>i", ROWS_APART, FUNCTION_FLATTENS},
    {"to_row_vector", "Si>i", ROWS_APART, FUNCTION_FLATTENS},
    {"to_array_1d", "Si>i", ROWS_APART, FUNCTION_FLATTENS},
    {"to_matrix", "Tij>ij", ROWS_APART, 0},
    {"to_array_2d", "Tij>ij", ROWS_APART, 0},
    {"rep_vector", "N,Ni>i", ROWS_APART, 0},
    {"rep_row_vector", "N,Ni>i", ROWS_APART, 0},
    {"rep_array", "Sj,Ni>ij *,Ni>i *,Ni,Nj>ij", ROWS_APART, 0},
    {"rep_matrix", "N,Ni,Nj>ij Vi,Nj>ij Rj,Ni>ij", ROWS_APART, 0},
    {"zeros_vector", "Ni>i", ROWS_APART, 0},
    {"zeros_row_vector", "Ni>i", ROWS_APART, 0},
    {"zeros_array", "Ni>i", ROWS_APART, 0},
    {"zeros_int_array", "Ni>i", ROWS_APART, 0},
    {"ones_vector", "Ni>i", ROWS_APART, 0},
    {"ones_row_vector", "Ni>i", ROWS_APART, 0},
    {"ones_array", "Ni>i", ROWS_APART, 0},
    {"ones_int_array", "Ni>i", ROWS_APART, 0},
    {"_standardize", "Si,F>i Mi,F>i", ROWS_APART, 0},
    {"_bspline", "Si,N,F>i", ROWS_APART, 0},
    {"bernoulli_logit_glm_rng", "mi,Vi,*>i", ROWS_APART, 0},

    {"sum", "C>", ROWS_SUMMED, FUNCTION_TOTALS},
    {"dot_self", "C>", ROWS_SUMMED, 0},
    {"dot_product", "Si,Si>", ROWS_SUMMED, 0},
    {"squared_distance", "Si,Si>", ROWS_SUMMED, 0},
    {"normal_id_glm_lpdf", "si,mi,si,*,si>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"bernoulli_logit_glm_lpmf", "si,mi,si,*>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"binomial_logit_glm_lpmf", "si,si,mi,si,*>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"poisson_log_glm_lpmf", "si,mi,si,*>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"neg_binomial_2_log_glm_lpmf", "si,mi,si,*,*>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"ordered_logistic_glm_lpmf", "si,mi,*,*>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"categorical_logit_glm_lpmf", "si,mi,*,*>", ROWS_SUMMED, FUNCTION_IS_REGRESSION},
    {"multi_normal_lpdf", "ai,ai,*>", ROWS_SUMMED, FUNCTION_TAKES_ARRAYS},
    {"multi_normal_cholesky_lpdf", "ai,ai,*>", ROWS_SUMMED, FUNCTION_TAKES_ARRAYS},
    {"multi_normal_prec_lpdf", "ai,ai,*>", ROWS_SUMMED, FUNCTION_TAKES_ARRAYS},
    {"multi_student_t_lpdf", "ai,*,ai,*>", ROWS_SUMMED, FUNCTION_TAKES_ARRAYS},
    {"multi_student_t_cholesky_lpdf", "ai,*,ai,*>", ROWS_SUMMED, FUNCTION_TAKES_ARRAYS},

    {"standardize", "Si>i Mi>i", ROWS_POOLED, FUNCTION_LEARNS},
    {"bspline", "Si,N>i", ROWS_POOLED, FUNCTION_LEARNS},
    {"softmax", "Vi>i", ROWS_POOLED, 0},
    {"log_softmax", "Vi>i", ROWS_POOLED, 0},
    {"qr_thin_Q", "Mi>i", ROWS_POOLED, 0},
    {"qr_thin_R", "Mi>", ROWS_POOLED, 0},
    {"crossprod", "Mi>", ROWS_POOLED, 0},
    {"distance", "Si,Si>", ROWS_POOLED, 0},
    {"quantile", "C,*>", ROWS_POOLED, 0},
    {"sort_asc", "C>", ROWS_POOLED, 0},
    {"prod", "C>", ROWS_POOLED, 0},
    {"mean", "C>", ROWS_POOLED, 0},
    {"sd", "C>", ROWS_POOLED, 0},
    {"variance", "C>", ROWS_POOLED, 0},
    {"min", "C>", ROWS_POOLED, 0},
    {"max", "C>", ROWS_POOLED, 0},
    {"norm1", "C>", ROWS_POOLED, 0},
    {"norm2", "C>", ROWS_POOLED, 0},
    {"log_sum_exp", "C>", ROWS_POOLED, 0},
};

const function_facts *function_facts_of(const ast_expression *e) {
    static const function_facts none = {"", "", ROWS_ORDERED, 0};
    if (e->kind != EXPRESSION_CALL || function_is_users(e->function))
        return &none;
    for (size_t i = 0; i < COUNT_OF(table); i++)
        if (strcmp(e->function->name, table[i].name) == 0)
            return &table[i];
    return &none;
}

bool function_ends_in(const ast_function *function, unsigned suffixes) {
    static const struct {
        const char *text;
        function_suffix suffix;
    } all[] = {{"_lpdf", SUFFIX_LPDF},        {"_lpmf", SUFFIX_LPMF}, {"_lcdf", SUFFIX_TAIL},
               {"_lccdf", SUFFIX_TAIL},       {"_rng", SUFFIX_RNG},   {"_lp", SUFFIX_LP},
               {"_jacobian", SUFFIX_JACOBIAN}};
    const char *last = strrchr(function->name, '_');
    for (size_t i = 0; last && i < COUNT_OF(all); i++)
        if (suffixes & all[i].suffix && strcmp(last, all[i].text) == 0)
            return true;
    return false;
}

const char *function_stem(job *job, const ast_function *function) {
    return job_string(job, function->name, (size_t)(strrchr(function->name, '_') - function->name));
}
