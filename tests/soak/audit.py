"""What was sent to one stream and what the service said of it, and whether the two agree."""

import bisect
from collections import Counter, defaultdict
from typing import Any

from scene import REACH, planted
from tuning import Tuning

Fields = dict[str, Any]
COUNTS = ("samples_received", "samples_processed", "samples_dropped", "samples_lost", "messages_rejected")


class Audit:
    def __init__(self, name: str, lead: int, tuning: Tuning) -> None:
        self.name = name
        self.lead = lead
        self.tuning = tuning
        # What the senders were told: the first index of each epoch, and the first index and length of each gap.
        self.starts: list[int] = []
        self.gaps: list[tuple[int, int]] = []
        self.status: Fields = {}
        self.events: list[Fields] = []
        self.reached: dict[int, int] = {}
        # By epoch, until it has been judged.
        self.detections: defaultdict[int, list[Fields]] = defaultdict(list)
        self.epochs_judged = 0
        self.signals: Counter[str] = Counter()

    def note_status(self, status: Fields) -> None:
        self.status = status
        self.reached[status["epoch"]] = status["index"]

    def note_departure(self, counts: Fields) -> None:
        """A stream that has gone has no status, so `counts` are what the totals have kept of it."""
        more = counts["samples_received"] - self.status["samples_received"]
        self.note_status(self.status | counts | {"index": self.status["index"] + more, "samples_pending": 0})

    def of(self, *kinds: str) -> list[Fields]:
        return [event for event in self.events if event["kind"] in kinds]

    def judge_accounting(self) -> list[str]:
        status = self.status
        sums = {
            "the epochs' first indices": ([event["index"] for event in self.of("epoch")], self.starts),
            "the gaps": ([(event["index"], event["samples"]) for event in self.of("gap")], self.gaps),
            "samples in gap events": (sum(event["samples"] for event in self.of("gap")), status["samples_lost"]),
            "samples in drop events": (sum(event["samples"] for event in self.of("drop")), status["samples_dropped"]),
            "samples received or lost": (
                status["samples_received"] + status["samples_lost"],
                sum(self.reached.values()) - sum(self.starts),
            ),
            "rejected messages": (status["messages_rejected"], 0),
        }
        return [f"{self.name}: {name}: {got}, not {wanted}" for name, (got, wanted) in sums.items() if got != wanted]

    def judge_signals(self, has_ended: bool) -> list[str]:
        """Of the epochs that are over and not yet judged. One is over once a later one has given a detection."""
        end = max(self.detections, default=0)
        if has_ended:
            end = max(end, *self.reached) + 1
        faults = []
        for epoch in range(self.epochs_judged, end):
            faults += [f"{self.name}, epoch {epoch}: {fault}" for fault in self._judge_epoch(epoch)]
            self.epochs_judged += 1
        return faults

    def _searched(self, epoch: int) -> list[tuple[int, int]]:
        """The stretches [first, end) of an epoch that lie between its counted losses."""
        start = next(event["index"] for event in self.of("epoch") if event["epoch"] == epoch)
        losses = sorted((loss["index"], loss["samples"]) for loss in self.of("gap", "drop") if loss["epoch"] == epoch)
        stretches = []
        for index, samples in [*losses, (self.reached.get(epoch, start), 0)]:
            if index > start:
                stretches.append((start, index))
            start = max(start, index + samples)
        return stretches

    def _judge_epoch(self, epoch: int) -> list[str]:
        """Only a signal that a counted loss cuts may be missed or mismeasured, and none may be doubled or made up."""
        is_whole = {
            signal: first <= signal.index - REACH and signal.index + REACH <= end
            for first, end in self._searched(epoch)
            for signal in planted(first - REACH, end + REACH, self.lead)
        }
        detections = sorted(self.detections.pop(epoch, []), key=lambda detection: detection["index"])
        indices = [detection["index"] for detection in detections]
        explained = set()
        faults = []
        for signal, whole in is_whole.items():
            near = range(bisect.bisect(indices, signal.index - REACH), bisect.bisect(indices, signal.index + REACH))
            own = [number for number in near if detections[number]["search"] == signal.search]
            explained.update(own)
            if len(own) > 1:
                outcome = "doubled"
            elif not whole:
                outcome = "cut"
            elif not own:
                outcome = "missed"
            else:
                outcome = "found once" if self.tuning.describes(detections[own[0]], signal) else "mismeasured"
            self.signals[outcome] += 1
            if outcome not in ("cut", "found once"):
                faults.append(f"{outcome}: {signal} {[detections[number] for number in own]}")
        for number, detection in enumerate(detections):
            if number not in explained:
                self.signals["made up"] += 1
                faults.append(f"made up: {detection}")
        return faults
