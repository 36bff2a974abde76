"""Files of made-up draws, saved as ArviZ and CmdStan save them."""

import numpy as np
import xarray as xr

# The values of a coordinate, and the labels that they give.
COORDINATES = [
    (["Tromsø", "a, b"], ["Tromsø", "a, b"]),
    (np.array([b"ab", b"c"]), ["ab", "c"]),
    ([2020, 2**60], ["2020", str(2**60)]),
    ([0, 1], ["1", "2"]),
    ([0.5, 2.0], ["0.5", "2"]),
    ([1e-5, 1e5], ["1e-05", "100000"]),
    ([False, True], ["False", "True"]),
    (np.array(["2024-02-29", "1960-01-01"], "M8[ns]"), ["2024-02-29", "1960-01-01"]),
    (
        np.array(["2024-01-01T06:30", "2024-01-02"], "M8[ns]"),
        ["2024-01-01 06:30:00", "2024-01-02 00:00:00"],
    ),
]


def normal(seed, *shape, chains=4, draws=500):
    return np.random.default_rng(seed).normal(size=(chains, draws, *shape))


def dataset(variables, coords=None):
    """Each variable is its values, or a pair of its own dimensions' names and its values."""
    arrays = {}
    for name, given in variables.items():
        dims, values = given if isinstance(given, tuple) else (None, given)
        dims = dims or [f"{name}_dim_{d}" for d in range(values.ndim - 2)]
        arrays[name] = (["chain", "draw", *dims], values)
    made = xr.Dataset(arrays, coords)
    return made.assign_coords(
        {d: np.arange(n) for d, n in made.sizes.items() if d not in made.coords}
    )


def save(path, compress=True, **groups):
    """Each group is a Dataset, or the variables for one."""
    for number, (name, group) in enumerate(groups.items()):
        group = group if isinstance(group, xr.Dataset) else dataset(group)
        encoding = {v: {"zlib": True} for v in group.data_vars if compress}
        group.to_netcdf(
            path, "a" if number else "w", group=name, engine="h5netcdf", encoding=encoding
        )
    return path


def save_csv(folder, columns):
    """Each column has a row of draws for each chain."""
    folder.mkdir()
    table = np.stack(list(columns.values()), axis=-1)
    for chain, rows in enumerate(table):
        rows = np.column_stack([np.zeros(len(rows)), rows])
        header = ",".join(["lp__", *columns])
        np.savetxt(folder / f"run-{chain + 1}.csv", rows, "%.17g", ",", header=header, comments="")
    return folder
