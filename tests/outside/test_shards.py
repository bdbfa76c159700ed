"""`dechirp search --shard` and `dechirp merge`, held byte for byte against the whole search."""

import gzip
import json
import re
from pathlib import Path

import pytest
import shard_scenes as scenes
from harness import run, set_arguments

CHANNELISED = scenes.BURSTS.replace("max_width_s", "min_width_s = 0.002\nmax_width_s")
CAPPED = scenes.DRIFT + "max_detections_per_s = 20\n"
ON_DEVICE = ("--set=compute.backend=opencl", "--set=compute.failover=false", "--set=compute.timeout_s=150")


class Search:
    """One configuration on one recording."""

    def __init__(self, folder, config, recording, *options):
        self.folder = folder
        self.config = folder / "site.toml"
        self.config.write_text(config)
        self.recording = recording
        self.options = ["--config", self.config, *set_arguments(["compute.threads=1"]), *options]

    def run(self, *options, **keywords):
        return run("dechirp", "search", *self.options, *options, self.recording, **keywords)

    def shards(self, count, *options, name="shard"):
        """Leaves their logs in `logs`."""
        done = [self.run("--shard", f"{k}/{count}", *options) for k in range(count)]
        self.logs = [one.stderr for one in done]
        paths = [self.folder / f"{name}{k}" for k in range(count)]
        for path, one in zip(paths, done, strict=True):
            path.write_text(one.stdout)
        return paths

    def starts_in_mid_stream(self):
        """Whether the last shard left out much of what came before it."""
        first_s, overlap_s = re.search(r": (\S+) to \S+ s of the samples, after (\S+) s", self.logs[-1]).groups()
        return 0 < float(overlap_s) < 0.7 * float(first_s)


def merge(*arguments, **keywords):
    return run("dechirp", "merge", *arguments, **keywords)


def without_seq(text):
    return re.sub(r'^{"seq":\d+,', "{", text, flags=re.MULTILINE).splitlines()


def assert_cut_in_time(search, count, least=30):
    whole = search.run().stdout
    paths = search.shards(count)
    assert without_seq("".join(path.read_text() for path in paths)) == without_seq(whole)
    assert len(whole.splitlines()) >= least and search.starts_in_mid_stream()
    return whole, paths


@pytest.mark.parametrize(
    ("config", "scene", "count"),
    [
        pytest.param(scenes.DRIFT, scenes.band, 11, id="drift"),
        pytest.param(scenes.PULSES, scenes.band, 7, id="coherent dispersion"),
        pytest.param(scenes.ECHOES, scenes.band, 6, id="replica"),
        pytest.param(scenes.CODES, scenes.satellites, 5, id="periodic replica"),
        pytest.param(scenes.BURSTS, scenes.bursts, 7, id="bursts"),
        pytest.param(CHANNELISED, scenes.bursts_in_voltages, 5, id="channelised bursts"),
        pytest.param(scenes.LINES + "integrate = 16", lambda folder: scenes.drifting_lines(folder, 88), 7, id="lines"),
        pytest.param(scenes.PERIODS + "span_s = 20", lambda folder: scenes.pulsars(folder, 330), 3, id="periodic"),
        pytest.param(scenes.TARGETS, scenes.radar_echoes, 7, id="range_doppler"),
        pytest.param(scenes.PACKETS, scenes.packets, 3, id="lora"),
    ],
)
def test_the_shards_in_order_are_the_whole_search(folder, config, scene, count):
    assert_cut_in_time(Search(folder, config, scene(folder)), count, least=25)


def test_searches_take_turns_in_the_same_order_in_shards_and_in_their_merge(folder):
    search = Search(folder, scenes.PULSES + scenes.DRIFT + scenes.INTEGRATED, scenes.band(folder))
    whole, plain = assert_cut_in_time(search, 3)
    assert {(one["search"], one["epoch"]) for one in map(json.loads, whole.splitlines())} >= {
        (name, epoch) for name in ("pulses", "chirps", "carriers") for epoch in range(4)
    }
    joined = merge(*plain)
    assert joined.stdout == whole and "--for-merge" in joined.stderr
    assert merge(*reversed(search.shards(4, "--for-merge"))).stdout == whole


@pytest.mark.parametrize(
    ("config", "scene"), [(scenes.DRIFT, scenes.band), (scenes.BURSTS, scenes.bursts)], ids=["drift", "bursts"]
)
def test_a_device_gives_the_same_in_shards_and_agrees_with_the_cpu(folder, config, scene):
    search = Search(folder, config, scene(folder), *ON_DEVICE)
    whole = search.run()
    last = search.run("--shard", "4/5")
    assert "on opencl" in whole.stderr
    found = without_seq(last.stdout)
    assert len(found) > 10 and found == without_seq(whole.stdout)[-len(found) :]
    on_cpu = search.run("--set=compute.backend=cpu")
    ours, theirs = ([json.loads(line)["sigma"] for line in done.stdout.splitlines()] for done in (whole, on_cpu))
    assert "on cpu" in on_cpu.stderr and ours == pytest.approx(theirs, rel=1e-3)


def test_a_cap_withholds_the_same_and_the_merge_counts_it(folder):
    search = Search(folder, CAPPED, scenes.band(folder), "--rate=3e4", "--set=search.chirps.rate_hz_per_s=[0, 2e5]")
    whole = search.run()
    assert merge(*search.shards(7)).stdout == whole.stdout
    merged = merge(*search.shards(3, "--for-merge"))
    assert merged.stdout == whole.stdout
    assert re.search(r"withheld \d+ more", merged.stderr)[0] in whole.stderr


def test_signals_are_joined_across_the_cuts(folder):
    search = Search(folder, scenes.DRIFT + scenes.INTEGRATED + scenes.ECHOES, scenes.band(folder))
    whole = search.run("--signals").stdout
    assert max(json.loads(line)["samples"] for line in whole.splitlines()) > 420_000 / 7
    assert merge(*search.shards(7, "--signals")).stdout == whole
    assert merge("--signals", *search.shards(1, "--for-merge")).stdout == whole


def test_a_search_of_one_span_is_cut_by_trial(folder):
    search = Search(folder, scenes.LINES, scenes.drifting_lines(folder))
    whole = search.run().stdout
    assert len(whole.splitlines()) >= 7
    for count in (3, 13):
        assert merge(*search.shards(count)).stdout == whole
        groups = [int(re.search(r"has (\d+) of its groups", log)[1]) for log in search.logs]
        assert max(groups) < sum(groups) > 3
    assert without_seq("".join(map(Path.read_text, search.shards(2, "--shard-by=time")))) == without_seq(whole)


@pytest.mark.parametrize("options", [(), ON_DEVICE], ids=["as chosen", "device"])
def test_a_periodic_search_of_a_whole_recording_is_cut_by_dm(folder, options):
    search = Search(folder, scenes.PERIODS, scenes.pulsars(folder), *options)
    whole = search.run().stdout
    assert {round(json.loads(line)["period_s"], 3) for line in whole.splitlines()} >= {0.124, 0.047}
    assert merge(*search.shards(2 if options else 4)).stdout == whole
    assert all("cut by trial" in log for log in search.logs)


def test_one_search_is_cut_by_trial_and_another_in_time(folder):
    bursts = scenes.BURSTS.replace("dm = { min = 10, max = 300 }", "dm = [0]").replace("0.008", "20").replace("5", "2")
    search = Search(folder, scenes.LINES + "integrate = 16" + bursts, scenes.drifting_lines(folder, 88))
    whole = search.run().stdout
    assert {json.loads(line)["search"] for line in whole.splitlines()} == {"lines", "bursts"}
    assert merge(*search.shards(3, "--shard-by=trial")).stdout == whole


def test_a_stretch_of_a_compressed_file_and_more_shards_than_samples(folder):
    path = folder / "scene.ci8.gz"
    path.write_bytes(gzip.compress(scenes.band(folder).with_suffix(".sigmf-data").read_bytes(), 1))
    search = Search(folder, scenes.DRIFT, path, "--format=ci8", "--rate=3e5", "--start=0.3001")
    assert_cut_in_time(search, 3)
    search.options.append("--duration=1e-5")
    assert merge(*search.shards(5, "--for-merge")).stdout == search.run().stdout


@pytest.mark.parametrize(
    ("scene", "options"),
    [(scenes.vdif_file, ["--rate=1e6", "--packets=thread_ids=[1]"]), (scenes.capture, ["--port=5000"])],
)
def test_a_file_of_packets_is_cut_and_merged_as_it_was_read(folder, scene, options):
    search = Search(folder, scenes.DRIFT.replace("4e7", "4e8"), scene(folder), *options)
    whole, _ = assert_cut_in_time(search, 4)
    assert merge(*search.shards(3, "--for-merge")).stdout == whole


def test_shards_and_their_merge_keep_to_the_chosen_stream(folder):
    search = Search(folder, scenes.TWO_STREAMS, scenes.band(folder), "--duration=0.1")
    other = search.shards(2, "--for-merge", "--stream=north", name="north")
    search.options.append("--stream=south")
    whole = search.run().stdout
    assert {(one["stream"], one["search"]) for one in map(json.loads, whole.splitlines())} == {("south", "chirps")}
    assert merge(*search.shards(2)).stdout == whole
    first, second = search.shards(2, "--for-merge")
    assert "their streams differ" in merge(first, other[1], status=2).stderr
    assert merge(first, second, "--config", search.config.rename(folder / "moved.toml")).stdout == whole


def test_a_merge_stores_what_the_whole_search_does(folder):
    search = Search(folder, scenes.BURSTS, scenes.bursts(folder), "--duration=20")
    formats = ("--detections=cand", "--detections=csv")
    search.run("--store", folder / "whole", *formats)
    merge("--store", folder / "merged", *formats, *search.shards(2, "--for-merge"))
    for pattern in ("*.cand", "*.csv", "events*"):
        (whole,), (merged,) = (folder.glob(f"{name}/{pattern}") for name in ("whole", "merged"))
        assert merged.read_text() == whole.read_text() != ""


def test_a_merge_refuses_all_but_each_shard_of_one_search_once(folder):
    search = Search(folder, scenes.DRIFT, scenes.band(folder), "--duration=0.1")
    first, second, third = search.shards(3, "--for-merge")
    text = second.read_text()

    def refusal(second_text):
        (folder / "other").write_text(second_text)
        done = merge(first, folder / "other", third, status=2)
        assert done.stdout == ""
        return done.stderr

    def other(*options):
        return search.run("--for-merge", "--shard=1/3", *options).stdout

    assert "1 of the 3 shards are missing: 1." in merge(first, third, status=2).stderr
    assert "are both shard 0" in refusal(first.read_text())
    assert "shard 1/3 did not finish" in refusal(text[:-20])
    assert "it is empty" in refusal("")
    assert "checksum" in refusal(text.replace('"epoch":0', '"epoch":1', 1))
    assert "damaged" in refusal(text.replace('"shards":3', '"shards":"3"'))
    assert "goes on after" in refusal(text + text)
    assert "not a part" in refusal(search.run("--shard=1/3").stdout)
    assert "configurations differ" in refusal(other("--set=search.chirps.threshold_db=20"))
    assert "recordings differ" in refusal(other("--start=0.01"))
    assert "one is of 3, and one of 4" in refusal(search.run("--for-merge", "--shard=1/4").stdout)

    whole = search.run().stdout
    moved = search.config.rename(folder / "moved.toml")
    assert "--config" in merge(first, second, third, status=2).stderr
    assert merge(first, second, third, "--config", moved).stdout == whole
    with search.recording.with_suffix(".sigmf-data").open("r+b") as data:
        data.write(b"another beam")
    assert "not what the shards searched" in merge(first, second, third, "--config", moved, status=2).stderr
    moved.write_text(CAPPED)
    assert "not as the shards had it" in merge(first, second, third, "--config", moved, status=2).stderr


def test_plain_detections_are_refused_twice_or_cut_short(folder):
    first, second = Search(folder, scenes.DRIFT, scenes.band(folder), "--duration=0.1").shards(2)
    assert "the same shard" in merge(first, second, first, status=2).stderr
    assert "--for-merge" in merge("--signals", first, second, status=2).stderr
    second.write_text(second.read_text()[:-9])
    assert "whole lines" in merge(first, second, status=2).stderr
    assert "nothing to merge" in merge(status=2).stderr
    second.write_text("")
    assert "are empty" not in merge(first, second).stderr
    first.write_text("")
    assert "all 2 file(s) are empty" in merge(first, second).stderr


@pytest.mark.parametrize(
    ("options", "message"),
    [
        *((f"--shard={share}", "must be K/N") for share in ("3/3", "1", "-1/2", "0/0", "1/2/3", "0/100001", "0.5/2")),
        ("--for-merge", "Add --shard"),
        ("--shard=0/2 --shard-by=trials", 'Did you mean "trial"'),
        ("--shard=0/2 --shard-by=trial --duration=0.1", "none of these searches"),
        ("--shard=0/2 --dump=dumps", "cannot dump"),
        ("--shard=0/2 --store=out --spectra", "no arrays"),
        ("--shard=0/2 --store=out --for-merge", "Give --store to dechirp merge"),
    ],
)
def test_wrong_options_are_refused(folder, options, message):
    search = Search(folder, scenes.DRIFT, scenes.sigmf_of(folder, scenes.scenes.noise(1000, 1), 1e3))
    assert message in search.run(*options.split(), status=2, cwd=folder).stderr


def test_a_pipe_is_refused(folder):
    assert "a pipe cannot" in Search(folder, scenes.DRIFT, "-").run("--shard=0/2", status=2, input="").stderr
