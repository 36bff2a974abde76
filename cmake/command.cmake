pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

file(GLOB command_sources CONFIGURE_DEPENDS cli/*.c)
add_executable(mcmcc ${command_sources})
target_link_libraries(mcmcc PRIVATE mcmcc_core PkgConfig::POPT)

install(TARGETS mcmcc mcmcc_core)
install(FILES include/mcmcc.h TYPE INCLUDE)

if(MCMCC_TESTS)
  add_executable(fit_from_c docs/examples/fit_from_c.c)
  target_link_libraries(fit_from_c PRIVATE mcmcc_core)
endif()
