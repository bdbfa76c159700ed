#pragma once

#include <deque>
#include <map>
#include <optional>
#include <span>
#include <tuple>
#include <vector>

#include "kernels/host/fft.hpp"
#include "kernels/operations/chirp_fold.hpp"
#include "searches/lora/modulation.hpp"

namespace dechirp::lora {

/// One chirp's time in one channel, dechirped and sampled once a chip, as a LoRa receiver has it. Aliasing makes one
/// tone of a symbol that wraps around. Frequencies count half bins, and wrap around too.
struct Symbol {
  static constexpr std::uint32_t kParts = 8;

  /// [input][chip]
  std::vector<Iq> chips;
  /// The noise power in a bin: of each input, and their mean, which is 0 if all are silent.
  std::vector<float> noises;
  float noise = 0;
  /// At each frequency, the sum over the inputs in units of their noise. A silent input gives 1.
  std::vector<float> powers;

  [[nodiscard]] float at(int frequency) const { return powers[frequency & (powers.size() - 1)]; }
  /// What a tone adds to the noise there, in the input's own units.
  [[nodiscard]] double excess(int frequency) const {
    return (at(frequency) - static_cast<double>(noises.size())) * noise;
  }
  /// The power there, over the noise or else over the skirts of other tones on its louder side.
  [[nodiscard]] double contrast(int frequency) const;
  /// The strongest frequency within `reach` of 0.
  [[nodiscard]] int strongest(int reach) const;
  /// The sums of one input's chips at a frequency, in each part of the time.
  [[nodiscard]] std::array<std::complex<double>, kParts> parts(std::size_t input, int frequency) const;
  /// As `powers`, of each of those parts by itself.
  [[nodiscard]] std::array<double, kParts> part_powers(int frequency) const;
};

/// How far the top of a peak is from the middle of three powers, in their spacing.
double peak_offset(double before, double middle, double after);

/// Keeps the chain's latest spectra, and tunes to any channel in them. Time 0 is the start of frame 0, and outside what
/// is kept there is silence.
class Receiver {
 public:
  /// The chain must outlive it.
  Receiver(const ChirpFold& chain, double sample_rate_hz);

  /// Forgets all. The next frame is to have that number.
  void restart(std::int64_t frame);
  /// The most frames that it has anything of.
  static std::size_t remembered_frames(const ChirpFold& chain);
  /// One frame of FoldResults. Both are empty for a frame that is missing, and `floors` if any of it is.
  void add_frame(std::span<const Iq> spectra, std::span<const float> floors);

  [[nodiscard]] std::uint32_t inputs() const { return chain_.inputs; }
  [[nodiscard]] double sample_rate_hz() const { return sample_rate_hz_; }
  /// What lies between these can be demodulated.
  [[nodiscard]] double first_s() const;
  [[nodiscard]] double end_s() const;

  /// `direction` is that of the chirp to take out, which for the delimiter is not the train's.
  void demodulate(const Train& train, double chirp, int direction, Symbol& symbol);
  /// The power in a train's channel when that is quiet, shortly before `from_s` and since `to_s`.
  [[nodiscard]] std::optional<double> quiet_power(const Train& train, std::uint32_t input, double from_s,
                                                  double to_s) const;

 private:
  /// A channel's samples, at a power of two times the rate of the blocks.
  struct Channel {
    Fft<float> inverse;
    std::vector<float> window;
  };
  struct Chirp {
    Fft<float> forward;
    std::vector<Iq> rising;
  };

  [[nodiscard]] double frame_s() const { return chain_.cleaning.hop() / sample_rate_hz_; }
  [[nodiscard]] const Iq* block(std::int64_t number, std::uint32_t input) const;
  const Channel& channel(std::uint32_t points);
  const Chirp& chirp_of(std::uint32_t chips);
  /// What takes a chirp and a frequency out of its chips. One train needs the same many times over.
  const std::vector<Iq>& dechirping(std::uint32_t chips, int direction, double turns_a_chip);
  /// Leaves the overlap-added blocks [first, last] in `samples_`, with the bin nearest the train's centre at 0 Hz.
  void synthesise(const Train& train, std::uint32_t input, std::uint32_t points, std::int64_t first, std::int64_t last);
  void add_powers(std::span<const Iq> chips, Symbol& symbol);

  const ChirpFold& chain_;
  double sample_rate_hz_;
  double bin_hz_;
  /// The first since the restart, and the next.
  std::int64_t first_frame_ = 0;
  std::int64_t frames_ = 0;
  /// [frame modulo kept_frames][input][block][bin]
  std::vector<Iq> spectra_;
  /// Of the latest frames, and of more than the spectra.
  std::deque<std::vector<float>> floors_;
  std::map<std::uint32_t, Channel> channels_;
  std::map<std::uint32_t, Chirp> chirps_;
  std::tuple<std::uint32_t, int, double> factor_is_for_{};
  std::vector<Iq> factor_;
  AlignedVector<Iq> in_;
  AlignedVector<Iq> out_;
  std::vector<Iq> samples_;
  std::vector<float> powers_;
};

}  // namespace dechirp::lora
