"""The metrics that a user adds to a run with `+metrics.NAME._target_`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from cwcc.custom.parts import TARGET, WithCode
from cwcc.errors import InputError, whole
from cwcc.record import digest
from cwcc.spec.part import Part

if TYPE_CHECKING:
    from cwcc.spec.run import RunSpec

COLUMN = re.compile(r"[A-Za-z]\w*", re.ASCII)


@dataclass(frozen=True)
class CustomMetric(WithCode):
    """A function of the model and the dataset. It is called `every` so many steps, or at each evaluation."""

    group: ClassVar[str] = "metrics"
    every: int | None = None


@dataclass(frozen=True)
class Metrics(Part):
    """A run's custom metrics, as (name, metric) in order of name. They never touch the weights."""

    named: tuple[tuple[str, CustomMetric], ...] = ()

    @classmethod
    def read(cls, nodes: Mapping[str, Any], directories: Sequence[Path]) -> "Metrics":
        """Return the metrics of the config's `metrics` node, with their source as found in `directories`."""
        for name, node in nodes.items():
            if not COLUMN.fullmatch(name):
                raise InputError(f"metrics.{name}: name a metric with letters, digits and _, a letter first")
            if not isinstance(node, Mapping) or TARGET not in node:
                raise InputError(f"metrics.{name} needs +metrics.{name}.{TARGET}=my_file.my_function")
        read = {name: CustomMetric.read(nodes[name], directories, f"metrics.{name}") for name in nodes}
        return cls(tuple(sorted(read.items())))

    @classmethod
    def from_dict(cls, content: Mapping[str, Any]) -> "Metrics":
        """Return the metrics that `to_dict` turned into `content`, without their source."""
        return cls(tuple((name, CustomMetric.from_dict(content[name])) for name in sorted(content)))

    def to_dict(self) -> dict[str, Any]:
        return {name: metric.to_dict() for name, metric in self.named}

    def identity(self) -> dict[str, Any]:
        return self.to_dict()

    def throughout(self, spec: "RunSpec") -> None:
        return None

    def check(self, spec: "RunSpec") -> None:
        for name, metric in self.named:
            key = f"metrics.{name}.every"
            if metric.every is not None and whole(key, metric.every, least=1) % spec.eval_every:
                raise InputError(f"{key}={metric.every} must be a multiple of eval_every={spec.eval_every}")

    def keyed(self) -> dict[str, tuple[str, CustomMetric]]:
        """Return each (name, metric) under a digest of what it measures, which leaves out how often."""
        return {digest([name, metric.code.identity()]): (name, metric) for name, metric in self.named}
