"""A mypy plugin that checks the names and types given to `Record.but` against the record's fields.

Python's types cannot say "any of this class's fields", so a misspelt name would otherwise pass.
"""

from collections.abc import Callable

from mypy.nodes import ARG_NAMED_OPT, Var
from mypy.plugin import MethodSigContext, Plugin
from mypy.types import CallableType, Instance, get_proper_type

RECORD = "core.records.Record"


def _signature(context: MethodSigContext) -> CallableType:
    record = get_proper_type(context.type)
    if not isinstance(record, Instance) or not record.type.has_base(RECORD):
        return context.default_signature
    fields = {
        name: symbol.node.type
        for base in reversed(record.type.mro)
        if base.has_base(RECORD)
        for name, symbol in base.names.items()
        if isinstance(symbol.node, Var) and symbol.node.type and not symbol.node.is_inferred
        if not name.startswith("_")
    }
    return context.default_signature.copy_modified(
        arg_names=list(fields),
        arg_types=list(fields.values()),
        arg_kinds=[ARG_NAMED_OPT] * len(fields),
    )


class RecordPlugin(Plugin):
    def get_method_signature_hook(
        self, fullname: str
    ) -> Callable[[MethodSigContext], CallableType] | None:
        return _signature if fullname.endswith(".but") else None


def plugin(version: str) -> type[Plugin]:
    return RecordPlugin
