/* Every pass, on and off, in both engines, on random programs. Arguments, if given, are the first
 * seed and the number of seeds, for a longer search. */
#include "compiler/model/compile.h"
#include "tests/support/compiling.h"
#include "tests/support/random_program.h"
#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

/* Second derivatives take longer to compile than all the rest, so only some seeds have them. */
enum { SEEDS_A_HESSIAN = 5 };

typedef struct {
    uint64_t first, count;
} seed_range;

typedef struct {
    bool has_failed;
    double lp;
    double *gradient;
    double *product; /* Of the Hessian and the direction; NULL where it is not exact. */
} evaluation;

typedef struct {
    job *job;
    uint64_t seed;
    random_program program;
    size_t dimension;
    const model *model; /* The last one compiled. */
    double *position, *direction;
    bool has_failed;
    hessian_outcome hessian;
    bool is_large; /* Whether the passes are to take it for that. */
    size_t threads;
} trial;

static void free_workspace(void *pair) {
    void **parts = pair;
    ((const model *)parts[0])->workspace_free(parts[1]);
}

static workspace *compile(trial *t, const char *skipped, engine_choice engine) {
    source *text = JOB_NEW(t->job, source);
    *text =
        (source){.path = "random.stan", .text = t->program.text, .length = strlen(t->program.text)};
    compile_options options = {
        .source = text,
        .data = {.assignments = t->program.assignments,
                 .assignment_count = t->program.assignment_count},
        .skipped_passes = skipped,
        .takes_few_as_many = t->is_large,
    };
    compiled_model *compiled = compile_model(t->job, &options);
    compiled_choose_engine(compiled, engine);
    if (compiled_engine_problem(compiled))
        job_fail(t->job, "%s", compiled_engine_problem(compiled));
    const model *model = t->model = compiled_as_model(compiled);
    void **pair = JOB_ARRAY(t->job, void *, 2);
    pair[0] = (void *)model;
    pair[1] = model->workspace_new(model);
    job_defer(t->job, free_workspace, pair);
    model->set_threads(pair[1], t->threads);
    if (!t->position) {
        random_stream random = random_seeded(t->seed, 0, RANDOM_START);
        t->dimension = model->dimension;
        t->position = JOB_ARRAY(t->job, double, t->dimension);
        for (size_t i = 0; i < t->dimension; i++)
            t->position[i] = 0.5 * random_normal(&random);
        t->direction = JOB_ARRAY(t->job, double, t->dimension);
        for (size_t i = 0; i < t->dimension; i++)
            t->direction[i] = random_normal(&random);
    }
    return pair[1];
}

static evaluation evaluate(const trial *t, workspace *work, const double *position) {
    evaluation result = {.gradient = JOB_ARRAY(t->job, double, t->dimension)};
    double without_jacobian;
    run_status status =
        compiled_log_density(work, position, &without_jacobian, &result.lp, result.gradient);
    result.has_failed = status != RUN_OK || !isfinite(result.lp);
    if (result.has_failed || position != t->position || t->seed % SEEDS_A_HESSIAN)
        return result;
    double *product = JOB_ARRAY(t->job, double, t->dimension), total = 0;
    status = t->model->hessian_product(work, position, t->direction, product);
    for (size_t i = 0; i < t->dimension; i++)
        total += product[i];
    result.product = status == RUN_OK && isfinite(total) ? product : NULL;
    return result;
}

static void compare(const trial *t, evaluation got, evaluation want, double tolerance,
                    const char *what) {
    if (got.has_failed != want.has_failed)
        job_fail(t->job, "%s: only one of the two fails", what);
    if (want.has_failed)
        return;
    double scale = 1 + fabs(want.lp);
    for (size_t i = 0; i < t->dimension; i++)
        scale = fmax(scale, fabs(want.gradient[i]));
    if (!(fabs(got.lp - want.lp) <= tolerance * scale))
        job_fail(t->job, "%s: the density is %.17g, not %.17g", what, got.lp, want.lp);
    for (size_t i = 0; i < t->dimension; i++)
        if (!(fabs(got.gradient[i] - want.gradient[i]) <= tolerance * scale))
            job_fail(t->job, "%s: gradient %zu is %.17g, not %.17g", what, i, got.gradient[i],
                     want.gradient[i]);
    if (tolerance == 0 && !got.product != !want.product)
        job_fail(t->job, "%s: only one of the two has an exact product", what);
    for (size_t i = 0; want.product && i < t->dimension; i++)
        scale = fmax(scale, fabs(want.product[i]));
    for (size_t i = 0; got.product && want.product && i < t->dimension; i++)
        if (!(fabs(got.product[i] - want.product[i]) <= tolerance * scale))
            job_fail(t->job, "%s: product %zu is %.17g, not %.17g", what, i, got.product[i],
                     want.product[i]);
}

static bool has_huge_data(const trial *t) {
    return strstr(t->program.text, "far ~") != NULL;
}

/* A step may cross a branch, so one of two lengths has to agree. */
static void compare_with_differences(const trial *t, workspace *work, evaluation at) {
    random_stream random = random_seeded(t->seed, 1, RANDOM_START);
    double *direction = JOB_ARRAY(t->job, double, t->dimension), slope = 0, scale = 1;
    double *moved = JOB_ARRAY(t->job, double, t->dimension), difference = 0;
    for (size_t i = 0; i < t->dimension; i++) {
        direction[i] = random_normal(&random);
        slope += direction[i] * at.gradient[i];
        scale += fabs(direction[i] * at.gradient[i]);
    }
    const double steps[] = {has_huge_data(t) ? 1e-4 : 1e-6, has_huge_data(t) ? 1e-6 : 1e-8};
    for (size_t s = 0; s < COUNT_OF(steps); s++) {
        difference = 0;
        for (int sign = -1; sign <= 1; sign += 2) {
            for (size_t i = 0; i < t->dimension; i++)
                moved[i] = t->position[i] + sign * steps[s] * direction[i];
            difference += sign * evaluate(t, work, moved).lp / (2 * steps[s]);
        }
        double rounding = (has_huge_data(t) ? 5e-7 : 1e-14 * fabs(at.lp)) / steps[s];
        if (fabs(difference - slope) <= 1e-6 * scale + rounding)
            return;
    }
    job_fail(t->job, "the slope is %.17g, but differences give %.17g", slope, difference);
}

static void try_passes(void *argument) {
    trial *t = argument;
    t->program = random_program_new(t->job, t->seed);
    size_t count;
    const char *const *names = passes_optional(t->job, &count);
    text all = {0}, some = {0};
    random_stream random = random_seeded(t->seed, 2, RANDOM_START);
    for (size_t i = 0; i < count; i++) {
        text_append(t->job, &all, "%s,", names[i]);
        if (random_uniform(&random) < 0.3)
            text_append(t->job, &some, "%s,", names[i]);
    }
    workspace *plain = compile(t, text_string(&all), ENGINE_EVALUATOR);
    evaluation want = evaluate(t, plain, t->position);
    t->has_failed = want.has_failed;
    if (!want.has_failed)
        compare_with_differences(t, plain, want);
    /* Huge data round the gradient too coarsely for its differences. */
    t->hessian = has_huge_data(t) || t->seed % SEEDS_A_HESSIAN
                     ? HESSIAN_UNCHECKED
                     : compiling_check_hessian(t->job, t->model, plain, t->position, t->direction);
    if (t->hessian == HESSIAN_WRONG)
        job_fail(t->job, "the Hessian is wrong");
    const char *skips[] = {"", names[t->seed % MAX(count, 1)], text_string(&some)};
    for (size_t i = 0; i < COUNT_OF(skips); i++) {
        t->is_large = (t->seed + i) % 2;
        workspace *work = compile(t, skips[i], ENGINE_EVALUATOR);
        evaluation first = evaluate(t, work, t->position);
        compare(t, first, want, has_huge_data(t) ? 1e-6 : 1e-11,
                job_format(t->job, "without [%s]", skips[i]));
        compare(t, evaluate(t, work, t->position), first, 0, "a second call");
    }
    t->is_large = true;
    evaluation alone = evaluate(t, compile(t, "squares,collapse", ENGINE_EVALUATOR), t->position);
    compare(t, alone, want, has_huge_data(t) ? 1e-6 : 1e-11, "in blocks");
    t->threads = 3;
    workspace *shared = compile(t, "squares,collapse", ENGINE_EVALUATOR);
    for (int call = 0; call < 3; call++)
        compare(t, evaluate(t, shared, t->position), alone, 0, "on three threads");
}

static void try_engines(void *argument) {
    trial *t = argument;
    t->program = random_program_new(t->job, t->seed);
    t->is_large = t->seed % 2;
    workspace *evaluator = compile(t, NULL, ENGINE_EVALUATOR);
    t->threads = 2;
    workspace *native = compile(t, NULL, ENGINE_NATIVE);
    compare(t, evaluate(t, native, t->position), evaluate(t, evaluator, t->position), 0, "native");
}

static void try_seeds(seed_range seeds, void (*attempt)(void *)) {
    uint64_t failures = 0, rejections = 0, agreements = 0;
    for (uint64_t seed = seeds.first; seed < seeds.first + seeds.count; seed++) {
        trial t = {.job = job_new(), .seed = seed};
        bool has_run = job_run(t.job, attempt, &t);
        /* An index that the data alone put out of range is found while compiling. */
        if (!has_run && (!t.position || t.has_failed) &&
            strstr(job_error(t.job), "is out of range")) {
            rejections++;
        } else if (!has_run) {
            print_error("seed %d: %s\n", (int)seed, job_error(t.job));
            print_error("%s\n", strstr(t.program.text, "model {"));
            failures++;
        }
        rejections += t.has_failed;
        agreements += t.hessian == HESSIAN_AGREES;
        job_free(t.job);
    }
    assert_int_equal(failures, 0);
    assert_true(2 + agreements >= seeds.count / SEEDS_A_HESSIAN / 2);
    assert_true(rejections <= 2 + seeds.count / 5);
}

static void passes_keep_the_density_and_its_derivatives(void **state) {
    try_seeds(*(seed_range *)*state, try_passes);
}

/* Each of these runs the C compiler, so they are fewer. */
static void engines_give_the_same_bits(void **state) {
    seed_range seeds = *(seed_range *)*state;
    try_seeds((seed_range){seeds.first, seeds.count / 20}, try_engines);
}

int main(int count, char **words) {
    seed_range seeds = {1, 800 / testing_case_stride()};
    if (count == 3)
        seeds = (seed_range){strtoull(words[1], NULL, 10), strtoull(words[2], NULL, 10)};
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_prestate(passes_keep_the_density_and_its_derivatives, &seeds),
        cmocka_unit_test_prestate(engines_give_the_same_bits, &seeds),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
