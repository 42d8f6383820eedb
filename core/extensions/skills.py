"""The skills in `skills/`, and the index of them that the prompt holds."""

import asyncio
from dataclasses import dataclass
from pathlib import Path

from pydantic import ConfigDict, Field

from core.errors import BadFile, Problem
from core.extensions.names import entries, file_in, slug
from core.formats import yamlfile
from core.formats.yamlfile import StrictRecord
from core.runs.runs import Run
from core.runtime import Runtime

MAX_NAME, MAX_DESCRIPTION = 64, 1024


class Header(StrictRecord):
    """A skill's front matter. Other programs' keys, such as `allowed-tools`, are ignored."""

    model_config = ConfigDict(extra="ignore", str_strip_whitespace=True)

    name: str = Field("", max_length=MAX_NAME)
    description: str = Field(min_length=1, max_length=MAX_DESCRIPTION)


@dataclass(frozen=True)
class Skill:
    name: str
    description: str
    path: Path

    @property
    def ref(self) -> str:
        return f"skill:{self.name}"


class Skills:
    """The installed skills, without their instructions. Get it with `rt.shared`."""

    def __init__(self, rt: Runtime) -> None:
        self.folder = rt.home / "skills"
        self.by_name: dict[str, Skill] = {}

    def available_to(self, run: Run) -> dict[str, Skill]:
        chosen = run.spec.skills
        return {n: skill for n, skill in self.by_name.items() if chosen is None or n in chosen}

    async def reload(self) -> list[Problem]:
        self.by_name, problems = await asyncio.to_thread(self._read_all)
        return problems

    def read(self, path: Path) -> tuple[Skill, str]:
        """Read a SKILL.md, and return the skill and its instructions. Blocks; raises BadFile."""
        source = str(path.relative_to(self.folder.parent))
        document, body = yamlfile.front_matter(yamlfile.read_text(path, source), source)
        if not document.data:
            why = "Start it with `name:` and `description:` between two lines of ---."
            raise BadFile(document.problem(why))
        header = document.validate(Header)
        name = slug(header.name) or slug(path.parent.name)
        return Skill(name, " ".join(header.description.split()), path), body.strip()

    def _read_all(self) -> tuple[dict[str, Skill], list[Problem]]:
        skills: dict[str, Skill] = {}
        found, problems = entries(self.folder)
        for folder in filter(Path.is_dir, found):
            source = f"skills/{folder.name}"
            try:
                if not (path := file_in(folder, "skill.md")):
                    raise BadFile(Problem(source, "It has no SKILL.md."))
                skill = self.read(path)[0]
                if (first := skills.setdefault(skill.name, skill)) is not skill:
                    why = f"skills/{first.path.parent.name} is also named {skill.name}. Rename one."
                    raise BadFile(Problem(source, why))
            except BadFile as error:
                problems += error.problems
        return skills, problems


def skill_text(name: str, description: str, instructions: str) -> str:
    import yaml

    header = {"name": name, "description": " ".join(description.split())}
    front = yaml.safe_dump(header, sort_keys=False, allow_unicode=True, width=10**6)
    return f"---\n{front}---\n\n{instructions.strip()}\n"
