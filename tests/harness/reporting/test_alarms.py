"""Alarms and their scores, against a slow count of quarter seconds."""

import statistics

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, strategies as st
from sklearn.metrics import matthews_corrcoef

from cabinbench.models.alarming import AlarmKeeper
from cabinbench.models.manifest import SavedAlarm
from cabinbench.reporting.statistics.alarms import StoredReplay, pooled_scores
from cabinbench.store.alarms import AlarmRule, Timeline, choose_rule
from cabinbench.store.metrics import confusion, level_error, score

QUARTER = 0.25


def random_drives(rng, step):
    """Each drive's decision times with gaps, its probabilities, and its positive stretches."""
    drives = []
    for _ in range(rng.integers(1, 4)):
        time = np.cumsum(np.where(rng.random(70) < 0.03, step + 7.25, step))
        p = (0.5 + np.sin(time / rng.uniform(2, 9)) / 3 + rng.normal(0, 0.2, 70)).round(1)
        p[rng.random(70) < 0.03] = np.nan
        edges = np.cumsum(rng.integers(1, 90, 8)) * QUARTER - 8
        drives.append((time, p, edges.reshape(-1, 2)))
    return drives


def timeline_of(drives, step):
    windows = [(n, at) for n, (time, *_) in enumerate(drives) for at in time]
    stretches = [(n, *each) for n, (*_, own) in enumerate(drives) for each in own]
    return Timeline.of(
        pd.DataFrame(windows, columns=["recording", "end"]),
        np.concatenate([p for _, p, _ in drives]),
        pd.DataFrame(stretches, columns=["recording", "start", "end"]),
        step,
    )


def slow_states(rule, time, p, step):
    on, since, last = False, None, -np.inf
    for now, value in zip(time, p):
        if now - last > step:
            on, since = False, None
        since = (now if since is None else since) if value >= rule.on else None
        if since is not None and now - since >= rule.hold:
            on = True
        elif not value >= rule.off:
            on = False
        last = now
        yield on


def slow_scores(rule, drives, step):
    delays, events, false, other, other_on = [], 0, 0, 0, 0
    for time, p, stretches in drives:
        states = zip(time, slow_states(rule, time, p, step))
        state = {now + offset: on for now, on in states for offset in np.arange(0, step, QUARTER)}
        own = [(start, end) for start, end in stretches if end - start >= 10]
        events += len(own)
        for start, end in own:
            delays += [at - start for at, on in state.items() if on and start <= at < end][:1]
        for at, on in state.items():
            if not any(start <= at < end + 10 for start, end in own):
                other, other_on = other + QUARTER, other_on + QUARTER * on
                false += on and (not state.get(at - QUARTER))
    return [
        len(delays) / events if events else np.nan,
        false / other * 3600 if other else np.nan,
        statistics.median(delays) if delays else np.nan,
        other_on / other if other else np.nan,
    ]


@given(st.integers(0, 10**6), st.sampled_from([0.5, 1.0, 3.0]), st.sampled_from([0, 1, 2.5]))
def test_alarm_scores_equal_a_slow_count(seed, step, hold):
    rng = np.random.default_rng(seed)
    rule = AlarmRule(*sorted(rng.integers(1, 10, 2) / 10, reverse=True), hold)
    drives = random_drives(rng, step)
    timeline, units = timeline_of(drives, step), np.arange(len(drives))
    replay = StoredReplay(0, rule, timeline, timeline.alarms(rule), units, units)
    # A draw of the bootstrap scores as if its drivers had been copied.
    repeats = rng.multinomial(len(drives), np.ones(len(drives)) / len(drives))
    found = pooled_scores([replay], np.column_stack([np.ones(len(drives)), repeats]))
    np.testing.assert_allclose(found[:, 0], slow_scores(rule, drives, step))
    drawn = [drives[n] for n in units.repeat(repeats)]
    np.testing.assert_allclose(found[:, 1], slow_scores(rule, drawn, step))


@given(st.integers(0, 10**6), st.sampled_from([0, 1, 2.5, 6]))
def test_an_alarm_is_the_same_however_its_windows_arrive(seed, hold):
    rng = np.random.default_rng(seed)
    (time, p, _), *_ = random_drives(rng, 1.0)
    saved = SavedAlarm(positive="a", on=0.5, off=0.3, hold=hold, false_alarms_per_hour=1)
    keeper, windows = AlarmKeeper(saved, 1.0), pd.DataFrame({"end": time, "p_a": p})
    pieces = np.split(np.arange(len(time)), np.sort(rng.integers(len(time), size=12)))
    found = pd.concat(keeper.add(windows.iloc[rows], 0 * rows) for rows in pieces)
    assert found["alarm"].tolist() == list(slow_states(saved, time, p, 1.0))


def hours_of(p, events):
    return timeline_of([(np.arange(len(p), dtype=float), p, np.array(events, float))], 1.0)


def test_the_chosen_rule_spends_its_budget_on_speed():
    p = np.full(7200, 0.02)
    p[100:200] = 0.92
    for start in range(1000, 7000, 600):
        p[start : start + 3] = 0.92
    timeline = hours_of(p, [(100, 200)])
    strict, lax = (choose_rule(timeline, budget) for budget in (1, 10))
    assert (strict[0].hold, lax[0].hold, strict[1], lax[1]) == (4, 0, True, True)


def test_an_alarm_that_never_ends_does_not_win():
    timeline = hours_of(np.full(36_000, 0.6), [(100, 200)])
    rule, is_of_use = choose_rule(timeline, 1)
    assert not timeline.alarms(rule).any() and not is_of_use
    assert not choose_rule(hours_of(np.ones(36_000), [(100, 200)]), 1)[1]


@pytest.mark.filterwarnings("ignore:A single label")
@given(st.lists(st.tuples(st.integers(0, 3), st.integers(0, 3)), min_size=1, max_size=30))
def test_mcc_and_the_error_in_levels(pairs):
    true, predicted = np.array(pairs).T
    counts = confusion(true, predicted, 4)
    assert score("mcc", counts) == pytest.approx(matthews_corrcoef(true, predicted), abs=1e-12)
    assert level_error(counts) == pytest.approx(np.abs(true - predicted).mean())
