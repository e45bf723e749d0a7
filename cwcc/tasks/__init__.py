"""The tasks. To add one, write a `Task` subclass in a new file and list it in `TASKS`."""

from cwcc.tasks.additive import Additive
from cwcc.tasks.anchor import Anchor
from cwcc.tasks.base import Dataset, Examples, Task
from cwcc.tasks.chain import Chain
from cwcc.tasks.facts import Facts
from cwcc.tasks.files import FilesTask
from cwcc.tasks.modular import Modular
from cwcc.tasks.scan import Scan
from cwcc.tasks.text import TextTask

TASKS: dict[str, type[Task]] = {
    task.kind: task for task in (Anchor, Chain, Additive, Modular, Scan, Facts, FilesTask, TextTask)
}

__all__ = ["TASKS", "Dataset", "Examples", "Task"]
