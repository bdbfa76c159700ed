#include "kernels/reference/screen.hpp"

#include <algorithm>

#include "kernels/host/arithmetic.hpp"
#include "kernels/host/fft.hpp"

namespace dechirp {

Confirmations screen_plainly(const BankPlan& bank, std::size_t terms, const CoarseProduct& product) {
  const Screen& screen = bank.screen.value();
  const std::size_t length = screen.length;
  const std::size_t values = screen.segments() * length;
  const Fft<double> transform(length, Direction::forward);
  AlignedVector<std::complex<double>> frame(std::size_t{screen.segments()} * screen.segment_points);
  AlignedVector<std::complex<double>> padded(length);
  AlignedVector<std::complex<double>> spectra(terms * values);
  const SegmentValue value = [&](std::uint32_t term, std::uint32_t segment, std::uint32_t bin) {
    return spectra[term * values + segment * length + bin];
  };

  std::vector<LineScore> scores;
  for (std::uint32_t group = 0; group < screen.groups(); ++group) {
    std::vector<float> powers(values);
    for (std::size_t term = 0; term < terms; ++term) {
      product(group, term, frame.data());
      for (std::size_t segment = 0; segment < screen.segments(); ++segment) {
        std::copy_n(&frame[segment * screen.segment_points], screen.segment_points, padded.begin());
        transform(padded.data(), &spectra[term * values + segment * length]);
      }
      for (std::size_t i = 0; i < values; ++i)
        powers[i] += screen.weights[i / length] * power_of(spectra[term * values + i]);
    }
    const LineScorer scorer(screen, terms, powers.data(), length, value);
    for (std::uint32_t line = 0; line < screen.group_lines && scores.size() < screen.lines(); ++line) {
      scores.push_back(scorer.score(line));
    }
  }
  Confirmations chosen;
  choose_rows(bank, scores, chosen);
  return chosen;
}

}  // namespace dechirp
