#include "base/dates.h"

#include "base/printable.h"

#include <math.h>
#include <stdio.h>

enum { FARTHEST_DAY = 100000000 };

bool dates_split(double day, struct tm *parts) {
    return fabs(day) < FARTHEST_DAY &&
           gmtime_r(&(time_t){(time_t)floor(day) * SECONDS_PER_DAY}, parts);
}

/* strftime pads an early year on some systems and not on others. */
bool dates_write(char out[static DATE_TEXT_SIZE], double day) {
    struct tm parts;
    return dates_split(day, &parts) &&
           snprintf(out, DATE_TEXT_SIZE, "%04d-%02d-%02d", parts.tm_year + 1900, parts.tm_mon + 1,
                    parts.tm_mday) < DATE_TEXT_SIZE;
}

const char *dates_text(job *job, double day) {
    char date[DATE_TEXT_SIZE];
    return dates_write(date, day) ? job_format(job, "%s", date) : printable_number(job, day);
}
