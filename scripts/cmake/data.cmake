pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
pkg_check_modules(ZLIB REQUIRED IMPORTED_TARGET zlib)
find_path(RAPIDJSON_HEADERS rapidjson/reader.h REQUIRED)
target_include_directories(mcmcc_core SYSTEM PRIVATE ${RAPIDJSON_HEADERS})
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(mcmcc_core PUBLIC PkgConfig::JSON_C PkgConfig::XXHASH PkgConfig::ZLIB
                                        ${CSV_LIBRARY})

# RapidJSON finds that its stack is empty by adding to a null pointer.
if(MCMCC_SANITIZE)
  set_source_files_properties(base/json_scan.cpp PROPERTIES COMPILE_OPTIONS
                              -fno-sanitize=pointer-overflow)
endif()
