/* The manual page and the shells' completions, from the table of options. */
#include "interfaces/cli/command.h"

#include <stdio.h>
#include <string.h>

typedef void option_printer(const command_entry *entry, const option *row);

static void print_options(const command_entry *entry, option_printer *print) {
    for (const option *row = option_table; row->name; row++)
        if (command_takes(entry, row))
            print(entry, row);
    print(entry, &(option){.name = "help", .help = COMMAND_HELP});
}

/* Puts a backslash before each special character. */
static void print_escaped(const char *text, const char *special) {
    for (; *text; text++)
        (void)printf("%s%c", strchr(special, *text) ? "\\" : "", *text);
}

/* From "a, b or c", prints "a b c". */
static void print_choices(const option *row) {
    for (const char *next = row->choices; *next; next++) {
        next += *next == ',' ? 1 : strncmp(next, " or ", 4) == 0 ? 3 : 0;
        (void)putchar(*next);
    }
}

static bool takes_path(const option *row) {
    const char *name = row->placeholder;
    return name && (strchr(name, '.') || strstr(name, "FILE") || strstr(name, "DIR") ||
                    strstr(name, "PATH"));
}

static void print_roff_line(const char *text) {
    (void)fputs("\\&", stdout);
    print_escaped(text, "-\\");
    (void)putchar('\n');
}

static void print_man_option(const command_entry *entry, const option *row) {
    (void)entry;
    (void)fputs(".TP\n\\fB\\-\\-", stdout);
    print_escaped(row->name, "-");
    (void)printf("\\fR \\fI%s\\fR\n", row->placeholder ? row->placeholder : "");
    print_roff_line(row->help);
}

static void print_man(void) {
    (void)printf(".TH MCMCC 1 \"\" \"mcmcc %s\"\n"
                 ".SH NAME\nmcmcc \\- compile Bayesian models and fit them by MCMC\n"
                 ".SH SYNOPSIS\n\\fBmcmcc\\fR \\fICOMMAND FILE\\fR... [\\fIOPTION\\fR...]\n"
                 ".SH DESCRIPTION\nmcmcc compiles a model together with its data, samples it, and "
                 "says when the result cannot be trusted.\n"
                 "MODEL is a .model or .stan file.\nDATA is a delimited table or Stan's JSON.\n"
                 "FIT is a folder that \\fBfit\\fR wrote.\n"
                 "DRAWS is a FIT, a folder of Stan CSV files, or an InferenceData file.\n"
                 ".SH COMMANDS\n",
                 mc_version());
    for (const command_entry *entry = commands; entry->name; entry++) {
        (void)printf(".SS mcmcc %s ", entry->name);
        print_roff_line(entry->operands);
        print_roff_line(entry->description);
        print_options(entry, print_man_option);
    }
    (void)printf(".SH EXIT STATUS\n.TP\n%d\nDone.\n"
                 ".TP\n%d\nA fault in the model, the data or the machine.\n.TP\n%d\nWrong usage.\n"
                 ".TP\n%d\nFinished, but the result is not to be trusted.\n.TP\n%d\nInterrupted.\n"
                 ".SH FILES\n.TP\n$XDG_CACHE_HOME/mcmcc, or \\(ti/.cache/mcmcc\n"
                 "Native code of recent models. It is safe to delete.\n"
                 ".SH EXAMPLE\nmcmcc fit orders.model orders.csv\n"
                 ".SH SEE ALSO\nThe full manual is in share/doc/mcmcc.\n",
                 EXIT_DONE, EXIT_FAULT, EXIT_USAGE, EXIT_UNTRUSTED, EXIT_INTERRUPTED);
}

static void print_bash_value(const command_entry *entry, const option *row) {
    if (!row->placeholder || takes_path(row))
        return;
    (void)printf("    '%s --%s') compopt +o default; words='", entry->name, row->name);
    if (row->choices)
        print_choices(row);
    (void)puts("' ;;");
}

static void print_bash_name(const command_entry *entry, const option *row) {
    (void)entry;
    (void)printf(" --%s", row->name);
}

static void print_bash(void) {
    (void)fputs("_mcmcc() {\n    local word=$2 before=$3 words=\n"
                "    [[ $before == = ]] && before=${COMP_WORDS[COMP_CWORD - 2]}\n"
                "    ((COMP_CWORD == 1)) && words='",
                stdout);
    for (const command_entry *entry = commands; entry->name; entry++)
        (void)printf("%s ", entry->name);
    (void)puts("--help --version'\n    case \"${COMP_WORDS[1]} $before\" in");
    for (const command_entry *entry = commands; entry->name; entry++) {
        print_options(entry, print_bash_value);
        (void)printf("    '%s '*) [[ $word == -* ]] && words='", entry->name);
        print_options(entry, print_bash_name);
        (void)puts("' ;;");
    }
    (void)puts("    esac\n    mapfile -t COMPREPLY < <(compgen -W \"$words\" -- \"$word\")\n}\n"
               "complete -o default -F _mcmcc mcmcc");
}

static void print_zsh_option(const command_entry *entry, const option *row) {
    (void)entry;
    (void)printf(" \\\n        \"*--%s%s[", row->name, row->placeholder ? "=" : "");
    print_escaped(row->help, "\"$`[]");
    (void)putchar(']');
    if (row->placeholder)
        (void)printf(":%s:%s", row->placeholder, takes_path(row) ? "_files" : "");
    if (row->choices) {
        (void)putchar('(');
        print_choices(row);
        (void)putchar(')');
    }
    (void)putchar('"');
}

static void print_zsh(void) {
    (void)puts("#compdef mcmcc\nlocal -a mcmcc_commands=(");
    for (const command_entry *entry = commands; entry->name; entry++) {
        (void)printf("    \"%s:", entry->name);
        print_escaped(entry->description, "\"$`\\");
        (void)puts("\"");
    }
    (void)puts(
        ")\nif ((CURRENT == 2)); then\n    _describe command mcmcc_commands\n    return\nfi\n"
        "shift words\n((CURRENT--))\ncase $words[1] in");
    for (const command_entry *entry = commands; entry->name; entry++) {
        (void)printf("%s)\n    _arguments '*:file:_files'", entry->name);
        print_options(entry, print_zsh_option);
        (void)puts(" ;;");
    }
    (void)puts("esac");
}

static void print_fish_description(const char *text) {
    (void)fputs(" -d '", stdout);
    print_escaped(text, "'\\");
    (void)puts("'");
}

static void print_fish_option(const command_entry *entry, const option *row) {
    (void)printf("complete -c mcmcc -n '__fish_seen_subcommand_from %s' -l %s", entry->name,
                 row->name);
    if (row->placeholder)
        (void)fputs(takes_path(row) ? " -r" : " -x", stdout);
    if (row->choices) {
        (void)fputs(" -a '", stdout);
        print_choices(row);
        (void)putchar('\'');
    }
    print_fish_description(row->help);
}

static void print_fish(void) {
    for (const command_entry *entry = commands; entry->name; entry++) {
        (void)printf("complete -c mcmcc -f -n __fish_use_subcommand -a %s", entry->name);
        print_fish_description(entry->description);
        print_options(entry, print_fish_option);
    }
}

int command_manual(command *command) {
    static const struct {
        const char *name;
        void (*print)(void);
    } formats[] = {
        {"man", print_man}, {"bash", print_bash}, {"zsh", print_zsh}, {"fish", print_fish}};
    if (command->options.command.json)
        command_misuse(command, "these texts have no JSON form");
    for (size_t i = 0; !*command->misuse && i < sizeof formats / sizeof *formats; i++) {
        if (strcmp(command->operands[0], formats[i].name) == 0 && !command->operands[1]) {
            formats[i].print();
            return EXIT_DONE;
        }
    }
    return command_misuse(command, "name one of man, bash, zsh and fish");
}
