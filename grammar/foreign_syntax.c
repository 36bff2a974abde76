/* Recognises syntax errors that are valid in another language. They are matched on the surrounding
 * text, since the parser sees only the first unexpected token. */
#include "grammar/reader.h"

#include <regex.h>
#include <string.h>

enum { REACH_BYTES = 160 };

#define WORD "[A-Za-z_][A-Za-z0-9_]*"
#define GAP "[ \t]*"

/* The first pattern that covers the error's place wins. */
static const struct {
    const char *pattern, *message;
} FOREIGN_SYNTAX[] = {
    {"^(import|from|with) .*",
     "this is Python, not a model\nWrite each prior in priors { ... }, as in mu ~ normal(0, 1); "
     "and the outcome in likelihood { ... }."},
    {"^\\{\\\\rtf", "this is rich text\nSave the model as plain text."},
    {"^```", "this line is Markdown; delete it"},
    {"=" GAP "(pm|pymc)\\.[A-Z]",
     "a distribution follows a ~, with no prefix and no name\nWrite as in: mu ~ normal(0, 1);"},
    {"\\b(pm|pymc|np|numpy|pt|math|stats)\\.",
     "a function or distribution has no prefix here\nWrite as in exp(x) and normal(0, 1)."},
    {"\\b(shape|dims|size)" GAP "=",
     "a size goes after the parameter's name\nWrite as in: b[3] ~ normal(0, 1); or, for a factor "
     "g, b[g]."},
    {"\\bobserved" GAP "=",
     "the observed column goes before the ~\nWrite as in: y ~ normal(mu, sigma);"},
    {"\\bas\\.factor", "a factor is declared in the data block, as in: factor g;"},
    {"\\." WORD "\\(\\)", "values have no methods\nWrite mean(x), not x.mean()."},
    {"\\.T\\b", "a transpose is written x'"},
    {"\\bfor[ \t]+" WORD "[ \t]+in\\b|\\bfor" GAP "\\(" GAP "int\\b",
     "a loop is written: for (i in 1:N) { ... }\nIndices start at 1."},
    {"\\b(elif|elseif)\\b.*", "write 'else if'"},
    {"=[^;]* if .* else ", "a choice is written: condition ? a : b"},
    {"\\bdef " WORD "|" WORD GAP "(<-|=)" GAP "function\\b",
     "a function is written with its types\nWrite as in: real twice(real x) { return 2 * x; }"},
    {"\\b[TI]" GAP "\\([^()]*,[^()]*\\)" GAP ";?" GAP "(//|$)",
     "a truncation is written T[lower, upper], and either may be left out"},
    {"~" GAP WORD GAP "[-+*]",
     "a distribution must follow the ~, not a formula\nWrite as in: y ~ normal(a + b * x + u[g], "
     "sigma); and give each parameter a prior."},
    {"=" GAP "[A-Za-z0-9_]+" GAP ":" GAP "[A-Za-z0-9_]+" GAP ";",
     "a range can only be an index, or run a loop\nFor its values, write linspaced_int_array(N, 1, "
     "N)."},
    {"%>%|\\|>", "there are no pipes; write f(x)"},
    {"%in%", "there is no %in%; write g == \"A\" || g == \"B\""},
    {"[0-9]%" GAP "[,);]", "write a share as a plain number, such as 0.05"},
    {"\\b[0-9]+L\\b", "an int has no L after it"},
    {"<>", "'not equal' is written !="},
    {"\\bcolumn [a-z]+ " WORD GAP ",", "each column has a declaration of its own"},
    {"\\b(column [a-z]+|factor) (`|\"|" WORD " " WORD GAP ";)",
     "a name is one plain word, and the header follows it\nWrite as in: column real age from "
     "\"Age (years)\";"},
    {"^" GAP WORD GAP ",[^(]*~", "each parameter has a ~ statement of its own"},
    {"~.*\\)" GAP "," GAP "(//|$)", "a statement ends with ';', not ','"},
    {"^\\}" GAP ";", "a block has no ';' after its '}'"},
};

static bool covers(const char *pattern, const char *line, regoff_t place) {
    regex_t compiled;
    if (regcomp(&compiled, pattern, REG_EXTENDED) != 0)
        return false;
    regmatch_t match;
    bool is_covered =
        regexec(&compiled, line, 1, &match, 0) == 0 && match.rm_so <= place && place < match.rm_eo;
    regfree(&compiled);
    return is_covered;
}

void foreign_syntax_fail_if_known(job *job, span where) {
    const char *here = where.source->text + where.begin, *start = here;
    while (start > where.source->text && start[-1] != '\n' && here - start < REACH_BYTES)
        start--;
    if (here - start >= 3 && strncmp(start, "\xEF\xBB\xBF", 3) == 0)
        start += 3;
    size_t length = (size_t)(here - start) + MIN(strcspn(here, "\r\n"), REACH_BYTES);
    const char *line = job_string(job, start, length);
    for (size_t i = 0; i < COUNT_OF(FOREIGN_SYNTAX); i++)
        if (covers(FOREIGN_SYNTAX[i].pattern, line, (regoff_t)(here - start)))
            span_fail(job, where, "%s", FOREIGN_SYNTAX[i].message);
}
