"""CSV to PyTorch: recovers y = 2x + 5 with autograd and a hand-written update."""

import tempfile
from pathlib import Path

import numpy as np
import torch

import tfdata_kit as tk


def main() -> None:
    random = np.random.default_rng(0)
    x = random.uniform(-2, 2, 20_000)
    y = 2 * x + 5 + random.normal(0, 0.3, len(x))
    with tempfile.TemporaryDirectory() as work:
        source = Path(work, "line.csv")
        np.savetxt(source, np.stack([x, y], 1), "%.5f", ",", header="x,y", comments="")
        tk.csv_to_tfrecord(source, Path(work, "line"))
        batches = tk.to_torch(tk.load(Path(work, "line"), label="y", shuffle=True, seed=0))
        loader = torch.utils.data.DataLoader(batches, batch_size=None, num_workers=2)

        slope, offset = (torch.zeros((), requires_grad=True) for _ in range(2))
        for epoch in range(3):
            for features, label in loader:
                loss = ((slope * features["x"] + offset - label) ** 2).mean()
                loss.backward()
                with torch.no_grad():
                    for parameter in (slope, offset):
                        parameter -= 0.03 * parameter.grad
                        parameter.grad = None
            print(f"epoch {epoch}: y = {slope.item():.3f} x + {offset.item():.3f}")


if __name__ == "__main__":
    main()
