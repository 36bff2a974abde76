"""Fits the column y by statsmodels' Kalman filter. Other columns make a regression."""

import json
import math
import sys
import time

import pandas as pd
from statsmodels.tsa.statespace.structural import UnobservedComponents


def main() -> None:
    table, (components, names) = pd.read_csv(sys.argv[1]), json.loads(sys.argv[2])
    y = table.pop("y")
    predictors = table.assign(intercept=1.0) if len(table.columns) else None
    start = time.process_time()
    found = UnobservedComponents(y, exog=predictors, **components).fit(disp=False).params
    seconds = time.process_time() - start
    values = {
        ours: math.sqrt(found[theirs]) if theirs.startswith("sigma2") else found[theirs]
        for ours, theirs in names.items()
    }
    print(json.dumps([seconds, values]))


if __name__ == "__main__":
    main()
