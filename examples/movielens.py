"""MovieLens: a two-tower model trained on fresh negatives each epoch.

PATH is `ratings.csv` of ml-latest-small, or its folder (Harper and Konstan, 2015; GroupLens).
"""

import argparse
import tempfile
from pathlib import Path

import keras
import numpy as np
import tensorflow as tf

import tfdata_kit as tk

IDS = ["userId", "movieId"]
RATED = 1


def training_batches(dataset: Path, seed: int) -> tf.data.Dataset:
    ratings = tk.PBDataset(dataset, split="train", fields=tk.Fields(item_id="movieId"))
    # The file has no label. Every rating counts as an action, and that action as a positive.
    positives = ratings.map_blocks(lambda block: tk.add_action(block, "rating", "gt", 0, RATED))
    positives = positives.map_blocks(lambda block: tk.add_label(block, f"{RATED}::1", 0, 1))
    samples = positives.negative_gen(
        4, item_features=["movieId"], negative_label=0, catalogue=ratings, seed=seed
    )
    return samples.to_batches(
        1024, label="label", features=IDS, weight=False, shuffle=True, seed=seed
    )


def tower(dataset: Path, name: str) -> keras.Model:
    lookup = keras.layers.IntegerLookup(vocabulary=tk.vocabulary(dataset, name))
    embedding = keras.layers.Embedding(
        lookup.vocabulary_size(), 32, keras.initializers.RandomNormal(0, 0.01)
    )
    return keras.Sequential([keras.Input((), dtype="int64"), lookup, embedding])


def pairs(dataset: Path, split: str) -> tuple[np.ndarray, np.ndarray]:
    batch = next(iter(tk.load(dataset, split=split, features=IDS, batch_size=10**7)))
    return batch["userId"].numpy(), batch["movieId"].numpy()


def recall_at_10(scores: np.ndarray, in_train: np.ndarray, in_test: np.ndarray) -> float:
    """The share of a user's test movies in their top 10 of the rest, averaged over users."""
    top = np.argsort(-np.where(in_train, -np.inf, scores), axis=1, kind="stable")[:, :10]
    hits, tested = np.take_along_axis(in_test, top, axis=1).sum(axis=1), in_test.sum(axis=1)
    return float(np.mean(hits[tested > 0] / tested[tested > 0]))


def evaluate(dataset: Path, user_tower: keras.Model, movie_tower: keras.Model) -> None:
    splits = [pairs(dataset, name) for name in ("train", "test")]
    users, movies = (np.unique(np.concatenate(ids)) for ids in zip(*splits, strict=True))
    in_train, in_test = np.zeros((2, len(users), len(movies)), bool)
    for matrix, (user, movie) in zip((in_train, in_test), splits, strict=True):
        matrix[np.searchsorted(users, user), np.searchsorted(movies, movie)] = True
    scores = user_tower(users).numpy() @ movie_tower(movies).numpy().T
    print(f"Recall@10, most popular: {recall_at_10(in_train.sum(axis=0), in_train, in_test):.4f}")
    print(f"Recall@10, two towers: {recall_at_10(scores, in_train, in_test):.4f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("path", metavar="PATH", type=Path)
    parser.add_argument("--epochs", type=int, default=10)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    source = arguments.path / "ratings.csv" if arguments.path.is_dir() else arguments.path
    keras.utils.set_random_seed(arguments.seed)
    with tempfile.TemporaryDirectory() as work:
        dataset = Path(work)
        tk.csv_to_tfrecord(source, dataset, split={"train": 0.8, "test": 0.2}, vocab=IDS)
        towers = {name: tower(dataset, name) for name in IDS}
        inputs = {name: keras.Input((), dtype="int64", name=name) for name in IDS}
        model = keras.Model(
            inputs, keras.layers.Dot(1)([towers[name](inputs[name]) for name in IDS])
        )
        model.compile(
            keras.optimizers.Adam(0.005), keras.losses.BinaryCrossentropy(from_logits=True)
        )
        tk.fit(model, training_batches(dataset, arguments.seed), epochs=arguments.epochs, verbose=2)
        evaluate(dataset, *towers.values())
        # Among 100 negatives, as papers often report it. That is far easier than among all movies.
        sampled = tk.ranking_candidates(dataset, *IDS, seed=arguments.seed).evaluate(model, k=10)
        print(
            "Among 100 negatives: hit rate@10 {hit_rate:.4f}, NDCG@10 {ndcg:.4f}".format(**sampled)
        )


if __name__ == "__main__":
    main()
