#include "kernels/host/fold_loops.hpp"

#include <algorithm>

#include "kernels/host/fft.hpp"
#include "kernels/operations/chirp_fold.hpp"

namespace dechirp {
namespace {

class PlainWindowTransform final : public WindowTransform {
 public:
  explicit PlainWindowTransform(const ChirpRate& rate)
      : length_(rate.length), factor_(rate.factor()), fft_(rate.length, Direction::forward) {}

  [[nodiscard]] std::size_t scratch_points() const override { return 0; }

  void powers(const Iq* padded, Iq* /*scratch*/, float* rising, float* falling) const override {
    using Wide = std::complex<double>;
    AlignedVector<Wide> product(length_);
    AlignedVector<Wide> bins(length_);
    for (float* row : {rising, falling}) {
      for (std::size_t n = 0; n < factor_.size(); ++n)
        product[n] = Wide(padded[n]) * Wide(row == rising ? factor_[n] : std::conj(factor_[n]));
      fft_(product.data(), bins.data());
      std::ranges::transform(bins, row, [](Wide bin) { return static_cast<float>(std::norm(bin)); });
    }
  }

 private:
  std::size_t length_;
  std::vector<Iq> factor_;
  Fft<double> fft_;
};

void plain_cells(const ChirpFold& chain, std::span<const float> powers, std::uint8_t* cells) {
  constexpr std::size_t kGroup = ChirpFold::kGroupBins;
  for (std::size_t first = 0; first < powers.size(); first += kGroup) {
    float level = 0;
    for (const std::size_t near : {first + powers.size() - kGroup, first, first + kGroup})
      level = std::max(level, geometric_mean(powers.subspan(near % powers.size(), kGroup)));
    for (std::size_t bin = first; bin < first + kGroup; ++bin) {
      cells[bin] = level < ChirpFold::kSilence
                       ? chain.silent_cell
                       : static_cast<std::uint8_t>(
                             std::min<float>(powers[bin] * (chain.cell_gain() / level), ChirpFold::kLargestCell));
    }
  }
}

std::uint32_t plain_next_group(std::span<const FoldPiece> pieces, std::uint32_t bin, std::uint32_t length,
                               std::uint16_t least, std::uint16_t* sums) {
  for (; bin < length; bin += ChirpFold::kGroupBins) {
    for (std::uint32_t i = 0; i < ChirpFold::kGroupBins; ++i) {
      sums[i] = 0;
      for (const FoldPiece& piece : pieces) {
        for (const std::uint8_t* row : piece.rows) sums[i] += row[(bin + i + piece.offset) % length];
      }
    }
    if (*std::max_element(sums, sums + ChirpFold::kGroupBins) >= least) break;
  }
  return bin;
}

}  // namespace

FoldLoops plain_fold_loops() {
  return {[](const ChirpRate& rate) { return std::make_unique<PlainWindowTransform>(rate); }, plain_cells,
          plain_next_group};
}

}  // namespace dechirp
