/* BridgeStan's C interface, on mc_density. Each model's library is a copy of this one with its
 * program attached (record.h), so making it needs no compiler. The copies share one libmcmcc.
 *
 * The interface has no handle for the library, so its state is global. Each copy has its own. */
#include "interfaces/bridgestan/record.h"
#include "mcmcc.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* clang-format off */
#define CALLS(X)                                                                                   \
    X(version) X(failure_message) X(failure_free) X(random_new) X(random_free)                     \
    X(density_open) X(density_free) X(density_names) X(density_evaluate) X(density_hessian)        \
    X(density_constrain) X(density_unconstrain) X(density_read) X(density_find_start)
/* clang-format on */

typedef void stream_callback(const char *bytes, size_t size);

static struct {
// NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare.
#define DECLARE(name) __typeof__(mc_##name) *name;
    CALLS(DECLARE)
    const char *fault; /* NULL, or why no model can be made. */
    char *record;
    const char **texts; /* They end with NULL. */
    pthread_mutex_t printing;
    stream_callback *print;
    // NOLINTNEXTLINE(cppcoreguidelines-avoid-non-const-global-variables)
} mc = {.printing = PTHREAD_MUTEX_INITIALIZER};

MC_API const int bs_major_version = BRIDGESTAN_MAJOR;
MC_API const int bs_minor_version = BRIDGESTAN_MINOR;
MC_API const int bs_patch_version = BRIDGESTAN_PATCH;

/* Returns the record's length, or zero. */
static size_t read_record(FILE *file) {
    uint64_t length = 0;
    if (fseek(file, -(long)sizeof length, SEEK_END) != 0 ||
        fread(&length, sizeof length, 1, file) != 1 || length == 0 || length > INT32_MAX ||
        fseek(file, -(long)(length + sizeof length), SEEK_END) != 0)
        return 0;
    mc.record = malloc(length);
    bool is_read = mc.record && fread(mc.record, length, 1, file) == 1;
    return is_read && mc.record[length - 1] == '\0' ? length : 0;
}

static bool read_texts(void) {
    Dl_info own;
    FILE *file = dladdr(&mc, &own) ? fopen(own.dli_fname, "rbe") : NULL;
    if (!file)
        return false;
    size_t length = read_record(file), count = 0;
    (void)fclose(file);
    for (size_t i = 0; i < length; i++)
        count += mc.record[i] == '\0';
    if (count < RECORD_INCLUDED || (count - RECORD_INCLUDED) % 2)
        return false;
    mc.texts = (const char **)calloc(count + 1, sizeof *mc.texts);
    for (size_t i = 0, at = 0; mc.texts && i < count; at += strlen(mc.texts[i++]) + 1)
        mc.texts[i] = mc.record + at;
    return mc.texts != NULL;
}

/* Returns NULL, or what went wrong. libmcmcc is never closed, as it may have threads running. */
static const char *load(void) {
    if (!read_texts())
        return "error: this library has lost its program, as it would if stripped; make it again";
    void *library = dlopen(mc.texts[RECORD_MCMCC], RTLD_NOW | RTLD_LOCAL);
    bool is_whole = library != NULL;
#define FIND(name) is_whole = is_whole && (*(void **)&mc.name = dlsym(library, "mc_" #name));
    CALLS(FIND)
    if (!is_whole || strcmp(mc.version(), MCMCC_VERSION) != 0)
        return "error: mcmcc has moved or changed since it made this library; make it again";
    return NULL;
}

/* This cannot wait for the first call, because nutpie deletes the file once it is loaded. */
__attribute__((constructor)) static void begin(void) {
    mc.fault = load();
}

static int refuse(const char *message, char **error) {
    if (error)
        *error = strdup(message);
    return -1;
}

/* Finding the cause of a failure is slow, so it is asked for only if the caller wants it. */
typedef struct {
    char **error;
    mc_failure *failure;
} outcome;

static mc_failure **cause(outcome *out) {
    return out->error ? &out->failure : NULL;
}

static int finish(outcome *out, bool has_worked) {
    if (has_worked)
        return 0;
    if (out->failure)
        refuse(mc.failure_message(out->failure), out->error);
    mc.failure_free(out->failure);
    return -1;
}

static unsigned terms(bool propto, bool jacobian) {
    return (propto ? MC_WITHOUT_CONSTANTS : 0) | (jacobian ? MC_WITH_JACOBIAN : 0);
}

static unsigned values(bool include_tp, bool include_gq) {
    return (include_tp ? MC_WITH_DERIVED : 0) | (include_gq ? MC_WITH_GENERATED : 0);
}

static int count_names(const mc_density *model, unsigned flags) {
    size_t count = 0;
    mc.density_names(model, flags, &count);
    return (int)count;
}

/* BridgeStan promises that the callback runs on one thread at a time. */
static void print_line(const char *line) {
    pthread_mutex_lock(&mc.printing);
    if (mc.print) {
        mc.print(line, strlen(line));
        mc.print("\n", 1);
    } else {
        (void)puts(line);
        (void)fflush(stdout);
    }
    pthread_mutex_unlock(&mc.printing);
}

MC_API int bs_set_print_callback(stream_callback *callback, char **error) {
    (void)error;
    pthread_mutex_lock(&mc.printing);
    mc.print = callback;
    pthread_mutex_unlock(&mc.printing);
    return 0;
}

MC_API void bs_free_error_msg(char *error) {
    free(error);
}

/* The data are JSON, the path of a .json file, empty or NULL. */
MC_API mc_density *bs_model_construct(const char *data, unsigned seed, char **error) {
    if (mc.fault) {
        refuse(mc.fault, error);
        return NULL;
    }
    const char *dot = data ? strrchr(data, '.') : NULL;
    bool is_path = dot && strcmp(dot, ".json") == 0;
    const char *paths[] = {is_path ? data : NULL, NULL};
    mc_model_options options = {.path = mc.texts[RECORD_PATH],
                                .text = mc.texts[RECORD_TEXT],
                                .language = "stan",
                                .include_paths = mc.texts[RECORD_INCLUDE_PATHS],
                                .included = mc.texts + RECORD_INCLUDED,
                                .data.paths = paths,
                                .seed = seed};
    outcome out = {error, NULL};
    mc_density *model = mc.density_open(&options, is_path ? NULL : data, print_line, cause(&out));
    finish(&out, model);
    return model;
}

MC_API void bs_model_destruct(mc_density *model) {
    if (model)
        mc.density_free(model);
}

MC_API mc_random *bs_rng_construct(unsigned seed, char **error) {
    mc_random *random = mc.fault ? NULL : mc.random_new(seed);
    if (!random)
        refuse(mc.fault ? mc.fault : "error: out of memory", error);
    return random;
}

MC_API void bs_rng_destruct(mc_random *random) {
    if (random)
        mc.random_free(random);
}

MC_API const char *bs_name(const mc_density *model) {
    (void)model;
    return mc.texts[RECORD_NAME];
}

MC_API const char *bs_model_info(const mc_density *model) {
    (void)model;
    return mc.texts[RECORD_INFO];
}

MC_API const char *bs_param_names(const mc_density *model, bool include_tp, bool include_gq) {
    return mc.density_names(model, values(include_tp, include_gq), NULL);
}

MC_API const char *bs_param_unc_names(const mc_density *model) {
    return mc.density_names(model, MC_OF_POSITION, NULL);
}

MC_API int bs_param_num(const mc_density *model, bool include_tp, bool include_gq) {
    return count_names(model, values(include_tp, include_gq));
}

MC_API int bs_param_unc_num(const mc_density *model) {
    return count_names(model, MC_OF_POSITION);
}

MC_API int bs_param_constrain(mc_density *model, bool include_tp, bool include_gq,
                              const double *position, double *theta, mc_random *random,
                              char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_constrain(model, values(include_tp, include_gq), position,
                                             random, theta, cause(&out)));
}

MC_API int bs_param_unconstrain(mc_density *model, const double *theta, double *position,
                                char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_unconstrain(model, theta, position, cause(&out)));
}

MC_API int bs_param_unconstrain_json(mc_density *model, const char *json, double *position,
                                     char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_read(model, json, position, cause(&out)));
}

MC_API int bs_param_initialize(mc_density *model, const char *json, mc_random *random,
                               double radius, int most_tries, bool jacobian, double *position,
                               char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_find_start(model, terms(true, jacobian), json, random, radius,
                                              most_tries, position, cause(&out)));
}

MC_API int bs_log_density(mc_density *model, bool propto, bool jacobian, const double *position,
                          double *lp, char **error) {
    outcome out = {error, NULL};
    return finish(
        &out, mc.density_evaluate(model, terms(propto, jacobian), position, lp, NULL, cause(&out)));
}

MC_API int bs_log_density_gradient(mc_density *model, bool propto, bool jacobian,
                                   const double *position, double *lp, double *gradient,
                                   char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_evaluate(model, terms(propto, jacobian), position, lp, gradient,
                                            cause(&out)));
}

MC_API int bs_log_density_hessian(mc_density *model, bool propto, bool jacobian,
                                  const double *position, double *lp, double *gradient,
                                  double *hessian, char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_hessian(model, terms(propto, jacobian), position, NULL, lp,
                                           gradient, hessian, cause(&out)));
}

MC_API int bs_log_density_hessian_vector_product(mc_density *model, bool propto, bool jacobian,
                                                 const double *position, const double *direction,
                                                 double *lp, double *product, char **error) {
    outcome out = {error, NULL};
    return finish(&out, mc.density_hessian(model, terms(propto, jacobian), position, direction, lp,
                                           NULL, product, cause(&out)));
}
