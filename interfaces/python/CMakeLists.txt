# Builds the package in place, so that this folder of the build can go on PYTHONPATH.
if(SKBUILD)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
elseif(NOT MCMCC_SANITIZE AND NOT CMAKE_CROSSCOMPILING)
  find_package(Python 3.11 COMPONENTS Interpreter Development.Module)
endif()
if(NOT Python_FOUND)
  return()
endif()

file(GLOB sources CONFIGURE_DEPENDS native/*.c)
Python_add_library(mcmcc_python MODULE ${sources} ${option_table_sources})
target_link_libraries(mcmcc_python PRIVATE mcmcc_shared Threads::Threads m)
target_include_directories(mcmcc_python PRIVATE ${PROJECT_SOURCE_DIR})
set_target_properties(mcmcc_python PROPERTIES OUTPUT_NAME _native SUFFIX .abi3.so
                                              LIBRARY_OUTPUT_DIRECTORY mcmcc)

file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} mcmcc/*.py)
file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/mcmcc)
foreach(module ${modules})
  file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${module} ${CMAKE_CURRENT_BINARY_DIR}/${module} SYMBOLIC)
endforeach()
