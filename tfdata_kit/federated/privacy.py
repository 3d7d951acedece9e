"""`DifferentialPrivacy`."""

import contextlib
import logging
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field

import keras
import numpy as np

from tfdata_kit.errors import UsageError, check_int, check_number, warn_data
from tfdata_kit.federated.aggregators import Arrays, Update
from tfdata_kit.federated.participation import Participation
from tfdata_kit.federated.variables import Variables
from tfdata_kit.pipeline.runtime.private_tf import layers_of
from tfdata_kit.training import backends


@dataclass(frozen=True)
class DifferentialPrivacy:
    """The settings with which `FedAvg` keeps each client's data differentially private.

    This is DP-FedAvg (McMahan et al., 2018), with a trusted server. The unit of privacy is one
    client. Each client is in a round with the chance `fraction`. The server clips each update, adds
    Gaussian noise to their sum, and divides that by the expected number of clients.
    `docs/federated.md` says what the history's `epsilon` covers.

    Args:
        clip_norm: The largest L2 norm of an update, over all its weights.
        noise_multiplier: The noise's standard deviation, as a multiple of `clip_norm`.
        delta: The chance with which the bound `epsilon` may fail. Keep it well below one over the
            number of clients.
        seed: Decides the sampling and the noise, for repeatable experiments. Whoever knows it can
            take the noise out again. By default it is a secret, which only the checkpoint holds.

    Example:
        >>> privacy = federated.DifferentialPrivacy(clip_norm=0.5, noise_multiplier=2.0)
        >>> model = new_model()
        >>> fedavg = federated.FedAvg(model, clients, fraction=1.0, weighted=False, privacy=privacy)
        >>> round(fedavg.run_round()["epsilon"], 1)
        2.2
    """

    clip_norm: float
    noise_multiplier: float
    delta: float = 1e-5
    seed: int | None = field(default=None, repr=False)

    def __post_init__(self) -> None:
        for name, high in (("clip_norm", np.inf), ("noise_multiplier", np.inf), ("delta", 1)):
            if check_number(name, getattr(self, name), 0, high) in (0, high):
                raise UsageError(f"With {name}={getattr(self, name)}, no epsilon would hold.")
        if self.seed is not None:
            check_int("seed", self.seed, 0)

    def epsilon(self, fraction: float, rounds: int) -> float:
        """Computes the privacy that a run spends, by the Rényi accountant of `dp-accounting`.

        Args:
            fraction: The chance that a client is in a round.
            rounds: The number of rounds.

        Returns:
            The epsilon that holds with this `delta`.

        Example:
            >>> privacy = federated.DifferentialPrivacy(clip_norm=0.5, noise_multiplier=1.5)
            >>> round(privacy.epsilon(fraction=0.1, rounds=40), 1)
            2.6
        """
        try:
            import dp_accounting
        except ImportError:
            raise UsageError("Epsilon needs an accountant: pip install dp-accounting") from None
        noise = dp_accounting.GaussianDpEvent(self.noise_multiplier)
        accountant = dp_accounting.rdp.RdpAccountant()
        if rounds:
            with _quietly():
                accountant.compose(dp_accounting.PoissonSampledDpEvent(fraction, noise), rounds)
        return float(accountant.get_epsilon(self.delta))

    def noisy_mean(
        self, updates: Iterable[Update], like: Arrays, expected: float, random: np.random.Generator
    ) -> Arrays:
        """Also of no updates: a round without noise would show that nobody had come."""
        sums = [np.zeros(array.shape) for array in like]
        for _, arrays, _ in updates:
            norm = np.sqrt(sum(np.square(array, dtype=np.float64).sum() for array in arrays))
            for own, array in zip(sums, arrays, strict=True):
                own += np.multiply(
                    array, self.clip_norm / max(norm, self.clip_norm), dtype=np.float64
                )
        deviation = self.clip_norm * self.noise_multiplier
        return [(own + random.normal(0, deviation, own.shape)) / expected for own in sums]


@contextlib.contextmanager
def _quietly() -> Iterator[None]:
    """The accountant logs each order that it leaves out, though its bound still holds."""

    def is_shown(record: logging.LogRecord) -> bool:
        return "Excluding this order" not in record.getMessage()

    logging.getLogger("absl").addFilter(is_shown)
    try:
        yield
    finally:
        logging.getLogger("absl").removeFilter(is_shown)


class SecretSeeds:
    """Layers such as Dropout count their draws, so one client would shift all later ones' masks."""

    def __init__(self, model: keras.Model) -> None:
        weights = set(map(id, [*model.weights, *model.metrics_variables]))
        self._states = Variables([own for own in model.variables if id(own) not in weights])

    @contextlib.contextmanager
    def drawn(self, random: np.random.Generator) -> Iterator[None]:
        before, drawn = self._states.read(), backends.random_state()
        self._states.write([random.integers(2**30, size=s.shape).astype(s.dtype) for s in before])
        backends.reseed(int(random.integers(2**62)))
        try:
            yield
        finally:
            self._states.write(before)
            backends.set_random_state(drawn)


def check_private(
    privacy: DifferentialPrivacy,
    model: keras.Model,
    who: Participation,
    is_weighted: bool,
    is_mean: bool,
    has_client_state: bool,
) -> None:
    """Refuses the settings of a run for which the accountant's epsilon would be false."""
    if not isinstance(privacy, DifferentialPrivacy):
        raise UsageError(f"privacy takes a DifferentialPrivacy, not {privacy!r}.")
    normalizes = any(
        isinstance(layer, keras.layers.BatchNormalization) and layer.trainable
        for layer in layers_of(model)
    )
    for is_wrong, reason in (
        (
            is_weighted,
            "weighting by rows gives a large client more than clip_norm. Pass weighted=False",
        ),
        (not is_mean, "the noise is made for a sum. Leave out aggregator"),
        (who.sampler, "it assumes that each client comes by chance alone. Leave out sampler"),
        (not who.fraction, "no client would ever come. Raise fraction"),
        (has_client_state, "a client's state tells when it came before. Leave out on_client"),
        (
            normalizes,
            "batch statistics cannot take noise. Use LayerNormalization or GroupNormalization",
        ),
    ):
        if is_wrong:
            raise UsageError(f"This run cannot have privacy, since {reason}.")
    if privacy.delta * who.count > 1:
        warn_data(
            f"delta={privacy.delta:g} allows exposing whole clients. Keep it below 1/{who.count}."
        )
    privacy.epsilon(who.fraction, 0)  # Without its package, fails before any training.
