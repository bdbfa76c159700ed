#pragma once

#include <optional>
#include <vector>

#include "searches/lora/preamble.hpp"

namespace dechirp::lora {

/// Finds where a series of chirps ends, when any one of them may be misjudged: at the last for which the present ones
/// have made up for the absent ones (CUSUM).
struct Series {
  std::int64_t last = 0;
  int deficit = 0;

  void add(std::int64_t chirp, bool present) {
    deficit = present ? std::max(deficit - 1, 0) : deficit + 1;
    if (deficit == 0) last = chirp;
  }
};

/// Follows one packet as its samples come: through the preamble, to the delimiter, and on to the payload's end.
class Packet {
 public:
  /// The receiver must outlive it.
  Packet(Receiver& receiver, const Preamble& preamble);

  /// Takes the chirps that have come. `finish` takes what there is.
  void advance() { advance_to(receiver_->end_s()); }
  void finish();

  [[nodiscard]] bool has_ended() const { return stage_ == Stage::ended; }
  [[nodiscard]] bool has_delimiter() const { return payload_start_.has_value(); }
  [[nodiscard]] const Train& train() const { return train_; }
  [[nodiscard]] double preamble_sum() const { return sum_; }
  [[nodiscard]] std::int64_t preamble_chirps() const { return preamble_.last + 1 - first_; }
  /// The ends are as far as it has been followed.
  [[nodiscard]] double start_s() const { return train_.time_s(static_cast<double>(first_)); }
  [[nodiscard]] double preamble_end_s() const { return train_.time_s(static_cast<double>(preamble_.last + 1)); }
  [[nodiscard]] double end_s() const;

  /// Its power over that of the noise in its channel, as the mean of the inputs.
  [[nodiscard]] double channel_snr() const;
  /// The same over the noise in one hertz, by which packets of any bandwidth compare.
  [[nodiscard]] double power() const { return channel_snr() * train_.setting.bandwidth_hz; }

 private:
  enum class Stage : std::uint8_t { preamble, delimiter, payload, ended };

  struct Delimiter {
    std::int64_t chirp;
    double slide;
  };

  void advance_to(double end_s);
  bool has_preamble_chirp(Train& train, std::int64_t chirp);
  double measure_power();
  std::optional<Delimiter> find_delimiter();
  void start_payload();
  [[nodiscard]] bool is_repeat(int frequency) const;
  [[nodiscard]] bool is_own_tone(int frequency) const;
  [[nodiscard]] std::optional<int> own_tone() const;
  void follow_payload();

  Receiver* receiver_;
  Train train_;
  double sum_;
  /// Symbol::excess of its latest chirps, and Symbol::noise in its preamble.
  double excess_;
  double noise_;
  /// For each input, the power of the signal and of all else in the channel.
  std::vector<double> powers_;
  std::vector<double> noises_;
  /// What the largest of a symbol's powers typically is on noise, and what it seldom is.
  double usual_noise_peak_;
  double rare_noise_peak_;

  Stage stage_ = Stage::preamble;
  /// Chirps count from the train's chirp 0, and symbols from the payload's start.
  std::int64_t first_ = 0;
  std::int64_t next_ = 0;
  Series preamble_;
  std::optional<double> payload_start_;
  Series payload_{.last = -1};
  /// The latest symbols that were equal: their frequency and number, and the series before them.
  int repeated_frequency_ = 0;
  int repeats_ = 0;
  Series before_repeats_;
  int drowned_symbols_ = 0;
  Symbol symbol_;
};

}  // namespace dechirp::lora
