"""Fine-tunes a causal language model on packed conversations.

docs/guides/chat.md shows how to compile the dataset.
"""

import argparse
import itertools

import torch
from shardwright.torch import DataLoader
from transformers import AutoModelForCausalLM, AutoTokenizer

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("dataset")
parser.add_argument("model", help="the name or folder of the model whose tokenizer compiled the dataset")
parser.add_argument("out", help="the folder for the trained model")
parser.add_argument("--steps", type=int, default=10)
parser.add_argument("--batch-size", type=int, default=2)
parser.add_argument("--rate", type=float, default=2e-5)
args = parser.parse_args()

torch.manual_seed(0)
device = "cuda" if torch.cuda.is_available() else "cpu"
# Many models are stored with 16-bit weights, in which small updates round to nothing.
model = AutoModelForCausalLM.from_pretrained(args.model, dtype=torch.float32).to(device).train()
optimizer = torch.optim.AdamW(model.parameters(), lr=args.rate)

# A batch holds `labels`, `position_ids` and `use_cache=False`, which keep the conversations of a row apart.
loader = DataLoader(args.dataset, batch_size=args.batch_size, shuffle=True, model_inputs=True)
batches = (batch for _epoch in itertools.count() for batch in loader)
for step, batch in enumerate(itertools.islice(batches, args.steps)):
    inputs = {name: value.to(device) if torch.is_tensor(value) else value for name, value in batch.items()}
    loss = model(**inputs).loss
    loss.backward()
    optimizer.step()
    optimizer.zero_grad()
    print(f"step {step}: loss {loss.item():.3f}")

model.save_pretrained(args.out)
# The dataset's copy of the tokenizer has the chat template that the model was trained with.
AutoTokenizer.from_pretrained(f"{args.dataset}/_meta").save_pretrained(args.out)
