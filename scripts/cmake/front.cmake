find_package(BISON 3.6 REQUIRED)
find_package(FLEX REQUIRED)

set(generated ${PROJECT_BINARY_DIR}/grammar)
file(MAKE_DIRECTORY ${generated})
bison_target(parser ${PROJECT_SOURCE_DIR}/grammar/parser.y ${generated}/parser.c
             DEFINES_FILE ${generated}/parser.h COMPILE_FLAGS "-Wall -Werror")
flex_target(scanner ${PROJECT_SOURCE_DIR}/grammar/scanner.l ${generated}/scanner.c)
add_flex_bison_dependency(scanner parser)
bison_target(formula_parser ${PROJECT_SOURCE_DIR}/grammar/formula_parser.y ${generated}/formula_parser.c
             DEFINES_FILE ${generated}/formula_parser.h COMPILE_FLAGS "-Wall -Werror")
flex_target(formula_scanner ${PROJECT_SOURCE_DIR}/grammar/formula_scanner.l ${generated}/formula_scanner.c)
add_flex_bison_dependency(formula_scanner formula_parser)
# Bison counts the errors, and we do not read the count.
set_source_files_properties(${generated}/parser.c ${generated}/formula_parser.c
                            PROPERTIES COMPILE_OPTIONS -Wno-unused-but-set-variable)

add_executable(index_library compiler/library/index_library.c base/capacity.c base/files.c base/job.c
                             base/list.c base/source.c base/text.c ${platform_source})
target_include_directories(index_library PRIVATE ${PROJECT_SOURCE_DIR})
target_link_libraries(index_library PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
file(GLOB_RECURSE function_files CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}
     compiler/library/*.functions)
add_custom_command(
  OUTPUT ${generated}/library_index.c
  COMMAND index_library ${generated}/library_index.c ${function_files}
  DEPENDS index_library ${function_files}
  WORKING_DIRECTORY ${PROJECT_SOURCE_DIR}
  VERBATIM)

set(generated_sources ${BISON_parser_OUTPUTS} ${FLEX_scanner_OUTPUTS} ${generated}/library_index.c
                      ${BISON_formula_parser_OUTPUTS} ${FLEX_formula_scanner_OUTPUTS})
target_sources(mcmcc_core PRIVATE ${generated_sources})
# For tools that read the sources and need no build.
add_custom_target(generated_sources DEPENDS ${generated_sources} ${PROJECT_BINARY_DIR}/bridgestan_library.inc)
