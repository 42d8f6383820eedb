"""An elicitation's form in a chat: described in words, and filled in as `name=value; ...`."""

import json
import re
from typing import Any

from core.errors import UserError
from core.records import Json
from core.settings import parse_bool
from core.text import did_you_mean, one_line, visible
from core.tools.json_input import problems_with

MAX_BUTTONS = 8


def describe(form: Json) -> str:
    lines = []
    for name, field in _fields(form).items():
        facts = [" | ".join(map(str, _options(field))) or str(field.get("type", "string"))]
        facts += ["needed"] if name in form.get("required", ()) else []
        facts += [f"default {field['default']}"] if "default" in field else []
        about = one_line(str(field.get("description") or field.get("title") or ""), 80)
        lines.append(f"{name} ({', '.join(facts)}) {about}".strip())
    return "\n".join(lines)


def example(form: Json) -> str:
    names = [name for name in _fields(form) if name in form.get("required", ())]
    shown = (names or list(_fields(form)))[:3]
    return "; ".join(f"{visible(one_line(name, 40))}=…" for name in shown)


def needs_typing(form: Json) -> bool:
    """Tell whether the form's defaults are not a valid answer by themselves."""
    return bool(problems_with(form, _defaults(form)))


def choices(form: Json) -> list[tuple[str, Json]]:
    """List a button's label and answer for each option, if the form is one short choice."""
    match list(_fields(form).items()):
        case [(name, {"type": "boolean"})]:
            return [("Yes", {name: True}), ("No", {name: False})]
        case [(name, field)] if field.get("type") != "array":
            options = _options(field)
            return [(str(o), {name: o}) for o in options] if len(options) <= MAX_BUTTONS else []
    return []


def fill(form: Json, typed: str) -> Json:
    """Turn what a person typed into the answer to send. Raises UserError if it does not fit."""
    fields = _fields(form)
    given = _pairs(fields, typed.strip())
    for name in given.keys() - fields.keys():
        raise UserError(f"The question has no field {name[:40]!r}.{did_you_mean(name, fields)}")
    values = _defaults(form) | {name: _typed(fields[name], v) for name, v in given.items()}
    if problems := problems_with(form, values):
        raise UserError(f"That does not fit the question: {problems}")
    return values


def _fields(form: Json) -> dict[str, Json]:
    fields = form.get("properties")
    items = fields.items() if isinstance(fields, dict) else ()
    return {name: field for name, field in items if isinstance(field, dict)}


def _defaults(form: Json) -> Json:
    return {name: f["default"] for name, f in _fields(form).items() if f.get("default") is not None}


def _options(field: Json) -> list[Any]:
    field = field.get("items", field)
    titled = field.get("oneOf") or field.get("anyOf") or ()
    return list(field.get("enum") or [option["const"] for option in titled if "const" in option])


def _pairs(fields: Json, typed: str) -> Json:
    if typed.startswith("{"):
        try:
            return dict(json.loads(typed))
        except (ValueError, RecursionError) as error:
            raise UserError(f"That is not JSON: {error}.") from None
    names = {name.lower(): name for name in fields}
    if typed and len(fields) == 1 and typed.partition("=")[0].strip().lower() not in names:
        return dict.fromkeys(fields, typed)
    given = {}
    for pair in filter(None, re.split(r"[;\n](?=[^;\n=]+=)", typed.rstrip(";"))):
        name, equals, value = map(str.strip, pair.partition("="))
        if not equals:
            raise UserError("Write each answer as name=value, with ; between them.")
        given[names.get(name.lower(), name)] = value
    return given


def _typed(field: Json, value: Any) -> Any:
    if not isinstance(value, str):
        return value
    match field.get("type"):
        case "boolean":
            return parse_bool(value)
        case "integer" | "number" if re.fullmatch(r"-?[0-9]{1,18}(\.[0-9]+)?", value):
            return float(value) if "." in value else int(value)
        case "array":
            return [_typed(field.get("items", {}), part.strip()) for part in value.split(",")]
    options = _options(field)
    near = [option for option in options if str(option).lower() == value.lower()]
    return value if value in options or not near else near[0]
