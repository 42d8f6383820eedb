"""Finding the passages of the manual that answer a question."""

import sqlite3
from collections import defaultdict
from collections.abc import Iterable, Sequence

from core.memory import tokenizer
from core.toolsets.manual.pages import Passage, Section

MAX_BYTES = 2600
MAX_FROM_ONE = 1000  # So that a wrong first guess leaves room for the right one.
MAX_WHOLE = 500  # A section this short is given whole.
CANDIDATES = 20
TITLE_WEIGHT, SECTION_WEIGHT, SYNONYM_WEIGHT = 2.0, 0.5, 0.9

# Words of a question that say nothing of its subject.
_FILLER = """all also am anything completely doesn don every everything get give go got just know
let like make much need not please put really so some someone something thing things too use want
way won"""
# The manual's words, and after the colon what people say for them.
_SYNONYMS = """
approval card asks: permission confirm confirmation nag nagging prompt popup consent asking
spend cost cap: money bill pay expensive dollars budget credits | cap: limit maximum
model: ai llm gpt chatgpt claude brain | mail: email emails inbox | google: gmail
automation job: cron scheduled schedule recurring routine | reminder: alarm timer
erase forget: wipe purge delete clear | remove: uninstall disconnect kick ban delete unlink
deny off: disable block forbid prevent | stop: abort cancel halt kill quit
upgrade: update latest newest | backup: back migrate moving | connect: hook link integrate login
add: install | owner: admin administrator | new: fresh clean reset
member people: user users friend family colleague coworker wife husband partner kids team
memory: ram remember | facts: remember memories | quiet: night sleep mute disturb silence
shell sandbox commands: python script code bash terminal | zone timezone: clock hour utc
audit: did history activity | folder: directory | picture image: photo photos screenshot
conversation: session thread context | error: broken crash fails | undo: revert rollback
answer: reply respond | setting: config configure option variable | tool: plugin extension addon
network: internet online | browser: website websites click | directives agent: personality tone
console: dashboard ui gui interface panel
"""


def _synonyms(term: str) -> list[str]:
    entries = (entry.partition(":") for entry in _SYNONYMS.replace("\n", "|").split("|"))
    return [word for ours, _, theirs in entries if term in theirs.split() for word in ours.split()]


class Index:
    """The manual in a full-text index in memory. It stems and ranks as the other searches do."""

    def __init__(self, sections: Sequence[Section]) -> None:
        self._sections = sections
        self._passages = [(n, p) for n, section in enumerate(sections) for p in section.passages]
        self._database = sqlite3.connect(":memory:")
        texts = ((sections[n].title, f"{p.lead}\n{p.text}") for n, p in self._passages)
        self._fill("passages", texts)
        self._fill("sections", ((section.title, section.show()) for section in sections))

    def close(self) -> None:
        self._database.close()

    def excerpts(self, query: str) -> str:
        """Gather the best passages that fit, under the addresses of their sections."""
        chosen: dict[Section, list[Passage]] = {}
        shown: dict[Section, str] = {}
        for section, passage in self._ranked(query):
            whole = len(section.show()) <= MAX_WHOLE
            passages = section.passages if whole else [*chosen.get(section, []), passage]
            text = section.show(passages)
            fits = len("\n\n".join((shown | {section: text}).values()).encode()) <= MAX_BYTES
            if fits and (section not in shown or len(text) <= MAX_FROM_ONE):
                chosen[section], shown[section] = passages, text
        return "\n\n".join(shown.values())

    def _fill(self, table: str, texts: Iterable[tuple[str, str]]) -> None:
        rows = ((n, *(" ".join(tokenizer.terms(t)) for t in text)) for n, text in enumerate(texts))
        columns = "title, body, content='', tokenize='porter ascii'"
        self._database.execute(f"CREATE VIRTUAL TABLE {table} USING fts5({columns})")
        self._database.executemany(f"INSERT INTO {table}(rowid, title, body) VALUES (?,?,?)", rows)

    def _ranked(self, query: str) -> list[tuple[Section, Passage]]:
        """Rank the passages by their own score and that of their section."""
        terms = tokenizer.query_terms(query)
        terms = [term for term in terms if term not in _FILLER.split()] or terms
        scores, around = self._scores("passages", terms), self._scores("sections", terms)
        for row in scores:
            scores[row] += SECTION_WEIGHT * around[self._passages[row][0]]
        best = (self._passages[row] for row in sorted(scores, key=lambda row: -scores[row]))
        return [(self._sections[n], passage) for n, passage in best][:CANDIDATES]

    def _scores(self, table: str, terms: Sequence[str]) -> defaultdict[int, float]:
        """Score a table's rows by BM25. A term counts once, as itself or as its best synonym."""
        scores: defaultdict[int, float] = defaultdict(float)
        found = f"SELECT rowid, -bm25({table}, {TITLE_WEIGHT}, 1) FROM {table}(?)"
        for term in terms:
            best: dict[int, float] = {}
            for word, weight in {**dict.fromkeys(_synonyms(term), SYNONYM_WEIGHT), term: 1}.items():
                for row, score in self._database.execute(found, [f'"{word}"']):
                    best[row] = max(best.get(row, 0), weight * score)
            for row, score in best.items():
                scores[row] += score
        return scores
