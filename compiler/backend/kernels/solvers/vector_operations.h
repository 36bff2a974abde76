/* Quick arithmetic for SUNDIALS's serial vectors. */
#pragma once

#include <nvector/nvector_serial.h>

/* Gives them to the vector, and so to all that are cloned from it. */
void vector_operations_install(N_Vector vector);
