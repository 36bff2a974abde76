/* Where a program's `print` goes. */
#pragma once

typedef void line_printer(const char *line);

/* Sets that for the calling thread, and returns what it was. NULL stands for standard error. */
line_printer *printing_redirect(line_printer *printer);
