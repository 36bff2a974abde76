# An exported script takes its helpers from this text.
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS compiler/pymc/helpers.py)
file(READ compiler/pymc/helpers.py helper_bytes HEX)
string(REGEX REPLACE "(..)" "0x\\1," helper_bytes ${helper_bytes})
file(CONFIGURE OUTPUT pymc_helpers.inc CONTENT "${helper_bytes}\n")
