"""The rate of a plain PyTorch fine-tune of MiniLM's architecture, for `benchmarks.pretrained`.

Reads {"documents": token ids, "precision": ...} as JSON, and prints documents a second.
The weights and labels are random, since neither changes the work of a step. Like most plain
fine-tunes it cuts documents, here to 256 tokens, so it reads less text than keras-sam does.
"""

import json
import random
import sys
import time

import torch
from torch import nn

VOCABULARY, WIDTH, LAYERS, HEADS, LONGEST, CLASSES = 30_524, 384, 6, 12, 256, 5
BATCH_SIZE, TIMED_BATCHES = 32, 10
DEVICE = "cuda" if torch.cuda.is_available() else "cpu"


class Classifier(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.tokens, self.positions = nn.Embedding(VOCABULARY, WIDTH), nn.Embedding(LONGEST, WIDTH)
        self.norm, self.head = nn.LayerNorm(WIDTH), nn.Linear(WIDTH, CLASSES)
        layer = nn.TransformerEncoderLayer(WIDTH, HEADS, 4 * WIDTH, 0.0, "gelu", batch_first=True)
        self.encoder = nn.TransformerEncoder(layer, LAYERS, enable_nested_tensor=False)

    def forward(self, ids: torch.Tensor) -> torch.Tensor:
        real = ids > 0
        states = self.norm(self.tokens(ids) + self.positions.weight[: ids.shape[1]])
        states = self.encoder(states, src_key_padding_mask=~real)
        return self.head((states * real[..., None]).sum(1) / real.sum(1, keepdim=True))


def main() -> None:
    job = json.load(sys.stdin)
    sample = random.Random(0).choices(job["documents"], k=BATCH_SIZE * TIMED_BATCHES)
    rows = sorted((torch.tensor([1, *ids[: LONGEST - 2], 1]) for ids in sample), key=len)
    batches = [
        nn.utils.rnn.pad_sequence(rows[start : start + BATCH_SIZE], batch_first=True)
        for start in range(0, len(rows), BATCH_SIZE)
    ]
    model = Classifier().to(DEVICE)
    optimizer = torch.optim.AdamW(model.parameters(), 1e-4, fused=True)

    def step(ids: torch.Tensor) -> float:
        labels = torch.randint(CLASSES, (len(ids),), device=DEVICE)
        with torch.autocast(DEVICE, torch.bfloat16, job["precision"] == "mixed_bfloat16"):
            loss = nn.functional.cross_entropy(model(ids.to(DEVICE)), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        return loss.item()  # waits for a GPU

    step(batches[0])
    started = time.perf_counter()
    for ids in batches:
        step(ids)
    print(len(rows) / (time.perf_counter() - started))


if __name__ == "__main__":
    main()
