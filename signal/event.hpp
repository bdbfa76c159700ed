#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>

namespace dechirp {

/// Something that befell the stream or the service, and where in the stream it did.
struct Event {
  /// In the order of kEventNames.
  enum class Kind {
    /// Samples that never arrived, and samples that were shed.
    gap,
    drop,
    /// A stream began, restarted or was retuned.
    epoch,
    /// The CPU took over from a device, and the device took over again.
    failover,
    recovery,
    reload,
    reload_failed,
    /// The input fell silent, and spoke again.
    silence,
    resumed,
    dump,
    dump_failed
  };

  Kind kind = Kind::gap;
  std::int64_t epoch = 0;
  /// The first sample that it concerns.
  std::int64_t index = 0;
  /// How many, of a gap, a drop or a dump.
  std::optional<std::int64_t> samples{};
  /// Of a new epoch.
  std::optional<double> center_frequency_hz{};
  /// The cause, for people; of a dump, its path.
  std::string detail{};
  std::string stream = "input";
};

inline constexpr std::array kEventNames{"gap",           "drop",    "epoch",   "failover", "recovery",   "reload",
                                        "reload_failed", "silence", "resumed", "dump",     "dump_failed"};

inline const char* name(Event::Kind kind) { return kEventNames.at(static_cast<std::size_t>(kind)); }

}  // namespace dechirp
