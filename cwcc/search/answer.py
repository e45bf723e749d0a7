"""A search's question and answer, as text and as JSON."""

from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import asdict, dataclass
from typing import Any

from cwcc.config.arguments import PROGRAM, command_line
from cwcc.search.confirmation import Confirmation
from cwcc.search.edges import Edge, Finding
from cwcc.search.window_question import Question
from cwcc.sweep.text import count, table


def _seeds(seeds: Sequence[int]) -> str:
    if len(seeds) > 2 and seeds[-1] - seeds[0] == len(seeds) - 1:
        return f"seeds {seeds[0]} to {seeds[-1]}"
    return f"seed{'s' * (len(seeds) > 1)} {', '.join(map(str, seeds))}"


def describe(question: Question) -> str:
    """Return what the search will do and the most that it can cost, to print before it starts."""
    onsets, window = question.onsets, question.window
    action = "decays" if question.moved == "schedule" else f"has intervention={window.kind}"
    dose = f" at strength {window.strength:g}" if hasattr(window, "strength") else ""
    return (
        f"Searching onsets 0 to {onsets.last:,}, to within {count(onsets.resolution, 'step')}, "
        f"on {_seeds(question.seeds)}.\n"
        f"Each probe {action} for {count(window.width, 'step')}{dose}, "
        f"then has {question.recovery:,} to recover.\n"
        f"At most {question.most_steps:,} steps: {question.most_steps_a_seed:,} a seed to search, and "
        f"{question.most_steps_a_fresh_seed:,} a seed to confirm on {_seeds(question.fresh_seeds)}."
    )


def settings(question: Question) -> dict[str, Any]:
    """Return the question's resolved settings, as the JSON output has them."""
    return {
        "level": question.level,
        "confidence": question.rule.confidence,
        "seeds": question.seeds,
        "range": [0, question.onsets.last],
        "resolution": question.onsets.resolution,
        "width": question.window.width,
        "strength": getattr(question.window, "strength", None),
        "recovery": question.recovery,
        "most_steps": question.most_steps,
    }


@dataclass(frozen=True)
class Answer:
    """What a search found, and what it trained. As a string, it is the command's closing text."""

    question: Question
    finding: Finding
    confirmation: Confirmation | None
    steps_trained: int
    outcomes: Counter[str]  # of the probes that have a window
    baseline_outcomes: Counter[str]  # of those that have none

    @property
    def _treatment(self) -> str:
        return "decay" if self.question.moved == "schedule" else "intervention"

    @property
    def mostly_unfitted(self) -> bool:
        """Whether most of the probes that have a window diverged or did not fit the training set."""
        return 2 * _untrained(self.outcomes) > self.outcomes.total()

    def to_dict(self) -> dict[str, Any]:
        """Return the object that `--json` prints."""
        finding = self.finding
        return {
            "found": finding.verdict == "window",
            "verdict": finding.verdict,
            "opens": finding.opens and finding.opens[:2],
            "closes": finding.closes and finding.closes[:2],
            "opens_in_range": _in_range(finding, finding.opens),
            "closes_in_range": _in_range(finding, finding.closes),
            "overrides": None if finding.advice is None else self.question.overrides(finding.advice),
            "confirmation": self.confirmation and asdict(self.confirmation),
            "steps_trained": self.steps_trained,
            "reasoned_without_decay": finding.reasoned[None],
            "probes": [
                {"onset": onset, "reasoned": finding.reasoned[onset], "side": side}
                for onset, side in finding.sides.items()
            ],
            "warnings": list(self._warnings()),
        } | settings(self.question)

    def __str__(self) -> str:
        finding, seeds = self.finding, len(self.question.seeds)
        rows = [["onset", "reasoned", ""], [f"no {self._treatment}", f"{finding.reasoned[None]}/{seeds}", ""]]
        rows += [[f"{at:,}", f"{finding.reasoned[at]}/{seeds}", side] for at, side in finding.sides.items()]
        paragraphs = [
            [line.rstrip() for line in table(rows).splitlines()],
            [*self._verdict(), *(f"warning: {line}" for line in self._warnings())],
            [*self._advice(), f"Trained {count(self.steps_trained, 'step')}."],
        ]
        return "\n\n".join(map("\n".join, paragraphs))

    def _verdict(self) -> Iterator[str]:
        question, finding = self.question, self.finding
        last, level, sure = question.onsets.last, question.level, question.rule.confidence
        basis = f"at {sure * 100:g}% confidence"
        if sure < question.confidence:
            basis = f"on these seeds alone, which are too few for {question.confidence * 100:g}% confidence"
        above = f"the chance of reasoning is above {level:g}"
        if finding.verdict == "reasons_without_decay":
            yield f"No window is needed: without any {self._treatment}, {above} ({basis})."
        elif finding.verdict == "unfitted":
            yield "No answer: probes that do not fit the training set cannot rule out a window."
        elif finding.verdict == "no_window":
            yield f"No window: at each onset probed, the chance of reasoning is at most {level:g} ({basis})."
        elif finding.verdict == "undecided":
            yield f"No window found: no onset was shown to be one where {above} ({basis})."
            yield "Nor was every onset ruled out. More seeds may settle it."
        else:
            yield f"There is a window, in which {above} ({basis})."
            yield _edge("opens", finding.opens, "it is already open at onset 0")
            yield _edge("closes", finding.closes, f"it is still open at onset {last:,}")
            edges = filter(None, (finding.opens, finding.closes))
            if any(edge.high - edge.low > question.onsets.resolution for edge in edges):
                yield "The seeds disagree near an edge. More of them may narrow its interval."

    def _warnings(self) -> Iterator[str]:
        if holes := self.finding.holes:
            onsets = ", ".join(map(str, holes))
            yield f"there seems to be more than one window (outside: {onsets}), so the intervals may not hold"
        if self.mostly_unfitted:
            counts = f"{_untrained(self.outcomes)} of {self.outcomes.total()} probes"
            yield f"{counts} diverged or did not fit the training set; {self._remedy()}"

    def _remedy(self) -> str:
        baseline = self.baseline_outcomes
        if 2 * baseline["diverged"] > baseline.total():
            return "runs with no window diverge too, so lower optimizer.lr"
        if 2 * _untrained(baseline) > baseline.total():
            return "runs with no window do not fit it either, so give more steps or a larger model.dim"
        return f"runs with no window fit it, so give a longer --recovery or a weaker {self._treatment}"

    def _advice(self) -> Iterator[str]:
        onset, check, question = self.finding.advice, self.confirmation, self.question
        if onset is None or check is None:
            return
        seeds = len(check.seeds)
        yield f"Advice: {command_line(PROGRAM, question.overrides(onset))}"
        yield (
            f"{'Confirmed' if check.confirmed else 'NOT confirmed'} on {_seeds(check.seeds)} and the other "
            f"part of the held-out data: {check.reasoned}/{seeds} reasoned, a chance of "
            f"{check.chance[0]:.2f} to {check.chance[1]:.2f} at {question.confidence * 100:g}% confidence. "
            f"Without {self._treatment}, {check.reasoned_without_decay}/{seeds} did."
        )


def _untrained(outcomes: Counter[str]) -> int:
    return outcomes["unfitted"] + outcomes["diverged"]


def _in_range(finding: Finding, edge: Edge | None) -> bool | None:
    """Return whether the edge lies within the searched range, or None if that is not known."""
    if edge is None:
        return False if finding.verdict == "window" else None
    return edge.certain or None


def _edge(verb: str, edge: Edge | None, otherwise: str) -> str:
    if edge is None:
        return f"  {verb + ':':<8}no edge in range; {otherwise}"
    doubt = "" if edge.certain else f", or else {otherwise}"
    return f"  {verb + ':':<8}between onsets {edge.low:,} and {edge.high:,}{doubt}"
