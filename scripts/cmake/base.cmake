# A shared GSL would call its own slow BLAS from our shared library, and round differently than in
# the command. A static one also keeps its error handler apart from the host program's.
find_library(GSL_ARCHIVE libgsl.a REQUIRED)
target_link_libraries(mcmcc_core PUBLIC ${GSL_ARCHIVE})
# Only the number conversions come from the C++ library; loading all of it would slow start-up.
target_link_options(mcmcc_core PUBLIC -static-libstdc++ -static-libgcc LINKER:--as-needed)

# Its wide vectors are passed only to functions that are inlined.
set_source_files_properties(base/vector.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)
