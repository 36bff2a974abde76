# `make /path/to/model` makes that executable from /path/to/model.stan, and
# `make /path/to/model_model.so` a library with BridgeStan's interface.
#
# Paths and flags reach bin/make-model through the environment, unexpanded. So neither make nor the
# shell ever takes them for anything but text.

MAKEFLAGS += --no-builtin-rules
MAKEOVERRIDES :=
.SUFFIXES:
-include make/local

.PHONY: help build clean clean-all clean-build always
# Make takes a path that holds '=' for a setting, and would then succeed with nothing made.
misread := $(filter /%,$(.VARIABLES))
help:
	$(if $(misread),$(error make cannot take a path with '=' in it. Rename or link $(misread)=...))
	@echo 'This folder stands for CmdStan $(CMDSTAN_VERSION). Usage: make /path/to/model'
build clean clean-all clean-build always makefile Makefile make/local: ; @:
bin/stanc bin/stansummary bin/diagnose: ; @:
print-%: ; @:$(info $* = $(value $*))

# Settings that only tune a C++ compiler have nothing to act on, and are not passed.
unexport STANCFLAGS USER_HEADER user_header
export MCMCC_STANCFLAGS := $(value STANCFLAGS)
export MCMCC_USER_HEADER := $(value USER_HEADER)$(value user_header)
export MCMCC_STAN_THREADS := $(value STAN_THREADS)
export MCMCC_STAN_OPENCL := $(value STAN_OPENCL)
export MCMCC_STAN_MPI := $(value STAN_MPI)

# It takes milliseconds, so it is always made again, and no change in an include can be missed.
%: export MCMCC_TARGET = $@
%: always
	@bin/make-model "$$MCMCC_TARGET"
