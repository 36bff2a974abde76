"""A gradient with each wrapper, beside the same likelihood written out: python -m bench.wrappers"""

import argparse
import json
import subprocess
import tempfile
from pathlib import Path

from bench import add_mcmcc_option
from bench.wrapper_cases import CASES, POINT, table, wrapped, written_out


def microseconds(binary: Path, folder: Path, name: str, program: str, engine: str) -> float:
    (folder / name).write_text(program)
    words = ["logp", name, "d.csv", "--at", "point.json", "--time", "--engine", engine, "--json"]
    done = subprocess.run([binary, *words], cwd=folder, capture_output=True, check=True)
    return float(json.loads(done.stdout)["ns_per_gradient"]) / 1000


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", help="the cases to time (all)")
    parser.add_argument("--rows", type=int, default=2000)
    parser.add_argument("--repeats", type=int, default=3, help="the best of these is shown")
    parser.add_argument("--engine", default="native")
    add_mcmcc_option(parser)
    options = parser.parse_args()
    print(f"{'microseconds':24} {'wrapper':>9} {'by hand':>9} {'ratio':>6}")
    with tempfile.TemporaryDirectory() as work:
        folder = Path(work)
        (folder / "d.csv").write_text(table(options.rows))
        (folder / "point.json").write_text(json.dumps(POINT))
        for name in options.names or CASES:
            statement, term = CASES[name]
            programs = {"m.model": wrapped(statement), "m.stan": written_out(term)}
            times = [
                microseconds(options.mcmcc.resolve(), folder, file, program, options.engine)
                for _ in range(options.repeats)
                for file, program in programs.items()
            ]
            own, by_hand = min(times[::2]), min(times[1::2])
            print(f"{name:24} {own:9.2f} {by_hand:9.2f} {own / by_hand:6.2f}", flush=True)


if __name__ == "__main__":
    main()
