"""Exports models, and compares the scripts with them under PyMC's slowest, quickest-built mode."""

import runpy

import numpy as np

from bench.against_pymc import Case, log_density_error, without_compiler


class Exporter:
    def __init__(self, mcmcc):
        self.mcmcc = mcmcc

    def export(self, model, data=None, name="m.model"):
        """Takes a model's text, and its data as a table's text or a dictionary."""
        files = [self.mcmcc.write("d.csv" if isinstance(data, str) else "d.json", data)] * bool(
            data
        )
        self.case = Case(self.mcmcc.binary, self.mcmcc.write(name, model), files, self.mcmcc.folder)
        self.fit = self.case.fit_briefly()
        self.script = self.case.export(self.fit)

    def density_error(self, *arguments, **options):
        self.export(*arguments, **options)
        return log_density_error(self.case, self.script)

    def load(self):
        with without_compiler():
            return runpy.run_path(str(self.script))["model"]

    def check_quantities(self, *arguments, **options):
        """At the fit's last draw, the script gives every other quantity the same value."""
        import pytensor

        self.export(*arguments, **options)
        model, described = self.load(), self.case.run("check", self.case.model, *self.case.data)[1]
        columns = self.mcmcc.draws(self.fit)

        def drawn(variable):
            found = [
                x[0][-1] for key, x in columns.items() if key.split(".")[0] == variable["name"]
            ]
            return np.reshape(found, variable["shape"], order="F")

        parameters, quantities = described["parameters"], described["quantities"]
        with without_compiler():
            inputs, outputs = (
                [model[x["name"]] for x in kind] for kind in (parameters, quantities)
            )
            evaluate = pytensor.function(inputs, outputs, on_unused_input="ignore")
        for quantity, value in zip(quantities, evaluate(*map(drawn, parameters)), strict=True):
            np.testing.assert_allclose(
                value,
                drawn(quantity),
                rtol=1e-6,
                atol=1e-9,
                equal_nan=False,
                err_msg=quantity["name"],
            )
            assert list(value.shape) == quantity["shape"], quantity["name"]
