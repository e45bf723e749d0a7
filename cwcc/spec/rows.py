"""Rows of metrics, as runs on one trunk hand them to each other.

Rows need not have the same columns. A built-in metric has a plain name. A metric that only some specs ask
for (see `RunSpec.extra_metrics`) is kept as `KEY:name`, so that two metrics of one name are never confused.
"""

from cwcc.spec.run import RunSpec

Rows = dict[int, dict[str, float]]  # metrics by step, without `step` and `lambda`


def metric_key(column: str) -> str:
    """Return the key of the extra metric that `column` belongs to, or "" for a built-in one."""
    return column.rpartition(":")[0]


def column_names(rows: Rows) -> list[str]:
    """Return every column that any of `rows` has, in the order of the latest row that has it."""
    return list(dict.fromkeys(name for step in sorted(rows, reverse=True) for name in rows[step]))


def own_rows(spec: RunSpec, rows: Rows) -> Rows:
    """Return what the run `spec` would have measured by itself, out of `rows` that others have added to."""
    intervals = {"": 1, **spec.extra_metrics}

    def wanted(column: str, step: int) -> bool:
        every = intervals.get(metric_key(column))
        return every is not None and (step % every == 0 or step == spec.steps)

    return {
        step: {column: value for column, value in rows[step].items() if wanted(column, step)}
        for step in sorted(rows)
        if spec.evaluates(step)
    }


def without_keys(row: dict[str, float]) -> dict[str, float]:
    """Return `row` under the names that users see."""
    return {column.rpartition(":")[2]: value for column, value in row.items()}
