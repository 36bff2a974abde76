# These hold hot loops of their own, which gain from being unrolled and vectorised.
set_source_files_properties(
  compiler/backend/kernels/algebra/cholesky.c compiler/backend/kernels/hmm.c compiler/backend/kernels/solvers/explicit.c
  compiler/backend/kernels/solvers/laplace_system.c compiler/backend/kernels/solvers/sundials.c
  compiler/backend/kernels/solvers/vector_operations.c compiler/backend/kernels/solvers/ode.c
  PROPERTIES COMPILE_OPTIONS $<$<CONFIG:Release>:-O3>)
