# The layout of a wheel. The command is the real program, since a launcher in Python would take
# longer to start than a small fit takes. It and the extension find the libraries under the
# environment's root, which is the one place at a known distance from both. They are not in lib,
# which `pip install --target` leaves behind.
#
# This wheel needs the libraries of the machine that built it, until repair_wheel.py adds them. The
# command is data, and not a script, because auditwheel would put a launcher in a script's place.
set(shared_data ${SKBUILD_DATA_DIR}/share)
set(libraries ${SKBUILD_DATA_DIR}/libexec/mcmcc)

set_target_properties(mcmcc PROPERTIES INSTALL_RPATH ${own_folder}/../libexec/mcmcc)
set_target_properties(mcmcc_shared mcmcc-netcdf PROPERTIES INSTALL_RPATH ${own_folder})
# The second is for `pip install --target`, and the third for tools that look inside the wheel.
set(places ../../../.. .. ../mcmcc-${PROJECT_VERSION}.data/data)
list(TRANSFORM places REPLACE ".+" "${own_folder}/\\0/libexec/mcmcc")
set_target_properties(mcmcc_python PROPERTIES INSTALL_RPATH "${places}")
install(TARGETS mcmcc DESTINATION ${SKBUILD_DATA_DIR}/bin)
install(TARGETS mcmcc_shared DESTINATION ${libraries})
install(TARGETS mcmcc-netcdf DESTINATION ${libraries})
install(TARGETS mcmcc_python DESTINATION mcmcc)
