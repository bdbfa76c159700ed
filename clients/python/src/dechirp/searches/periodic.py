"""The periodic search: a pulsar, or anything else whose power repeats."""

import dataclasses
from typing import Any

from .._messages import Detection


@dataclasses.dataclass(frozen=True, kw_only=True, eq=False)
class Periodic(Detection, kind="periodic"):
    """One source in one span, at its fundamental. Its period is topocentric, and its time is the span's middle."""

    period_s: float
    dm: float
    width_s: float
    duration_s: float | None = None
    period_error_s: float | None = None
    pulse_time_s: float | None = None
    """The centre of the pulse nearest to `time_s`, at `reference_frequency_hz`."""
    reference_frequency_hz: float | None = None
    dm_error: float | None = None

    def _keys_to_fold(self) -> dict[str, Any]:
        return {"kind": self.kind, "period_s": self.period_s, "dm": self.dm}
