# Loading OpenBLAS, LAPACKE and their Fortran runtime as shared libraries would add about 2 ms to
# every start, so they are linked statically. The serial build starts no threads of its own.
find_library(OPENBLAS_LIBRARY libopenblas.a PATH_SUFFIXES openblas-serial REQUIRED)
find_path(OPENBLAS_HEADERS openblas_config.h PATH_SUFFIXES openblas-serial REQUIRED)
find_library(LAPACKE_LIBRARY liblapacke.a REQUIRED)
find_library(CVODES_LIBRARY libsundials_cvodes.a REQUIRED)
target_include_directories(mcmcc_core SYSTEM PRIVATE ${OPENBLAS_HEADERS})

# These come first, or the linker would take BLAS from the slow copy that GSL brings.
get_target_property(later_libraries mcmcc_core INTERFACE_LINK_LIBRARIES)
set_property(TARGET mcmcc_core PROPERTY INTERFACE_LINK_LIBRARIES
             ${LAPACKE_LIBRARY} ${OPENBLAS_LIBRARY} -l:libgfortran.a -l:libquadmath.a
             ${CVODES_LIBRARY} ${later_libraries})

# See compiler/kernels/algebra/dense.c.
target_link_options(mcmcc_core PUBLIC LINKER:--wrap=blas_memory_alloc,--wrap=blas_memory_free)

# These hold hot loops of their own, which gain from being unrolled and vectorised.
set_source_files_properties(
  compiler/kernels/algebra/cholesky.c compiler/kernels/markov.c compiler/kernels/solvers/explicit.c
  compiler/kernels/solvers/ode.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
