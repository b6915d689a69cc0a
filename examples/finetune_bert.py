"""Fine-tunes a BERT with Hugging Face's own Trainer, which reads the shards as they are.

docs/guides/bert.md shows how to compile the dataset, which needs the splits `train` and `test`.
"""

import argparse

import numpy as np
import shardwright as sw
from datasets import load_dataset
from transformers import (
    AutoModelForSequenceClassification,
    AutoTokenizer,
    Trainer,
    TrainingArguments,
    set_seed,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("model", help="the name or folder of the model whose tokenizer compiled the dataset")
parser.add_argument("out", help="the folder for the trained model")
parser.add_argument("--epochs", type=int, default=3)
parser.add_argument("--rate", type=float, default=5e-5)
args = parser.parse_args()

dataset = sw.open(args.dataset)
names = dataset.classes() or [str(number) for number in range(dataset.num_ids("label"))]
set_seed(0)
model = AutoModelForSequenceClassification.from_pretrained(args.model, id2label=dict(enumerate(names)))
# The dataset's copy of the tokenizer pads the rows of different buckets to one length.
tokenizer = AutoTokenizer.from_pretrained(f"{args.dataset}/_meta")

rows = load_dataset(args.dataset)
settings = TrainingArguments(
    args.out, num_train_epochs=args.epochs, learning_rate=args.rate, save_strategy="no"
)
trainer = Trainer(model, settings, train_dataset=rows["train"], processing_class=tokenizer)
trainer.train()
trainer.save_model()

found = trainer.predict(rows["test"])
print(f"test accuracy: {(np.argmax(found.predictions, -1) == found.label_ids).mean():.1%}")
