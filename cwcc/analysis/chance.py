"""The accuracy that a model can reach without reading its input."""

from cwcc.tasks import Examples


def chance_level(examples: Examples) -> float:
    """Return the accuracy on `examples` of always giving their most common answer."""
    return examples.chance
