# The libraries, each found through its own pkg-config or CMake file where it has one.

# A compiler from conda links against an old glibc, so the system's libraries will not do for it.
cmake_path(GET CMAKE_C_COMPILER PARENT_PATH compiler_folder)
if(compiler_folder STREQUAL "$ENV{CONDA_PREFIX}/bin")
  set(uses_conda TRUE)
  list(PREPEND CMAKE_PREFIX_PATH $ENV{CONDA_PREFIX})
endif()

# Replaces each library in the list by its static build, where one lies beside it. Loading the large
# numerical libraries would add about 2 ms to every start, and their state would be the host
# program's too.
function(prefer_static list)
  set(chosen "")
  foreach(library ${${list}})
    string(REGEX REPLACE "\\.so$" ".a" archive ${library})
    if(MCMCC_PREFER_STATIC AND EXISTS ${archive})
      set(library ${archive})
    endif()
    list(APPEND chosen ${library})
  endforeach()
  set(${list} ${chosen} PARENT_SCOPE)
endfunction()

# Links the core to one library of a pkg-config module, statically if it can.
function(link_numerical module name)
  pkg_check_modules(${name} REQUIRED ${module})
  set(library ${${name}_LINK_LIBRARIES})
  list(FILTER library INCLUDE REGEX "/lib${name}\\.")
  prefer_static(library)
  target_include_directories(mcmcc_core SYSTEM PRIVATE ${${name}_INCLUDE_DIRS})
  target_link_libraries(mcmcc_core PUBLIC ${library})
  set(${name}_library ${library} PARENT_SCOPE)
endfunction()

pkg_check_modules(SMALL_LIBRARIES REQUIRED IMPORTED_TARGET json-c libxxhash sleef zlib)
pkg_check_modules(RAPIDJSON REQUIRED RapidJSON)
find_package(Iconv REQUIRED)
target_link_libraries(mcmcc_core PUBLIC PkgConfig::SMALL_LIBRARIES Iconv::Iconv ${CMAKE_DL_LIBS})
target_include_directories(mcmcc_core SYSTEM PRIVATE ${RAPIDJSON_INCLUDE_DIRS})

# Some builds of xxHash can pick the processor's widest registers, for the same hashes.
include(CheckLibraryExists)
check_library_exists("${pkgcfg_lib_SMALL_LIBRARIES_xxhash}" XXH3_64bits_withSeed_dispatch ""
                     HAS_XXHASH_DISPATCH)
find_path(XXHASH_DISPATCH_HEADER xxh_x86dispatch.h HINTS ${SMALL_LIBRARIES_INCLUDE_DIRS})
if(HAS_XXHASH_DISPATCH AND XXHASH_DISPATCH_HEADER)
  set_source_files_properties(runtime/draws/store.c PROPERTIES COMPILE_DEFINITIONS MCMCC_XXHASH_DISPATCH)
endif()

# GSL's own BLAS is left out, since OpenBLAS has the same functions and is quicker.
link_numerical(gsl gsl)

# Debian keeps several builds of OpenBLAS, of which we want the serial one, and has LAPACKE apart.
find_path(SERIAL_OPENBLAS openblas.pc PATHS ${CMAKE_C_IMPLICIT_LINK_DIRECTORIES}
          PATH_SUFFIXES openblas-serial/pkgconfig NO_DEFAULT_PATH)
if(SERIAL_OPENBLAS AND MCMCC_PREFER_STATIC)
  set(ENV{PKG_CONFIG_PATH} "$ENV{PKG_CONFIG_PATH}:${SERIAL_OPENBLAS}")
endif()
pkg_get_variable(openblas_options openblas openblas_config)
if(openblas_options MATCHES "NO_LAPACKE=1")
  link_numerical(lapacke lapacke)
endif()
link_numerical(openblas openblas)

# SuiteSparse had no file to be found by until version 7.
find_path(SUITESPARSE_HEADERS ldl.h PATH_SUFFIXES suitesparse REQUIRED)
foreach(part amd ldl suitesparseconfig)
  find_library(SUITESPARSE_LIBRARY_${part} ${part} REQUIRED)
  list(APPEND suitesparse_libraries ${SUITESPARSE_LIBRARY_${part}})
endforeach()
prefer_static(suitesparse_libraries)
target_include_directories(mcmcc_core SYSTEM PRIVATE ${SUITESPARSE_HEADERS})
target_link_libraries(mcmcc_core PUBLIC ${suitesparse_libraries})

find_package(SUNDIALS CONFIG REQUIRED)
if(MCMCC_PREFER_STATIC AND TARGET SUNDIALS::cvodes_static AND TARGET SUNDIALS::idas_static)
  # The static target would link the shared core, and MPI with it, so we take only the files.
  get_target_property(sundials_libraries SUNDIALS::cvodes_static LOCATION)
  get_target_property(sundials_idas SUNDIALS::idas_static LOCATION)
  list(APPEND sundials_libraries ${sundials_idas})
  get_target_property(headers SUNDIALS::cvodes_static INTERFACE_INCLUDE_DIRECTORIES)
  target_include_directories(mcmcc_core SYSTEM PRIVATE ${headers} ${MPI_C_INCLUDE_DIRS})
  if(TARGET SUNDIALS::core_static)
    get_target_property(sundials_core SUNDIALS::core_static LOCATION)
    list(APPEND sundials_libraries ${sundials_core})
  endif()
  target_link_libraries(mcmcc_core PUBLIC ${sundials_libraries})
else()
  target_link_libraries(mcmcc_core PUBLIC SUNDIALS::cvodes SUNDIALS::idas)
endif()

# Debian 13's SUNDIALS refers to MPI, for a caller that gives it a communicator, and its SuiteSparse
# to OpenMP, for a stopwatch. We use neither. Defining those names here saves every run from loading
# an MPI library, which might not be the launcher's.
set(archives ${sundials_libraries} ${suitesparse_libraries})
list(FILTER archives INCLUDE REGEX "\\.a$")
set(definitions "#include <stdlib.h>\n")
if(archives)
  execute_process(COMMAND ${CMAKE_NM} --undefined-only ${archives} OUTPUT_VARIABLE symbols
                  ERROR_QUIET COMMAND_ERROR_IS_FATAL ANY)
  string(REGEX MATCHALL " (MPI|ompi|omp)_[A-Za-z0-9_]+" symbols "${symbols}")
  list(REMOVE_DUPLICATES symbols)
  foreach(symbol ${symbols})
    string(APPEND definitions "void${symbol}(void) { abort(); }\n")
  endforeach()
endif()
file(CONFIGURE OUTPUT never_called.c CONTENT "${definitions}")
add_library(never_called STATIC ${PROJECT_BINARY_DIR}/never_called.c)
target_link_libraries(mcmcc_core PUBLIC never_called)
