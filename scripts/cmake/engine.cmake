# The block routines are built once for each instruction set, and one set is chosen at run time.
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64|amd64")
  set_source_files_properties(compiler/backend/vector/avx2.c PROPERTIES COMPILE_OPTIONS
                              "-mavx2;-mfma")
  set_source_files_properties(compiler/backend/vector/avx512.c PROPERTIES COMPILE_OPTIONS
                              "-mavx512f;-mavx512dq;-mavx512vl;-mfma")
endif()

# Generated C starts with the same vector definitions that those routines are built from.
embed_file(vector_text base/simd.h)
