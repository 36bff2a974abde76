# What is installed, and the packages that are made of it. See docs/guide/install.md.
include(GNUInstallDirs)
set(CMAKE_INSTALL_DEFAULT_COMPONENT_NAME main)

if(SKBUILD)
  include(wheel.cmake)
else()
  set(shared_data ${CMAKE_INSTALL_DATADIR})
  include(system.cmake)
endif()

install(DIRECTORY ${PROJECT_SOURCE_DIR}/docs/ DESTINATION ${shared_data}/doc/mcmcc)
install(DIRECTORY ${PROJECT_SOURCE_DIR}/models DESTINATION ${shared_data}/doc/mcmcc
        PATTERN *.py EXCLUDE PATTERN *.fit EXCLUDE PATTERN __pycache__ EXCLUDE)

# The command prints these itself, so a cross-build needs CMAKE_CROSSCOMPILING_EMULATOR for them.
function(install_manual format name folder)
  add_custom_command(OUTPUT ${name} COMMAND mcmcc manual ${format} > ${name} DEPENDS mcmcc)
  add_custom_target(manual_${format} ALL DEPENDS ${name})
  install(FILES ${CMAKE_CURRENT_BINARY_DIR}/${name} DESTINATION ${shared_data}/${folder} ${ARGN})
endfunction()

if(NOT CMAKE_CROSSCOMPILING OR CMAKE_CROSSCOMPILING_EMULATOR)
  install_manual(man mcmcc.1 man/man1)
  install_manual(bash mcmcc.bash bash-completion/completions RENAME mcmcc)
  install_manual(zsh _mcmcc zsh/vendor-completions)
  install_manual(fish mcmcc.fish fish/vendor_completions.d)
endif()
