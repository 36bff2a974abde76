/* CMocka, with the headers that it expects to come first. */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#define assert_near(got, want, tolerance) testing_near(got, want, tolerance, __FILE__, __LINE__)
#define assert_contains(text, part) testing_contains(text, part, __FILE__, __LINE__)

/* One in so many of a test's many cases is run: $MCMCC_CASE_STRIDE, or 1. */
unsigned testing_case_stride(void);

void testing_near(double got, double want, double tolerance, const char *file, int line);
void testing_contains(const char *text, const char *part, const char *file, int line);
