pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(mcmcc ${command_sources})
target_include_directories(mcmcc PRIVATE ${PROJECT_SOURCE_DIR})
# A wheel holds the code once. Elsewhere the command stands alone.
if(SKBUILD)
  target_link_libraries(mcmcc PRIVATE mcmcc_shared PkgConfig::POPT)
else()
  target_link_libraries(mcmcc PRIVATE mcmcc_core PkgConfig::POPT)
endif()

if(MCMCC_TESTS)
  add_executable(fit_from_c docs/examples/fit_from_c.c)
  target_link_libraries(fit_from_c PRIVATE mcmcc_core)
endif()
