"""DistributedDataParallel on a compiled dataset, with processes of this machine standing in for a cluster.

shardwright compile examples/reviews_train.csv --out out
python examples/distributed.py out
"""

import argparse
import tempfile

import shardwright as sw
import torch
import torch.distributed as dist
from shardwright.torch import IterableDataset
from torch import Tensor, nn
from torch.nn.parallel import DistributedDataParallel
from torch.utils.data import DataLoader


class Classifier(nn.Module):
    def __init__(self, ids: int, classes: int) -> None:
        super().__init__()
        self.bag = nn.EmbeddingBag(ids, 8, padding_idx=0)
        self.head = nn.Linear(8, classes)

    def forward(self, ids: Tensor) -> Tensor:
        return self.head(self.bag(ids))


def work(rank: int, args: argparse.Namespace, rendezvous: str) -> None:
    dist.init_process_group("gloo", init_method=rendezvous, rank=rank, world_size=args.processes)
    dataset = sw.open(args.dataset)
    model = DistributedDataParallel(Classifier(dataset.num_ids("input_ids"), dataset.num_ids("label")))
    optimizer = torch.optim.SGD(model.parameters(), lr=0.5)

    # The rank comes from the process group. Every rank takes as many steps, however the buckets divide.
    batches = IterableDataset(dataset, "train", batch_size=args.batch_size, shuffle=True)
    loader = DataLoader(batches, batch_size=None, num_workers=args.workers)
    for epoch in range(args.epochs):
        batches.set_epoch(epoch)
        counts = torch.zeros(2, dtype=torch.int64)
        for batch in loader:
            # A filler's label is -100, which the loss ignores. A mean over no rows would be NaN, so sum.
            loss = nn.functional.cross_entropy(model(batch["input_ids"]), batch["label"], reduction="sum")
            optimizer.zero_grad()
            (loss / args.batch_size).backward()
            optimizer.step()
            counts += torch.stack([batch["valid"].sum(), (~batch["valid"]).sum()])
        dist.all_reduce(counts)
        if rank == 0:
            print(f"epoch {epoch}: {len(loader)} steps, {counts[0]} rows, {counts[1]} fillers")
    # One write, so that the ranks' lines do not mix.
    print(f"rank {rank}: weights sum to {sum(p.sum().item() for p in model.parameters()):.6f}\n", end="")
    # Gloo's threads abort the process if they still hold a tensor when Python exits, so give them time to let go.
    dist.barrier()
    dist.destroy_process_group()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("dataset")
    parser.add_argument("--processes", type=int, default=2)
    parser.add_argument("--workers", type=int, default=0)
    parser.add_argument("--batch-size", type=int, default=2)
    parser.add_argument("--epochs", type=int, default=2)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        torch.multiprocessing.spawn(work, (args, f"file://{folder}/rendezvous"), nprocs=args.processes)


if __name__ == "__main__":
    main()
