import math
from itertools import cycle

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.stats import binom, binomtest

from cwcc.search.confirmation import confirm
from cwcc.search.edges import find_edges
from cwcc.search.onsets import Onsets
from cwcc.search.rule import fewest_seeds, make_rule
from experiments.search_coverage import CORRELATIONS, ONSETS, WORLDS, World, simulate, steps

RULE = make_rule(16, 0.5, 0.95, ONSETS.risky_tests)


def search(count, onsets=ONSETS, without_decay=0):
    """`count(onset)` of 16 seeds reason."""

    def prober(probes):
        return [seed < (without_decay if onset is None else count(onset)) for onset, seed in probes]

    return find_edges(prober, onsets, range(16), RULE)


@settings(max_examples=40)
@given(st.integers(0, 130), st.integers(16, 150))
def test_sharp_edges_are_bracketed_to_one_cell(before, cells):
    opens, closes = 100 * before + 50, 100 * (before + cells) + 50
    finding = search(lambda onset: 16 * (opens < onset < closes))
    assert finding.opens == (opens - 50, opens + 50, True)
    assert finding.closes == ((closes - 50, closes + 50, True) if closes < 15_000 else None)
    assert opens < finding.advice < closes and not finding.holes


def test_a_soft_edge_is_bracketed_where_the_seeds_stop_agreeing():
    finding = search(lambda onset: min(max(onset - 3000, 0) // 100, 16))
    assert finding.opens == (3200, 4400, True)  # 2 and 14 of 16


def test_each_way_of_finding_no_edge_is_told_apart():
    assert search(lambda _: 0).verdict == "no_window"
    assert search(lambda _: 8).verdict == "undecided"
    assert search(lambda _: 16, without_decay=16).verdict == "reasons_without_decay"
    everywhere = search(lambda _: 16)
    assert (everywhere.verdict, everywhere.opens, everywhere.closes) == ("window", None, None)
    assert search(lambda onset: 16 if onset else 6).opens == (0, 100, False)


def test_a_second_window_is_noticed():
    assert search(lambda onset: 16 * (not 5000 < onset < 7000)).holes == [6000]


def test_a_verdict_away_from_any_edge_does_not_count():
    """Between an outside and an undecided onset, luck has chances that the union bound does not cover."""
    finding = search(lambda onset: 0 if onset <= 400 else 16 if onset == 900 or onset >= 3000 else 8)
    assert finding.reasoned[900] == 16 and finding.sides[900] == "undecided"
    assert finding.opens.high == 3000


@pytest.mark.parametrize(("name", "correlation"), list(zip(WORLDS, cycle(CORRELATIONS))))
def test_what_is_reported_holds_at_the_stated_confidence(name, correlation):
    # At 95% errors are too rare for so few searches to notice a fault.
    findings = list(simulate(WORLDS[name], correlation, searches=100, seeds=12, confidence=0.8))
    assert np.mean([WORLDS[name].bears_out(finding) for finding in findings]) >= 0.8


@pytest.mark.parametrize(
    ("name", "verdict"),
    [
        ("sharp edges, chances 0.05 and 0.95", "window"),
        ("soft edges", "window"),
        ("no edge in range, chance 0.95", "window"),
        ("no window, chance 0.02", "no_window"),
        ("chance 0.95, even without decay", "reasons_without_decay"),
    ],
)
def test_the_default_seeds_usually_reach_the_right_verdict(name, verdict):
    findings = list(simulate(WORLDS[name], 0.7, searches=100))
    assert sum(finding.verdict == verdict and WORLDS[name].bears_out(finding) for finding in findings) >= 90


@pytest.mark.extended
@pytest.mark.parametrize("correlation", CORRELATIONS)
@pytest.mark.parametrize("world", [steps(5_250, 6_750, outside=0.5), World(lambda _: 0.5, None, 0.5)])
def test_the_default_confidence_holds_where_the_chance_sits_on_the_level(world, correlation):
    assert np.mean([world.bears_out(finding) for finding in simulate(world, correlation, 1500)]) >= 0.95


@settings(max_examples=40)
@given(st.integers(1, 20_000), st.integers(1, 500), st.integers(0, 10**6))
def test_no_outcomes_make_a_search_cost_more_than_it_said(last, resolution, salt):
    onsets, random, rounds = Onsets(last, resolution), np.random.default_rng(salt), []

    def prober(probes):
        rounds.append({onset for onset, _ in probes} - {None})
        counts = {onset: random.choice([0, 8, 8, 16]) for onset in sorted(rounds[-1])}
        return [seed < counts.get(onset, 0) for onset, seed in probes]

    finding = find_edges(prober, onsets, range(16), RULE)
    seen, retraced = rounds[0], 0
    for later in rounds[1:]:
        assert not later & seen
        retraced += sum(onset - max(at for at in seen | later if at < onset) for onset in later)
        seen = seen | later
    assert seen == set(finding.sides) and len(seen) <= onsets.most_probes
    assert retraced <= onsets.most_retraced
    assert all(onset == last or (0 <= onset < last and onset % resolution == 0) for onset in seen)


@pytest.mark.parametrize(("level", "confidence"), [(0.5, 0.95), (0.8, 0.9), (0.3, 0.99)])
def test_the_rule_is_the_exact_binomial_test(level, confidence):
    fewest, risk = fewest_seeds(level, confidence, 22), (1 - confidence) / 22
    assert make_rule(fewest - 1, level, confidence, 22).confidence < confidence
    for seeds in (fewest, 40):
        rule = make_rule(seeds, level, confidence, 22)
        assert rule.confidence == confidence
        for reasoned in range(seeds + 1):
            for side, tail in (("inside", "greater"), ("outside", "less")):
                assert (rule.side(reasoned) == side) == (
                    binomtest(reasoned, seeds, level, tail).pvalue <= risk
                )


def test_too_few_seeds_must_agree_and_claim_less():
    rule = make_rule(6, 0.5, 0.95, 22)
    assert (rule.outside, rule.inside) == (0, 6) and math.isclose(rule.confidence, 1 - 22 / 64)


@pytest.mark.parametrize(("reasoned", "confirmed"), [(12, False), (13, True)])
def test_advice_is_confirmed_by_an_exact_interval(reasoned, confirmed):
    def prober(probes):
        return [seed < (3 if onset is None else reasoned) for onset, seed in probes]

    check = confirm(prober, 500, range(16), 0.5, 0.95)
    assert (check.reasoned, check.reasoned_without_decay, check.confirmed) == (reasoned, 3, confirmed)
    assert binom.sf(reasoned - 1, 16, check.chance[0]) == pytest.approx(0.025)
