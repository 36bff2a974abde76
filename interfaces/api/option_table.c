#include "interfaces/api/option_table.h"

#include "runtime/chain/sampler_table.h"

#include <stddef.h>

/* clang-format off */
#define TYPE_OF(member)                                                                            \
    _Generic((member), bool: OPTION_SWITCH, const char *: OPTION_TEXT,                             \
             const char *const *: OPTION_TEXTS, int: OPTION_INT, long: OPTION_LONG,                \
             uint64_t: OPTION_UNSIGNED, double: OPTION_REAL)

/* A row gives its name, its commands, the part and the member that it sets, the placeholder and the
 * limits that its kind has, and its help. Any other fields of `option` may follow by name. */
#define VALUE(flag, in, group, member, shown, ...)                                                 \
    {.name = (flag), .commands = (in), .part = #group,                                             \
     .part_offset = offsetof(option_values, group),                                                \
     .offset = offsetof(option_values, group.member) - offsetof(option_values, group),             \
     .type = TYPE_OF(((option_values *)0)->group.member), .placeholder = (shown),                  \
     .help = __VA_ARGS__}
#define SWITCH(flag, in, group, member, ...) VALUE(flag, in, group, member, NULL, __VA_ARGS__)
/* The help goes on from the list of choices. */
#define CHOICE(flag, in, group, member, shown, list, ...)                                          \
    VALUE(flag, in, group, member, shown, list __VA_ARGS__, .choices = (list),                     \
          .fault = "--" flag " takes " list)
/* A limit is its number and the way a message writes it. */
#define LIMIT_NUMBER(number, written) number
#define LIMIT_WRITTEN(number, written) written
#define COUNT(flag, in, group, member, low, high, ...)                                             \
    VALUE(flag, in, group, member, "N", __VA_ARGS__, .least = (low), .most = LIMIT_NUMBER high,               \
          .fault = "--" flag " must be between " #low " and " LIMIT_WRITTEN high)
#define POSITIVE(flag, in, group, member, shown, ...)                                              \
    VALUE(flag, in, group, member, shown, __VA_ARGS__, .fault = "--" flag " must be positive")
#define PROBABILITY(flag, in, group, member, example, ...)                                         \
    VALUE(flag, in, group, member, "P", __VA_ARGS__, .most = 1,                                  \
          .fault = "--" flag " must be between 0 and 1, such as " example)
/* Taking only the last list would silently lose the names of the others. */
#define NAMES(flag, in, group, member, ...)                                                        \
    VALUE(flag, in, group, member, "A,B", __VA_ARGS__,                                             \
          .if_twice = "give --" flag " once, with commas between the names")

#define OPTIONAL .is_optional = true
#define AUTOMATIC OPTIONAL, .unset = MC_AUTOMATIC
#define UNRECORDED .is_unrecorded = true
#define COMMAND_ONLY .is_command_only = true

#define BILLION (1000000000, "1,000,000,000")
#define BINDERS "fit, simulate, calibrate, check, logp, emit, optimize, predict, loo"
#define READERS "draft, " BINDERS
#define PRINTERS "draft, calibrate, check, logp, emit, optimize, predict, summary, loo, compare, markov"

/* Options that mean the same to several commands, whose C structures differ. */
#define THREADS(in, group, ...)                                                                    \
    COUNT("threads", in, group, threads, 1, (1024, "1,024"), "Number of threads (the cores available)",    \
          __VA_ARGS__)
#define CHECKPOINT(in, group)                                                                      \
    POSITIVE("checkpoint", in, group, checkpoint_seconds, "SECONDS",                               \
             "Time between checkpoints (adapted)", OPTIONAL, UNRECORDED)
#define INTERVAL(in, group, ...)                                                                   \
    PROBABILITY("interval", in, group, interval, "0.95",                                           \
                "Probability within the interval " __VA_ARGS__)
#define DECIMAL(in, group)                                                                         \
    CHOICE("decimal", in, group, decimal, "MARK", "point or comma", ", if 1,234 leaves it open")
#define ENCODING(in, group)                                                                        \
    VALUE("encoding", in, group, encoding, "NAME", "The files' encoding, as iconv names it (utf-8)")
#define MISSING(in, group)                                                                         \
    VALUE("missing", in, group, missing, "MARK", "Take this cell as a blank; may be repeated")
#define EXACT_LABELS(in, group)                                                                    \
    SWITCH("exact-labels", in, group, exact_labels, "Accept labels that look alike, or like blanks")
#define ROWS(in, group)                                                                            \
    CHOICE("rows", in, group, rows, "WHICH", "auto or all",                                        \
           ": auto thins the draws for each row past 5 million values")
#define ALL(in, help) SWITCH("all", in, command, all_rows, help, .keyword = "all_rows")

/* A command's help lists its options in this order. Choices are in the order of the enum that they
 * stand for. */
const option option_table[] = {
    VALUE("out", "fit", fit, out, "DIR", "Save here (NAME.fit, then NAME-2.fit)", UNRECORDED),
    VALUE("out", "simulate", fit, out, "DIR", "Save here (NAME-prior.fit, then NAME-prior-2.fit)"),
    SWITCH("force", "fit, simulate", fit, force, "Replace an earlier fit in that place",
           UNRECORDED),
    COUNT("fits", "calibrate", calibrate, fits, 20, (100000, "100,000"),
          "Number of data sets to simulate and fit (500)", OPTIONAL),
    VALUE("seed", "fit, simulate, calibrate", fit, seed, "N", "Seed for the draws (random)"),
    COUNT("chains", "fit, simulate", fit, chains, 1, (1000, "1,000"), "Number of chains (4)"),
    THREADS("fit, simulate, calibrate", fit, UNRECORDED),
    COUNT("draws", "fit", fit, draws, 1, BILLION,
          "Draws for each chain (usually 1000; more if needed)", AUTOMATIC),
    COUNT("draws", "simulate", fit, draws, 1, BILLION, "Draws for each chain (1000)", AUTOMATIC),
    COUNT("warmup", "fit", fit, warmup, 0, BILLION, "Warm-up iterations (as many as needed)",
          AUTOMATIC),
    COUNT("thin", "fit", fit, thin, 1, BILLION, "Keep every Nth draw (1)"),
    CHOICE("sampler", "fit, calibrate", fit, sampler, "NAME", SAMPLER_NAMES, " (auto)"),
    COUNT("steps", "fit", fit, steps, 1, (1000000, "1,000,000"), "Leapfrog steps of hmc (adapted)", OPTIONAL),
    CHOICE("proposal", "fit", fit, proposal, "SCALE",
           "unconstrained, constrained or multiplicative", " steps of a walk"),
    CHOICE("blocks", "fit", fit, blocks, "WHICH", "auto or none",
           ", which updates one element at a time"),
    POSITIVE("step-size", "fit", fit, step_size, "X", "Fix the step size (adapted)", OPTIONAL),
    PROBABILITY("target-accept", "fit", fit, target_accept, "0.95",
                "Acceptance rate to adapt towards", OPTIONAL),
    COUNT("max-depth", "fit", fit, max_depth, 1, (20, "20"), "Greatest tree depth (10)"),
    VALUE("init", "fit, optimize", fit, init_path, "FILE", "Starting values by name, in JSON"),
    NAMES("keep", "fit", fit, keep, "Save only these variables"),
    NAMES("drop", "fit", fit, drop, "Do not save these variables"),
    VALUE("by", "fit", model, by, "COLUMN", "Fit each group of rows by itself, and save one table",
          .if_twice = "give --by once; to group by two columns, join them into one"),
    NAMES("carry", "fit, simulate", model, carry, "Also keep these columns of the data in the fit"),
    SWITCH("save-warmup", "fit", fit, save_warmup, "Save the warm-up draws too"),
    SWITCH("save-lp", "fit", fit, save_lp, "Compute lp__ even where rows are subsampled"),
    CHOICE("csv", "fit, simulate", fit, csv, "WHEN", "auto, always or never",
           ": write Stan CSV files (auto, up to 5 million values)"),
    ROWS("simulate", fit),
    CHECKPOINT("fit", fit),
    INTERVAL("fit, simulate, calibrate", fit, "(0.89)"),

    COUNT("draws", "resume", resume, draws, 1, BILLION,
          "Go on until each chain has this many draws", OPTIONAL),
    THREADS("resume", resume, OPTIONAL),
    CHECKPOINT("resume", resume),

    SWITCH("expected", "predict", predict, is_expected, "Leave out the noise of observation"),
    SWITCH("draws", "predict", command, has_draws, "Write every draw, instead of their summary"),
    SWITCH("new-levels", "predict", predict, new_levels,
           "Draw a level that the fit never saw from its prior"),
    NAMES("outcome", "predict", predict, outcomes, "Predict only these outcomes",
          .keyword = "outcomes"),
    SWITCH("continue", "predict", predict, continues,
           "Forecast: the new rows follow the fitted ones", .keyword = "continue_"),
    VALUE("replace", "predict", predict, replacements, "'X = VALUE'",
          "Change a column first; may be repeated"),
    VALUE("contrast", "predict", predict, contrast, "X=A,B",
          "The expected outcome at B, less that at A",
          .if_twice = "give --contrast once; --replace sets the other columns"),
    NAMES("without", "predict", predict, without, "Set these effects to their priors' centres"),
    SWITCH("average", "predict", predict, averages, "Take each draw's mean over the rows"),
    NAMES("average-by", "predict", predict, average_by, "Take it over each group of these columns"),
    VALUE("weights", "predict", predict, weights, "COLUMN", "Weight that mean by this column"),
    INTERVAL("predict", predict, "(the fit's)", OPTIONAL),
    VALUE("seed", "predict", predict, seed, "N", "Seed for the draws (1)"),
    THREADS("predict", predict, OPTIONAL),

    COUNT("kfold", "loo", loo, kfold, 2, BILLION, "Leave out each of N folds, by refitting", OPTIONAL),
    VALUE("by", "loo", loo, by, "COLUMN", "Leave out each group, and score it as a new level",
          .if_twice = "give --by once; to group by two columns, join them into one"),
    COUNT("future", "loo", loo, future, 1, BILLION,
          "Score each of the last N rows, given those before it", OPTIONAL),
    VALUE("data", "loo", command, new_rows, "FILE", "Score these new rows instead", COMMAND_ONLY),
    NAMES("outcome", "loo", loo, outcomes, "Score only these outcomes", .keyword = "outcomes"),
    COUNT("refits", "loo", loo, refits, 0, BILLION,
          "The most refits for rows that need them (a budget of work)", AUTOMATIC),
    VALUE("seed", "loo", loo, seed, "N", "Seed for the folds and the refits (1)"),
    THREADS("loo", loo, UNRECORDED),

    CHOICE("to", "export", export, format, "FORMAT", "netcdf, pymc or csv",
           ": for ArviZ, a script, or Stan's"),
    VALUE("seed", "export", export, seed, "N", "Seed for the predictive draws or the script (1)"),
    SWITCH("no-outcomes", "export", export, omits_outcomes,
           "For netcdf, write only the draws and the sampler's statistics"),
    ROWS("export", export),

    NAMES("keep", "summary, report", report, keep, "Show only these variables"),
    INTERVAL("summary, report", command, "(0.89)", OPTIONAL),

    SWITCH("updates", "check", command, lists_updates,
           "List the Gibbs updates of a large model too"),
    VALUE("at", "logp", command, point, "POINT.json",
          "An array of unconstrained values, or an object of values by name", COMMAND_ONLY),
    SWITCH("time", "logp", command, is_timed, "Add the nanoseconds that a gradient takes",
           COMMAND_ONLY),
    VALUE("ir", "emit", model, dumped_pass, "PASS", "Print the IR after this pass instead",
          COMMAND_ONLY),
    SWITCH("likelihood", "optimize", command, is_likelihood,
           "Leave out the priors: maximum likelihood"),
    SWITCH("marginal", "optimize", model, marginal,
           "Integrate out the latent values, as for a mixed model"),
    VALUE("seed", "optimize", model, seed, "N", "Seed for the starting points (1)"),

    VALUE("family", "draft", draft, family, "NAME", OPTION_FAMILIES " (proposed from the data)"),
    VALUE("factor", "draft", draft, factors, "COLUMN",
          "Take this column of numbers as labels; may be repeated"),

    VALUE("steps", "markov", markov, steps, "N",
          "The N-step matrix, or the distribution from --start"),
    VALUE("start", "markov", markov, start, "STATE", "Where --steps and --simulate begin"),
    COUNT("simulate", "markov", markov, simulated_steps, 1, BILLION,
          "The frequencies in a path of N steps", OPTIONAL),
    VALUE("seed", "markov", markov, seed, "N", "Seed for that path (random)"),
    VALUE("function", "markov", command, function, "1,0,0",
          "Its expectation and asymptotic variance"),
    VALUE("target", "markov", command, target, "1,3,2",
          "Take the file as a proposal for these weights"),
    CHOICE("accept", "markov", markov, accept, "RULE", "metropolis or barker", " (metropolis)"),
    VALUE("versus", "markov", markov, versus_path, "Q.csv",
          "Compare with this matrix in Peskun's order"),
    SWITCH("edges", "markov", markov, is_edge_list, "Take the file as a graph's edge list"),
    SWITCH("directed", "markov", markov, is_directed, "Follow each edge one way only"),
    PROBABILITY("damping", "markov", markov, damping, "0.85",
                "PageRank: follow an edge with this probability", OPTIONAL),
    DECIMAL("markov", markov),
    ENCODING("markov", markov),
    MISSING("markov", markov),
    EXACT_LABELS("markov", markov),

    VALUE("set", BINDERS, data, assignments, "NAME=VALUE",
          "Give a data value, in JSON; may be repeated", COMMAND_ONLY),
    SWITCH("drop-missing", READERS, data, drop_missing, "Drop rows that have a blank predictor"),
    DECIMAL(READERS, data),
    CHOICE("dates", READERS, data, dates, "ORDER", "dmy, mdy or ymd",
           ", if the dates leave it open"),
    CHOICE("empty-rows", READERS, data, empty_rows, "WHAT", "skip or blank",
           ", for a row with no text"),
    CHOICE("totals", READERS, data, totals, "WHAT", "skip or keep",
           " the rows that look like totals"),
    ENCODING(READERS, data),
    MISSING(READERS, data),
    EXACT_LABELS(READERS, data),

    /* A fit records the places of their copies instead. */
    NAMES("include-paths", "fit, simulate, check, logp, emit, optimize", model, include_paths,
          "Seek included files in these folders first", UNRECORDED),
    CHOICE("language", "fit, simulate, calibrate, optimize", model, language, "NAME", "stan or model", "",
           UNRECORDED, .is_python_only = true),
    /* A fit records it beside its own options, and not among the model's inputs. */
    CHOICE("engine", "fit, simulate, calibrate, logp, optimize", model, engine, "NAME",
           "auto, evaluator or native", " (auto)", UNRECORDED),
    VALUE("skip-passes", "check, logp, emit", model, skipped_passes, "A,B",
          "Leave out these compiler passes", COMMAND_ONLY),
    SWITCH("shard", "fit, logp", model, shard, "Under MPI, deal the rows among the ranks",
           COMMAND_ONLY),

    ALL("fit, simulate, calibrate, summary, optimize", "Show every row of a long variable"),
    ALL("compare", "Show every row, not only the largest differences"),
    ALL("loo", "Show elpd and Pareto k for every row"),
    ALL("markov", "Show every state"),
    SWITCH("mixing", "fit, simulate, summary", command, mixing,
           "Add acceptance, autocorrelation and asymptotic variance"),
    VALUE("report", "calibrate, predict, compare, markov", command, page, "FILE", "Also write this HTML page of plots",
          COMMAND_ONLY),
    VALUE("out", PRINTERS, command, out, "FILE", "Write the result to this new file"),
    VALUE("out", "report, export", command, file, "FILE",
          "Write this new file (one named after the fit)"),
    SWITCH("force", PRINTERS ", report, export", command, force, "Replace that file if it exists"),
    SWITCH("json", NULL, command, json, "Print the result as JSON", COMMAND_ONLY),
    {0}};
/* clang-format on */

_Static_assert(sizeof option_table / sizeof *option_table <= OPTION_MOST_ROWS,
               "the command has room for so many rows");
