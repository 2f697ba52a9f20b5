"""How far Spate's loss and gradients are from the PyTorch peer's, for the same weights and batches.

Prints one JSON line, with the greatest difference in each over a pass. All are of the mean loss.
"""

import argparse
import json
import tempfile

import torch
from job import BATCH, DIM
from peer import DeepFM
from spate.torch import Reader
from torch import nn

import spate

Values = dict[str, torch.Tensor]


def in_pytorch(weights: Values, step: Values, numbers: torch.Tensor, hidden: list[int]) -> Values:
    """What the peer makes of a step's rows, under the names that Spate gives the same values."""
    model = DeepFM(hidden)
    names = [*(f"hidden{i + 1}" for i in range(len(hidden))), "output"]
    linear = (layer for layer in model.mlp if isinstance(layer, nn.Linear))
    layers = dict(zip(names, linear, strict=True))
    for name, layer in layers.items():
        layer.load_state_dict(
            {"weight": weights[f"{name}/weight"].T, "bias": weights[f"{name}/bias"]}
        )

    leaves = {name: step[name].clone().requires_grad_() for name in ("vectors", "wide")}
    rows = torch.cat([leaves["vectors"].unflatten(1, (-1, DIM)), leaves["wide"].unsqueeze(2)], 2)
    loss = nn.functional.binary_cross_entropy_with_logits(model(rows, numbers), step["labels"])
    for name, layer in layers.items():
        leaves |= {f"{name}/weight": layer.weight, f"{name}/bias": layer.bias}
    gradients = torch.autograd.grad(loss, list(leaves.values()))
    return {"losses": loss.detach()} | {
        f"{name}@grad": gradient.T if name.endswith("weight") else gradient
        for name, gradient in zip(leaves, gradients, strict=True)
    }


def differences(log: str, hidden: list[int]) -> dict[str, float]:
    # Unshuffled, the reader gives the run's batches, and so the numbers that its steps do not name.
    batches = iter(Reader(log, numbers="plain", batch_size=BATCH, shuffle="none"))
    greatest: dict[str, float] = {}
    before: Values = {}

    def compare(step: spate.Step) -> None:
        batch = next(batches)
        ours = {name: torch.from_numpy(step.fetch(name)) for name in step.names}
        if before:  # a step's weights are those that the one before it left
            ours["losses"] = ours["losses"].double().sum()
            for name, theirs in in_pytorch(before, ours, batch.numbers, hidden).items():
                gap = (ours[name] / len(batch.numbers) - theirs).abs().max().item()
                greatest[name] = max(greatest.get(name, 0), gap)
        before.update(ours)

    with tempfile.TemporaryDirectory() as folder:
        spate.train(
            log,
            out=folder,
            model="deepfm",
            numbers="plain",
            batch_size=BATCH,
            shuffle="none",
            hidden=hidden,
            precision="fp32",
            epochs=1,
            valid="none",
            callback=compare,
            progress=False,
        )
    return greatest


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("log", help="from make_clicks.py")
    parser.add_argument("--hidden", type=int, nargs="+", default=[64, 32])
    args = parser.parse_args()
    print(json.dumps(differences(args.log, args.hidden)))


if __name__ == "__main__":
    main()
