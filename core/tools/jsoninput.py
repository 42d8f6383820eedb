"""An input model for a tool whose arguments are given as JSON Schema."""

from typing import Any

from pydantic import BaseModel, RootModel, field_validator

from core.errors import UserError
from core.records import Json
from core.text import one_line


def input_for(schema: Json) -> type[BaseModel]:
    """Raises UserError for a schema that is wrong. A `$ref` to an address is never fetched."""
    from jsonschema import Draft202012Validator, SchemaError, validators
    from referencing import Registry

    kind = validators.validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise UserError(f"This is not valid JSON Schema: {_explain(error)}.") from None
    if schema.get("type") != "object":
        raise UserError("The arguments must have `type: object`.")
    validator = kind(schema, registry=Registry())

    class Arguments(RootModel[Json]):
        @field_validator("root")
        @classmethod
        def _fits(cls, args: Json) -> Json:
            try:
                problems = [_explain(error) for error in validator.iter_errors(args)]
            except Exception as error:  # noqa: BLE001  Such as a `$ref` that leads nowhere.
                problems = [f"the tool's own schema is broken: {one_line(str(error))}"]
            if problems:
                raise ValueError("; ".join(problems[:8]))
            return args

    return Arguments


def _explain(error: Any) -> str:
    place = ".".join(map(str, error.absolute_path))
    return f"{place}{': ' if place else ''}{one_line(error.message, 200)}"
