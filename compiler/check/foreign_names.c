#include "compiler/check/foreign_names.h"

#include <strings.h>

typedef struct {
    const char *name, *advice;
} foreign_name;

static const foreign_name variable_foreign_names[] = {
    {"na", "Write not_a_number(). In a table, leave the cell empty."},
    {"nan", "Write not_a_number(). In a table, leave the cell empty."},
    {"none", "Write not_a_number(). In a table, leave the cell empty."},
    {"null", "Write not_a_number(). In a table, leave the cell empty."},
    {"df", "Declare each column in the data block, and use its name alone."},
    {"pi", "The constant is written pi()."},
    {"true", "Write 1 for true and 0 for false."},
    {"false", "Write 1 for true and 0 for false."},
    {"inf", "Write positive_infinity()."},
    {"target", "Its value so far is written target()."},
    {"lp__", "Write target += to add to the density, and target() to read it."}};

static const foreign_name function_foreign_names[] = {
    {"deterministic", "In priors, name = value; defines a value and saves it."},
    {"potential", "Write: target += value;"},
    {"dot", "Write dot_product(a, b), or X * b for a matrix."},
    {"inprod", "Write dot_product(a, b), or X * b for a matrix."},
    {"zeros", "Write zeros_vector(N)."},
    {"ones", "Write ones_vector(N)."},
    {"eye", "Write identity_matrix(N)."},
    {"diag", "Write diag_matrix(v), or diagonal(M)."},
    {"equals", "Write a == b."},
    {"switch", "Write: condition ? a : b"},
    {"rep", "Write rep_vector(value, N)."},
    {"repeat", "Write rep_vector(value, N)."},
    {"seq", "Write linspaced_vector(N, first, last)."},
    {"linspace", "Write linspaced_vector(N, first, last)."},
    {"arange", "Write linspaced_vector(N, first, last)."},
    {"t", "A transpose is written x'."},
    {"cumsum", "Write cumulative_sum."},
    {"cbind", "Write append_col."},
    {"rbind", "Write append_row."},
    {"concatenate", "Write append_row."},
    {"chol", "Write cholesky_decompose."},
    {"cholesky", "Write cholesky_decompose."},
    {"solve", "Write A \\ b, or inverse(A)."},
    {"pnorm", "Write Phi(x), or normal_cdf(x | mu, sigma)."},
    {"qnorm", "Write inv_Phi."},
    {"probit", "Write inv_Phi."},
    {"qlogis", "Write logit."},
    {"softplus", "Write log1p_exp."},
    {"logsumexp", "Write log_sum_exp."},
    {"power", "Write x^y."},
    {"pmin", "Write fmin."},
    {"minimum", "Write fmin."},
    {"pmax", "Write fmax."},
    {"maximum", "Write fmax."},
    {"rnorm", "Write normal_rng(mu, sigma)."},
    {"runif", "Write uniform_rng(lower, upper)."},
    {"rbinom", "Write binomial_rng(trials, p)."},
    {"rpois", "Write poisson_rng(rate)."},
    {"factor", "A factor is declared in the data block, as in: factor g;"},
    {"increment_log_prob", "Write: target += ...;"},
    {"get_lp", "Write target()."},
    {"if_else", "Write: condition ? a : b"},
    {"ifelse", "Write: condition ? a : b"},
    {"where", "Write: condition ? a : b"},
    {"fabs", "Write abs."},
    {"multiply_log", "Write lmultiply."},
    {"binomial_coefficient_log", "Write lchoose."},
    {"cov_exp_quad", "Write gp_exp_quad_cov."},
    {"c", "A vector is written [1, 2, 3]', and an array {1, 2, 3}."},
    {"len", "Write size."},
    {"length", "Write size."},
    {"nrow", "Write rows."},
    {"ncol", "Write cols."},
    {"ln", "Write log."},
    {"var", "Write variance."},
    {"std", "Write sd."},
    {"scale", "Write standardize."},
    {"range", "A loop is written: for (i in 1:N)"},
    {"sigmoid", "Write inv_logit."},
    {"invlogit", "Write inv_logit."},
    {"ilogit", "Write inv_logit."},
    {"plogis", "Write inv_logit."},
    {"expit", "Write inv_logit."}};

static const foreign_name distribution_foreign_names[] = {
    {"flat", "For a flat prior, declare the parameter in parameters { ... } and give it no ~."},
    {"dflat", "For a flat prior, declare the parameter in parameters { ... } and give it no ~."},
    {"halfflat", "For a flat prior, declare the parameter in parameters { ... } and give it no ~."},
    {"zeroinflatedpoisson",
     "Write zero_inflated(p_zero, poisson(rate)). PyMC gives psi, which is 1 - p_zero."},
    {"zeroinflatednegativebinomial",
     "Write zero_inflated(p_zero, neg_binomial_2(mu, phi)). PyMC gives psi, which is 1 - p_zero."},
    {"censored", "Write as in right_censored(weibull(shape, scale), is_censored)."},
    {"truncated", "Write as in normal(mu, sigma) T[lower, upper]."},
    {"mixture", "In a .model file, write as in mixture(w, normal(a, s), normal(b, s))."},
    {"normalmixture", "In a .model file, write as in mixture(w, normal(a, s), normal(b, s))."},
    {"gaussianrandomwalk", "In priors, write: f ~ random_walk(time, step);"},
    {"ar", "In priors, write: f ~ ar1(time, keep, step);"},
    {"latent", "In priors, write: f ~ gp(x, exp_quad(amp, length));"},
    {"lkjcholeskycov",
     "Write lkj_corr_cholesky(eta) for the correlations, and give the scales their own prior."},
    {"zerosumnormal",
     "Declare sum_to_zero_vector[K] b; in parameters, and write b ~ normal(0, s); in model."},
    {"ddirch", "Write dirichlet(alpha)."},
    {"ddirich", "Write dirichlet(alpha)."},
    {"dweib", "Write weibull(shape, scale). BUGS and JAGS give a rate, scale^-shape, in place of "
              "the scale."},
    {"dnegbin", "Write neg_binomial(r, p / (1 - p))."},
    {"dmulti", "Write multinomial(p)."},
    {"ddexp", "Write double_exponential(mu, scale). BUGS and JAGS give 1 / scale in its place."},
    {"dwish", "Write wishart(nu, S). BUGS and JAGS give the inverse of S first, and then nu."},
    {"rnorm", "Write normal(mean, sd)."},
    {"dnorm", "Write normal(mean, sd). BUGS and JAGS give a precision, 1 / sd^2, in its place."},
    {"dlnorm", "Write lognormal(mu, sigma). BUGS and JAGS give a precision in place of sigma."},
    {"dbin", "Write binomial(trials, p), with the trials first."},
    {"dbinom", "Write binomial(trials, p)."},
    {"dbern", "Write bernoulli(p)."},
    {"dpois", "Write poisson(rate)."},
    {"dunif", "Write uniform(lower, upper)."},
    {"dexp", "Write exponential(rate)."},
    {"dcat", "Write categorical(p)."},
    {"dt", "Write student_t(nu, mu, sigma). BUGS and JAGS give mu, a precision, and then nu."},
    {"t", "Write student_t(nu, mu, sigma)."},
    {"dmnorm", "Write multi_normal_prec(mu, precision)."},
    {"gaussian", "Write normal(mu, sigma)."},
    {"n", "Write normal(mu, sigma)."},
    {"laplace", "Write double_exponential(mu, sigma)."},
    {"mvnormal", "Write multi_normal(mu, covariance)."},
    {"negativebinomial", "Write neg_binomial_2(mu, phi)."},
    {"negative_binomial", "Write neg_binomial_2(mu, phi)."},
    {"inversegamma", "Write inv_gamma(alpha, beta)."},
    {"discreteuniform", "Write discrete_range(lower, upper)."},
    {"truncatednormal", "Write normal(mu, sigma) T[lower, upper]."}};

static const char *advice_for(job *job, const char *name, const foreign_name *foreign_names,
                              size_t count) {
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(name, foreign_names[i].name) == 0)
            return job_format(job, "\n%s", foreign_names[i].advice);
    return NULL;
}

const char *foreign_names_of_variable(job *job, const char *name) {
    return advice_for(job, name, variable_foreign_names, COUNT_OF(variable_foreign_names));
}

const char *foreign_names_of_function(job *job, const char *name) {
    return advice_for(job, name, function_foreign_names, COUNT_OF(function_foreign_names));
}

const char *foreign_names_of_distribution(job *job, const char *name) {
    return advice_for(job, name, distribution_foreign_names, COUNT_OF(distribution_foreign_names));
}
