option(MCMCC_MPI "Build the MPI module, if MPI is installed" ON)

include(GNUInstallDirs)
file(RELATIVE_PATH module_folder ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR}/mcmcc)
set_source_files_properties(interfaces/cli/ranks.c PROPERTIES COMPILE_DEFINITIONS
                            MPI_MODULE_FOLDER="${module_folder}")

if(MCMCC_MPI AND NOT CMAKE_CROSSCOMPILING)
  pkg_search_module(OPEN_MPI IMPORTED_TARGET mpi-c ompi-c)
endif()
if(TARGET PkgConfig::OPEN_MPI)
  add_library(mcmcc-mpi MODULE interfaces/mpi/module.c)
  set_target_properties(mcmcc-mpi PROPERTIES PREFIX "")
  target_include_directories(mcmcc-mpi PRIVATE ${PROJECT_SOURCE_DIR} include)
  target_link_libraries(mcmcc-mpi PRIVATE PkgConfig::OPEN_MPI)
  add_dependencies(mcmcc mcmcc-mpi)
endif()
