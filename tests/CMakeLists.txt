pkg_check_modules(CMOCKA REQUIRED IMPORTED_TARGET cmocka)
# Debian's cmocka lacks the names that version 2 prefers.
add_compile_options(-Wno-deprecated-declarations)

# Each test is a whole program, and LLVM's linker makes one in a seventh of the time.
include(CheckLinkerFlag)
check_linker_flag(CXX -fuse-ld=lld HAS_LLD)
if(HAS_LLD)
  add_link_options(-fuse-ld=lld)
endif()

file(GLOB support_sources CONFIGURE_DEPENDS support/*.c)
add_library(test_support STATIC ${support_sources})
target_link_libraries(test_support PUBLIC mcmcc_core PkgConfig::CMOCKA)
target_compile_definitions(test_support PUBLIC TESTS_FOLDER="${CMAKE_CURRENT_SOURCE_DIR}")

file(GLOB unit_tests CONFIGURE_DEPENDS unit/*_test.c)
foreach(source ${unit_tests})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE test_support)
  add_test(NAME ${name} COMMAND ${name})
endforeach()

add_subdirectory(fuzz)
