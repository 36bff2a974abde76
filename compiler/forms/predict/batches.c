/* Vector code makes the common draws, and scalar code whichever are left. */
#include "compiler/forms/predict/batches.h"

#include "compiler/backend/machine/machine_state.h"

#include <math.h>
#include <string.h>

enum { BLOCK = LANES_LARGEST_BLOCK };

typedef struct {
    const lanes_routines *routines;
    random_stream *stream;
    lanes_random lanes;
    lanes_draws draws;
} draw_batch;

static void begin(draw_batch *b, machine *machine) {
    b->routines = machine->routines;
    b->stream = machine_random(machine);
    uint64_t seed = random_bits(b->stream);
    for (size_t lane = 0; lane < LANES; lane++) {
        random_stream own = random_seeded(seed, lane, RANDOM_OUTPUT);
        for (size_t i = 0; i < COUNT_OF(own.state); i++)
            b->lanes.state[i][lane] = own.state[i];
    }
}

static void fill_normals(draw_batch *b, double *values, size_t count) {
    uint64_t words[BLOCK];
    for (size_t start = 0; start < count; start += BLOCK) {
        size_t size = MIN((size_t)BLOCK, count - start);
        b->routines->random_words(&b->lanes, words, size);
        random_normals(b->stream, words, values + start, size);
    }
}

static run_status draw_normals(machine *machine, const kernel_operand *operands) {
    draw_batch b;
    begin(&b, machine);
    fill_normals(&b, operands[0].reals, (size_t)operands[1].integer);
    return RUN_OK;
}

static run_status draw_uniforms(machine *machine, const kernel_operand *operands) {
    draw_batch b;
    begin(&b, machine);
    size_t count = (size_t)operands[1].integer, whole = count - count % LANES;
    b.routines->uniforms(&b.lanes, operands[0].reals, whole);
    for (size_t i = whole; i < count; i++)
        operands[0].reals[i] = random_uniform(b.stream);
    return RUN_OK;
}

static run_status draw_blocks(machine *machine, const kernel_operand *operands, size_t arity,
                              void (*draw)(draw_batch *b)) {
    draw_batch b = {0};
    begin(&b, machine);
    lanes_draws *draws = &b.draws;
    size_t count = (size_t)operands[1 + arity].integer;
    for (size_t start = 0; start < count; start += BLOCK) {
        draws->count = MIN((size_t)BLOCK, count - start);
        draws->unsettled_count = 0;
        size_t bytes = draws->count * sizeof(double);
        for (size_t i = 0; i < arity; i++)
            memcpy(draws->arguments[i], operands[1 + i].reals + start, bytes);
        b.routines->uniforms(&b.lanes, draws->uniforms, draws->count);
        draw(&b);
        memcpy(operands[0].reals + start, draws->values, bytes);
    }
    return RUN_OK;
}

static void draw_unsettled(draw_batch *b, double (*special)(random_stream *, const double *)) {
    lanes_draws *draws = &b->draws;
    for (size_t k = 0; k < draws->unsettled_count; k++) {
        size_t i = draws->unsettled[k];
        draws->values[i] =
            special(b->stream, (double[]){draws->arguments[0][i], draws->arguments[1][i]});
    }
}

static void poisson_block(draw_batch *b) {
    b->routines->poissons(&b->draws);
    draw_unsettled(b, special_poisson_draw);
}

static void binomial_block(draw_batch *b) {
    b->routines->binomials(&b->draws);
    draw_unsettled(b, special_binomial_draw);
}

/* The full test of the proposal that the routine `gammas` describes. */
static void settle_gamma(draw_batch *b, size_t i) {
    lanes_draws *draws = &b->draws;
    double shape = draws->arguments[0][i], d = shape - 1.0 / 3;
    double t = draws->normals[i] / (3 * sqrt(d));
    if (!isfinite(shape))
        draws->values[i] = NAN;
    else if (t <= -1 || log(draws->uniforms[i]) >= 3 * d * (log1p(t) - t + t * t * (0.5 - t / 3)))
        draws->values[i] = random_gamma(b->stream, shape);
}

/* A shape below 1 takes the draw for one that is greater by 1, and shrinks it. */
static void log_gamma_block(draw_batch *b) {
    lanes_draws *draws = &b->draws;
    double *shapes = draws->arguments[0], *given = draws->arguments[1];
    ir_scalar is_small[BLOCK], one[LANES];
    b->routines->spread(one, (ir_scalar){.real = 1}, LANES);
    lanes_operand all = {(ir_scalar *)shapes, LANES};
    b->routines->arithmetic[IR_LT](is_small, &all, &(lanes_operand){one, 0}, NULL, draws->count);
    bool has_small = b->routines->has(&(lanes_operand){is_small, LANES}, true, draws->count);
    for (size_t i = 0; has_small && i < draws->count; i++) {
        given[i] = shapes[i];
        shapes[i] = given[i] > 0 ? given[i] + (given[i] < 1) : NAN;
    }
    fill_normals(b, draws->normals, draws->count);
    b->routines->gammas(draws);
    for (size_t k = 0; k < draws->unsettled_count; k++)
        settle_gamma(b, draws->unsettled[k]);
    b->routines->maths[IR_LOG](draws->values, draws->values, NULL, NULL, draws->count);
    if (!has_small)
        return;
    b->routines->uniforms(&b->lanes, draws->uniforms, draws->count);
    b->routines->maths[IR_LOG](draws->uniforms, draws->uniforms, NULL, NULL, draws->count);
    for (size_t i = 0; i < draws->count; i++)
        draws->values[i] += given[i] < 1 ? draws->uniforms[i] / given[i] : 0;
}

static run_status draw_log_gammas(machine *machine, const kernel_operand *operands) {
    return draw_blocks(machine, operands, 1, log_gamma_block);
}

static run_status draw_poissons(machine *machine, const kernel_operand *operands) {
    return draw_blocks(machine, operands, 1, poisson_block);
}

static run_status draw_binomials(machine *machine, const kernel_operand *operands) {
    return draw_blocks(machine, operands, 2, binomial_block);
}

const kernel_info *batches_kernel(const special_info *special) {
    static const kernel_info kernels[] = {
        {"normal_draw", "oi", draw_normals, .has_effects = true},
        {"uniform_draw", "oi", draw_uniforms, .has_effects = true},
        {"log_gamma_draw", "obi", draw_log_gammas, .has_effects = true},
        {"poisson_draw", "obi", draw_poissons, .has_effects = true},
        {"binomial_draw", "obbi", draw_binomials, .has_effects = true},
    };
    for (size_t i = 0; i < COUNT_OF(kernels); i++)
        if (strcmp(kernels[i].name, special->name) == 0)
            return &kernels[i];
    return NULL;
}
