/* The arguments of CmdStan 2.39, in its order and with its defaults. */
#include "interfaces/cmdstan/arguments.h"

#include <limits.h>

/* clang-format off */
#define GROUP(level, word, ...) {level, word, .kind = ARGUMENT_GROUP, __VA_ARGS__}
#define CHOICE(level, word, value) {level, word, ARGUMENT_CHOICE, .usual = (value)}
#define FLAG(level, word, value) {level, word, ARGUMENT_FLAG, .usual = #value}
#define COUNT(level, word, value, low, high, ...)                                                  \
    {level, word, ARGUMENT_COUNT, #value, low, .most = (high), __VA_ARGS__}
#define REAL(level, word, value, high, ...)                                                        \
    {level, word, ARGUMENT_REAL, #value, .most = (high), __VA_ARGS__}
#define TEXT(level, word, value) {level, word, ARGUMENT_TEXT, .usual = (value)}

#define BILLION 1e9
#define ANY 1e300
#define OWN_SCHEDULE .refusal = "mcmcc's warm-up has a schedule of its own. Leave this out"
#define OWN_SEARCH .refusal = "mcmcc's optimiser chooses this for itself. Leave it out"
#define ONLY_EXACT .refusal = "mcmcc has no such approximation. Use 'sample', which is exact " \
    "and often as quick, or 'laplace'"
#define TOLERANCES                                                                                 \
    REAL(4, "init_alpha", 0.001, ANY, OWN_SEARCH),                                                 \
    REAL(4, "tol_obj", 1e-12, ANY),                                                                \
    REAL(4, "tol_rel_obj", 10000, ANY),                                                            \
    REAL(4, "tol_grad", 1e-08, ANY),                                                               \
    REAL(4, "tol_rel_grad", 1e+07, ANY),                                                           \
    REAL(4, "tol_param", 1e-08, ANY)

const argument_row argument_table[] = {
    CHOICE(0, "method", "sample"),
      GROUP(1, "sample"),
        COUNT(2, "num_samples", 1000, 0, BILLION),
        COUNT(2, "num_warmup", 1000, 0, BILLION),
        FLAG(2, "save_warmup", false),
        COUNT(2, "thin", 1, 1, BILLION),
        GROUP(2, "adapt"),
          FLAG(3, "engaged", true),
          REAL(3, "gamma", 0.05, ANY, OWN_SCHEDULE),
          REAL(3, "delta", 0.8, 0.999999999),
          REAL(3, "kappa", 0.75, ANY, OWN_SCHEDULE),
          REAL(3, "t0", 10, ANY, OWN_SCHEDULE),
          COUNT(3, "init_buffer", 75, 0, BILLION, OWN_SCHEDULE),
          COUNT(3, "term_buffer", 50, 0, BILLION, OWN_SCHEDULE),
          COUNT(3, "window", 25, 0, BILLION, OWN_SCHEDULE),
          FLAG(3, "save_metric", false),
        CHOICE(2, "algorithm", "hmc"),
          GROUP(3, "hmc"),
            CHOICE(4, "engine", "nuts"),
              GROUP(5, "static", .refusal = "use engine=nuts, or 'mcmcc fit --sampler hmc'"),
              GROUP(5, "nuts"),
                COUNT(6, "max_depth", 10, 1, 20),
            CHOICE(4, "metric", "diag_e"),
              GROUP(5, "unit_e"),
              GROUP(5, "diag_e"),
              GROUP(5, "dense_e"),
            TEXT(4, "metric_file", ""),
            REAL(4, "stepsize", 1, ANY),
            REAL(4, "stepsize_jitter", 0, 1,
                 .refusal = "mcmcc splits a step that is too long instead. Leave this out"),
          GROUP(3, "fixed_param"),
        COUNT(2, "num_chains", 1, 1, 1000),
      GROUP(1, "optimize"),
        CHOICE(2, "algorithm", "lbfgs"),
          GROUP(3, "bfgs"),
            TOLERANCES,
          GROUP(3, "lbfgs"),
            TOLERANCES,
            COUNT(4, "history_size", 5, 1, BILLION, OWN_SEARCH),
          GROUP(3, "newton"),
        FLAG(2, "jacobian", false),
        COUNT(2, "iter", 2000, 1, INT_MAX),
        FLAG(2, "save_iterations", false),
      GROUP(1, "variational", ONLY_EXACT),
      GROUP(1, "pathfinder", ONLY_EXACT),
      GROUP(1, "diagnose"),
        CHOICE(2, "test", "gradient"),
          GROUP(3, "gradient"),
            REAL(4, "epsilon", 1e-06, ANY),
            REAL(4, "error", 1e-06, ANY),
      GROUP(1, "generate_quantities"),
        TEXT(2, "fitted_params", ""),
        COUNT(2, "num_chains", 1, 1, 1000),
      GROUP(1, "log_prob"),
        TEXT(2, "unconstrained_params", ""),
        TEXT(2, "constrained_params", ""),
        FLAG(2, "jacobian", true),
      GROUP(1, "laplace"),
        TEXT(2, "mode", ""),
        FLAG(2, "jacobian", true),
        COUNT(2, "draws", 1000, 1, BILLION),
        FLAG(2, "calculate_lp", true),
    COUNT(0, "id", 1, 0, INT_MAX),
    GROUP(0, "data"),
      TEXT(1, "file", ""),
    TEXT(0, "init", "2"),
    GROUP(0, "random"),
      COUNT(1, "seed", -1, -1, UINT32_MAX),
    GROUP(0, "output"),
      TEXT(1, "file", "output.csv"),
      TEXT(1, "diagnostic_file", ""),
      COUNT(1, "refresh", 100, 0, INT_MAX),
      COUNT(1, "sig_figs", 8, -1, 18),
      TEXT(1, "profile_file", "profile.csv"),
      FLAG(1, "save_cmdstan_config", false),
    COUNT(0, "num_threads", 1, -1, 1024),
    GROUP(0, "opencl", .refusal = "mcmcc uses no GPU. Use num_threads instead"),
    {0}};
/* clang-format on */
