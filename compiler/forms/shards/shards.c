#include "compiler/forms/shards/shards.h"

#include "base/vector.h"

#include <math.h>
#include <pthread.h>
#include <string.h>

typedef enum { ASK_DENSITY, ASK_GRADIENT, ASK_WHY, ASK_TO_LEAVE } question_kind;
enum { QUESTION_KIND, QUESTION_THREADS, QUESTION_POSITION };
enum { ANSWER_REJECTS, ANSWER_FATALS, ANSWER_LP, ANSWER_GRADIENT };

struct shards {
    const mc_team *team;
    size_t dimension;
    double *question, *answer;
    pthread_mutex_t turn;
};

static shards *shards_new(job *job, const mc_team *team, size_t dimension) {
    shards made = {team, dimension, JOB_ARRAY(job, double, QUESTION_POSITION + dimension),
                   JOB_ARRAY(job, double, ANSWER_GRADIENT + dimension), PTHREAD_MUTEX_INITIALIZER};
    return JOB_KEEP(job, made);
}

static question_kind share_question(shards *s) {
    comm_broadcast(s->team, 0, s->question, (QUESTION_POSITION + s->dimension) * sizeof(double));
    return (question_kind)s->question[QUESTION_KIND];
}

static void ask(shards *s, question_kind kind, const double *position) {
    s->question[QUESTION_KIND] = kind;
    if (position && s->dimension)
        memcpy(s->question + QUESTION_POSITION, position, s->dimension * sizeof *position);
    share_question(s);
}

static size_t answer_length(const shards *s) {
    return ANSWER_GRADIENT + (s->question[QUESTION_KIND] == ASK_GRADIENT ? s->dimension : 0);
}

static void dismiss(void *argument) {
    ask(argument, ASK_TO_LEAVE, NULL);
}

shards *shards_lead(job *job, const mc_team *team, size_t dimension) {
    shards *made = shards_new(job, team, dimension);
    job_defer(job, dismiss, made);
    return made;
}

void shards_set_threads(shards *s, size_t count) {
    s->question[QUESTION_THREADS] = (double)count;
}

void shards_ask(shards *s, const double *position, bool needs_gradient) {
    pthread_mutex_lock(&s->turn);
    ask(s, needs_gradient ? ASK_GRADIENT : ASK_DENSITY, position);
}

run_status shards_collect(shards *s, double *lp, double *gradient) {
    double *answer = memset(s->answer, 0, answer_length(s) * sizeof(double));
    s->team->add(s->team->context, answer, answer_length(s));
    *lp += answer[ANSWER_LP];
    for (size_t i = 0; gradient && i < s->dimension; i++)
        gradient[i] += answer[ANSWER_GRADIENT + i];
    run_status status = answer[ANSWER_FATALS] > 0    ? RUN_FATAL
                        : answer[ANSWER_REJECTS] > 0 ? RUN_REJECT
                                                     : RUN_OK;
    pthread_mutex_unlock(&s->turn);
    return status;
}

typedef struct {
    job *job;
    shards *shards;
    const char *cause;
} shard_query;

static void hear_cause(void *argument) {
    shard_query *asked = argument;
    asked->cause = comm_first_text(asked->job, asked->shards->team, NULL);
}

const char *shards_explain(job *job, shards *s, const double *position) {
    shard_query asked = {job, s, "error: out of memory"};
    pthread_mutex_lock(&s->turn);
    ask(s, ASK_WHY, position);
    job_run(job, hear_cause, &asked);
    pthread_mutex_unlock(&s->turn);
    return asked.cause;
}

void shards_serve(job *job, const mc_team *team, const model *model) {
    shards *s = shards_new(job, team, model->dimension);
    workspace *work = model_workspace_in_job(job, model);
    for (question_kind kind; (kind = share_question(s)) != ASK_TO_LEAVE;) {
        model->set_threads(work, (size_t)s->question[QUESTION_THREADS]);
        double *gradient = kind == ASK_DENSITY ? NULL : s->answer + ANSWER_GRADIENT;
        run_status status = model->log_density(work, s->question + QUESTION_POSITION,
                                               s->answer + ANSWER_LP, gradient);
        s->answer[ANSWER_REJECTS] = status == RUN_REJECT;
        s->answer[ANSWER_FATALS] = status == RUN_FATAL;
        if (kind != ASK_WHY)
            team->add(team->context, s->answer, answer_length(s));
        else if (status == RUN_OK && vector_is_finite(s->answer + ANSWER_LP, 1 + s->dimension))
            comm_first_text(job, team, NULL);
        else
            comm_first_text(job, team, model->explain(work));
    }
}
