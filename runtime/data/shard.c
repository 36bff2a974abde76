/* Chooses the table whose rows are divided among the ranks. */
#include "runtime/data/binding.h"

void binder_choose_shard(binder *binder) {
    job *job = binder->job;
    const data_options *options = &binder->files->options;
    data_table *largest = NULL;
    for (data_table *each = binder->tables; each < binder->tables + binder->table_count; each++)
        if (!each->input->frame && binder_has_rows(binder, each) &&
            (!largest || input_size(job, each->input) > input_size(job, largest->input)))
            largest = each;
    if (!largest)
        job_fail(job,
                 "error: --shard deals out the rows of a text table, and the model reads none");
    if (options->drop_missing)
        job_fail(job, "error: --shard cannot take --drop-missing; remove those rows from the file");
    for (const data_binding *each = binder->bindings; each < binder->bindings + binder->count;
         each++) {
        if (each->table == largest && !binding_follows_rows(each, largest))
            span_fail(job, each->request.where,
                      "the rows cannot be sharded: '%s' is gathered from all the rows of %s\nGive "
                      "it in a file of its own.",
                      each->request.name, largest->input->name);
        if (each->table == largest)
            each->columns.items[0]->keeps_all = each->request.is_summarised;
    }
    largest->shard = options->shard;
    largest->shard_count = options->shard_count;
}
