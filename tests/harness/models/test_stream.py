"""A stream gives the windows that `predict` gives, as they end, in bounded memory."""

import io
import pickle
import subprocess
import sys

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings, strategies as st

import cabinbench
import kit
from cabinbench import EventLog, Frames, InputError, Recording, Signal, Sound
from cabinbench.models.piped import label_log

PLUGIN = """
    class Cabin(cb.Dataset):
        seed: int = 0
        fast: float = 20.0

        def load(self):
            self.window, self.step = 3.0, 2.0
            random = np.random.default_rng(self.seed)
            for number in range(8):
                level, noise = 1 + number % 2, lambda *shape: random.normal(size=shape)
                starts = np.sort(random.uniform(0, 29, 10 * level))
                time = np.arange(30 * self.fast) / self.fast
                waves = np.sin(np.outer(time, random.uniform(1, 9, 2))) * level
                streams = {
                    "car": cb.Signal(time, waves, ["a", "b"], self.fast),
                    "skin": cb.Signal.regular(noise(120, 1) * level, ["c"], 4.0, 0.1),
                    "eye": cb.EventLog(starts, starts + 0.9, random.choice([*"xy"], 10 * level)),
                }
                yield cb.Recording(f"r{number}", streams, f"s{level}", f"d{number // 2}")

    class Echo(cb.Preprocessor):
        memory, lookahead = 4.0, 1.0

        def transform(self, signal):
            sums = np.vstack([0 * signal.values[:1], np.cumsum(signal.values, axis=0)])
            lo, hi = np.searchsorted(signal.time, [signal.time - 3.9, signal.time + 0.9])
            echo = cb.Signal(signal.time, sums[hi] - sums[lo], signal.channels, signal.rate)
            return {"signal": echo}

    class Past(cb.Extractor):
        kinds, history = ("signal",), 7.0

        def transform(self, batch):
            return cb.Table(np.array([each.values.std(axis=0) for each in batch]), batch.channels)
"""


@pytest.fixture(scope="module")
def cabin(study):
    """A model of three modalities that looks back and ahead, and the dataset's class."""
    names = {"dataset": {"cabin": "Cabin"}, "preprocessor": {"echo": "Echo"}}
    file = kit.plugin(study.folder / "cabin.py", PLUGIN, extractor={"past": "Past"}, **names)
    keys = {"preprocess": "skin=echo", "extractor": "car=past&window_stats", "plugins": [file]}
    model = study.export("cabin", "cabin", classifier="logistic[C=0.02]", **keys)
    return model, sys.modules["cabinbench_file_cabin"].Cabin


def rows_of(stream):
    if isinstance(stream, EventLog):
        return stream.start, pd.DataFrame({"end": stream.end, "type": stream.type})
    return stream.time, pd.DataFrame(stream.values, columns=stream.channels)


def streamed(model, recording, random, **options):
    """Pushed in pieces of any size, with the modalities taking turns at random."""
    queues = {}
    for name, stream in recording.streams.items():
        time, values = rows_of(stream)
        cuts = np.sort(random.integers(0, len(time) + 1, random.integers(0, 12)))
        queues[name] = [(time[at], values.iloc[at]) for at in np.split(np.arange(len(time)), cuts)]
    live = model.stream(subject=recording.subject, recording=recording.name, **options)
    turns = random.permutation([name for name, queue in queues.items() for _ in queue]).tolist()
    found = [live.push(name, *queues[name].pop(0)) for name in turns]
    return pd.concat([*found, live.close()], ignore_index=True)


def without(signal, start, end):
    kept = (signal.time < start) | (signal.time >= end)
    return Signal(signal.time[kept], signal.values[kept], signal.channels, signal.rate)


@settings(max_examples=25)
@given(st.integers(0, 2**16), st.sampled_from([20.0, 50.0]), st.booleans(), st.booleans())
def test_any_chunking_equals_the_batch(cabin, seed, rate, gap, late):
    (model, dataset), random = cabin, np.random.default_rng(seed)
    streams = dict(next(dataset(seed=seed, fast=rate).load()).streams)
    if gap:
        for name in ("car", "skin"):
            streams[name] = without(streams[name], *random.uniform([8, 12], [12, 20]))
    if late:
        streams["skin"] = without(streams["skin"], 0, random.uniform(0, 25))
    recording = Recording("trip", streams, None, "ann")
    options = {"allow_out_of_range": True, "step": random.choice([0.7, 2.0, 4.5])}
    expected = model.predict(recording, **options)
    pd.testing.assert_frame_equal(
        streamed(model, recording, random, **options), expected, rtol=1e-9
    )


def pushes(drive, size):
    return ((part["time"], part) for _, part in drive.groupby(np.arange(len(drive)) // size))


def test_a_window_comes_with_the_first_sample_past_its_end_and_little_is_kept(study, model):
    live, ends, sizes = model.stream(), {}, []
    for lap in range(4):
        drive = study.drive(lap)
        for time, values in pushes(
            drive.assign(time=drive["time"] + 60 * lap), 1 if not lap else 25
        ):
            ends |= dict.fromkeys(live.push("car", time, values)["end"], time.iloc[-1])
        sizes.append(len(pickle.dumps([live._buffers, live._watches])))
    assert list(ends) == list(range(5, 240, 5))
    assert all(ends[end] == end for end in range(5, 60, 5))
    assert sizes[1] == sizes[2] == sizes[3]
    assert live.close()["end"].tolist() == [240]


def test_bad_pushes_are_refused_and_change_nothing(study, model):
    drive, live = study.drive(10), model.stream(subject="P9", recording="trip")
    found = [live.push("car", drive["time"][:100], drive[:100])]
    for arguments, message in [
        (("car", drive["time"][50:60], drive[50:60]), "runs backwards, from 9.900 to 5.000"),
        (("car", drive["time"][100:110], drive[100:105]), "10 times for 5 samples"),
        (("car", [np.nan], drive[:1]), "none missing"),
        (("car", [10], drive[:1].drop(columns="push")), "lacks push"),
        (("car", [10], drive[:1].assign(push="n/a")), "no number"),
        (("cat", [10], drive[:1]), "did you mean 'car'"),
    ]:
        with pytest.raises(InputError, match=message):
            live.push(*arguments)
    found += [live.push("car", drive["time"][100:], drive[100:]), live.close()]
    expected = model.predict(study.write(drive, "P9/trip.csv"))
    pd.testing.assert_frame_equal(pd.concat(found, ignore_index=True), expected)


def test_a_stream_in_another_unit_is_marked_at_once_and_then_refused(study, model):
    drive, live = study.drive(10), model.stream()
    drive["steering"] *= np.pi / 180
    assert live.push("car", drive["time"][:60], drive[:60])["out_of_range"][0] == "car.steering"
    with pytest.raises(InputError, match=r"steering = 57\.2958"):
        live.push("car", drive["time"][60:], drive[60:])


def test_a_silent_modality_holds_windows_back_only_so_long(cabin):
    model, dataset = cabin
    streams = next(dataset().load()).streams
    time, values = rows_of(streams["car"])
    live = model.stream(wait=10)
    live.push("skin", 0.0), live.push("eye", 0.0)
    ends = [
        live.push("car", time[at : at + 20], values[at : at + 20])["end"]
        for at in range(0, 400, 20)
    ]
    assert pd.concat(ends).tolist() == [3, 5, 7]
    with pytest.raises(InputError, match=r"'skin' at 0\.100 s comes too late"):
        live.push("skin", *rows_of(streams["skin"]))
    assert live.push("skin", 21.0)["end"].tolist() == [9, 11]
    assert live.push("eye", 21.0)["end"].tolist() == [13, 15, 17, 19]
    alone = model.stream()
    alone.push("car", time, values)
    with pytest.raises(InputError, match="needs 'skin', and none was pushed"):
        alone.close()


def test_sound_and_pictures_stream_too(own_study):
    body = """
        class Booth(cb.Dataset):
            def load(self):
                self.window, random = 1.0, np.random.default_rng(0)
                for n in range(4):
                    wave = random.normal(0, 0.1 + n % 2 / 10, 4800)
                    pictures = random.integers(0, 99 + n % 2 * 99, (30, 2, 2), np.uint8)
                    face = cb.Frames(np.arange(30) / 5, list(pictures), 5.0)
                    streams = {"voice": cb.Sound(wave, 800), "face": face}
                    yield cb.Recording(f"r{n}", streams, f"s{n % 2}", f"d{n // 2}")

        class Size(cb.Extractor):
            kinds = ("audio", "image")

            def transform(self, batch):
                return np.array([[np.abs(each[0]).mean()] for each in batch])
    """
    names = {"dataset": {"booth": "Booth"}, "extractor": {"size": "Size"}}
    file = kit.plugin(own_study.folder / "booth.py", body, **names)
    model = own_study.export(dataset="booth", extractor="size", plugins=[file])
    random, live, found = np.random.default_rng(1), model.stream(), []
    wave, pictures = random.normal(0, 0.15, 4800), random.integers(0, 150, (30, 2, 2), np.uint8)
    for points, frames in zip(np.array_split(np.arange(4800), 7), np.array_split(np.arange(30), 7)):
        found += [live.push("voice", points / 800, wave[points])]
        found += [live.push("face", frames / 5, pictures[frames])]
    streams = {"voice": Sound(wave, 800), "face": Frames(np.arange(30) / 5, list(pictures), 5)}
    expected = model.predict(Recording("stream", streams, None))
    pd.testing.assert_frame_equal(pd.concat([*found, live.close()], ignore_index=True), expected)


@pytest.mark.parametrize(
    "clock", ['time = "time"\ntime_unit = "ms"\nfrom_first = true', "rate = 10"]
)
def test_a_piped_log_is_read_as_its_file_would_be(own_study, clock):
    def log(seed):
        drive = own_study.drive(seed)
        drive = drive.assign(time=drive["time"] * 1000 + 777, steering=drive["steering"] / 57)
        return drive.drop(columns=[] if "time" in clock else ["time"])

    for seed in range(6):
        own_study.write(log(seed), f"logs/P{seed}/drive.csv")
    text = own_study.description.read_text()
    own_study.description.write_text(
        text.replace('time = "time"', clock + "\nscale = {steering = 57}")
    )
    model = own_study.export()
    content = own_study.write(log(10), "P9/stream.csv").read_bytes()
    expected = model.predict(own_study.folder / "P9/stream.csv")
    for cuts in ([5, 40, 300, 900, 9000], []):
        pieces = [content[a:b] for a, b in zip([0, *cuts], [*cuts, -1])]
        found = pd.concat(label_log(model, pieces, subject="P9"), ignore_index=True)
        pd.testing.assert_frame_equal(found, expected)
    with pytest.raises(InputError, match=r"standard input.*row 602"):
        list(
            label_log(
                model,
                [
                    content[:9000],
                    content[9000:20000],
                    content[20000:],
                    b"9e9," * ("time" in clock) + b"x,1,1\n",
                ],
            )
        )


@pytest.mark.slow
def test_the_command_answers_while_its_input_is_still_open(study, model):
    lines = study.drive(10).to_csv(index=False).splitlines(keepends=True)
    command = [sys.executable, "-m", "cabinbench", "predict", study.folder / "model", "-"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as ran:
        ran.stdin.writelines(lines[:60])
        ran.stdin.flush()
        first = ran.stdout.readline() + ran.stdout.readline()
        rest, _ = ran.communicate("".join(lines[60:]))
    assert pd.read_csv(io.StringIO(first + rest))["predicted"].tolist() == [-1] * 6 + [1] * 6
    assert cabinbench.inspect(study.folder / "model").manifest["classes"] == ["-1", "1"]
