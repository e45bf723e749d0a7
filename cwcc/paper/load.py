"""The loaders as `cwcc.analysis` exports them: `experiment=` also takes the paper's labels, such as E2a."""

from functools import partial, update_wrapper

from cwcc.analysis import load
from cwcc.paper.values import ALIASES

load_runs, load_metrics, load_groups = (
    update_wrapper(partial(loader, aliases=ALIASES), loader)
    for loader in (load.load_runs, load.load_metrics, load.load_groups)
)
