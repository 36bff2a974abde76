/* Diagnoses problems of support: an improper posterior, an undeclared bound, or too much mass at a
 * declared bound. */
#include "runtime/verdict/advice.h"

#include <math.h>
#include <string.h>

enum { COLUMNS_EXAMINED = 200 };
/* A standard deviation this large means an improper posterior, in any unit. */
#define ABSURD_SD 1e15
/* For a chain that also fails to settle, and has no prior to hold it. */
#define DRIFTING_SD 1e3
#define DRIFTING_R_HAT 1.05

static bool runs_away(const diagnosis *diagnosis, size_t column) {
    const draws_variable *variable = diagnosis_variable(diagnosis, column);
    const column_summary *summary = &diagnosis->assessment->columns[column];
    if (variable->has_flat_prior && isinf(variable->upper - variable->lower) &&
        summary->sd > DRIFTING_SD && summary->r_hat > DRIFTING_R_HAT)
        return true;
    return summary->sd > ABSURD_SD;
}

bool find_improper(diagnosis *diagnosis) {
    name_list names = {0}, unused = {0};
    bool is_flat = true;
    double largest = 0;
    for (size_t s = 0; s < diagnosis->suspects.count; s++) {
        size_t column = diagnosis->suspects.items[s];
        if (!runs_away(diagnosis, column))
            continue;
        const column_summary *summary = &diagnosis->assessment->columns[column];
        const char *name = diagnosis_variable(diagnosis, column)->name;
        diagnosis_name(diagnosis, &names, name);
        if (advice_is_in_likelihood(diagnosis, NULL) && !advice_is_in_likelihood(diagnosis, name))
            diagnosis_name(diagnosis, &unused, name);
        is_flat &= diagnosis_variable(diagnosis, column)->has_flat_prior;
        largest = fmax(largest, fmax(fabs(summary->mean), summary->sd));
    }
    if (names.count == 0)
        return false;
    const char *listed = diagnosis_listed(diagnosis, names);
    const char *check = !unused.count
                            ? ""
                            : job_format(diagnosis->job, ", and check that the likelihood uses %s",
                                         diagnosis_listed(diagnosis, unused));
    advice_add(diagnosis, "give %s a proper prior on the scale that you expect%s", listed, check);
    diagnosis_report(
        diagnosis, "improper", names,
        "The posterior looks improper: the draws of %s drift out to %.0e, and %s holds them in.",
        listed, largest, is_flat ? "no prior" : "nothing");
    find_endless_ridge(diagnosis);
    return true;
}

/* The draw at a share of the way in from one end. */
static double from_end(const double *sorted, size_t count, bool is_upper, double share) {
    size_t place = (size_t)(share * (double)count);
    return sorted[is_upper ? count - 1 - place : place];
}

static const char *vanishing_prior(const model_variable *declared) {
    if (declared && strcmp(declared->support, "positive") == 0)
        return ", such as gamma(2, ...)";
    return declared && strcmp(declared->support, "(0, 1)") == 0 ? ", such as beta(2, 2)" : "";
}

/* Distances from the bound that span many powers of ten mean a density that is infinite there. */
static bool report_mass(diagnosis *diagnosis, size_t column, const double *sorted, bool is_upper) {
    const draws_variable *variable = diagnosis_variable(diagnosis, column);
    double bound = is_upper ? variable->upper : variable->lower;
    double near = fabs(from_end(sorted, diagnosis->count, is_upper, 0.05) - bound);
    double far = fabs(from_end(sorted, diagnosis->count, is_upper, 0.95) - bound);
    if (isinf(bound) || (near > 1e-12 * fmax(far, fabs(bound)) && near > 1e-100))
        return false;
    const char *label = diagnosis->draws->columns[column].label;
    name_list names = text_list_of(diagnosis->job, label);
    advice_add(diagnosis, "give %s a prior that vanishes at the bound%s%s", variable->name,
               vanishing_prior(advice_declaration(diagnosis, variable->name)),
               advice_is_in_likelihood(diagnosis, variable->name)
                   ? ", and check that the model cannot fit the data exactly"
                   : "");
    diagnosis_report(diagnosis, "bound", names,
                     "The draws of %s pile up against its %s bound of %g, closer than a number can "
                     "tell. The density is infinite there, and the posterior may be improper.",
                     label, is_upper ? "upper" : "lower", bound);
    return true;
}

/* Near a wall the draws are as dense as further in. In a tail they thin out: for a normal, the
 * outermost twentieth spreads over about twice the distance of the next fifth. */
static bool report_wall(diagnosis *diagnosis, size_t column, const double *sorted, bool is_upper) {
    const draws_variable *variable = diagnosis_variable(diagnosis, column);
    double edge = from_end(sorted, diagnosis->count, is_upper, 0);
    double outer = fabs(from_end(sorted, diagnosis->count, is_upper, 0.05) - edge);
    double inner = fabs(from_end(sorted, diagnosis->count, is_upper, 0.25) - edge) - outer;
    double gap = fabs((is_upper ? variable->upper : variable->lower) - edge);
    /* Without the model, an edge near zero is most likely a declared bound. */
    if (!diagnosis->draws->has_model)
        gap = fabs(edge);
    if (!(outer < 0.45 * inner && gap > inner) ||
        diagnosis->assessment->columns[column].ess_bulk < 100)
        return false;
    const char *label = diagnosis->draws->columns[column].label,
               *side = is_upper ? "upper" : "lower";
    /* A structure such as a simplex takes no bounds. */
    const model_variable *declared = advice_declaration(diagnosis, variable->name);
    bool is_plain = declared && !declared->has_multiplier &&
                    declared->position_count == variable->column_count &&
                    !strstr(declared->support, "ordered");
    double digit = pow(10, floor(log10(inner)));
    name_list names = text_list_of(diagnosis->job, label);
    if (is_plain)
        advice_add(diagnosis, "declare the bound, as in <%s=...> on %s", side, variable->name);
    else
        advice_add(diagnosis, "transform %s so that it cannot pass the bound", label);
    diagnosis_report(diagnosis, "bound", names,
                     "The draws of %s stop dead at about %g, against a bound%s. Trajectories "
                     "diverge when they hit it.",
                     label, round(edge / digit) * digit + 0.0,
                     declared ? " that its declaration does not state" : "");
    return true;
}

typedef bool end_test(diagnosis *diagnosis, size_t column, const double *sorted, bool is_upper);

static bool examine_column(diagnosis *diagnosis, size_t column, end_test *report) {
    double *sorted = diagnosis_sorted(diagnosis, column);
    bool is_found =
        report(diagnosis, column, sorted, false) || report(diagnosis, column, sorted, true);
    job_block_free(diagnosis->job, sorted);
    return is_found;
}

static bool examine_ends(diagnosis *diagnosis, end_test *report) {
    for (size_t s = 0; s < MIN(diagnosis->suspects.count, COLUMNS_EXAMINED); s++)
        if (examine_column(diagnosis, diagnosis->suspects.items[s], report))
            return true;
    return false;
}

bool find_mass_at_bound(diagnosis *diagnosis) {
    /* A scalar that has sunk all the way to its bound looks like a constant. */
    for (size_t k = 0; k < diagnosis->draws->column_count; k++) {
        const draws_variable *variable = diagnosis_variable(diagnosis, k);
        if (variable->role == ROLE_PARAMETER && variable->column_count == 1 &&
            diagnosis->assessment->columns[k].kind == COLUMN_FIXED &&
            examine_column(diagnosis, k, report_mass))
            return true;
    }
    return examine_ends(diagnosis, report_mass);
}

/* A wall that the draws reach stops a good share of the trajectories. */
bool find_wall(diagnosis *diagnosis) {
    return diagnosis->assessment->divergences > diagnosis->count / 50 &&
           examine_ends(diagnosis, report_wall);
}
