"""Fuzz our parsers for longer than the suite does. See docs/reliability.md."""

import argparse
import logging
import random
import time
import traceback

from tests.parsers import PARSERS, TooSlow, attempt, mutated, pumped

LONGEST = 100_000  # The limit of a chat message.
CPU_SECONDS = 2


def fuzz(name: str, chance: random.Random, seconds: float) -> tuple[int, dict[str, str]]:
    """The number of inputs, and the shortest one for each place that failed."""
    samples, found, inputs = PARSERS[name][1], {}, 0
    started = time.process_time()
    while (spent := time.process_time() - started) < seconds:
        long = spent > seconds / 2
        text = pumped(chance, samples, LONGEST) if long else mutated(chance, samples)
        inputs += 1
        try:
            attempt(name, text, CPU_SECONDS)
        except (Exception, TooSlow) as error:  # noqa: BLE001
            frames = traceback.extract_tb(error.__traceback__)
            ours = [f for f in frames if "/lib/" not in f.filename and f.name != "give_up"][-1]
            place = f"{type(error).__name__} at {ours.filename}:{ours.lineno}"
            found[place] = min(text, found.get(place, text), key=len)
    return inputs, found


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("parsers", nargs="*", default=list(PARSERS))
    options.add_argument("--seconds", type=float, default=10, help="of CPU for each parser")
    options.add_argument("--seed", type=int, default=1)
    given, total, failed = options.parse_args(), 0, 0
    logging.disable()
    for name in given.parsers:
        inputs, found = fuzz(name, random.Random(given.seed), given.seconds)
        total, failed = total + inputs, failed + len(found)
        print(f"{inputs:9,}  {name}")
        for place, text in found.items():
            print(f"    {place}\n    {len(text):,} characters: {text[:500]!r}")
    print(f"{total:9,}  inputs in all, and {failed} faults")
    raise SystemExit(bool(failed))


if __name__ == "__main__":
    main()
