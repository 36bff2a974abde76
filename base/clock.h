/* A clock that never goes back. No draw may depend on it. */
#pragma once

long long clock_nanoseconds(void);
double clock_seconds(void);
