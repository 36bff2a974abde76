#include "tests/support/random_program.h"

#include "base/list.h"
#include "base/random.h"
#include "base/text.h"

#include <math.h>

/* A pattern is text in which $ and a letter stands for a random choice from that letter's list. The
 * first few choices of a list do not recur, and are all that deep levels use. $# is the level. */
typedef struct {
    char letter;
    size_t plain_count;
    const char *const *choices;
} choice_list;

#define CHOICES(...) ((const char *const[]){__VA_ARGS__, NULL})

// clang-format off
static const choice_list lists[] = {
    /* A real that is the same in every row. */
    {'c', 7, CHOICES("a", "b", "s", "p", "beta[1]", "u[G]", "0.7", "($c * $c)", "($c - $c)", "exp(-square($c))")},
    /* Data of row i. */
    {'d', 6, CHOICES("x[i]", "few[i]", "z[i]", "X[i, K]", "y[i]", "level[g[i]]", "($d * $d)", "log1p(n[i])")},
    /* A condition on data, and one on parameters. */
    {'w', 5, CHOICES("z[i] == 1", "x[i] > 0.3", "g[i] == 1", "n[i] > 1", "N < 0", "$w && $w", "$w || $w")},
    {'v', 0, CHOICES("$r > 0.123", "$c < $r + 0.017", "$w", "$w && $r < 0.21")},
    /* An element that rows may share, or pass on to each other. */
    {'m', 8, CHOICES("m[i]", "m[N + 1 - i]", "m[1]", "m[max(i - 1, 1)]", "m[min(i + 1, N)]", "m[min(g[i], N)]", "sums[g[i]]", "total")},
    /* A real of row i. */
    {'r', 11, CHOICES("$c", "$d", "sin($m / 2)", "tanh($m)", "u[g[i]]", "v[h[i]]", "e[i]", "m[i]", "a * x[i]", "u[g[i]] * few[i]", "W[g[i], h[i]]",
        "($r + $r)", "($r - $r)", "($r * $r)", "($r / $s)", "tanh($r)", "sin($r)", "inv_logit($r)", "log($s)",
        "sqrt($s)", "pow($s, tanh($r))", "($v ? $r : $r)", "fmax($r, $r + 0.01)", "log_sum_exp($r, $r)", "bend($r, $r)",
        "(X[i] * beta)", "atan2($r, $s)", "erf($r)", "lgamma($s)", "cos($r)", "atan($r)", "asinh($r)", "cbrt($s)",
        "expm1(tanh($r))", "(x[i] > 0 ? sqrt(x[i] * s) : -$r)", "(a > 0 ? log(a) : log(-a))", "($l)", "$i", "log($q)", "log1m($q)", "(1 - $q)")},
    /* A share, strictly between 0 and 1, that comes from a bounded parameter. */
    {'q', 5, CHOICES("p", "w[g[i]]", "odd[g[i]]", "(1 - square(rho))", "((capped[g[i]] - low[g[i]]) / (s - low[g[i]]))", "(1 - $q)",
        "($v ? $q : $q)", "($w ? $q : 0.4)", "pow($q, $s)", "((rho + 1) / 2)", "($q * $q)", "($q < 1 ? $q : 0.5)")},
    /* A finite real that passes through an infinite value, or slope, in some rows. */
    {'i', 0, CHOICES("(1 / (1 + pow($s / few[i], $s)))", "exp($s * log(z[i]))", "log_sum_exp(log(z[i] * $s), $r)",
        "inv_logit($r + $s * log(n[i]))", "cbrt(few[i] * $s)", "atan($s / n[i])", "log_mix(p * z[i], $r, $r)")},
    /* A positive real of row i. */
    {'s', 5, CHOICES("s", "v[h[i]]", "se[i]", "1.5", "(0.5 + p)", "(s * se[i])", "(1 + square($r))", "exp(tanh($r))")},
    /* A mean that is affine in the data, or nearly. */
    {'l', 8, CHOICES("a", "b * x[i]", "u[g[i]]", "X[i] * beta", "W[g[i], 1] * few[i]", "few[i] * b * x[i]", "m[i]",
        "b * level[g[i]]", "$l + $l", "$l - $l", "$l + $l + $l", "$c * ($l)", "$l + 0.01 * square(b * x[i])", "$l + s")},
    /* A vector with an entry for each row. */
    {'V', 8, CHOICES("x", "few", "u[g]", "v[h]", "e", "m", "(X * beta)", "rep_vector(a, N)", "($V + $V)", "($c * $V)",
        "($V .* $V)", "($c - $V)", "tanh($V)", "reverse($V)", "cumulative_sum($V) / (N + 1)", "(a + b * x + u[g])")},
    {'S', 4, CHOICES("s", "v[h]", "se", "(s * se)", "exp(tanh($V))")},
    /* A statement about row i. */
    {'t', 15, CHOICES("$m = tanh($r) / 2;", "$m += tanh($r) / 8;", "$m = tanh($r) / 2; target += tanh($m);", "target += sin($m) * $c;",
        "y[i] ~ normal($l, $s);", "y[i] ~ normal($r, $s);", "z[i] ~ bernoulli_logit($l);",
        "n[i] ~ poisson_log(tanh($r));", "target += $d * tanh($r);", "target += se[i] * normal_lpdf(y[i] | $l, s);",
        "m[i] = tanh($r);", "m[i] += tanh($r);", "total += tanh($r);", "total = total + tanh($r) - $d;", "sums[g[i]] += $r;",
        "target += x[i] * square(y[i] - ($l));", "y[i] ~ student_t(1 + $s, $l, $s);", "sums[g[i]] = $r;",
        "target += log_mix(p, normal_lpdf(y[i] | $r, $s), normal_lpdf(y[i] | $r, $s));", "z[i] ~ bernoulli(inv_logit(tanh($r)));",
        "if (i > 1) m[i] = tanh(m[i - 1] * $c + $r);", "m[N + 1 - i] = tanh($r);", "total = tanh(total + $r);",
        "target += tanh(sums[g[i]] + total);", "if ($w) { $t }", "if ($w) { $t } else { $t }", "if ($v) { $t } else { $t $t }",
        "z[i] ~ bernoulli($q);", "odd[g[i]] = $q;", "$t $t", "if ($v) continue;", "if (i > 5 && $v) break;", "if (g[i] < G) target += tanh(u[g[i] + 1]);",
        "{ vector[G] shares = softmax(u * $c); target += shares[g[i]] * $r; }", "{ vector[K] t = exp(beta); t[1] = $r; target += tanh(sum(t)); }",
        "target += multi_normal_lpdf(rep_vector($r, G) | u, add_diag(rep_matrix(p, G, G), s)) / G;", "$f",
        "for (round_$# in 1:n[i]) { $t }", "for (round_$# in 1:3) { $t }", "{ real held = $m; $m += 0.1 * a; for (k in 1:n[i]) target += sin(k * held); }",
        "if (a > 5 && i > 1) target += e[i + 1000];",
        "{ real acc = $c; for (k in 1:K) acc += X[i, k] * beta[k]; y[i] ~ normal(acc, $s); }",
        "{ vector[G] lp; for (k in 1:G) lp[k] = normal_lpdf(y[i] | u[k], $s); target += log_sum_exp(lp); }",
        "{ real acc = 0; for (k in 1:n[i]) acc = tanh(acc + k * $r); target += acc; }",
        "{ vector[n[i]] part = rep_vector($r, n[i]); target += tanh(dot_self(part)); }",
        "for (k in 1:n[i]) { target += tanh(k * $r); if (z[i] == 0) m[i] += 0.1 * $c; }",
        "for (k in 1:H) target += -square(W[g[i], k] - $r) / 8;",
        "{ real shrunk = $s; int steps = 0; while (shrunk > 0.37 && steps < 9) { shrunk *= 0.6; steps += 1; } target += shrunk; }",
        "for (found_$# in 1:G) if (g[i] == found_$#) { $t }",
        "{ int is_found = 0; for (k in 1:N) if (!is_found && h[k] == h[i]) { is_found = 1; seen += k; target += tanh(e[k] * $r + sin(seen)); } }",
        "{ int to_go = n[i]; real acc = $c; while (to_go > 0) { to_go -= 1 + z[i]; if (to_go != 1) acc = tanh(acc * to_go + $r); } target += acc * to_go; }",
        "for (k in 1:G) { if (k > h[i] + 1) break; for (c in 1:H) if (c == h[i] && k % 2) sums[k] = tanh(sums[k] + W[k, c] * $r); }",
        "for (k in 1:2) for (c in 1:H) { if (c == h[i] && k == n[i]) m[i] = sin(m[i] * v[c] + k * $r) / 2; else if (z[i] && c == 1) total += 0.1 * a; }",
        "{ matrix[3, 3] A = [[0.1 * a, 3, tanh($r)], [3 + s, p, 0], [tanh($c), 0.2, -4]]; target += sum(A \\ [b, $r, 1]') + log_determinant(A); }",
        "{ seen += z[i]; target += tanh(seen * $c); }",
        "{ vector[3] q = [$r, $r, $c]'; q[1 + g[i] % 3] = $r; q[2:3] = q[1:2]; target += tanh(q[3] + q[n[i] % 3 + 1]); }")},
    /* A statement about row i that may fail. */
    {'f', 6, CHOICES("y[i] ~ normal(0, 1.3 + a + x[i] / 2);", "target += u[g[i] + n[i] %/% 4];", "if ($v) target += v[h[i] * 1000000000];",
        "sums[g[i] - z[i]] += $r;", "if (e[i] + $r > 1.9) reject(i);", "target += u[1 + (e[i] > 1.1) * G];")},
    /* A test of row i against change point j, a term that it switches, and a run of rows that j ends. */
    {'k', 0, CHOICES("i < j", "i < j", "i >= j", "j > i", "g[i] <= j", "x[i] < 0.5 * j - 1.2", "n[i] > 5 - j", "i < j % 3", "i == j")},
    {'p', 4, CHOICES("lp[j] += normal_lpdf(y[i] | $k ? $r : $r, $s);", "lp[j] = lp[j] + poisson_lpmf(n[i] | $k ? $s : $s);",
        "lp[j] += tanh(u[$k ? 1 : g[i]] + $c * ($k));", "lp[j] += i < j && i > 4 ? log(z[i] * s) : $r;",
        "if ($k) { $p } else { $p }", "if ($k) target += tanh($r);", "if ($k) { $f }", "lp[j] += tanh(j * $r);")},
    {'e', 0, CHOICES("for (i in 1:min(j, N)) lp[j] += tanh($r);", "for (i in j:N) lp[j] += tanh($r);", "for (i in j + 1:N) { $p }",
        "if (J <= N) lp[j] += normal_lpdf(y[1:j] | $c, s);", "for (i in 1:N + 1 - j) target += tanh($r);", "for (i in j:min(j + 4, N)) { $p }")},
    /* A real that many rows have in common, and a statement that reads a recurrence over those. */
    {'h', 5, CHOICES("$c", "few[i]", "z[i] * $c", "v[h[i]]", "(z[i] ? a : b)", "tanh($h * $h)", "$r")},
    {'H', 4, CHOICES("target += left[i, 1 + n[i] % 3];", "for (k in 1 + z[i]:3) z[i] ~ bernoulli_logit(left[i, k]);",
        "{ real acc = $h; for (k in 1:n[i]) acc = tanh(acc + left[i, 1]); target += acc; }", "m[i] = left[i, 2];",
        "if ($w) { $H }", "if ($v) { $H }", "left[i, 1] += $h;", "target += left[i, 1 + (a > 0)];", "$t")},
    /* A statement of the model block. */
    {'T', 0, CHOICES("for (i in 1:N) { $t }", "for (i in 1:N) { $t }", "for (i in 1:N) { $t $t }", "for (i in 1:N) { $t $t $t }",
        "for (i in 2:N) { $t }", "y ~ normal($V, $S);", "z ~ bernoulli_logit($V);", "m = $V;", "m += $V;", "m ~ normal(0, $S);",
        "target += tanh(total) + sum(tanh(sums));", "total += normal_lpdf(y | $V, $S);", "target += 0.5 * total;",
        "if (N > 3) m[2:N] = m[1:N - 1] .* x[2:N];", "if ($c > 0.31) { for (i in 1:N) { $t } }", "target += 0.01 * tanh(target());",
        "far ~ normal(a + b * huge + (1 - b) * 1e9, 10 + s);", "m[g[1:min(N, G)] [1:min(N, G) * (N >= G)]] = rep_vector($c, G * (N >= G));",
        "for (j in 1:G) { for (i in 1:N) { if (g[i] == j) { $t } } }", "for (j in 1:3) for (i in 1:N) { $t }",
        "{ int at = 1; for (j in 1:G) { segment(y, at, sizes[j]) ~ normal(u[j], s); at += sizes[j]; } }",
        "{ matrix[6, 6] A = diag_matrix(rep_vector(2 + s, 6)); for (j in 1:2) { A[1, 2] = tanh(j * $c); A[2, 1] = A[1, 2]; target += sum(cholesky_decompose(A)); } }",
        "{ vector[J] lp = rep_vector($c, J); for (j in 1:J) for (i in 1:N) { $p } target += log_sum_exp(lp); }",
        "{ vector[J] lp = rep_vector(0, J); for (j in 1:J) { $e $e } target += log_sum_exp(lp); }",
        "{ matrix[N, 3] left; for (i in 1:N) { left[i, 3] = $h; for (k in 1:2) left[i, 3 - k] = tanh(left[i, 4 - k] + $h); } for (i in 1:N) { $H $H } }",
        "for (j in 1:G) W[j]' ~ multi_normal(rep_vector($c, H), diag_matrix(v));")},
};

static const char skeleton[] =
    "functions {\n"
    "  real bend(real x, real y) { if (x > 0.4) return x * y; if (y > 0.1) return sqrt(y); return x - y; }\n"
    "}\n"
    "data {\n"
    "  int N; int G; int H; int K; vector[N] x; vector[N] few; vector[N] y; vector[N] se; vector[N] huge;\n"
    "  vector[N] far; matrix[N, K] X; array[N] int z; array[N] int n; array[N] int g; array[N] int h;\n"
    "  vector[G] level; array[G] int sizes;\n"
    "}\n"
    "transformed data { vector[G] low = -exp(level); int J = 3 + H; }\n"
    "parameters {\n"
    "  real a; real b; real<lower=0> s; real<lower=0, upper=1> p; vector[G] u; vector<lower=0>[H] v;\n"
    "  vector[K] beta; matrix[G, H] W; vector[N] e;\n"
    "  real<lower=-1, upper=1> rho; vector<lower=0, upper=1>[G] w; vector<lower=low, upper=s>[G] capped;\n"
    "}\n"
    "model {\n"
    "  vector[N] m = x / 2; vector[G] sums = rep_vector(0, G); real total = 0; int seen = 0;\n"
    "  vector[G] odd = reverse(w);\n"
    "  $T\n  $T\n  $T\n"
    "}\n";
// clang-format on

enum { DEEPEST_CHOICE = 5 };

typedef struct {
    job *job;
    random_stream random;
    text program;
    LIST(const char *) assignments;
} generator;

static size_t below(generator *g, size_t limit) {
    return random_bits(&g->random) % limit;
}

static void expand(generator *g, const char *pattern, int depth) {
    for (const char *at = pattern; *at; at++) {
        if (*at != '$') {
            text_append(g->job, &g->program, "%c", *at);
            continue;
        }
        if (at[1] == '#') {
            text_append(g->job, &g->program, "%d", depth);
            at++;
            continue;
        }
        const choice_list *list = lists;
        for (at++; list->letter != *at;)
            list++;
        size_t count = 1;
        while (list->choices[count])
            count++;
        if (depth >= DEEPEST_CHOICE && list->plain_count > 0)
            count = list->plain_count;
        expand(g, list->choices[below(g, count)], depth + 1);
    }
}

static void append_list(generator *g, text *out, const double *values, size_t count) {
    text_append(g->job, out, "[");
    for (size_t i = 0; i < count; i++)
        text_append(g->job, out, "%s%.17g", i ? "," : "", values[i]);
    text_append(g->job, out, "]");
}

static void assign(generator *g, const char *name, const double *values, size_t count) {
    text out = {0};
    text_append(g->job, &out, "%s=", name);
    append_list(g, &out, values, count);
    LIST_PUSH(g->job, g->assignments, out.characters);
}

/* With no levels, the values are normal; otherwise they are whole numbers from the offset on. */
static double *draw(generator *g, size_t count, size_t levels, double offset) {
    double *values = JOB_ARRAY(g->job, double, count);
    for (size_t i = 0; i < count; i++)
        values[i] = offset + (levels ? (double)below(g, levels) : random_normal(&g->random));
    return values;
}

static size_t assign_size(generator *g, const char *name, const size_t *sizes, size_t count) {
    size_t size = sizes[below(g, count)];
    LIST_PUSH(g->job, g->assignments, job_format(g->job, "%s=%zu", name, size));
    return size;
}

static void make_data(generator *g) {
    size_t rows = assign_size(g, "N", (size_t[]){0, 1, 3, 9, 41, 70, 133, 200}, 8);
    size_t groups = assign_size(g, "G", (size_t[]){1, 2, 5, 7, 40}, 5);
    size_t others = assign_size(g, "H", (size_t[]){1, 2, 3, 6}, 4);
    size_t predictors = assign_size(g, "K", (size_t[]){1, 2, 5, 35}, 4);
    size_t levels = below(g, 3) == 0 ? 3 : 0;
    assign(g, "x", draw(g, rows, levels, levels ? -1 : 0), rows);
    assign(g, "y", draw(g, rows, levels, 0), rows);
    assign(g, "few", draw(g, rows, 1 + below(g, 3), 0), rows);
    assign(g, "se", draw(g, rows, 3, 1), rows);
    assign(g, "huge", draw(g, rows, 0, 1e9), rows);
    assign(g, "far", draw(g, rows, 0, 1e9), rows);
    assign(g, "z", draw(g, rows, 2, 0), rows);
    assign(g, "n", draw(g, rows, 5, 0), rows);
    assign(g, "h", draw(g, rows, others, 1), rows);
    assign(g, "level", draw(g, groups, 0, 0), groups);
    double *group = draw(g, rows, groups, 1), *sizes = JOB_ARRAY(g->job, double, groups);
    bool is_sorted = below(g, 3) == 0;
    for (size_t i = 0; i < rows; i++) {
        group[i] = is_sorted ? floor((double)(i * groups) / (double)rows) + 1 : group[i];
        sizes[(size_t)group[i] - 1]++;
    }
    assign(g, "g", group, rows);
    assign(g, "sizes", sizes, groups);
    text matrix = {0};
    for (size_t i = 0; i < rows; i++) {
        text_append(g->job, &matrix, "%s", i ? "," : "");
        append_list(g, &matrix, draw(g, predictors, levels, 0), predictors);
    }
    LIST_PUSH(g->job, g->assignments, job_format(g->job, "X=[%s]", text_string(&matrix)));
}

random_program random_program_new(job *job, uint64_t seed) {
    generator g = {.job = job, .random = random_seeded(seed, 0, RANDOM_DATA)};
    expand(&g, skeleton, 0);
    make_data(&g);
    return (random_program){g.program.characters, g.assignments.items, g.assignments.count};
}
