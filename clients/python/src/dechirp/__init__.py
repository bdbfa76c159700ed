"""Searches in this process, or through dechirpd. Its interface is the names below, and `dechirp.plot`."""

from ._messages import (
    Array,
    Detection,
    Event,
    Message,
    Profile,
    Signal,
    Status,
    parse_detection,
    parse_profile,
    parse_signal,
)
from ._pipeline import Pipeline, Report, search
from ._scan import scan
from ._sender import Sender
from ._subscriber import Subscriber, arrays, detections, events, profiles, signals, spectra, statuses, subscribe
from .searches.dispersion import Pulse
from .searches.drift import Chirp
from .searches.lora import Packet
from .searches.periodic import Periodic
from .searches.range_doppler import Target
from .searches.replica import Match

__version__ = "0.1.0"

__all__ = [
    "Array",
    "Chirp",
    "Detection",
    "Event",
    "Match",
    "Message",
    "Packet",
    "Periodic",
    "Pipeline",
    "Profile",
    "Pulse",
    "Report",
    "Sender",
    "Signal",
    "Status",
    "Subscriber",
    "Target",
    "arrays",
    "detections",
    "events",
    "parse_detection",
    "parse_signal",
    "parse_profile",
    "profiles",
    "scan",
    "search",
    "signals",
    "spectra",
    "statuses",
    "subscribe",
]
