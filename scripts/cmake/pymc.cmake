# An exported script takes its helpers from this text.
embed_file(pymc_helpers compiler/forms/pymc/helpers.py)
