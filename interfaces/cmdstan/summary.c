/* bin/stansummary and bin/diagnose, which pool the files of a run's chains. */
#include "base/text_table.h"
#include "interfaces/cmdstan/tools.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

typedef struct {
    name_list paths, included, percentiles;
    const char *csv_path;
    int digits; /* Zero if not given. */
    bool wants_help;
} summary_options;

static bool is_flag(const char *word, const char *letter, const char *name) {
    size_t length = strcspn(word, "=");
    return strncmp(word, letter, 2) == 0 || (strncmp(word, name, length) == 0 && !name[length]);
}

static const char *flag_value(job *job, const char *const **word) {
    const char *attached = (**word)[1] == '-' ? strchr(**word, '=') : **word + 2;
    if (attached && *attached)
        return attached + (*attached == '=');
    if (!(*word)[1])
        job_fail(job, "error: %s needs a value", **word);
    return *++*word;
}

static summary_options read_options(job *job, const char *const *word) {
    summary_options options = {.percentiles = tool_split(job, "5,50,95")};
    for (; *word; word++) {
        if (**word != '-') {
            LIST_PUSH(job, options.paths, *word);
        } else if (is_flag(*word, "-s", "--sig_figs")) {
            double digits = tool_number(flag_value(job, &word));
            if (!(digits >= 1 && digits <= 18 && digits == floor(digits)))
                job_fail(job, "error: --sig_figs takes a whole number from 1 to 18");
            options.digits = (int)digits;
        } else if (is_flag(*word, "-c", "--csv_filename")) {
            options.csv_path = flag_value(job, &word);
        } else if (is_flag(*word, "-p", "--percentiles")) {
            const char *list = flag_value(job, &word);
            options.percentiles = *list ? tool_split(job, list) : (name_list){0};
        } else if (is_flag(*word, "-i", "--include_param")) {
            LIST_PUSH(job, options.included, flag_value(job, &word));
        } else if (is_flag(*word, "-h", "--help")) {
            options.wants_help = true;
        } else {
            job_fail(job,
                     "error: mcmcc's stansummary has no %s\nFor autocorrelations, use 'mcmcc "
                     "summary --mixing'.",
                     *word);
        }
    }
    return options;
}

static mc_fit *open_chains(tool *tool, const char *const *paths) {
    if (!*paths)
        job_fail(tool->job, "error: name the Stan CSV file of each chain");
    return tool_own_fit(tool, mc_fit_open(paths, 0, tool_listener(), &tool->error));
}

/* "t.1:2.3.4" gives "t[1].2[3,4]". */
static const char *label_of(job *job, const char *name) {
    text out = {0};
    bool is_open = false;
    for (const char *c = name;; c++) {
        bool is_index = *c == '.' && c[1] >= '0' && c[1] <= '9';
        if (is_open && !is_index && (!*c || *c == ':' || *c == '.'))
            text_append(job, &out, "]");
        if (!*c)
            return text_string(&out);
        text_append(job, &out, "%c", is_index ? (is_open ? ',' : '[') : *c == ':' ? '.' : *c);
        is_open = is_index || (is_open && *c != ':' && *c != '.');
    }
}

static bool is_included(const summary_options *options, const char *label, bool *were_found) {
    bool is_found = options->included.count == 0;
    for (size_t i = 0; i < options->included.count; i++) {
        const char *name = options->included.items[i];
        size_t length = strlen(name);
        if (strncmp(label, name, length) == 0 && (!label[length] || strchr("[.", label[length])))
            is_found = were_found[i] = true;
    }
    return is_found;
}

static const double *read_probabilities(job *job, name_list percentiles) {
    double *probabilities = JOB_ARRAY(job, double, percentiles.count + 1);
    for (size_t q = 0; q < percentiles.count; q++) {
        probabilities[q] = tool_number(percentiles.items[q]) / 100;
        if (!(probabilities[q] >= (q ? probabilities[q - 1] : 0) && probabilities[q] <= 1))
            job_fail(job, "error: --percentiles takes rising numbers from 0 to 100");
    }
    return probabilities;
}

static name_list heading_of(job *job, const summary_options *options) {
    name_list cells = tool_split(job, "name,Mean,MCSE,StdDev,MAD");
    for (size_t q = 0; q < options->percentiles.count; q++)
        text_push(job, &cells, "%s%%", options->percentiles.items[q]);
    name_list rest = tool_split(job, "ESS_bulk,ESS_tail,ESS_bulk/s,R_hat");
    LIST_PUSH_ALL(job, cells, rest.items, rest.count);
    return cells;
}

/* The table gives whole numbers in full, and an R-hat to two places. */
static name_list cells_of(job *job, const summary_options *options, const mc_statistics *row,
                          double seconds, bool is_csv) {
    LIST(double) values = {0};
    const double first[] = {row->mean, row->mcse, row->sd, row->mad};
    const double last[] = {row->ess_bulk, row->ess_tail, row->ess_bulk / seconds, row->r_hat};
    LIST_PUSH_ALL(job, values, first, COUNT_OF(first));
    LIST_PUSH_ALL(job, values, row->quantiles, options->percentiles.count);
    LIST_PUSH_ALL(job, values, last, COUNT_OF(last));
    int digits = options->digits ? options->digits : is_csv ? 6 : 2;
    name_list cells = {0};
    text_push(job, &cells, is_csv ? "\"%s\"" : "%s", label_of(job, row->name));
    for (size_t i = 0; i < values.count; i++) {
        double size = fabs(values.items[i]);
        int least = i + 1 == values.count     ? 3
                    : size >= 1 && size < 1e7 ? (int)log10(size + 0.5) + 1
                                              : 1;
        LIST_PUSH(job, cells,
                  tool_figure(job, values.items[i], is_csv ? digits : MAX(digits, least)));
    }
    return cells;
}

static void append_row(job *job, text *csv, name_list cells) {
    for (size_t i = 0; i < cells.count; i++)
        text_append(job, csv, "%s%c", cells.items[i], i + 1 < cells.count ? ',' : '\n');
}

void tool_stansummary(tool *tool) {
    job *job = tool->job;
    summary_options options = read_options(job, tool->words);
    if (options.wants_help) {
        (void)puts(
            "Usage: stansummary [--sig_figs N] [--percentiles 5,50,95] [--csv_filename FILE] "
            "[--include_param NAME]... FILE...");
        return;
    }
    const double *probabilities = read_probabilities(job, options.percentiles);
    LIST_PUSH_ALL(job, tool->inputs, options.paths.items, options.paths.count);
    if (options.csv_path)
        tool_spare_inputs(tool, options.csv_path);
    LIST_PUSH(job, options.paths, NULL);
    mc_fit *fit = open_chains(tool, options.paths.items);
    size_t count;
    const mc_statistics *rows =
        mc_fit_statistics(fit, probabilities, options.percentiles.count, &count, &tool->error);
    tool_require(tool, rows);
    double seconds = 0;
    for (size_t c = 0; c < mc_fit_chain_count(fit); c++)
        seconds += mc_fit_chain_record(fit, c).sampling_seconds;
    name_list heading = heading_of(job, &options);
    text_table table = {.column_count = heading.count, .left_count = 1};
    text csv = {0}, out = {0};
    append_row(job, &csv, heading);
    heading.items[0] = "";
    text_table_add_row(job, &table, heading.items);
    bool *were_found = JOB_ARRAY(job, bool, options.included.count + 1);
    for (const mc_statistics *row = rows; row < rows + count; row++) {
        if (!is_included(&options, label_of(job, row->name), were_found))
            continue;
        append_row(job, &csv, cells_of(job, &options, row, seconds, true));
        text_table_add_row(job, &table, cells_of(job, &options, row, seconds, false).items);
    }
    for (size_t i = 0; i < options.included.count; i++)
        if (!were_found[i])
            job_fail(job, "error: --include_param: the files have no '%s'",
                     options.included.items[i]);
    if (options.csv_path)
        tool_write(tool, options.csv_path, csv.characters);
    text_table_write(job, &table, &out);
    (void)printf("Chains: %zu, each with %zu draws. Sampling took %.2g seconds in all.\n\n%s",
                 mc_fit_chain_count(fit), mc_fit_draw_count(fit), seconds, out.characters);
}

/* Scripts look for CmdStan's last line. */
void tool_diagnose(tool *tool) {
    if (tool->words[0] &&
        (strcmp(tool->words[0], "--help") == 0 || strcmp(tool->words[0], "-h") == 0)) {
        (void)puts(
            "Usage: diagnose FILE...\nJudges the Stan CSV files of a run's chains together.");
        return;
    }
    mc_fit *fit = open_chains(tool, tool->words);
    const char *verdict = mc_fit_summary(fit, MC_SHOW_VERDICT, &tool->error);
    tool_require(tool, verdict);
    bool is_lone = mc_fit_chain_count(fit) == 1, is_trusted = mc_fit_is_trusted(fit);
    (void)printf(
        "%s\n\nProcessing complete%s.\n",
        is_lone && is_trusted
            ? "This chain shows no problem, but one chain is not judged alone. Run several."
            : verdict,
        is_trusted && !is_lone ? ", no problems detected" : "");
}
