"""Which model best predicts a day's bicycle rentals? `raw/` has made-up figures, in one file for each town.

python pipeline.py
edgewise run -f pipeline.py
"""

from pathlib import Path

import pandas as pd
from sklearn.linear_model import Ridge
from sklearn.model_selection import cross_val_score
from sklearn.tree import DecisionTreeRegressor

import edgewise as ew

HERE = Path(__file__).parent
MODELS = {"ridge": Ridge(), "stump": DecisionTreeRegressor(max_depth=1, random_state=0)}

flow = ew.Flow(params={"folds": {"type": "integer", "default": 3, "min": 2}}, defaults={"cache": True}, root=HERE)


@flow.node(matrix={"town": {"glob": "raw/*.csv"}}, inputs="raw/${{ matrix.town }}.csv")
def cleaned(town):
    return pd.read_csv(HERE / "raw" / f"{town}.csv").dropna().assign(town=town)


@flow.node
def merged(cleaned):
    return pd.concat(cleaned, ignore_index=True)


@flow.node(matrix={"model": MODELS, "features": [("degrees",), ("degrees", "rain")]})
def sweep(merged, model, features, folds):
    scores = cross_val_score(model, merged[list(features)], merged["rentals"], cv=folds)
    return {"model": type(model).__name__, "features": " + ".join(features), "r2": round(scores.mean(), 2)}


@flow.node(outputs="out/summary.csv")
def summary(sweep):
    table = pd.DataFrame(sweep).sort_values("r2", ascending=False, ignore_index=True)
    table.to_csv(HERE / "out" / "summary.csv", index=False)
    return table


if __name__ == "__main__":
    print(flow.run(progress=True)["summary"].value)
