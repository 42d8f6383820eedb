"""How far a job's run has got, as a typed view of the keys that it keeps in `run.spec.data`."""

from typing import Self

from core.records import Record
from core.runs.runs import RunSpec
from jobs.history import Text


class Phase(Record):
    """What a job's run carries with it. A job with a check has two runs: the check, then the work.

    The field names are the stored keys. A run that is not a job's reads as all defaults.
    """

    occurrence: int = 0  # Its row in the job's history. A rehearsal has none.
    check: bool = False  # This run is the check.
    news: tuple[Text, ...] | None = None  # In a check: the trigger's events, kept for the work.
    output: Text | None = None  # In the work: the check's output, to remember once it is done.
    check_run: int | None = None  # In a rehearsal's work: the run that was its check.
    area: int | None = None  # The area that this run looks after.
    reminded: bool = False  # The area's custodian has been told once to submit its report.

    @classmethod
    def of(cls, spec: RunSpec) -> Self:
        return cls.model_validate(spec.data)

    def onto(self, spec: RunSpec) -> RunSpec:
        """Copy the spec with this phase in its data. Fields at their default are left out, and
        keys that belong to others stay."""
        fields = type(self).model_fields
        used = {name for name, field in fields.items() if getattr(self, name) != field.default}
        others = {key: value for key, value in spec.data.items() if key not in fields}
        return spec.but(data=others | self.model_dump(mode="json", include=used))
