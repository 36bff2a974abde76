#include "runtime/data/foreign.h"

#include "base/path.h"

#include <string.h>

#define BY_PANDAS(reader)                                                                          \
    "In Python, pandas." reader "(path).to_csv(\"data.csv\", index=False) converts it, and "       \
    "mcmcc.fit takes that data frame as it is."
#define AS_WORKBOOK "Save the sheet as \"CSV UTF-8\". " BY_PANDAS("read_excel")
#define BY_R(reader) "In R, write.csv(" reader ", \"data.csv\", row.names = FALSE) converts it."
#define UNPACK "Unpack it, or compress it with gzip instead."

/* A row with an ending needs that too. The first that fits is taken. */
static const struct {
    const char *signature, *ending, *description, *remedy;
} FORMATS[] = {
    {"PK\x03\x04", ".zip", "a zip archive", UNPACK},
    {"PK\x03\x04", "", "a workbook", AS_WORKBOOK},
    {"\xD0\xCF\x11\xE0", "", "an Excel workbook", AS_WORKBOOK},
    {"PAR1\x15", "", "a Parquet file", BY_PANDAS("read_parquet")},
    {"ARROW1", "", "an Arrow or Feather file", BY_PANDAS("read_feather")},
    {"<stata_dta>", "", "a Stata file", BY_PANDAS("read_stata")},
    {"", ".dta", "a Stata file", BY_PANDAS("read_stata")},
    {"$FL2", "", "an SPSS file", BY_PANDAS("read_spss")},
    {"$FL3", "", "an SPSS file", BY_PANDAS("read_spss")},
    {"", ".sas7bdat", "a SAS file", BY_PANDAS("read_sas")},
    {"RDX", "", "an R workspace", BY_R("get(load(path))")},
    {"", ".rds", "a saved R object", BY_R("readRDS(path)")},
    {"BZh91AY", "", "compressed with bzip2", UNPACK},
    {"\xFD"
     "7zXZ",
     "", "compressed with xz", UNPACK},
    {"\x28\xB5\x2F\xFD", "", "compressed with zstd", UNPACK},
};

static bool starts_with(const char *text, const char *prefix) {
    return strncmp(text, prefix, strlen(prefix)) == 0;
}

/* Some signatures could also start a header, so only a file with control bytes is tried. */
static bool is_binary(const char *head, size_t length) {
    for (size_t i = 0; i < length; i++)
        if ((unsigned char)head[i] < '\t' || (head[i] > '\r' && head[i] < ' '))
            return true;
    return false;
}

void foreign_refuse(job *job, const char *name, const char *head, size_t length, bool is_encoded) {
    for (size_t i = 0; i < COUNT_OF(FORMATS); i++)
        if (starts_with(head, FORMATS[i].signature) &&
            (!*FORMATS[i].ending || path_has_ending(name, FORMATS[i].ending)) &&
            is_binary(head, length))
            job_fail(job, "%s: error: this is %s, and data must be a text table or JSON\n%s", name,
                     FORMATS[i].description, FORMATS[i].remedy);
    if (is_encoded)
        return;
    if (starts_with(head, "\xFF\xFE") || starts_with(head, "\xFE\xFF"))
        job_fail(job, "%s: error: this is UTF-16 text\nAdd --encoding utf-16.", name);
    if (memchr(head, '\0', length))
        job_fail(job,
                 "%s: error: this is binary data or UTF-16 text\nData must be a text table or "
                 "JSON. For UTF-16 with no byte-order mark, add --encoding utf-16le.",
                 name);
}
