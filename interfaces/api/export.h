/* The formats of `export`. Each writes its file, and says what to do with it. */
#pragma once

#include "base/output_file.h"
#include "interfaces/api/fit.h"

typedef struct {
    job *job; /* That of the result, which is not the fit's. */
    mc_fit *fit;
    const mc_export_options *options;
    output_file *file;    /* NULL for a format that has no file of its own. */
    const char *fit_path; /* NULL if the fit is not saved. */

    /* The format sets these. */
    const char *path;     /* From output_file_commit. */
    const char *headline; /* NULL if it only names that file. */
    const char *advice;   /* Lines for the user, after the one that names the file. */
    json_object *record;  /* What --json prints. The format may add keys to it. */
} exporting;

void export_netcdf(exporting *export);
void export_csv(exporting *export);
void export_pymc(exporting *export);
