"""California housing: three CSVs to one sharded dataset to a Keras regression.

PATH is `housing.csv` from Aurélien Géron's handson-ml2 (after Pace and Barry, 1997).
"""

import argparse
import csv
import math
import tempfile
from pathlib import Path

import keras
import numpy as np

import tfdata_kit as tk

FEATURES = [
    "MedInc",
    "HouseAge",
    "AveRooms",
    "AveBedrms",
    "Population",
    "AveOccup",
    "Latitude",
    "Longitude",
]
LABEL = "MedHouseVal"
# Rows and shards.
SPLITS = {"train": (11_610, 20), "valid": (3_870, 10), "test": (5_160, 10)}


def read_table(path: Path) -> list[list[float]]:
    """scikit-learn's eight features and its target."""
    table = []
    with path.open(newline="") as file:
        for row in csv.DictReader(file):
            value = {
                name: float(text or "nan")
                for name, text in row.items()
                if name != "ocean_proximity"
            }
            households = value["households"]
            table.append(
                [
                    value["median_income"],
                    value["housing_median_age"],
                    value["total_rooms"] / households,
                    value["total_bedrooms"] / households,
                    value["population"],
                    value["population"] / households,
                    value["latitude"],
                    value["longitude"],
                    value["median_house_value"] / 100_000,
                ]
            )
    return table


def convert(table: list[list[float]], work: Path, seed: int) -> Path:
    order = np.random.default_rng(seed).permutation(len(table))
    dataset = work / "dataset"
    for name, (rows, shards) in SPLITS.items():
        chosen, order = order[:rows], order[rows:]
        path = work / f"{name}.csv"
        with path.open("w", newline="") as file:
            writer = csv.writer(file)
            writer.writerow([*FEATURES, LABEL])
            writer.writerows(["" if math.isnan(x) else x for x in table[i]] for i in chosen)
        pack = {"input_features": FEATURES, "label": [LABEL]}
        report = tk.csv_to_tfrecord(
            path, dataset, name=name, shards=shards, pack=pack, overwrite=True
        )
        print(f"{name}: {report.rows:,} rows in {report.shards} shards")
    return dataset


def train_and_test(dataset: Path, epochs: int, seed: int) -> float:
    keras.utils.set_random_seed(seed)
    train, valid, test = (
        tk.load(
            dataset,
            split=name,
            label="label",
            batch_size=32,
            shuffle=name == "train",
            seed=seed,
            missing="mean",
            normalize=True,
            clip=5,  # A few districts lie 100 deviations out, and would send SGD to NaN.
            stack=True,
        )
        for name in SPLITS
    )
    model = keras.Sequential(
        [keras.Input((8,)), keras.layers.Dense(30, "relu"), keras.layers.Dense(1)]
    )
    model.compile(keras.optimizers.SGD(0.01), "mse")
    stop = keras.callbacks.EarlyStopping(patience=10, restore_best_weights=True)
    model.fit(
        train, validation_data=valid, epochs=epochs, callbacks=[stop], verbose=2, shuffle=False
    )
    return model.evaluate(test, verbose=0)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH", type=Path)
    parser.add_argument("--epochs", type=int, default=100)
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--output", type=Path, help="keep the CSVs and shards in this directory")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as temporary:
        work = arguments.output or Path(temporary)
        work.mkdir(parents=True, exist_ok=True)
        dataset = convert(read_table(arguments.path), work, arguments.seed)
        print(f"Test MSE: {train_and_test(dataset, arguments.epochs, arguments.seed):.4f}")


if __name__ == "__main__":
    main()
