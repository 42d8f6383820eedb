"""A tool's arguments as JSON Schema, in few bytes."""

from itertools import islice
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, model_validator

from core.records import Json
from core.text import clip

MAX_INLINE_DEPTH = 6


def schema_of(model: type[BaseModel]) -> Json:
    """Without titles, references, nulls and text lengths: the call path enforces those."""
    schema = model.model_json_schema()
    definitions = schema.pop("$defs", {})
    schema.pop("description", None)
    compact: Json = _compact(schema, definitions, 0)
    return compact


def model_of(schema: Json) -> type[BaseModel]:
    """An input model for a schema that someone else wrote. `model_dump` gives what was passed."""

    class Arguments(BaseModel):
        model_config = ConfigDict(extra="allow", defer_build=True)

        @model_validator(mode="after")
        def _fits(self) -> Self:
            if problems := problems_with(schema, self.model_extra):
                raise ValueError(problems)
            return self

    return Arguments


def problems_with(schema: Json, value: object) -> str:
    """How a value breaks a JSON Schema, if it does. No reference is ever fetched."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        kind: Any = validators.validator_for(schema, default=Draft202012Validator)
        errors = list(islice(kind(schema, registry=Registry()).iter_errors(value), 5))
    except Exception:  # noqa: BLE001
        return ""  # A schema in a dialect of its own, which only its author can apply.
    return "; ".join(
        ": ".join([*map(str, error.absolute_path), clip(error.message, 250)]) for error in errors
    )


def _compact(node: Any, definitions: Json, depth: int) -> Any:
    if isinstance(node, list):
        return [_compact(item, definitions, depth) for item in node]
    if not isinstance(node, dict):
        return node
    node = dict(node)
    options = [option for option in node.get("anyOf", ()) if option != {"type": "null"}]
    if len(options) == 1:
        del node["anyOf"]
        node = options[0] | node
    if ref := node.pop("$ref", None):
        depth += 1
        target = definitions[ref.rpartition("/")[2]] if depth < MAX_INLINE_DEPTH else {}
        node = target | node
    for noise in ("title", "minLength", "maxLength"):
        node.pop(noise, None)
    if node.get("additionalProperties") is False:
        del node["additionalProperties"]
    if not node.get("default"):
        node.pop("default", None)
    for key, value in node.items():
        if key == "properties":
            node[key] = {name: _compact(v, definitions, depth) for name, v in value.items()}
        elif key not in ("default", "enum", "const"):
            node[key] = _compact(value, definitions, depth)
    return node
