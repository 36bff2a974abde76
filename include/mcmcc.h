/* mcmcc: compile a model with its data, sample its posterior, and judge the draws.
 *
 * No function exits or depends on the locale, and only a model's own `print` writes to standard
 * error. One that can fail returns NULL or false and, unless its last argument is NULL, stores
 * there an error for the caller to free. Returned strings belong to their handle. Use a handle on
 * one thread at a time, unless it is an mc_density.
 *
 * Each mc_..._options_fault returns NULL, or a constant sentence that says which option is wrong.
 * The call that takes the options makes the same check. */
#ifndef MCMCC_H
#define MCMCC_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define MC_API __attribute__((visibility("default")))

MC_API const char *mc_version(void);
/* A seed from the system's source of randomness. */
MC_API uint64_t mc_random_seed(void);

/* Errors, warnings and interrupts. A message names the place and the cause, and is safe for a
 * terminal. */

typedef struct mc_failure mc_failure;

MC_API const char *mc_failure_message(const mc_failure *error);
MC_API bool mc_failure_is_interrupt(const mc_failure *error);
MC_API void mc_failure_free(mc_failure *error);

/* While it is raised, the long calls whose listeners name it end soon, mc_model_open included, with
 * an error for which mc_failure_is_interrupt is true. It must outlive their handles. */
typedef struct mc_interrupt mc_interrupt;

/* Returns NULL when memory is short. */
MC_API mc_interrupt *mc_interrupt_new(void);
/* Raises or lowers it. Safe in any thread or a signal handler. */
MC_API void mc_interrupt_set(mc_interrupt *interrupt, bool is_raised);
MC_API void mc_interrupt_free(mc_interrupt *interrupt);

/* Any member may be NULL. The functions are called on the caller's thread or, if that has under
 * 6 MB of stack left, on one that does the work while the caller waits. */
typedef struct {
    void (*warn)(void *context, const char *message);
    void *context;
    mc_interrupt *interrupt;
    /* Called now and then while a large table is read, with the share of its bytes that are done,
     * and then once with no file. */
    void (*show_reading)(void *context, const char *file, double share);
} mc_listener;

/* Results. One holds text or JSON, as the flags ask. */

/* Flags for every call that shows something. With none, the result is plain text. */
enum {
    MC_SHOW_JSON = 1,
    MC_SHOW_COLOUR = 2,
    MC_SHOW_ALL_ROWS = 4,
    MC_SHOW_MIXING = 8,
    MC_SHOW_UPDATES = 16, /* Gibbs updates, even for a model so large that finding them is slow. */
    MC_SHOW_PAGE = 32,    /* A comparison or a Markov analysis also makes an HTML page. */
    MC_SHOW_DRAWS = 64,   /* A prediction gives its draws instead of their summary. */
    MC_SHOW_BOTH = 128,   /* A result also keeps its JSON; not of an export or a Markov chain. */
    MC_SHOW_VERDICT = 256 /* A fit's summary in text has only the verdict. */
};

typedef struct mc_result mc_result;

MC_API const char *mc_result_text(const mc_result *result);
/* NULL unless the result was made with MC_SHOW_BOTH. */
MC_API const char *mc_result_json(const mc_result *result);
/* A whole document. NULL unless the result is a report, or was made with MC_SHOW_PAGE. */
MC_API const char *mc_result_page(const mc_result *result);
MC_API bool mc_result_is_trusted(const mc_result *result);
MC_API void mc_result_free(mc_result *result);

/* Files of results. Each appears whole or not at all. */

/* With no path, the file is named after its source: NAME.nc, or if that is taken NAME-2.nc, and so
 * on. Only force lets it replace a file. */
typedef struct {
    const char *path;
    bool force;
    /* NULL, or paths that end with NULL. Only those who can read them all can read the file. The
     * inputs of a fit or a prediction count without being listed. */
    const char *const *inputs;
} mc_output;

/* These two need a path. The first tells whether a file could be written there now, and the second
 * writes text, with a final line break. */
MC_API bool mc_output_check(const mc_output *output, mc_failure **error);
MC_API bool mc_output_save(const mc_output *output, const char *text, mc_failure **error);

/* Data. In memory they follow the rules for data files, and a saved fit holds a copy. */

typedef enum {
    MC_DATA_REAL, /* double; in a column, NaN is a missing value. The rest are int64_t. */
    MC_DATA_INTEGER,
    MC_DATA_BOOLEAN, /* 0 or 1 */
    MC_DATA_DATE,    /* Days since 1970-01-01. */
    MC_DATA_LABEL    /* Places in the labels, counted from zero. */
} mc_data_type;

typedef struct {
    const char *name; /* The parts of a tuple are "pair.1", "pair.2" and so on. */
    mc_data_type type;
    size_t rank;         /* Zero for a scalar. */
    const size_t *shape; /* The last index varies fastest. */
    const void *values;
    const bool *missing; /* NULL, or a flag for each value. */
    /* UTF-8; read as the cells of a file are. Numbers that are not a table's column may have them
     * too: for each place of a vector, or each column of a matrix, after any for each row. */
    const char *const *labels;
    size_t label_count;
    bool labels_are_ordered; /* They are a factor's levels, unless the model lists its own. */
} mc_data_array;

/* A table's arrays are columns of one length; a scalar after the first is a blank column. Otherwise
 * they are read as the members of a JSON file are, and those of one dimension can also serve as
 * columns, of one table for each length. */
typedef struct {
    const char *name; /* For messages, the copy, and a `table` of the model; NULL is "data". */
    const mc_data_array *arrays;
    size_t array_count;
    bool is_table;
} mc_data;

/* Where the data are, and how to read them. Zero is the default for each. Lists end with NULL. */
typedef struct {
    const char *const *paths;
    const mc_data *in_memory; /* Copied by the call that reads them. */
    size_t in_memory_count;
    const char *const *assignments; /* "name=value", with the value in JSON. */
    bool drop_missing;
    /* These settle what a table leaves ambiguous. */
    const char *decimal;        /* "point" or "comma" */
    const char *dates;          /* "dmy", "mdy" or "ymd" */
    const char *empty_rows;     /* "skip" or "blank" */
    const char *totals;         /* "skip" or "keep" */
    const char *encoding;       /* Of the files, by a name that iconv knows; UTF-8 by default. */
    const char *const *missing; /* Marks for a blank cell, besides NA. */
    bool exact_labels;          /* Accept labels that look alike, or like a blank. */
    int threads;                /* The most that read a large table; by default, the cores. */
} mc_data_options;

MC_API const char *mc_data_options_fault(const mc_data_options *options);

/* Teams. */

/* Several processes that share a fit, as under MPI. Each makes the same calls with the same
 * options. Rank 0 gets the results; on the others a call that would give one returns NULL with no
 * error. After an error on any rank, the caller must end them all. Any thread may be the one to
 * call the two functions, but never two at once. */
typedef struct {
    int rank, size;
    void *context;
    /* Overwrites every rank's bytes with the sender's, as MPI_Bcast does. */
    void (*share)(void *context, int sender, void *bytes, size_t size);
    /* Leaves the sums of all the ranks' values in those of rank 0, as MPI_Reduce does. */
    void (*add)(void *context, double *values, size_t count);
} mc_team;

/* Models. */

typedef struct mc_model mc_model;

typedef enum {
    MC_USE_FIT,     /* For fits and densities. */
    MC_USE_DENSITY, /* No fit, so derived and generated quantities need no code. */
    /* For mc_model_optimize alone. The density has no Jacobian and, for the second, no priors. */
    MC_USE_MODE,
    MC_USE_LIKELIHOOD,
    MC_USE_SIMULATE, /* For mc_model_simulate alone. The data may lack the outcomes. */
    MC_USE_CHECK,    /* No fit. Given no data, only mc_model_describe is available. */
    MC_USE_GENERATE  /* For mc_model_generate alone. */
} mc_use;

/* Only the path or the text is required; zero is the default for the rest. */
typedef struct {
    const char *path; /* Read as Stan if it ends in .stan. */
    /* The model itself. A path then only names it, and places its includes. Text is read as Stan
     * if it is valid Stan. */
    const char *text;
    const char *language; /* "stan" or "model", to overrule those two rules. */
    mc_data_options data;

    const char *by;      /* A column that groups the rows, for mc_model_fit_groups alone. */
    const char *carry;   /* Unread columns for a saved fit to keep, separated by commas. */
    const mc_team *team; /* NULL, or the processes over which chains or groups are spread. */
    /* Deals the rows among them instead. The other ranks stay in mc_model_open, and work for rank 0
     * until it frees its model. */
    bool shard;

    uint64_t seed;      /* For random draws in transformed data. */
    const char *engine; /* "auto", "evaluator" or "native" */
    mc_use use;
    const char *skipped_passes; /* Names separated by commas. */
    const char *dumped_pass;    /* Makes mc_model_emit give the IR after this pass. */
    mc_listener listener;
    /* With MC_USE_MODE, makes mc_model_optimize integrate the latent values out. */
    bool marginal;
    bool keeps_jacobian; /* With MC_USE_MODE, the mode is that of the unconstrained values. */

    const char *include_paths; /* Folders in which includes are sought first, between commas. */
    /* NULL, or a path and its text for each included file, and then NULL. No other is read. */
    const char *const *included;
    /* `~`, _lupdf and _lupmf leave out the terms that Stan does. Its fits cannot be saved. */
    bool drops_constants;
} mc_model_options;

MC_API const char *mc_model_options_fault(const mc_model_options *options);
MC_API mc_model *mc_model_open(const mc_model_options *options, mc_failure **error);
MC_API void mc_model_free(mc_model *model);

enum {
    MC_READ_AS_DECLARED = 1,
    MC_READ_AS_COLUMN = 2,
    MC_READ_AS_LABELS = 4,
    MC_READ_AS_TABLE = 8
};

/* For each name of a list that ends with NULL, sets the ways in which the model may read data of
 * that name, or zero. It reads no data, so a caller can spare itself converting the rest. */
MC_API bool mc_model_find_readings(const mc_model_options *options, const char *const *names,
                                   unsigned *readings, mc_failure **error);

/* Checks syntax and types, with no data. The result's text is the JSON of `stanc --info`. */
MC_API mc_result *mc_model_outline(const mc_model_options *options, mc_failure **error);

/* The variables, with their sizes and supports, and what the compiler found. */
MC_API const char *mc_model_describe(mc_model *model, unsigned flags, mc_failure **error);
/* The generated C. */
MC_API const char *mc_model_emit(mc_model *model, unsigned flags, mc_failure **error);

/* The number of unconstrained values in a position. */
MC_API size_t mc_model_dimension(const mc_model *model);

/* Reads a JSON array of unconstrained values, or an object of constrained values by name. The model
 * keeps the values of any discrete parameters for later densities. */
MC_API bool mc_model_read_point(mc_model *model, const char *path, double *position,
                                mc_failure **error);

/* The gradient is that of lp_jacobian. A rejected point is an error. */
MC_API bool mc_model_log_density(mc_model *model, const double *position, double *lp,
                                 double *lp_jacobian, double *gradient, mc_failure **error);

/* The same values as JSON. Timing adds ns_per_gradient, and takes about a tenth of a second. */
MC_API const char *mc_model_report_density(mc_model *model, const double *position, bool is_timed,
                                           mc_failure **error);

/* Fits. */

typedef struct mc_fit mc_fit;

enum { MC_AUTOMATIC = -1 };

/* The iterations of one chain in its present phase. */
typedef struct {
    bool is_warming_up;
    long done, planned, divergences;
    bool counts_groups; /* Then it is the only entry, and the counts are of groups. */
    bool counts_refits; /* The same, for cross-validation and calibration. */
} mc_progress;

/* Where one chain begins. */
typedef struct {
    const char *init_path;   /* NULL, or as in mc_fit_options; it may also be an R dump. */
    double radius;           /* Other unconstrained values are drawn within it; usually 2. */
    const char *metric_path; /* NULL, or a file of data whose inv_metric is the inverse metric. */
} mc_start;

/* With either of the last two the sampler is plain NUTS, with the given metric or else the unit. */
typedef enum { MC_ADAPT_ALL, MC_ADAPT_STEP, MC_ADAPT_NOTHING } mc_adaptation;

/* The ways of a run for one of Stan's clients. Its draws are never relabelled, and it cannot be
 * saved. A lone chain is taken for one of several that run apart, so it is never trusted. */
typedef struct {
    const mc_start *starts; /* One for each chain. */
    mc_adaptation adapts;
    bool is_dense;       /* Metrics are read and reported as matrices, and not as diagonals. */
    double first_step;   /* Positive. */
    double least_accept; /* Unlike target_accept, it leaves the choice of kernel open. */
} mc_setup;

typedef struct {
    const char *sampler;           /* As for --sampler; NULL is "auto". */
    const char *proposal, *blocks; /* As for --proposal and --blocks, or NULL. */
    int steps;                     /* Of "hmc"; zero leaves them to the sampler. */
    int chains, threads;
    long draws, warmup; /* For each chain, or MC_AUTOMATIC. */
    long thin;          /* Keeps one draw in so many. */
    uint64_t seed;
    double step_size, target_accept; /* Zero leaves them to the sampler. */
    int max_depth;
    bool save_warmup;
    bool save_lp;            /* Computes lp__ even where the sampler has no need of it. */
    double interval;         /* The probability within the summary's intervals. */
    const char *init_path;   /* A point, as for mc_model_read_point; it may omit names. */
    const char *keep, *drop; /* Names of variables, separated by commas. */
    const char *rows;        /* For a simulation, as for --rows; NULL is "auto". */

    /* Whether to write a fit folder: at out or, if that is NULL, at the first free one of NAME.fit,
     * NAME-2.fit and so on. Only force lets it replace an earlier fit. */
    bool save;
    const char *out;
    bool force;
    const char *csv;           /* As for --csv; NULL is "auto". */
    double checkpoint_seconds; /* Between a saved run's checkpoints; zero adapts it. */

    /* If set, is called about ten times a second on another thread, with an entry for each chain,
     * and once more with none when sampling has ended. */
    void (*progress)(void *context, const mc_progress *chains, size_t count);
    void *progress_context;
    const mc_setup *setup; /* Usually NULL. */
} mc_fit_options;

/* Zero is not a default here: start from these. Their seed is zero, and they save nothing. */
MC_API mc_fit_options mc_fit_defaults(void);
MC_API const char *mc_fit_options_fault(const mc_fit_options *options);

/* The fit may outlive the model, and warns through the model's listener. */
MC_API mc_fit *mc_fit_run(mc_model *model, const mc_fit_options *options, mc_failure **error);

/* Writes the folder of a fit that has just run, as the options of that name would have, but with no
 * checkpoint to extend it from. A fit from a folder is copied likewise. Returns its path. */
MC_API const char *mc_fit_save(mc_fit *fit, const char *out, bool force, mc_failure **error);

/* The same for a passing copy, such as one to send elsewhere: the fit does not take it for its own.
 */
MC_API const char *mc_fit_save_copy(mc_fit *fit, const char *out, mc_failure **error);

/* Only the path of a fit folder is required. The rest are as in mc_fit_options, or zero. */
typedef struct {
    const char *path;
    long draws; /* Extends the fit to this many in each chain, before thinning. */
    int threads;
    double checkpoint_seconds;
    void (*progress)(void *context, const mc_progress *chains, size_t count);
    void *progress_context;
    mc_listener listener;
    const mc_team *team; /* As in mc_model_options. */
} mc_resume_options;

MC_API const char *mc_resume_options_fault(const mc_resume_options *options);
/* Continues a fit from its latest checkpoint, with the draws that an unbroken run would give. */
MC_API mc_fit *mc_fit_resume(const mc_resume_options *options, mc_failure **error);

/* Opens a fit folder, or pools Stan CSV files and folders of them. The paths end with NULL. An
 * interval of zero takes the fit's own. */
MC_API mc_fit *mc_fit_open(const char *const *paths, double interval, mc_listener listener,
                           mc_failure **error);
MC_API void mc_fit_free(mc_fit *fit);

/* False for the draws so far of a run that has not ended, which are never trusted. */
MC_API bool mc_fit_is_finished(const mc_fit *fit);
MC_API bool mc_fit_is_trusted(const mc_fit *fit);
/* The table and the verdict. */
MC_API const char *mc_fit_summary(mc_fit *fit, unsigned flags, mc_failure **error);
/* The same with only these variables, whose names are separated by commas, or all for NULL. The
 * verdict is still that of the whole fit. */
MC_API const char *mc_fit_summary_of(mc_fit *fit, const char *keep, unsigned flags,
                                     mc_failure **error);
/* The same as one HTML element to put in another page, such as a notebook. */
MC_API const char *mc_fit_summary_html(mc_fit *fit, mc_failure **error);

/* Columns are counted from zero, and include any dropped parameters of a fit that has just run. */
MC_API size_t mc_fit_chain_count(const mc_fit *fit);
MC_API size_t mc_fit_draw_count(const mc_fit *fit);
MC_API size_t mc_fit_column_count(const mc_fit *fit);
MC_API const char *mc_fit_column_name(const mc_fit *fit, size_t column);
/* Fills chain_count * draw_count values, chain after chain. */
MC_API void mc_fit_copy_column(const mc_fit *fit, size_t column, double *values);

/* Bringing another sampler, for a model with no discrete parameters. */

/* The log density, Jacobian included. A rejected point gives minus infinity and zeros. */
MC_API bool mc_model_log_density_gradient(mc_model *model, const double *position, double *lp,
                                          double *gradient, mc_failure **error);
/* A fit of positions given chain after chain. Of the options it reads chains, draws, threads,
 * interval and, for generated quantities, seed. */
MC_API mc_fit *mc_fit_adopt(mc_model *model, const double *positions, const mc_fit_options *options,
                            mc_failure **error);

/* What Stan's clients ask for. Each array that is returned belongs to the handle. */

/* The Stan CSV files of one call. Any that exist are overwritten. */
typedef struct {
    const char *const *paths, *const *preambles; /* For each chain; whole lines of comments. */
    int digits; /* Significant ones, for numbers that are not whole. Zero keeps every bit. */
    bool omits_draws, has_unit_metric; /* For a fit. The first leaves only its warm-up. */
} mc_csv;

/* For a fit that has just run. The files record its doubts, which mc_fit_open then heeds. */
MC_API bool mc_fit_write_csv(mc_fit *fit, const mc_csv *csv, mc_failure **error);
/* A reason to think that the draws miss part of the posterior, or NULL past the last. */
MC_API const char *mc_fit_doubt(const mc_fit *fit, size_t index);

/* After a run with a setup, the step and the metric suit plain NUTS, whatever kernel was used. */
typedef struct {
    double step_size;
    const double *inverse_metric; /* Its diagonal or, if the setup is dense, all of it. */
    double warmup_seconds, sampling_seconds;
} mc_chain_record;

MC_API mc_chain_record mc_fit_chain_record(const mc_fit *fit, size_t chain);

typedef struct {
    const char *name;
    double mean, mcse, sd, mad, ess_bulk, ess_tail, r_hat; /* NaN where undefined. */
    const double *quantiles;
} mc_statistics;

/* Those of the sampler's own columns, such as lp__, and then of the others. */
MC_API const mc_statistics *mc_fit_statistics(mc_fit *fit, const double *probabilities,
                                              size_t probability_count, size_t *count,
                                              mc_failure **error);

/* The rest are for a model with no discrete parameters. */

/* A name for each element of a position. */
MC_API const char *const *mc_model_position_names(mc_model *model, mc_failure **error);
/* Positions, one after another: of each row of a Stan CSV file, or of the values by name in a file
 * of data. If is_unconstrained, they are instead that file's params_r. */
MC_API const double *mc_model_read_positions(mc_model *model, const char *path,
                                             bool is_unconstrained, size_t *count,
                                             mc_failure **error);
/* A position with a finite density and gradient. */
MC_API const double *mc_model_find_start(mc_model *model, const mc_start *start, uint64_t seed,
                                         mc_failure **error);

/* The last position is the mode. */
typedef struct {
    size_t count;
    const double *positions, *lp;
    bool is_cut_short;
    const char *failure; /* NULL, or why there is no finite mode; the last is then the highest. */
    const char *const *problems; /* Why it is not trusted. They end with NULL. */
} mc_climb;

/* As mc_model_optimize. The start may be NULL, and the limit on steps zero. */
MC_API const mc_climb *mc_model_climb(mc_model *model, const double *start, long most_steps,
                                      bool keeps_path, mc_failure **error);

typedef struct {
    const double *hessian;
    const double *positions, *log_q; /* The normal's log density, with zero at its centre. */
} mc_normal_draws;

/* Draws from the normal that has the density's curvature at a mode. */
MC_API const mc_normal_draws *mc_model_draw_near(mc_model *model, const double *mode, size_t count,
                                                 uint64_t seed, mc_failure **error);

typedef struct {
    size_t count;
    const double *positions;
    bool is_chain_at_rest; /* There is one position for every row, and the file gives the time. */
    /* Up to seven columns that come first; the names end with NULL. NULL values are all zero. */
    const char *const *names;
    const double *values; /* Row after row. */
    uint64_t seed;
} mc_rows;

/* Writes one file, with all the model's variables at each position. */
MC_API bool mc_model_write_rows(mc_model *model, const mc_rows *rows, const mc_csv *csv,
                                mc_failure **error);
/* Writes one file, with the generated quantities for each row of another. */
MC_API bool mc_model_generate(mc_model *model, const char *draws_path, uint64_t seed,
                              const mc_csv *csv, mc_failure **error);

/* A Stan program's density, for other samplers. Any number of threads may use this handle at once.
 * Names, their order and the unconstrained values are Stan's. A rejected point is an error. */

typedef struct mc_density mc_density;
typedef struct mc_random mc_random; /* A stream of random numbers, for one thread at a time. */

enum {
    MC_WITHOUT_CONSTANTS = 1, /* These two choose a density's terms. */
    MC_WITH_JACOBIAN = 2,
    MC_WITH_DERIVED = 4, /* These two choose the values that follow the parameters. */
    MC_WITH_GENERATED = 8,
    MC_OF_POSITION = 16 /* For mc_density_names, which then names the unconstrained values. */
};

/* Returns NULL when memory is short. */
MC_API mc_random *mc_random_new(uint64_t seed);
MC_API void mc_random_free(mc_random *random);

/* The options give the program, the data, the seed and the engine. `json` is NULL, or more data.
 * Unless `print` is NULL, it takes each line that the program prints, on any thread. */
MC_API mc_density *mc_density_open(const mc_model_options *options, const char *json,
                                   void (*print)(const char *line), mc_failure **error);
MC_API void mc_density_free(mc_density *density);
/* The names are separated by commas. The count may be NULL. */
MC_API const char *mc_density_names(const mc_density *density, unsigned flags, size_t *count);

/* The gradient may be NULL. */
MC_API bool mc_density_evaluate(mc_density *density, unsigned flags, const double *position,
                                double *lp, double *gradient, mc_failure **error);
/* Also gives the Hessian times the direction or, if that is NULL, the whole Hessian. */
MC_API bool mc_density_hessian(mc_density *density, unsigned flags, const double *position,
                               const double *direction, double *lp, double *gradient,
                               double *result, mc_failure **error);
/* Only generated quantities need the stream. */
MC_API bool mc_density_constrain(mc_density *density, unsigned flags, const double *position,
                                 mc_random *random, double *values, mc_failure **error);
MC_API bool mc_density_unconstrain(mc_density *density, const double *values, double *position,
                                   mc_failure **error);
/* The same for JSON that gives every parameter by name. */
MC_API bool mc_density_read(mc_density *density, const char *json, double *position,
                            mc_failure **error);
/* Finds a position with a finite density and gradient. Values that the JSON lacks, or all if it is
 * NULL, are drawn within the radius. */
MC_API bool mc_density_find_start(mc_density *density, unsigned flags, const char *json,
                                  mc_random *random, double radius, int most_tries,
                                  double *position, mc_failure **error);

/* One fit for each group of rows. */

/* For a model that was opened with `by`. It keeps each group's summary and verdict, and no draws.
 * The result is trusted if every group is. */
MC_API mc_result *mc_model_fit_groups(mc_model *model, const mc_fit_options *options,
                                      unsigned flags, mc_failure **error);
/* Whether a folder holds such a fit or, with is_to_resume, such a run for mc_groups_resume. */
MC_API bool mc_groups_are_at(const char *path, bool is_to_resume);
MC_API mc_result *mc_groups_open(const char *path, unsigned flags, mc_listener listener,
                                 mc_failure **error);
MC_API mc_result *mc_groups_resume(const mc_resume_options *options, unsigned flags,
                                   mc_failure **error);

/* Optima and finite Markov chains. */

/* Estimates and standard errors; it is an error if there is no finite optimum. The path is NULL or
 * names starting values. Free the result before the model. */
MC_API mc_result *mc_model_optimize(mc_model *model, const char *init_path, unsigned flags,
                                    mc_failure **error);

/* Only the path is required. The rest are the options of `mcmcc markov`, and zero if not given. */
typedef struct {
    const char *path, *decimal;
    bool is_edge_list, is_directed;
    double damping;
    const double *target, *function;
    size_t target_count, function_count;
    const char *accept;
    bool has_steps;
    uint64_t steps, simulated_steps, seed;
    const char *start, *versus_path;
    mc_listener listener;
    const char *encoding;
    const char *const *missing; /* Ends with NULL. */
    bool exact_labels;
} mc_markov_options;

MC_API const char *mc_markov_options_fault(const mc_markov_options *options);
MC_API mc_result *mc_markov_analyse(const mc_markov_options *options, unsigned flags,
                                    mc_failure **error);

/* Drafting a model. */

/* The formula and one table are required. The rest are the options of `mcmcc draft`, or zero. */
typedef struct {
    const char *formula; /* Such as "y ~ x + (1 | g)". */
    mc_data_options data;
    const char *family;
    const char *const *factors; /* Ends with NULL. */
    mc_listener listener;
} mc_draft_options;

MC_API const char *mc_draft_options_fault(const mc_draft_options *options);
/* The result's text is that of a .model file. */
MC_API mc_result *mc_draft(const mc_draft_options *options, unsigned flags, mc_failure **error);

/* Exporting. */

typedef struct {
    const char *format; /* "netcdf", "pymc", or "csv", which takes no output path. */
    mc_output output;
    uint64_t seed;       /* For the predictive draws, or for the script. */
    bool omits_outcomes; /* The NetCDF file then has only the draws and the sampler's statistics. */
    const char *rows;    /* As for --rows; NULL is "auto". */
} mc_export_options;

MC_API const char *mc_export_options_fault(const mc_export_options *options);
/* The result names the file, and says how to use it. */
MC_API mc_result *mc_fit_export(mc_fit *fit, const mc_export_options *options, unsigned flags,
                                mc_failure **error);

/* A fit as the arrays of ArviZ's InferenceData. */

typedef enum { MC_VALUE_REAL, MC_VALUE_INTEGER, MC_VALUE_BOOLEAN } mc_value_type;

typedef struct {
    const char *name;
    size_t size;
    const char *const *labels; /* NULL if the places are only numbered, from zero. */
    size_t skipped;            /* The numbers that are left out after each of those. */
} mc_dimension;

typedef struct {
    const char *group, *name; /* Such as "posterior" and "alpha". */
    mc_value_type type;
    size_t rank;
    const mc_dimension *dimensions; /* "chain" and "draw" come first, except in the data. */
} mc_array;

/* Lists the draws and the sampler's statistics and, with outcomes, the data, the log prior, the
 * pointwise log likelihood and predictive draws, where the model gives them. Returns NULL on
 * failure. */
MC_API const mc_array *mc_fit_arrays(mc_fit *fit, bool with_outcomes, size_t *count,
                                     mc_failure **error);
/* Fills in one of those arrays, with the last index varying fastest. The seed is for predictive
 * draws. */
MC_API bool mc_fit_copy_array(mc_fit *fit, const mc_array *array, uint64_t seed, double *values,
                              mc_failure **error);

/* The verdict as JSON. As the attribute "mcmcc_verdict" of the first array's group, it lets
 * mc_fit_open give a NetCDF file of these arrays the same verdict. */
MC_API const char *mc_fit_verdict_record(mc_fit *fit, mc_failure **error);

typedef struct {
    mc_array array;             /* The group "/" is the root. The type is not read. */
    const double *values;       /* The last index varies fastest. */
    const char *verdict_record; /* The attribute "mcmcc_verdict" of its group, or NULL. */
} mc_filled_array;

/* Opens InferenceData that is in memory, as mc_fit_open would a NetCDF file of it. The dimensions
 * may come in any order. The arrays, with all that they point to, must outlive the fit. */
MC_API mc_fit *mc_fit_open_arrays(const mc_filled_array *arrays, size_t count, double interval,
                                  mc_listener listener, mc_failure **error);

/* Predictions. */

typedef struct mc_prediction mc_prediction;

/* Zero is the default for each. */
typedef struct {
    const mc_data_options *data; /* The new rows, or NULL for the fitted ones. */
    const char *outcomes; /* Names separated by commas. NULL is those of the first one's table. */
    bool is_expected;     /* Each draw gives the outcome's mean, with no observation noise. */
    bool new_levels;      /* A level that the fit never saw is drawn from its prior. */
    double interval;      /* Zero takes the fit's own. */
    uint64_t seed;
    int threads;
    bool continues;                  /* The new rows follow the fitted ones, so a series runs on. */
    const char *const *replacements; /* Each is as "tv = tv * 1.1", and the list ends with NULL. */
    const char *contrast;   /* As "treat=0,1": the expected outcome at 1, less that at 0. */
    const char *without;    /* Parameters to set to their priors' centres, with commas between. */
    bool averages;          /* The result has one row: each draw's mean over the rows. */
    const char *average_by; /* Columns, with commas between. The result has a row for each group. */
    const char *weights;    /* The column that weights those means. */
} mc_predict_options;

typedef struct {
    const char *name;
    mc_value_type type; /* Of its draws. A value with no distribution is NaN. */
    size_t rank;
    const size_t *shape; /* The rows come first, and the last index varies fastest. */
    /* For a factor, the labels of the codes 1, 2 and so on. Its expected values have a last
     * dimension for them, and are their probabilities. */
    const char *const *levels;
    size_t level_count;
    /* For each row, its place among the rows of its table, from zero. NULL unless some of those
     * were dropped. */
    const size_t *rows;
} mc_outcome;

MC_API const char *mc_predict_options_fault(const mc_predict_options *options);

/* As mc_model_find_readings, for new rows. */
MC_API bool mc_fit_find_readings(mc_fit *fit, const char *const *names, unsigned *readings,
                                 mc_failure **error);

/* Draws are computed when they are asked for. Free the prediction before the fit. */
MC_API mc_prediction *mc_fit_predict(mc_fit *fit, const mc_predict_options *options,
                                     mc_failure **error);
MC_API void mc_prediction_free(mc_prediction *prediction);

MC_API const mc_outcome *mc_prediction_outcomes(const mc_prediction *prediction, size_t *count);

/* A column that is shown beside the results, with an entry for each of their rows. */
typedef struct {
    const char *name;
    const char *const *labels; /* NULL if it holds numbers. */
    const double *values;      /* NULL if it holds text. A blank is NaN. */
    bool is_replaced;
} mc_input;

/* The input's columns or, for averages, the groups' labels. They last as long as the prediction. */
MC_API bool mc_prediction_inputs(mc_prediction *prediction, const mc_input **inputs, size_t *count,
                                 mc_failure **error);
/* Fills chain_count * draw_count arrays of the outcome's shape, chain after chain. */
MC_API bool mc_prediction_copy_draws(mc_prediction *prediction, size_t outcome, double *values,
                                     mc_failure **error);
/* Fills one such array each, with the mean and the ends of the equal-tailed interval. Those of a
 * factor are always of its probabilities, so have a last dimension for its levels. */
MC_API bool mc_prediction_copy_summary(mc_prediction *prediction, size_t outcome, double *mean,
                                       double *lower, double *upper, mc_failure **error);

/* Takes text piece by piece, and returns false to end the writing with an error. */
typedef struct {
    bool (*write)(void *context, const char *bytes, size_t length);
    void *context;
} mc_sink;

/* The input's columns and the summary or, with MC_SHOW_DRAWS, the draws: as CSV, or as JSON with
 * MC_SHOW_JSON. Saving needs a path. */
MC_API bool mc_prediction_write(mc_prediction *prediction, unsigned flags, mc_sink sink,
                                mc_failure **error);
MC_API bool mc_prediction_save(mc_prediction *prediction, unsigned flags, const mc_output *output,
                               mc_failure **error);

/* Writes an HTML page that draws the means and their intervals. */
MC_API bool mc_prediction_report(mc_prediction *prediction, const mc_output *output,
                                 mc_failure **error);

/* Independent draws from the prior and the prior predictive distribution, of a model that was
 * opened with MC_USE_SIMULATE. It reads no option about samplers or warm-up. */
MC_API mc_fit *mc_model_simulate(mc_model *model, const mc_fit_options *options,
                                 mc_failure **error);

/* Zero is the default for each. */
typedef struct {
    long fits;               /* How many data sets to simulate and fit. */
    const mc_output *report; /* If given, the result has a page, which is written to this file. */
} mc_calibrate_options;

MC_API const char *mc_calibrate_options_fault(const mc_calibrate_options *options);
/* Fits such a model to data that are drawn from its prior, and compares each posterior with the
 * true values. It saves no fit. The result is trusted if their ranks are uniform. */
MC_API mc_result *mc_model_calibrate(mc_model *model, const mc_fit_options *options,
                                     const mc_calibrate_options *own, unsigned flags,
                                     mc_failure **error);

/* Comparing fits. */

/* Whether two posteriors agree within Monte Carlo error. The result is trusted if they do, and both
 * runs are. */
MC_API mc_result *mc_fit_compare(mc_fit *first, mc_fit *second, unsigned flags, mc_failure **error);

/* The cross-validation of one fit. The arrays have a value for each row or, with `by`, each group.
 * What does not apply is NaN. */
typedef struct {
    const char *name;
    double elpd, elpd_se, p_loo;
    double elpd_difference, difference_se; /* From the best fit. */
    double weight;                         /* In stacking. */
    double k_limit;                        /* A row with a greater Pareto k is not reliable. */
    size_t row_count;
    const double *row_elpd, *pareto_k;
    size_t refit_count;
    double mcse;              /* The Monte Carlo error from refits, or from fewer draws. */
    const double *row_mcse;   /* A row that has one is reliable if it is at most 0.25. */
    const size_t *row_places; /* Among the data's rows, from zero. A group's is its first row's. */
} mc_loo_estimate;

/* These are the options of `mcmcc loo`. With none, each row is left out. */
typedef struct {
    long kfold, future;
    const char *by;
    const mc_data_options *data; /* New rows to score. */
    const char *outcomes;        /* Names separated by commas. */
    long refits;                 /* The most that are made unasked, or MC_AUTOMATIC. */
    uint64_t seed;
    int threads;
    /* As in mc_fit_options, as the refits end. */
    void (*progress)(void *context, const mc_progress *refits, size_t count);
    void *progress_context;
} mc_loo_options;

/* Zero is not a default here: start from these. */
MC_API mc_loo_options mc_loo_defaults(void);
MC_API const char *mc_loo_options_fault(const mc_loo_options *options);

/* Estimates each fit's predictive accuracy, and ranks them. The names are NULL, or one for each. */
MC_API mc_result *mc_fit_cross_validate(mc_fit *const *fits, const char *const *names, size_t count,
                                        const mc_loo_options *options, unsigned flags,
                                        mc_failure **error);
/* The same, with the default options. */
MC_API mc_result *mc_fit_loo(mc_fit *const *fits, const char *const *names, size_t count,
                             unsigned flags, mc_failure **error);
/* The numbers for one of those fits, in the order given; NULL for any other index or result. */
MC_API const mc_loo_estimate *mc_result_loo(const mc_result *result, size_t index);

/* The report. Like every page, it is HTML that holds no script and loads nothing. */

/* Zero is the default for each. */
typedef struct {
    const char *keep;        /* The only variables to show, separated by commas. */
    const mc_output *output; /* If given, the page is also written to a file. */
} mc_report_options;

/* The result's page is the report, and its text tells what the report found. */
MC_API mc_result *mc_fit_report(mc_fit *fit, const mc_report_options *options, unsigned flags,
                                mc_failure **error);

#ifdef __cplusplus
}
#endif

#endif
