#include "kernels/opencl/channeliser.hpp"

#include <fmt/format.h>

#include <limits>

#include "kernels/host/spectra_ring.hpp"
#include "kernels/operations/line_bank.hpp"

namespace dechirp::opencl {
namespace {

/// A work-item detects about this many outputs, or one spectrum if that has more.
constexpr std::uint32_t kOutputsPerItem = 24;

std::uint32_t place_in_ring(std::int64_t position, std::size_t length) {
  return wrapped(position, static_cast<std::int64_t>(length));
}

}  // namespace

DeviceChanneliser::DeviceChanneliser(Device& device, const BackendPlan& plan, std::size_t bank, const Ring& input)
    : device_(device),
      plan_(*plan.banks[bank].channeliser),
      bank_(bank),
      input_(input),
      inputs_(plan.input.channels),
      ring_spectra_(plan_.ring_spectra(plan.input, plan.banks[bank].chain->spectra)),
      row_count_(plan_.job_blocks(plan.input)),
      batch_(
          even_piece(row_count_, device.batch_bytes() / (sizeof(Iq) * inputs_ * plan_.coarse_used() * plan_.length))),
      prototype_(device.upload(plan_.prototype())),
      folded_(device.allocate<Iq>(batch_ * inputs_ * plan_.coarse_used() * plan_.length)),
      rows_(device.filled(row_count_ * inputs_ * plan_.channels, Iq{})) {
  for (const BranchFilter& branch : plan_.branches) {
    filters_.push_back(device.upload(branch.values));
    spectra_.push_back(
        {device.filled(std::size_t{ring_spectra_} * plan_.channels, 0.0F), ring_spectra_, plan_.channels});
  }
  if (plan_.length > 1) {
    fft_.emplace(device.queue()(), folded_(), plan_.length, batch_ * inputs_ * plan_.coarse_used());
    device.count_memory(fft_->memory_bytes());
  }
  const cl::Program program = device.build({"channelise"},
                                           {{"GROUP_SIZE", kGroupSize},
                                            {"LENGTH", plan_.length},
                                            {"TAPS", plan_.taps},
                                            {"AVERAGE", plan_.average},
                                            {"INPUTS", inputs_},
                                            {"COARSE_CHANNELS", plan_.coarse_channels},
                                            {"COARSE_DESCEND", plan_.coarse_descend},
                                            {"FIRST_COARSE", plan_.first_coarse()},
                                            {"COARSE_USED", plan_.coarse_used()},
                                            {"FIRST_CHANNEL", plan_.first_channel},
                                            {"CHANNELS", plan_.channels},
                                            {"ROWS", row_count_},
                                            {"SPECTRA", ring_spectra_},
                                            {"TAP_GROUP", kBranchTapGroup}},
                                           fmt::format("#define LARGEST_SUM {:.9e}f\n", kLargestPower));
  fold_ = device.kernel(program, "fold");
  arrange_ = device.kernel(program, "arrange");
  detect_ = device.kernel(program, "detect");
}

std::vector<const DeviceSpectra*> DeviceChanneliser::spectra() const {
  std::vector<const DeviceSpectra*> rings;
  rings.reserve(spectra_.size());
  for (const DeviceSpectra& ring : spectra_) rings.push_back(&ring);
  return rings;
}

void DeviceChanneliser::warm_up() {
  const ChannelWork work{.count = 1, .blocks = 1};
  make_blocks(work);
  detect(work);
  // The self-test may read spectra that it has not given, which must then be as they are on the host.
  for (const DeviceSpectra& ring : spectra_)
    device_.queue().enqueueFillBuffer(ring.values, 0.0F, 0, sizeof(float) * ring.channels);
}

void DeviceChanneliser::enqueue(const Job& job) {
  const ChannelWork work = cursor_.advance(plan_, job, bank_);
  if (work.count == 0) return;
  if (work.missing) return mark_missing(work);
  make_blocks(work);
  detect(work);
}

void DeviceChanneliser::make_blocks(const ChannelWork& work) {
  for (std::size_t done = 0; done < work.blocks; done += batch_) {
    const std::int64_t first = work.first_block + static_cast<std::int64_t>(done);
    const std::uint32_t blocks = std::min(batch_, work.blocks - done);
    const std::size_t transforms = std::size_t{blocks} * plan_.coarse_used();
    fold_({divide_up(transforms * plan_.length, kGroupSize), inputs_}, input_.samples, input_.mask, prototype_,
          static_cast<std::uint32_t>(plan_.window_start(first)), blocks, folded_);
    if (fft_) fft_->enqueue(transforms * inputs_);
    arrange_({divide_up(std::size_t{blocks} * plan_.channels, kGroupSize), inputs_}, folded_, blocks,
             place_in_ring(first, row_count_), rows_);
  }
}

void DeviceChanneliser::detect(const ChannelWork& work) {
  const std::int64_t first = spectrum_of(work.first, plan_.average);
  const std::uint32_t added = work.first - first * plan_.average;
  const std::uint32_t share = std::max(kOutputsPerItem / plan_.average, 1U);
  const std::size_t items = divide_up(added + work.count, std::size_t{share} * plan_.average) * plan_.channels;
  for (std::size_t branch = 0; branch < spectra_.size(); ++branch) {
    const BranchFilter& filter = plan_.branches[branch];
    detect_({divide_up(items, kGroupSize)}, rows_, place_in_ring(work.first - filter.behind(), row_count_),
            filters_[branch], filter.taps, work.count, added, share, place_in_ring(first, ring_spectra_),
            spectra_[branch].values);
  }
}

void DeviceChanneliser::mark_missing(const ChannelWork& work) {
  const std::size_t bytes = sizeof(float) * plan_.channels;
  const std::int64_t end = spectrum_of(work.first + work.count - 1, plan_.average) + 1;
  for (std::int64_t spectrum = spectrum_of(work.first, plan_.average); spectrum < end;) {
    const std::size_t place = place_in_ring(spectrum, ring_spectra_);
    const std::size_t count = std::min<std::size_t>(end - spectrum, ring_spectra_ - place);
    for (const DeviceSpectra& ring : spectra_)
      device_.queue().enqueueFillBuffer(ring.values, std::numeric_limits<float>::quiet_NaN(), place * bytes,
                                        count * bytes);
    spectrum += static_cast<std::int64_t>(count);
  }
}

}  // namespace dechirp::opencl
