/* The rows are prepared as for a prediction. Then each outcome's statements add up its density at
 * the supplied values, as they do for a measurement. The mean of that density over the draws, and
 * over whatever was drawn for the rows, is the rows' predictive density. */
#include "compiler/forms/loo/new_likelihoods.h"

#include "compiler/forms/predict/conditioning.h"
#include "compiler/forms/predict/row_filter.h"

static void require_scorable(const outcome_tables *all) {
    const model_info *info = all->info;
    for (size_t i = 0; i < all->outcomes.count; i++)
        if (all->is_scored[i] && all->outcomes.items[i].refusal)
            job_fail(info->job, "%s", all->outcomes.items[i].refusal);
    for (const term *t = info->terms.items; t < info->terms.items + info->terms.count; t++)
        if (t->is_likelihood && row_filter_is_joint(info->job, t) && row_filter_scores(all, t))
            span_fail(info->job, t->statement->where,
                      "--data cannot score new rows, because this takes all the rows at once\n"
                      "Append them to the fitted data, fit again, and use --future or --by.");
}

new_likelihoods new_likelihoods_find(const outcome_tables *all, data_files *files,
                                     size_t call_count) {
    const model_info *info = all->info;
    require_scorable(all);
    new_rows rows = *predict_read_rows(all, all->is_scored, files, true, NULL);
    new_likelihoods made = {.row_count = rows.row_count};
    rows.measured = (drawn_list){0};
    const char *absence = NULL;
    for (const drawn *d = rows.outcomes.items; d < rows.outcomes.items + rows.outcomes.count; d++) {
        const global *g = model_info_global(info, d->variable);
        if (!g->known) {
            absence = g->absence;
            continue;
        }
        outcome described =
            all->outcomes
                .items[outcome_tables_find_outcome(info, model_info_original(info, d->variable))];
        described.shape.extents[0] = rows.row_count;
        described.first_unit = 0;
        described.observed =
            outcome_tables_values(info->job, g->known, g->data ? g->data->blank : NULL);
        made.column = made.column ? made.column : g->data;
        LIST_PUSH(info->job, made.outcomes, described);
        LIST_PUSH(info->job, rows.measured, *d);
    }
    if (!made.outcomes.count)
        job_fail(info->job, "%s",
                 absence ? absence : "error: the new data have no outcome to score");
    query query = query_begin(info, all->outcomes.count * rows.row_count, call_count);
    query_fill(&query, 0);
    made.is_random = query.retries = new_rows_feed(&query, &rows).count > 0;
    conditioning_weigh(&query, &rows, 0);
    made.function = query_finish(&query);
    return made;
}
