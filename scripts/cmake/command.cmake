pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

# Whatever links the shared library needs its own copy of these.
set(option_table_sources ${PROJECT_SOURCE_DIR}/interfaces/api/option_table.c
                         ${PROJECT_SOURCE_DIR}/interfaces/api/option_rows.c)

file(GLOB command_sources CONFIGURE_DEPENDS interfaces/cli/*.c)
add_executable(mcmcc ${command_sources})
target_include_directories(mcmcc PRIVATE ${PROJECT_SOURCE_DIR})
# A wheel holds the code once. Elsewhere the command stands alone.
if(SKBUILD)
  target_sources(mcmcc PRIVATE ${option_table_sources} ${platform_source})
  target_link_libraries(mcmcc PRIVATE mcmcc_shared PkgConfig::POPT Threads::Threads ${CMAKE_DL_LIBS} m)
else()
  target_link_libraries(mcmcc PRIVATE mcmcc_core PkgConfig::POPT)
endif()

if(MCMCC_TESTS)
  add_executable(fit_from_c docs/examples/fit_from_c.c)
  target_link_libraries(fit_from_c PRIVATE mcmcc_core)
endif()
