#pragma once

#include <cstdint>
#include <optional>

namespace dechirp {

/// Gives a radio's transfers their index and UTC, and so sizes its gaps: to the sample by its timestamps if it has
/// them, and otherwise by the host's clock. UTC follows the host's clock, unless the radio keeps it.
class RadioTimeline {
 public:
  struct Arrival {
    std::int64_t samples = 0;
    /// Of the first sample. A clock that reads later than 2010 is taken to keep UTC.
    std::optional<std::int64_t> hardware_ns{};
    /// When it was received: on a steady clock, and in UTC.
    double host_s = 0;
    std::int64_t host_utc_ns = 0;
    /// Whether it had to be waited for, so that its last sample had only just been taken.
    bool fresh = false;
  };
  struct Place {
    std::int64_t index = 0;
    std::optional<std::int64_t> time_ns{};
    /// How many samples are missing before it, and whether that is an estimate.
    std::int64_t lost = 0;
    bool estimated = false;
    /// How far UTC was moved here, towards the host's clock.
    double clock_step_s = 0;
  };

  explicit RadioTimeline(double sample_rate_hz) : rate_hz_(sample_rate_hz) {}

  void note_overflow() { interrupted_ = true; }
  /// The radio's clock may have started afresh.
  void note_reopening();
  Place place(const Arrival& arrival);
  /// Whether its timestamps have so far only outrun its samples, as do those of an RTL-SDR driver that counts bytes.
  [[nodiscard]] bool ignores_stamps() const { return stamps_ == Stamps::wrong; }

 private:
  enum class Stamps : std::uint8_t { untried, right, wrong };
  struct Mark {
    std::int64_t index = 0;
    std::int64_t ns = 0;
  };
  /// Of the transfers since UTC was last compared with the host's clock.
  struct Lateness {
    std::int64_t samples = 0;
    std::optional<std::int64_t> least_ns{};
    bool any_fresh = false;
  };

  [[nodiscard]] std::optional<std::int64_t> lost_by_hardware(const Arrival& arrival) const;
  /// Returns the step that UTC needs now.
  std::int64_t compare_with_host(const Arrival& arrival, const Mark& utc);

  double rate_hz_;
  std::int64_t next_index_ = 0;
  bool interrupted_ = false;
  Stamps stamps_ = Stamps::untried;
  /// The last timestamp, and the last statement of UTC.
  std::optional<Mark> hardware_;
  std::optional<Mark> utc_;
  Lateness lateness_;
  /// The radio was taking the sample `fresh_index_` at `fresh_s_`.
  std::int64_t fresh_index_ = 0;
  std::optional<double> fresh_s_;
};

}  // namespace dechirp
