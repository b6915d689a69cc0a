"""Stock MindSpore reading MindRecord shards: a MindDataset for each bucket, so that a batch has one width.

python examples/mindspore_dataset.py examples/reviews_train.csv out
"""

import argparse
import os

import shardwright as sw
from mindspore.dataset import MindDataset


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("train")
    parser.add_argument("out")
    args = parser.parse_args()

    dataset = sw.compile(args.train, args.out, format="mindrecord", overwrite=True)
    buckets: dict[int, list[str]] = {}
    for shard in dataset.manifest["shards"]:
        buckets.setdefault(shard["bucket"], []).append(os.path.join(dataset.path, shard["path"]))

    columns = ["input_ids", "length", "label"]
    first, *others = (MindDataset(files, columns, shuffle=True).batch(8) for files in buckets.values())
    batches = first.concat(others) if others else first

    rows = 0
    for batch in batches.create_dict_iterator(num_epochs=1, output_numpy=True):
        print(f"input_ids of shape {batch['input_ids'].shape}")
        rows += len(batch["label"])
    print(f"{rows} rows")


if __name__ == "__main__":
    main()
