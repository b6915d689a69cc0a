"""A fastText-style classifier: train, evaluate, and predict on raw text.

Give it a dataset with the splits `train` and `test`, as in docs/guides/classifier.md, or two files to compile:

python examples/classify.py examples/reviews_train.csv examples/reviews_test.csv out --predict "A fine lamp."
"""

import argparse

import numpy as np
import shardwright as sw
import torch
from shardwright.torch import IterableDataset
from torch import Tensor, nn
from torch.nn import functional


class FastText(nn.Module):
    def __init__(self, ids: int, dimensions: int, classes: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(ids, dimensions, mode="mean", sparse=True)
        self.head = nn.Linear(dimensions, classes)
        # Training never sees <UNK>, so it keeps its first value. PyTorch's N(0, 1) would drown the rest.
        nn.init.uniform_(self.bag.weight, -0.01, 0.01)

    def forward(self, ids: Tensor, offsets: Tensor) -> Tensor:
        return self.head(self.bag(ids, offsets))


def clip_gradients(model: nn.Module, limit: float) -> None:
    """As `clip_grad_norm_`, which does not take sparse gradients."""
    values = []
    for parameter in model.parameters():
        if parameter.grad is not None and parameter.grad.is_sparse:
            parameter.grad = parameter.grad.coalesce()
            values.append(parameter.grad.values())
        elif parameter.grad is not None:
            values.append(parameter.grad)
    norm = float(torch.stack([value.norm() for value in values]).norm())
    if norm > limit:
        for value in values:
            value.mul_(limit / norm)


def train(model: FastText, batches: IterableDataset, multi_label: bool, epochs: int, rate: float) -> None:
    optimizers = [
        torch.optim.SparseAdam(model.bag.parameters(), lr=rate),
        torch.optim.Adam(model.head.parameters(), lr=rate),
    ]
    for epoch in range(epochs):
        batches.set_epoch(epoch)
        total = 0.0
        for batch in batches:
            logits = model(batch["input_ids"], batch["offsets"])
            if multi_label:
                loss = functional.binary_cross_entropy_with_logits(logits, batch["label"])
            else:
                loss = functional.cross_entropy(logits, batch["label"])
            model.zero_grad()
            loss.backward()
            clip_gradients(model, 1.0)
            for optimizer in optimizers:
                optimizer.step()
            total += loss.item()
        print(f"epoch {epoch}: loss {total / len(batches):.4f}")


def choose(logits: Tensor, multi_label: bool) -> Tensor:
    """True for each row's best class, and with several labels for any other that is more likely than not."""
    best = functional.one_hot(logits.argmax(1), logits.shape[1]).bool()
    return best | (logits > 0) if multi_label else best


@torch.no_grad()
def evaluate(model: FastText, batches: IterableDataset, multi_label: bool) -> float:
    """Micro-averaged F1. With one label a row, that is the accuracy."""
    hits = total = 0
    for batch in batches:
        chosen = choose(model(batch["input_ids"], batch["offsets"]), multi_label)
        wanted = batch["label"] if multi_label else functional.one_hot(batch["label"], chosen.shape[1])
        hits += int((chosen & wanted.bool()).sum())
        total += int(chosen.sum() + wanted.sum())
    return 2 * hits / total


@torch.no_grad()
def predict(model: FastText, dataset: sw.Dataset, texts: list[str], multi_label: bool) -> list[list[str]]:
    rows = dataset.encode(texts)
    offsets = np.cumsum([0, *map(len, rows[:-1])])
    logits = model(torch.from_numpy(np.concatenate(rows)).long(), torch.from_numpy(offsets))
    names = dataset.classes() or [str(number) for number in range(logits.shape[1])]
    return [[names[number] for number in np.flatnonzero(row)] for row in choose(logits, multi_label).numpy()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", help="a training file and a test file, to compile first")
    parser.add_argument("dataset")
    parser.add_argument("--text", help="the text columns, if they are not obvious")
    parser.add_argument("--label", help="the label column, if it is not obvious")
    parser.add_argument("--multi-label", action="store_true")
    parser.add_argument("--dimensions", type=int, default=10)
    parser.add_argument("--epochs", type=int, default=2)
    parser.add_argument("--rate", type=float, default=0.01)
    parser.add_argument("--predict", nargs="+", metavar="TEXT")
    parser.add_argument("--save", metavar="FILE", help="where to write the weights, for serve.py")
    args = parser.parse_args()

    if len(args.files) not in (0, 2):
        parser.error("give a dataset alone, or a training file, a test file and a folder for the dataset")
    if args.files:
        sw.compile(
            {"train": args.files[0], "test": args.files[1]},
            args.dataset,
            text=args.text,
            label=args.label,
            label_kind="multi" if args.multi_label else None,
            overwrite=True,
        )
    dataset = sw.open(args.dataset)
    torch.manual_seed(0)
    model = FastText(dataset.num_ids("input_ids"), args.dimensions, dataset.num_ids("label"))
    print(f"parameters: {sum(parameter.numel() for parameter in model.parameters()):,}")

    options = {"batch_size": 128, "flat": True, "multi_hot": args.multi_label}
    batches = IterableDataset(dataset, "train", shuffle=True, **options)
    train(model, batches, args.multi_label, args.epochs, args.rate)
    score = evaluate(model, IterableDataset(dataset, "test", **options), args.multi_label)
    print(f"test {'F1' if args.multi_label else 'accuracy'}: {score:.2%}")
    if args.save:
        torch.save(model.state_dict(), args.save)
    if args.predict:
        for text, labels in zip(
            args.predict, predict(model, dataset, args.predict, args.multi_label), strict=True
        ):
            print(f"{', '.join(labels)}: {text}")


if __name__ == "__main__":
    main()
