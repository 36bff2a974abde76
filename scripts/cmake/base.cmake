# Its wide vectors are passed only to functions that are inlined.
set_source_files_properties(base/vector.c PROPERTIES COMPILE_OPTIONS -Wno-psabi)
