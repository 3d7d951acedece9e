"""The processes that train one model in step."""

import io
import zipfile
from collections.abc import Sequence

import numpy as np
import tensorflow as tf

from tfdata_kit.pipeline.external_state import Pieces


class Team:
    """As it is, one process. With more, all must make the same calls in the same order."""

    rank, size = 0, 1

    @staticmethod
    def of(strategy: tf.distribute.Strategy) -> "Team":
        is_workers = isinstance(strategy, tf.distribute.MultiWorkerMirroredStrategy)
        if is_workers and strategy.num_replicas_in_sync > len(strategy.extended.worker_devices):
            return Workers(strategy)
        return Team()

    def gather(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        """Every worker's numbers, a row each. All must have as many."""
        return np.array([numbers], np.int64)

    def any(self, is_true: bool) -> bool:
        return is_true

    def gather_pieces(self, pieces: Pieces) -> list[Pieces]:
        return [pieces]


class Workers(Team):
    """Those of a `MultiWorkerMirroredStrategy`.

    Attributes:
        replicas: How many each worker has.
    """

    def __init__(self, strategy: tf.distribute.MultiWorkerMirroredStrategy) -> None:
        self.strategy, self.replicas = strategy, len(strategy.extended.worker_devices)
        self.size = strategy.num_replicas_in_sync // self.replicas
        numbers = strategy.experimental_distribute_values_from_function(
            lambda context: tf.constant(context.replica_id_in_sync_group)
        )
        self.rank = int(strategy.experimental_local_results(numbers)[0]) // self.replicas
        # Each trace of a collective takes a number, so all workers must make the same traces.
        self._gather = tf.function(
            lambda row: strategy.gather(strategy.run(tf.identity, (row,)), 0),
            input_signature=[tf.TensorSpec([1, None], tf.int64)],
            autograph=False,
        )

    def gather(self, numbers: Sequence[int] | np.ndarray) -> np.ndarray:
        rows = self._gather(np.append(self.rank, numbers).astype(np.int64)[None]).numpy()
        return rows[np.unique(rows[:, 0], return_index=True)[1], 1:]

    def any(self, is_true: bool) -> bool:
        return bool(self.gather([is_true]).any())

    def gather_pieces(self, pieces: Pieces) -> list[Pieces]:
        packed = io.BytesIO()
        with zipfile.ZipFile(packed, "w") as archive:
            for name, data in pieces.items():
                archive.writestr(name, data)
        sizes = self.gather([packed.tell()])[:, 0]
        padded = packed.getvalue().ljust(-(-sizes.max() // 8) * 8)
        rows = zip(self.gather(np.frombuffer(padded, np.int64)), sizes, strict=True)
        archives = (zipfile.ZipFile(io.BytesIO(row.tobytes()[:size])) for row, size in rows)
        return [{name: archive.read(name) for name in archive.namelist()} for archive in archives]
