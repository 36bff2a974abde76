#include "base/platform/platform.h"
#include "interfaces/cli/command.h"
#include "interfaces/cli/interrupt.h"
#include "interfaces/cmdstan/cmdstan.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

enum { SMALL_INPUT_BYTES = 512 * 1024 };

const command_entry commands[] = {
    {"fit", "MODEL [DATA...]", "Sample, save the draws, and print a summary and a verdict.",
     .run = command_fit, .takes_ranks = true},
    {"resume", "FIT", "Continue an interrupted fit, or extend a finished one.",
     .run = command_resume, .takes_ranks = true},
    {"check", "MODEL [DATA...]", "Check a model without sampling, and list its variables.",
     .run = command_check},
    {"draft", "FORMULA DATA", "Write a model for a formula such as \"y ~ x + (1 | g)\", to edit.",
     .run = command_draft},
    {"summary", "DRAWS...", "Summarise and judge a saved fit, Stan CSV files or a .nc file.",
     .run = command_summary},
    {"report", "DRAWS...", "Write one HTML page with the verdict, the table and plots.",
     .run = command_report},
    {"logp", "MODEL [DATA...] --at POINT.json",
     "Print the log density and its gradient at a point.", .run = command_logp,
     .takes_ranks = true},
    {"emit", "MODEL [DATA...]", "Print the generated C.", .run = command_emit},
    {"optimize", "MODEL [DATA...]", "Find the posterior mode or the maximum-likelihood estimate.",
     .run = command_optimize},
    {"simulate", "MODEL [DATA...]", "Draw from the prior and the prior predictive distribution.",
     .run = command_simulate},
    {"calibrate", "MODEL [DATA...]",
     "Fit simulated data, to see which parameters can be recovered.", .run = command_calibrate},
    {"predict", "FIT [DATA...]", "Predict the outcomes of the fitted rows, or of new ones.",
     .run = command_predict},
    {"loo", "FIT...", "Estimate predictive accuracy by leaving rows out; rank fits.",
     .run = command_loo},
    {"compare", "DRAWS DRAWS", "Test whether two posteriors agree within Monte Carlo error.",
     .run = command_compare},
    {"export", "FIT --to netcdf|pymc|csv",
     "Write a fit for ArviZ or as Stan CSV, or its model for PyMC.", .run = command_export},
    {"markov", "P.csv", "Analyse a finite Markov chain exactly.", .run = command_markov},
    {"cmdstan", "DIR", "Write a folder that CmdStanPy, cmdstanr and brms can use as $CMDSTAN.",
     .run = command_cmdstan},
    {"manual", "man|bash|zsh|fish", "Print the manual page, or a shell's completions.",
     .run = command_manual},
    {0},
};

static void print_usage(FILE *out) {
    (void)fputs("Usage: mcmcc COMMAND FILE... [OPTION...]\n\n", out);
    for (const command_entry *entry = commands; entry->name; entry++)
        (void)fprintf(out, "  %-9s %s\n", entry->name, entry->description);
    (void)fputs("\nFor example: mcmcc fit orders.model orders.csv\n"
                "MODEL is a .model or .stan file. DATA is a CSV table or Stan's JSON.\n"
                "'mcmcc COMMAND --help' lists a command's options; --version prints the version.\n"
                "Exit status: 0 done, 1 fault, 2 wrong usage, 3 not trusted, 130 interrupted.\n",
                out);
}

static int dispatch(int count, const char **arguments, mc_interrupt *interrupt) {
    const char *word = count > 1 ? arguments[1] : "";
    for (const command_entry *entry = commands; entry->name; entry++) {
        if (strcmp(word, entry->name) != 0)
            continue;
        arguments[1] = "mcmcc";
        return command_run(&(command){entry, count - 1, arguments + 1, .interrupt = interrupt});
    }
    if (strcmp(word, CMDSTAN_TOOL_FLAG) == 0 && count > 2)
        return cmdstan_run_tool(arguments + 2);
    if (strcmp(word, "--version") == 0) {
        (void)printf("mcmcc %s\n", mc_version());
        return EXIT_DONE;
    }
    if (strcmp(word, "--help") == 0 || strcmp(word, "-h") == 0 || strcmp(word, "help") == 0) {
        print_usage(stdout);
        return EXIT_DONE;
    }
    if (count > 1)
        (void)fprintf(stderr, "mcmcc: '%s' is not a command\n", word);
    print_usage(stderr);
    return EXIT_USAGE;
}

/* Standard input and pipes may hold any amount. */
static bool is_small_fit(int count, const char **arguments) {
    if (count < 2 || strcmp(arguments[1], "fit") != 0)
        return false;
    off_t bytes = 0;
    for (int i = 2; i < count; i++) {
        struct stat status = {0};
        if (strcmp(arguments[i], "-") == 0 ||
            (stat(arguments[i], &status) == 0 && S_ISFIFO(status.st_mode)))
            return false;
        bytes += status.st_size;
    }
    return bytes < SMALL_INPUT_BYTES;
}

int main(int count, const char **arguments) {
    void *filler = is_small_fit(count, arguments) ? platform_prepare_heap() : NULL;
    interrupt_install();
    mc_interrupt *interrupt = mc_interrupt_new();
    int status =
        interrupt ? dispatch(count, arguments, interrupt) : command_finish(&(command){0}, NULL);
    mc_interrupt_free(interrupt);
    free(filler);
    if (fflush(stdout) != 0 || ferror(stdout)) {
        (void)fprintf(stderr, "error: cannot write the result: %s\n", strerror(errno));
        return EXIT_FAULT;
    }
    return status;
}
