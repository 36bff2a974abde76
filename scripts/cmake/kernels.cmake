# Loading OpenBLAS and LAPACKE as shared libraries would add about 2 ms to every start,
# so they are linked statically. The serial build starts no threads of its own.
find_library(OPENBLAS_LIBRARY libopenblas.a PATH_SUFFIXES openblas-serial REQUIRED)
find_path(OPENBLAS_HEADERS openblas_config.h PATH_SUFFIXES openblas-serial REQUIRED)
find_library(LAPACKE_LIBRARY liblapacke.a REQUIRED)
find_library(CVODES_LIBRARY libsundials_cvodes.a REQUIRED)
target_include_directories(mcmcc_core SYSTEM PRIVATE ${OPENBLAS_HEADERS})
target_link_libraries(mcmcc_core PUBLIC ${LAPACKE_LIBRARY} ${OPENBLAS_LIBRARY} ${CVODES_LIBRARY})

# Sparse orderings and factors, for runtime/marginal.
find_path(SUITESPARSE_HEADERS ldl.h PATH_SUFFIXES suitesparse REQUIRED)
foreach(part amd ldl suitesparseconfig)
  find_library(SUITESPARSE_${part} lib${part}.a REQUIRED)
  list(APPEND SUITESPARSE_LIBRARIES ${SUITESPARSE_${part}})
endforeach()
target_include_directories(mcmcc_core SYSTEM PRIVATE ${SUITESPARSE_HEADERS})
target_link_libraries(mcmcc_core PUBLIC ${SUITESPARSE_LIBRARIES})

# See base/blas.c.
target_link_options(mcmcc_core PUBLIC LINKER:--wrap=blas_memory_alloc,--wrap=blas_memory_free
                                      LINKER:--wrap=gotoblas_dynamic_init)

# These hold hot loops of their own, which gain from being unrolled and vectorised.
set_source_files_properties(
  compiler/backend/kernels/algebra/cholesky.c compiler/backend/kernels/hmm.c compiler/backend/kernels/solvers/explicit.c
  compiler/backend/kernels/solvers/ode.c PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
