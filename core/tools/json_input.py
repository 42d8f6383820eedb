"""An input model for a tool whose arguments are given as JSON Schema."""

from itertools import islice
from typing import Any

from pydantic import BaseModel, ConfigDict, RootModel, field_validator

from core.errors import UserError
from core.records import Json
from core.text import one_line


def input_for(schema: Json) -> type[BaseModel]:
    """Make an input model from a schema, or raise UserError if the schema is wrong.

    A `$ref` to a URL is never fetched.
    """
    from jsonschema import Draft202012Validator, SchemaError, validators

    kind = validators.validator_for(schema, Draft202012Validator)
    try:
        kind.check_schema(schema)
    except SchemaError as error:
        raise UserError(f"This is not valid JSON Schema: {_explain(error)}.") from None
    if schema.get("type") != "object":
        raise UserError("The arguments must have `type: object`.")
    return model_of(schema, strict=True)


def model_of(schema: Json, strict: bool = False) -> type[BaseModel]:
    """Make an input model without checking the schema, so jsonschema loads only at a call."""

    class Arguments(RootModel[Json]):
        model_config = ConfigDict(defer_build=True)

        @field_validator("root")
        @classmethod
        def _fits(cls, args: Json) -> Json:
            if problems := problems_with(schema, args, strict):
                raise ValueError(problems)
            return args

    return Arguments


def problems_with(schema: Json, value: Json, strict: bool = False) -> str:
    """Describe how a value breaks a schema. A broken schema is reported only if `strict`."""
    from jsonschema import Draft202012Validator, validators
    from referencing import Registry

    try:
        validator = validators.validator_for(schema, Draft202012Validator)(
            schema, registry=Registry()
        )
        return "; ".join(map(_explain, islice(validator.iter_errors(value), 8)))
    except Exception as error:  # noqa: BLE001  Such as a `$ref` that leads nowhere.
        return f"the tool's own schema is broken: {one_line(str(error))}" if strict else ""


def _explain(error: Any) -> str:
    place = ".".join(map(str, error.absolute_path))
    return f"{place}{': ' if place else ''}{one_line(error.message, 200)}"
