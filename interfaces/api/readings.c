/* Which names in the data a model may read, so that a caller need not convert the rest. */
#include "compiler/lower/lowering.h"
#include "grammar/parse.h"
#include "interfaces/api/fit.h"
#include "interfaces/api/language.h"
#include "interfaces/api/model.h"
#include "interfaces/api/result.h"
#include "runtime/data/extract.h"
#include "runtime/data/header.h"

#include <string.h>

typedef struct {
    mc_model_options options;
    mc_fit *fit; /* If set, its model stands for the options. */
    const char *const *names;
    unsigned *readings;
} readings_request;

static void mark(const readings_request *request, const char *wanted, unsigned reading) {
    for (size_t i = 0; wanted && request->names[i]; i++)
        if (header_compare(request->names[i], wanted))
            request->readings[i] |= reading;
}

static void mark_variable(const readings_request *request, const ast_variable *variable) {
    unsigned reading = variable->column == COLUMN_FACTOR ? MC_READ_AS_LABELS
                       : variable->column                ? MC_READ_AS_COLUMN
                                                         : MC_READ_AS_DECLARED;
    mark(request, variable->name, reading);
    for (size_t i = 0; i < variable->headers.count; i++)
        mark(request, variable->headers.items[i], reading);
    mark(request, variable->table.text, MC_READ_AS_TABLE);
    mark(request, variable->by.text, MC_READ_AS_LABELS);
    mark(request, variable->shared_set.text, MC_READ_AS_LABELS);
}

static void find_readings(void *argument) {
    const result_call *call = argument;
    const readings_request *request = call->request;
    job *job = call->result->session.job;
    const source *text = request->fit ? request->fit->model->compile->source
                                      : language_read_model(job, &request->options);
    const ast_program *earlier =
        request->fit ? compiled_original(request->fit->model->compiled).plain->unit->options.program
                     : NULL;
    ast_statements data = parse_program(job, text, earlier)->blocks[BLOCK_DATA];
    memset(request->readings, 0, call_list_length(request->names) * sizeof *request->readings);
    for (size_t i = 0; i < data.count; i++)
        if (data.items[i]->kind == STATEMENT_DECLARE)
            mark_variable(request, data.items[i]->variable);
    mark(request, request->options.by, MC_READ_AS_LABELS);
    name_list carried = extract_carried_names(job, request->options.carry);
    for (size_t i = 0; i < carried.count; i++)
        mark(request, carried.items[i], MC_READ_AS_COLUMN);
}

/* The warnings of parsing are left for the call that opens the model. */
static bool run(const readings_request *request, mc_failure **error) {
    mc_result *scratch = result_make(find_readings, request, 0, (mc_listener){0}, error);
    mc_result_free(scratch);
    return scratch != NULL;
}

bool mc_model_find_readings(const mc_model_options *options, const char *const *names,
                            unsigned *readings, mc_failure **error) {
    readings_request request = {*options, NULL, names, readings};
    request.options.path = options->path ? options->path : "model";
    return run(&request, error);
}

static void open_model(void *fit) {
    fit_model(((mc_fit *)fit)->session.job, fit);
}

bool mc_fit_find_readings(mc_fit *fit, const char *const *names, unsigned *readings,
                          mc_failure **error) {
    return call_run(&fit->session, open_model, fit, error) &&
           run(&(readings_request){.fit = fit, .names = names, .readings = readings}, error);
}
