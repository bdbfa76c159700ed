#include "searches/replica/ambiguity.hpp"

#include "kernels/host/arithmetic.hpp"

namespace dechirp::replica {

Ambiguity::Ambiguity(const SearchPlan& plan)
    : plan_(plan),
      forward_(plan.bank.length, Direction::forward),
      inverse_(plan.bank.length, Direction::inverse),
      spectrum_(plan.bank.length),
      samples_(plan.bank.length) {}

std::vector<float> Ambiguity::powers(std::size_t signal, std::size_t filter, double doppler_hz) {
  const std::vector<std::vector<Iq>>& responses = std::get<MatchedFilters>(plan_.bank.trials).responses;
  const std::vector<std::uint8_t>& usable = plan_.bank.conditioning.value().usable;
  const std::uint32_t length = plan_.bank.length;
  const std::uint32_t shift = plan_.middle_trial_bins();
  for (std::uint32_t b = 0; b < length; ++b) {
    const std::uint32_t k = transform_bin(b, length);
    const bool passed = usable[(b + shift) % length] != 0;
    spectrum_[k] = passed ? std::conj(responses[signal][k]) / static_cast<float>(length) : Iq{};
  }
  inverse_(spectrum_.data(), samples_.data());
  const std::complex<double> step = std::conj(unwind(to_turns(doppler_hz / plan_.passband.sample_rate_hz)));
  std::complex<double> turn = 1.0 / length;
  for (Iq& sample : samples_) {
    sample = times(sample, Iq(turn));
    turn = times(turn, step);
  }
  forward_(samples_.data(), spectrum_.data());
  for (std::uint32_t k = 0; k < length; ++k) spectrum_[k] = times(spectrum_[k], responses[filter][k]);
  inverse_(spectrum_.data(), samples_.data());
  std::vector<float> powers(length);
  for (std::uint32_t n = 0; n < length; ++n) powers[n] = power_of(samples_[n]);
  return powers;
}

}  // namespace dechirp::replica
