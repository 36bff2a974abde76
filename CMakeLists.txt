cmake_minimum_required(VERSION 3.20)
project(mcmcc VERSION 0.1.0 LANGUAGES C CXX DESCRIPTION "Bayesian models, compiled and fitted by MCMC")

set(CMAKE_C_STANDARD 11)
set(CMAKE_C_STANDARD_REQUIRED ON)
set(CMAKE_CXX_STANDARD 17)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_C_VISIBILITY_PRESET hidden)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
if(NOT CMAKE_BUILD_TYPE)
  set(CMAKE_BUILD_TYPE Release)
endif()
# Assertions stay on: they guard our own invariants, outside the hot loops.
set(CMAKE_C_FLAGS_RELEASE "-O2")

option(MCMCC_TESTS "Build the unit tests" ON)
option(MCMCC_FUZZ "Build the fuzz targets with libFuzzer, which needs Clang" OFF)
option(MCMCC_PREFER_STATIC "Link the numerical libraries statically, where they allow it" ON)
set(MCMCC_SANITIZE "" CACHE STRING "Sanitizers to build with, such as address,undefined")

# Contraction would let the evaluator and the generated code round differently.
add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno)
add_compile_definitions(_GNU_SOURCE MCMCC_VERSION="${PROJECT_VERSION}")
if(MCMCC_SANITIZE)
  # This halves the time of the build, and reports still give files and lines.
  set(CMAKE_C_FLAGS_RELEASE "-O1 -g1")
  add_compile_options(-fsanitize=${MCMCC_SANITIZE} -fno-sanitize-recover=all)
  add_link_options(-fsanitize=${MCMCC_SANITIZE})
endif()

if(MCMCC_FUZZ)
  add_compile_options(-fsanitize=fuzzer-no-link)
endif()

find_package(PkgConfig REQUIRED)
find_package(Threads REQUIRED)

file(GLOB_RECURSE library_sources CONFIGURE_DEPENDS
     base/*.c base/*.cpp compiler/*.c grammar/*.c interfaces/api/*.c runtime/*.c)
list(FILTER library_sources EXCLUDE REGEX "/index_library.c$|/base/platform/")
add_library(mcmcc_core STATIC ${library_sources})
set_target_properties(mcmcc_core PROPERTIES OUTPUT_NAME mcmcc)
target_include_directories(mcmcc_core PUBLIC ${PROJECT_SOURCE_DIR} include ${PROJECT_BINARY_DIR})
target_link_libraries(mcmcc_core PUBLIC Threads::Threads m)

# Writes a file's bytes to NAME.inc, for a C file to include in an array.
function(embed_file name path)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${path})
  file(READ ${path} bytes HEX)
  string(REGEX REPLACE "(..)" "0x\\1," bytes ${bytes})
  file(CONFIGURE OUTPUT ${name}.inc CONTENT "${bytes}\n")
endfunction()

# The other parts follow these two, and each names the generated files and options that it needs.
set(first_parts ${PROJECT_SOURCE_DIR}/scripts/cmake/libraries.cmake
                ${PROJECT_SOURCE_DIR}/scripts/cmake/platform.cmake)
file(GLOB parts CONFIGURE_DEPENDS scripts/cmake/*.cmake)
list(PREPEND parts ${first_parts})
list(REMOVE_DUPLICATES parts)
foreach(part ${parts})
  include(${part})
endforeach()

add_subdirectory(interfaces/python python)
add_subdirectory(packaging)

if(MCMCC_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
