pkg_check_modules(JSON_C REQUIRED IMPORTED_TARGET json-c)
pkg_check_modules(XXHASH REQUIRED IMPORTED_TARGET libxxhash)
find_library(CSV_LIBRARY csv REQUIRED)
target_link_libraries(mcmcc_core PUBLIC PkgConfig::JSON_C PkgConfig::XXHASH ${CSV_LIBRARY})
