#include "tests/support/testing.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

unsigned testing_case_stride(void) {
    const char *stride = getenv("MCMCC_CASE_STRIDE");
    return stride ? (unsigned)strtoul(stride, NULL, 10) : 1;
}

void testing_near(double got, double want, double tolerance, const char *file, int line) {
    if (got == want || fabs(got - want) <= tolerance)
        return;
    print_error("%.17g is not within %g of %.17g\n", got, tolerance, want);
    _fail(file, line);
}

void testing_contains(const char *text, const char *part, const char *file, int line) {
    if (text && strstr(text, part))
        return;
    print_error("\"%s\" is missing from:\n%s\n", part, text ? text : "(null)");
    _fail(file, line);
}
