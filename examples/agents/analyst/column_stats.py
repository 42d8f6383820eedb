import csv
import statistics
from pathlib import Path

from sayso import ToolError


def run(path: str, column: str, delimiter: str) -> dict[str, float]:
    file = Path(path).resolve()
    if not file.is_relative_to(Path.cwd()) or not file.is_file():
        raise ToolError("not_found", f"{path} is not a file in the workspace.")
    print(f"reading {path}")
    with file.open(encoding="utf-8-sig", newline="") as lines:
        rows = csv.DictReader(lines, delimiter=delimiter, restval="")
        if column not in (rows.fieldnames or ()):
            raise ToolError("not_found", f"The columns are {rows.fieldnames}.")
        values = [float(row[column]) for row in rows if row[column].strip()]
    return {
        "count": len(values),
        "sum": sum(values),
        "mean": statistics.fmean(values),
        "median": statistics.median(values),
        "min": min(values),
        "max": max(values),
    }
