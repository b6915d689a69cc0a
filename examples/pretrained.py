"""A classifier that starts from pretrained vectors, which compiling lines up with the ids.

python examples/pretrained.py examples/reviews_train.csv examples/reviews_test.csv out glove.6B.50d
"""

import argparse
from typing import Any

import shardwright as sw
import torch
from shardwright.torch import IterableDataset
from torch import Tensor, nn


class MeanOfVectors(nn.Module):
    def __init__(self, vectors: Tensor, classes: int) -> None:
        super().__init__()
        self.embedding = nn.Embedding.from_pretrained(vectors, freeze=True, padding_idx=0)
        self.head = nn.Linear(vectors.shape[1], classes)

    def forward(self, batch: dict[str, Any]) -> Tensor:
        vectors = self.embedding(batch["input_ids"]) * batch["attention_mask"].unsqueeze(2)
        return self.head(vectors.sum(1) / batch["length"].unsqueeze(1))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    for name in ("train", "test", "out", "vectors"):
        parser.add_argument(name)
    parser.add_argument("--epochs", type=int, default=5)
    args = parser.parse_args()

    # A test word that training never saw still gets its own id and vector.
    inputs = {"train": args.train, "test": args.test}
    dataset = sw.compile(
        inputs, args.out, vectors=args.vectors, extend_from_vectors=True, lowercase=True, overwrite=True
    )
    vectors = torch.from_numpy(dataset.embeddings())
    print(f"embeddings: {vectors.shape[0]} x {vectors.shape[1]}")

    torch.manual_seed(0)
    model = MeanOfVectors(vectors, dataset.num_ids("label"))
    optimizer = torch.optim.Adam(model.head.parameters(), lr=0.02)
    batches = IterableDataset(dataset, "train", batch_size=64, shuffle=True, attention_mask=True)
    for epoch in range(args.epochs):
        batches.set_epoch(epoch)
        for batch in batches:
            optimizer.zero_grad()
            nn.functional.cross_entropy(model(batch), batch["label"]).backward()
            optimizer.step()

    with torch.no_grad():
        batches = IterableDataset(dataset, "test", batch_size=256, attention_mask=True)
        right = sum(int((model(batch).argmax(1) == batch["label"]).sum()) for batch in batches)
    print(f"test accuracy: {right / dataset.splits['test']:.2%}")


if __name__ == "__main__":
    main()
