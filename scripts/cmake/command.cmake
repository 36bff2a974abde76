pkg_check_modules(POPT REQUIRED IMPORTED_TARGET popt)

# Whatever links the shared library needs its own copy of these.
set(option_table_sources ${PROJECT_SOURCE_DIR}/interfaces/api/option_table.c
                         ${PROJECT_SOURCE_DIR}/interfaces/api/option_rows.c)

file(GLOB command_sources CONFIGURE_DEPENDS interfaces/cli/*.c interfaces/cmdstan/*.c)
embed_file(cmdstan_makefile interfaces/cmdstan/cmdstan.mk)
add_executable(mcmcc ${command_sources})
target_include_directories(mcmcc PRIVATE ${PROJECT_SOURCE_DIR})

# The command holds this small library, and copies it for each model. It loads libmcmcc when it runs.
add_library(bridgestan MODULE interfaces/bridgestan/bridgestan.c)
target_include_directories(bridgestan PRIVATE ${PROJECT_SOURCE_DIR} include)
target_link_libraries(bridgestan PRIVATE Threads::Threads ${CMAKE_DL_LIBS})
set_target_properties(bridgestan PROPERTIES SKIP_BUILD_RPATH ON)
set(embedding ${PROJECT_SOURCE_DIR}/scripts/cmake/embed/bytes.cmake)
add_custom_command(OUTPUT bridgestan_library.inc DEPENDS bridgestan ${embedding}
                   COMMAND ${CMAKE_COMMAND} -DFROM=$<TARGET_FILE:bridgestan> -DTO=bridgestan_library.inc
                           -P ${embedding})
target_sources(mcmcc PRIVATE ${PROJECT_BINARY_DIR}/bridgestan_library.inc)
include(GNUInstallDirs)
file(RELATIVE_PATH library_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
if(SKBUILD)
  set(library_folder ../libexec/mcmcc)
endif()
set_source_files_properties(interfaces/cmdstan/model_library.c PROPERTIES COMPILE_DEFINITIONS
    "LIBRARY_FOLDER=\"${library_folder}\";LIBRARY_FILE=\"$<TARGET_SONAME_FILE_NAME:mcmcc_shared>\"")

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
