#include "base/capacity.h"

#include <unistd.h>

int64_t capacity_of_memory(void) {
    return (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE) / (int64_t)sizeof(double);
}

int64_t capacity_of_container(void) {
    return capacity_of_memory() / 4;
}
