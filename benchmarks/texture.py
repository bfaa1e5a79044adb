"""Refits the texture score, and measures it on images left out of the fit (Table 1, Fig. 5)."""

from itertools import combinations
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.stats import kendalltau
from sklearn.decomposition import PCA
from sklearn.linear_model import LinearRegression
from sklearn.preprocessing import StandardScaler

from napari_texdip.analysis.texture import (
    CALIBRATION_FILE,
    LARGE_PIXELS,
    WIDTHS,
    Calibration,
    texture_features,
)

from .datasets import load_case
from .ledger import parser


def measure(data: Path) -> pd.DataFrame:
    rows = []
    for image in pd.read_csv(data / "best_widths.csv").to_dict("records"):
        for sigma in (25, 50):
            noisy = load_case(data, image["dataset"], image["file"], sigma, paper=True).noisy
            channels = np.moveaxis(np.atleast_3d(noisy), 2, 0)[:, None]
            found = {"features": texture_features(channels), "pixels": channels[0].size}
            rows.append(image | found | {"sigma": sigma})
    return pd.DataFrame(rows)


def calibrate(table: pd.DataFrame) -> Calibration:
    features = np.stack(table.features)
    scaler = StandardScaler().fit(features)
    component = PCA(1).fit(scaler.transform(features)[:, :-1]).components_[0]
    calibration = Calibration(
        centre=scaler.mean_, spread=scaler.scale_, component=component, weights=(0, 0), cuts=(0, 0)
    )
    predictors = np.column_stack([calibration.predictors(features), table.pixels > LARGE_PIXELS])
    weights = LinearRegression().fit(predictors, np.log2(table.width)).coef_[:2]
    spread = np.std(predictors[:, :2] @ weights)
    calibration.weights = tuple((weights / spread).tolist())

    scores = np.array([calibration.score(row.features, row.pixels) for row in table.itertuples()])
    cuts = np.array(list(combinations(np.arange(1, 100) / 50, 2)))
    chosen = np.take(WIDTHS, (scores[:, None, None] > cuts).sum(axis=2))
    right = (chosen == table.width.to_numpy()[:, None]).sum(axis=0)
    # The middle of all cuts that do about as well is steadier than the single best.
    calibration.cuts = tuple(np.median(cuts[right >= right.max() - 1], axis=0).tolist())
    return calibration


def left_out(table: pd.DataFrame) -> pd.DataFrame:
    """Each image's score and width from a calibration that never saw it, at either noise level."""
    rows = []
    for _, own in table.groupby(["dataset", "file"]):
        calibration = calibrate(table.drop(own.index))
        scores = [calibration.score(row.features, row.pixels) for row in own.itertuples()]
        rows.append(own.assign(score=scores, proposed=[calibration.width(s) for s in scores]))
    return pd.concat(rows).drop(columns="features")


def summary(scored: pd.DataFrame) -> pd.DataFrame:
    def cell(rows: pd.DataFrame) -> pd.Series:
        right = f"{(rows.proposed == rows.width).sum()} of {len(rows)}"
        return pd.Series({"tau": round(kendalltau(rows.score, rows.width)[0], 3), "right": right})

    return scored.groupby(["sigma", "dataset"]).apply(cell).reset_index()


def main() -> None:
    options = parser(__doc__, "texture.csv")
    options.add_argument("--write", action="store_true", help="replace the shipped calibration")
    args = options.parse_args()
    table = measure(args.data)
    if args.write:
        CALIBRATION_FILE.write_text(calibrate(table).model_dump_json(indent=1) + "\n")
    scored = left_out(table)
    scored.round(4).to_csv(args.results, index=False)
    print(summary(scored).to_markdown(index=False))


if __name__ == "__main__":
    main()
