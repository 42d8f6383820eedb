"""The schema of a workflow, and the checks on its graph."""

import graphlib
import json
import re
from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import BaseModel, BeforeValidator, Field

from core.errors import UserError
from core.extensions.agents import Agents
from core.extensions.names import digest
from core.formats.yamlfile import Place, StrictRecord
from core.gate import scope
from core.models import providers
from core.records import Json
from core.runtime import Runtime
from core.settings import parse_list
from core.text import did_you_mean
from core.tools.json_input import input_for
from core.tools.registry import Registry

MAX_NODES = 30


def _listed(value: Any) -> Any:
    return parse_list(value) if isinstance(value, str) else value or ()


def _lowered(value: Any) -> Any:
    return value.lower().replace("-", "") if isinstance(value, str) else value


Name = Annotated[str, Field(pattern=r"^[\w-]{1,40}$")]
Words = Annotated[tuple[str, ...], BeforeValidator(_listed), Field(max_length=50)]


class Node(StrictRecord):
    prompt: str = Field(min_length=1, max_length=8000)
    needs: Words = ()
    agent: str = Field("", max_length=64)
    model: str = Field("", max_length=200)
    tools: Words = scope.READ_ONLY
    mode: Annotated[Literal["normal", "readonly", "plan"], BeforeValidator(_lowered)] = "normal"
    ask: bool = Field(False, description="Whether it may ask the person")
    output: Json = Field({"type": "string"}, description="JSON Schema")


class Workflow(StrictRecord):
    description: str = Field(default="", max_length=500)
    nodes: dict[Name, Node] = Field(default={}, max_length=MAX_NODES)

    @property
    def order(self) -> list[str]:
        """The nodes' names, each after those that it needs."""
        graph = {name: node.needs for name, node in self.nodes.items()}
        return list(graphlib.TopologicalSorter(graph).static_order())

    @property
    def last(self) -> list[str]:
        """The nodes whose outputs are the workflow's."""
        needed = {name for node in self.nodes.values() for name in node.needs}
        return [name for name in self.nodes if name not in needed]

    @property
    def needs_input(self) -> bool:
        """Whether a prompt speaks of the input, so that a run without one has nothing to go on."""
        return any(re.search(r"(?i)\binput\b", node.prompt) for node in self.nodes.values())

    @property
    def revision(self) -> str:
        return digest(json.dumps(self.model_dump(), sort_keys=True).encode())[:8]


def checker(output: Json) -> type[BaseModel]:
    """Build a model that validates `{"output": ...}`. Blocks: the first call imports a library."""
    definitions = {key: output[key] for key in ("$defs", "definitions") if key in output}
    return input_for({"type": "object", "properties": {"output": output}} | definitions)


def faults(rt: Runtime, workflow: Workflow, schemas: bool = True) -> Iterator[tuple[str, Place]]:
    """Yield what is wrong with a workflow, each with its place in the file."""
    for name, node in workflow.nodes.items():
        for need in node.needs:
            if need not in workflow.nodes:
                hint = did_you_mean(need, workflow.nodes)
                yield f"{name} needs {need}, which is no node.{hint}", ("nodes", name, "needs")
        has_schema = schemas and "output" in node.model_fields_set
        for key in ("tools", "agent", "model", *["output"] * has_schema):
            try:
                _check(rt, node, key)
            except UserError as error:
                yield f"{name}: {error}", ("nodes", name, key)
    try:
        _ = workflow.order
    except graphlib.CycleError as error:
        cycle = error.args[1]
        yield f"These nodes wait for each other: {' → '.join(cycle)}.", ("nodes", cycle[0], "needs")


def _check(rt: Runtime, node: Node, key: str) -> None:
    if key == "tools":
        scope.check(rt.shared(Registry), node.tools)
    elif key == "output":
        checker(node.output)
    elif key == "agent" and node.agent:
        rt.shared(Agents).get(node.agent)
    elif key == "model" and node.model:
        providers.provider_of(rt.settings, node.model)
