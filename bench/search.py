"""Measure the search: `python -m bench.search [speed] [recall]`.

`speed` times full-text queries over generated text whose words follow Zipf's law. `recall` asks the
model-labelled paraphrases in recall.tsv, with the real local model, which it downloads.
"""

import asyncio
import csv
import itertools
import random
import statistics
import sys
import tempfile
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from pathlib import Path

from core.memory import embeddings, search
from core.memory.privacy import SHARED
from core.runtime import Runtime
from core.settings import Settings
from core.store.db import Tx
from core.store.fulltext import Kind

# The kind, how many documents, and the words in each.
CORPORA: tuple[tuple[Kind, int, int], ...] = (
    ("wiki", 10_000, 300),
    ("fact", 100_000, 12),
    ("message", 100_000, 30),
)
VOCABULARY = [f"w{rank}" for rank in range(50_000)]
# Queries leave out "the" and its like, so the commonest word here stands for the 30th.
WEIGHTS = list(itertools.accumulate(1 / (rank + 30) for rank in range(len(VOCABULARY))))
PEOPLE = ("telegram:1", "telegram:2", SHARED)
VISIBLE = (PEOPLE[0], SHARED)
QUERIES = 300


@asynccontextmanager
async def opened(**env: str) -> AsyncIterator[Runtime]:
    with tempfile.TemporaryDirectory() as home:
        rt = Runtime(Settings({"SAYSO_HOME": home, **env}))
        await rt.open()
        try:
            yield rt
        finally:
            await rt.close()


def add(tx: Tx, kind: Kind, texts: Sequence[str], audiences: Sequence[str]) -> None:
    for number, text in enumerate(texts):
        search.add(tx, kind, str(number), text, audience=audiences[number % len(audiences)])


async def speed() -> None:
    chance = random.Random(1)

    def text(length: int) -> str:
        return " ".join(chance.choices(VOCABULARY, cum_weights=WEIGHTS, k=length))

    async with opened() as rt:
        for kind, documents, length in CORPORA:
            texts, started = [text(length) for _ in range(documents)], time.perf_counter()
            await rt.store.run(add, kind, texts, PEOPLE)
            each = (time.perf_counter() - started) / documents * 1000
            times, cpu = [], []
            for _ in range(QUERIES):
                query = search.Query(kind, text(chance.randint(1, 6)), VISIBLE)
                started, used = time.perf_counter(), time.process_time()
                await search.find(rt, query)
                times.append((time.perf_counter() - started) * 1000)
                cpu.append((time.process_time() - used) * 1000)
            print(
                f"{documents:,} {kind}: median {statistics.median(times):.1f} ms, "
                f"p95 {statistics.quantiles(times, n=20)[-1]:.1f} ms "
                f"(processor {statistics.quantiles(cpu, n=20)[-1]:.1f} ms), "
                f"indexing {each:.2f} ms each"
            )


async def recall() -> None:
    lines = Path(__file__).with_name("recall.tsv").read_text(encoding="utf-8").splitlines()
    pairs = list(csv.DictReader(lines, delimiter="\t"))
    async with opened(SAYSO_EMBEDDINGS="local") as rt:
        await rt.store.run(add, "fact", [pair["fact"] for pair in pairs], [SHARED])
        await embeddings.catch_up(rt)
        found = {"full text": 0, "fused": 0}
        for number, pair in enumerate(pairs):
            query = search.Query("fact", pair["question"], VISIBLE, limit=5)
            answers = (await rt.store.run(search.find_text, query), await search.find(rt, query))
            for name, hits in zip(found, answers, strict=True):
                found[name] += str(number) in [hit.key for hit in hits]
    for name, right in found.items():
        print(f"recall at 5, {name}: {right} of {len(pairs)} ({right / len(pairs):.0%})")


if __name__ == "__main__":
    parts = {"speed": speed, "recall": recall}
    if unknown := set(sys.argv[1:]) - set(parts):
        sys.exit(f"There is no measurement {min(unknown)!r}. Choose speed, recall or neither.")
    for part in sys.argv[1:] or parts:
        asyncio.run(parts[part]())
