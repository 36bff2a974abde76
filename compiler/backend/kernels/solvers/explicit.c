/* Embedded Runge-Kutta pairs of orders 5 and 4, with the step control of Hairer, Norsett and Wanner
 * (Solving Ordinary Differential Equations I, II.4). The error of the slopes counts too. Steps end
 * on the output times. GSL has no Dormand-Prince pair of this order, and its steppers allocate. */
#include "compiler/backend/kernels/solvers/ode.h"

#include <math.h>

/* The last stage is the rate at the end of the step, and so the first stage of the next. */
enum { STAGE_COUNT = 7 };

/* The steps, beyond those that the outputs force, after which an implicit method takes over. */
enum { TRIAL_STEPS = 400 };

typedef struct {
    double times[STAGE_COUNT], weights[STAGE_COUNT][STAGE_COUNT - 1], errors[STAGE_COUNT];
} tableau;

static const tableau tableaus[] = {
    [ODE_DORMAND_PRINCE] =
        {
            {0, 1. / 5, 3. / 10, 4. / 5, 8. / 9, 1, 1},
            {{0},
             {1. / 5},
             {3. / 40, 9. / 40},
             {44. / 45, -56. / 15, 32. / 9},
             {19372. / 6561, -25360. / 2187, 64448. / 6561, -212. / 729},
             {9017. / 3168, -355. / 33, 46732. / 5247, 49. / 176, -5103. / 18656},
             {35. / 384, 0, 500. / 1113, 125. / 192, -2187. / 6784, 11. / 84}},
            {71. / 57600, 0, -71. / 16695, 71. / 1920, -17253. / 339200, 22. / 525, -1. / 40},
        },
    [ODE_CASH_KARP] =
        {
            {0, 1. / 5, 3. / 10, 3. / 5, 1, 7. / 8, 1},
            {{0},
             {1. / 5},
             {3. / 40, 9. / 40},
             {3. / 10, -9. / 10, 6. / 5},
             {-11. / 54, 5. / 2, -70. / 27, 35. / 27},
             {1631. / 55296, 175. / 512, 575. / 13824, 44275. / 110592, 253. / 4096},
             {37. / 378, 0, 250. / 621, 125. / 594, 0, 512. / 1771}},
            {37. / 378 - 2825. / 27648, 0, 250. / 621 - 18575. / 48384, 125. / 594 - 13525. / 55296,
             -277. / 14336, 512. / 1771 - 1. / 4, 0},
        },
};

typedef struct {
    ode *ode;
    const tableau *tableau;
    double *rates[STAGE_COUNT], *trial, *errors;
    double step;
} runge_kutta;

/* Sets each result to the weighted sum of the first stages' rates, added to a base if there is one.
 */
KERNEL_INLINE void combine(const runge_kutta *stepper, double step, const double *weights,
                           int stage_count, const double *base, double *restrict results) {
    for (size_t i = 0, count = stepper->ode->value_count; i < count; i++) {
        double total = weights[0] * stepper->rates[0][i];
        for (int stage = 1; stage < stage_count; stage++)
            total += weights[stage] * stepper->rates[stage][i];
        results[i] = base ? base[i] + step * total : step * total;
    }
}

static run_status run_stages(const runge_kutta *stepper, double step) {
    ode *ode = stepper->ode;
#pragma GCC unroll 6
    for (int stage = 1; stage < STAGE_COUNT; stage++) {
        combine(stepper, step, stepper->tableau->weights[stage], stage, ode->values,
                stepper->trial);
        run_status status = ode_rates(ode, ode->time + step * stepper->tableau->times[stage],
                                      stepper->trial, stepper->rates[stage]);
        if (status != RUN_OK)
            return status;
    }
    return RUN_OK;
}

static double allowance(const ode *ode, double size) {
    return ode->absolute_tolerance + ode->relative_tolerance * size;
}

/* The largest error of the trial as a share of what is allowed; infinite if any is NaN. */
static double trial_error(const runge_kutta *stepper, double step) {
    const ode *ode = stepper->ode;
    combine(stepper, step, stepper->tableau->errors, STAGE_COUNT, NULL, stepper->errors);
    double worst = 0, total = 0;
    for (size_t i = 0; i < ode->value_count; i++) {
        double size = MAX(fabs(ode->values[i]), fabs(stepper->trial[i]));
        double error = fabs(stepper->errors[i]) / allowance(ode, size);
        worst = MAX(error, worst);
        total += error;
    }
    return isnan(total) ? INFINITY : worst;
}

/* A step over which the state changes by about a hundredth. */
static double first_step(const runge_kutta *stepper) {
    const ode *ode = stepper->ode;
    double size = 1, speed = 0, span = ode->times[ode->time_count - 1] - ode->time;
    for (size_t i = 0; i < ode->state_count; i++) {
        double allowed = allowance(ode, fabs(ode->values[i]));
        size = fmax(size, fabs(ode->values[i]) / allowed);
        speed = fmax(speed, fabs(stepper->rates[0][i]) / allowed);
    }
    return fmax(0.01 * fmin(size / speed, span), 1e-9 * span);
}

static void swap(double **a, double **b) {
    double *first = *a;
    *a = *b;
    *b = first;
}

/* Tries one step towards the goal, and sets the size of the next. */
static run_status try_step(runge_kutta *stepper, double goal) {
    ode *ode = stepper->ode;
    /* Equal steps avoid a tiny last one before the goal. */
    double count = ceil((goal - ode->time) / (1.05 * stepper->step));
    double step = (goal - ode->time) / fmax(count, 1);
    run_status status = run_stages(stepper, step);
    if (status != RUN_OK)
        return status;
    double error = trial_error(stepper, step);
    double next = step * fmin(fmax(0.9 * pow(error, -0.2), 0.2), 5);
    /* A step that the goal cut short says little about how long one could be. */
    stepper->step = count <= 1 && error < 0.1 ? fmax(next, stepper->step) : next;
    if (error <= 1) {
        ode->time = count <= 1 ? goal : ode->time + step;
        swap(&ode->values, &stepper->trial);
        swap(&stepper->rates[0], &stepper->rates[STAGE_COUNT - 1]);
    }
    return RUN_OK;
}

run_status ode_advance_explicitly(ode *ode, ode_pair pair, bool may_stop) {
    machine *machine = ode->function.machine;
    double *room = kernel_reals(machine, (STAGE_COUNT + 2) * ode->value_count);
    if (!room)
        return RUN_FATAL;
    runge_kutta stepper = {
        .ode = ode, .tableau = &tableaus[pair], .trial = room, .errors = room + ode->value_count};
    for (int stage = 0; stage < STAGE_COUNT; stage++)
        stepper.rates[stage] = room + (stage + 2) * ode->value_count;
    run_status status = ode_rates(ode, ode->time, ode->values, stepper.rates[0]);
    if (status != RUN_OK)
        return status;
    stepper.step = first_step(&stepper);
    for (size_t all_steps = 0; ode->next_output < ode->time_count; ode_record(ode)) {
        double goal = ode->times[ode->next_output];
        for (int64_t steps = 0; ode->time < goal; steps++, all_steps++) {
            bool is_stuck = !(ode->time + stepper.step > ode->time);
            bool is_spent = steps >= ode->most_steps;
            if (may_stop && (is_stuck || is_spent || all_steps >= TRIAL_STEPS + ode->next_output))
                return RUN_OK;
            if (is_spent)
                return ode_fail_for_steps(ode);
            if (is_stuck)
                return machine_fail(machine, RUN_REJECT,
                                    "the solution is not finite after the time %g", ode->time);
            status = try_step(&stepper, goal);
            /* On a stiff problem, an explicit step may overshoot to where the function rejects. */
            if (status != RUN_OK)
                return may_stop && status == RUN_REJECT ? RUN_OK : status;
        }
    }
    return RUN_OK;
}
