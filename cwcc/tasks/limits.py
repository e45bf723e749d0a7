"""Sizes past which a task is refused before any work starts. docs/reference/tasks.md states them."""

MAX_EXAMPLE_TOKENS = 2048  # attention's memory grows with the square
MAX_VOCABULARY = 50_000
MAX_GENERATED_TOKENS = 2**24  # every worker builds the whole of a generated task
MAX_FILE_MB = 128
