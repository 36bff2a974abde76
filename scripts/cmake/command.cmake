pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

# Whatever links the shared library needs its own copy of these.
set(option_table_sources ${PROJECT_SOURCE_DIR}/interfaces/api/option_table.c
                         ${PROJECT_SOURCE_DIR}/interfaces/api/option_rows.c)

file(GLOB command_sources CONFIGURE_DEPENDS interfaces/cli/*.c interfaces/cmdstan/*.c)
embed_file(cmdstan_makefile interfaces/cmdstan/cmdstan.mk)
add_executable(mcmcc ${command_sources})
target_include_directories(mcmcc PRIVATE ${PROJECT_SOURCE_DIR})
# A wheel holds the code once. Elsewhere the command stands alone.
if(SKBUILD)
  target_sources(mcmcc PRIVATE ${option_table_sources} ${platform_source})
  # The archive comes second, so it gives only the parts of base/ that interfaces/cmdstan uses.
  target_link_libraries(mcmcc PRIVATE mcmcc_shared mcmcc_core PkgConfig::POPT Threads::Threads ${CMAKE_DL_LIBS} m)
else()
  target_link_libraries(mcmcc PRIVATE mcmcc_core PkgConfig::POPT)
  # The loader then reads 5 kB of relocations in place of 370. It needs glibc 2.36.
  include(CheckSymbolExists)
  include(CheckLinkerFlag)
  check_symbol_exists(DT_RELR elf.h HAS_DT_RELR)
  check_linker_flag(C LINKER:-z,pack-relative-relocs,--fatal-warnings CAN_PACK_RELOCATIONS)
  if(HAS_DT_RELR AND CAN_PACK_RELOCATIONS)
    target_link_options(mcmcc PRIVATE LINKER:-z,pack-relative-relocs)
  endif()
endif()

if(MCMCC_TESTS)
  add_executable(fit_from_c docs/examples/fit_from_c.c)
  target_link_libraries(fit_from_c PRIVATE mcmcc_core)
endif()
