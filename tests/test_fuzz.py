"""Each parser gives a value or an error of its own, and does not hang. `bench.fuzz` goes on."""

import random

import pytest

from tests.parsers import PARSERS, attempt, mutated, pumped


@pytest.mark.parametrize("name", PARSERS)
def test_spoiled_input_gets_a_value_or_a_typed_error(name):
    (parse, samples), chance = PARSERS[name], random.Random(1)
    for sample in samples:
        parse(sample)  # Were the samples refused, spoiling them would reach little.
    for _ in range(25):
        attempt(name, mutated(chance, samples))
    attempt(name, pumped(chance, samples, 5000))


def swapped(name, old, new):
    (sample,) = PARSERS[name][1]
    assert old in sample
    return name, sample.replace(old, new)


FOUND = [
    ("time zone", "a/" * 5000),
    ("settings", f"a{' ' * 300_000}b"),
    ("stream of gemini", f"data: {'[' * 5000}\n\n"),
    swapped("stream of gemini", '"promptTokenCount": 1', '"promptTokenCount": 1e999'),
    swapped("stream of ollama", '"cost": 0.1', '"cost": -5'),
    swapped("stream of ollama", '"cost": 0.1', '"cost": NaN'),
    swapped("stream of ollama", '"name": "t"', '"name": 1'),
    swapped("stream of anthropic", '"name": "t"', '"name": {}'),
    swapped("stream of openai", '"call_id": "c"', '"call_id": 1.5'),
]


@pytest.mark.parametrize(("name", "text"), FOUND, ids=lambda value: value[:20])
def test_what_longer_runs_found(name, text):
    attempt(name, text)
