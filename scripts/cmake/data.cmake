# RapidJSON finds that its stack is empty by adding to a null pointer.
if(MCMCC_SANITIZE)
  set_source_files_properties(base/json_scan.cpp PROPERTIES COMPILE_OPTIONS
                              -fno-sanitize=pointer-overflow)
endif()
