import os

from hypothesis import settings

# Tests run side by side, and the processes that they start inherit this.
os.environ.setdefault("OMP_NUM_THREADS", "1")

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")
