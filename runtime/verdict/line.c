#include "runtime/verdict/line.h"

#include "base/printable.h"
#include "base/text.h"
#include "runtime/diagnostics/figures.h"

const char *line_of_trust(job *job, const draws *draws, const assessment *assessment) {
    if (assessment->judged_count == 0) {
        bool are_finite = true;
        for (size_t k = 0; k < draws->column_count; k++)
            are_finite &= assessment->columns[k].kind != COLUMN_NOT_FINITE;
        return job_format(job, "Trusted: no %squantity varies enough to need checking.",
                          are_finite ? "" : "finite ");
    }
    text line = {0};
    text_append(job, &line, "Trusted: R-hat at most %.3f, ESS at least %s%s.",
                figures_r_hat_bound(assessment->worst_r_hat),
                printable_count(job, (size_t)assessment->least_ess),
                assessment->records_divergences ? ", no divergences" : "");
    if (assessment->worst_r_hat > DIAGNOSTICS_MOST_R_HAT)
        text_append(job, &line, " Among so many values, chance allows an R-hat of %.3f.",
                    assessment->r_hat_limit);
    return text_string(&line);
}

/* A dropped parameter is judged, but has no row in the table. */
static const char *label_of(job *job, const draws *draws, size_t column) {
    const draws_column *named = &draws->columns[column];
    return job_format(job, "%s%s", named->label,
                      draws->variables[named->variable].is_saved ? "" : " (not saved)");
}

const char *line_of_distrust(job *job, const draws *draws, const assessment *assessment) {
    text symptoms = {0};
    if (assessment->worst_r_hat > assessment->r_hat_limit)
        text_append(job, &symptoms, "; R-hat is %s for %s",
                    figures_r_hat(job, assessment->worst_r_hat),
                    label_of(job, draws, assessment->worst_r_hat_column));
    if (assessment->least_ess == 0)
        text_append(job, &symptoms, "; there are too few draws to estimate ESS");
    else if (assessment->least_ess < DIAGNOSTICS_LEAST_ESS)
        text_append(job, &symptoms, "; ESS is %s for %s", figures_ess(job, assessment->least_ess),
                    label_of(job, draws, assessment->least_ess_column));
    if (assessment->divergences)
        text_append(job, &symptoms, "; %s",
                    printable_amount(job, assessment->divergences, "divergence"));
    if (assessment->least_bfmi < DIAGNOSTICS_LEAST_BFMI)
        text_append(job, &symptoms, "; E-BFMI is %s", figures_bfmi(job, assessment->least_bfmi));
    return job_format(job, "Not trusted: %s.",
                      symptoms.length ? symptoms.characters + 2 : "the draws are degenerate");
}
