#include "kernels/opencl/frame_maker.hpp"

#include "kernels/host/arithmetic.hpp"
#include "kernels/opencl/check.hpp"
#include "kernels/opencl/shape.hpp"

namespace dechirp::opencl {
namespace {

/// These mirror cl/measure.cl.
enum Round : std::uint32_t { kFindMean, kFindLimit, kFindValid, kRounds };
constexpr std::size_t kRecordFloats = kMaxSegments + 4;
constexpr std::uint32_t kUnusable = ~0U;

/// The halves of cl/short_frames.cl.
constexpr std::uint32_t kMeasures = 1;
constexpr std::uint32_t kFlattens = 2;

constexpr std::size_t kPartPoints = 8192;
/// A work-group gathers the parts' sums with a work-item for each.
constexpr std::size_t kMaxParts = kGroupSize;
constexpr std::size_t kBinsPerItem = 16;

/// For each of the transform's bins, the segment whose centre precedes it, and in the low 24 bits how far it lies
/// towards the next centre.
std::vector<std::uint32_t> places_of(const Conditioning& plan, std::uint32_t length) {
  const auto centre = [&](std::uint32_t s) { return (plan.edges[s] + plan.edges[s + 1]) / 2; };
  std::vector<std::uint32_t> places(length, kUnusable);
  std::uint32_t s = 0;
  for (std::uint32_t b = plan.edges.front(); b < plan.edges.back(); ++b) {
    while (s + 1 < plan.segments() && b >= centre(s + 1)) ++s;
    const bool between = b >= centre(s) && s + 1 < plan.segments();
    const std::uint32_t fraction = between ? (std::uint64_t{b - centre(s)} << 24) / (centre(s + 1) - centre(s)) : 0;
    if (plan.usable[b] != 0) places[transform_bin(b, length)] = s << 24 | fraction;
  }
  return places;
}

}  // namespace

FrameMaker::FrameMaker(Device& device, const BankPlan& bank, std::uint32_t channels, const Parts& parts,
                       SummaryLayout& layout)
    : bank_(bank),
      parts_(parts),
      next_frames_(parts.source.streams),
      origin_list_(device, parts.source.streams > 1 ? bank.max_frames : 0),
      cut_(device.kernel("cut")),
      blank_by_kurtosis_(device.kernel("blank_by_kurtosis")),
      measure_levels_(device.kernel("measure_levels")),
      flatten_(device.kernel("flatten")),
      arrange_(device.kernel("arrange")) {
  const std::size_t items = std::size_t{bank.max_frames} * channels;
  job_.length = bank.length;
  job_.hop = bank.hop;
  job_.channels = channels;
  job_.parts = std::min(divide_up(bank.length, kPartPoints), kMaxParts);
  job_.rows_are_spectra = bank.rows_are_spectra();
  job_.windowed = parts.window != nullptr;
  job_.circular = bank.circular;
  job_.even_first = parts.even_first;
  job_.history_frames = bank.max_frames + kNoiseFrames - 1;
  job_.reports_at = layout.reserve<FrameReport>(items);
  history_ = device.filled(next_frames_.size() * job_.history_frames * channels * kRecordFloats, 0.0F);
  if (parts.transform != nullptr) spectra_ = device.allocate<Iq>(items * bank.length);
  if (bank.conditioning) prepare_conditioning(device, *bank.conditioning, layout.words());
  if (condition_) return;
  if (bank.excision) exciser_.emplace(device, bank, items);
  partial_sums_ = device.allocate<cl_float8>(items * kRounds * job_.parts);
  if (parts.transform != nullptr) staged_ = device.allocate<Iq>(items * bank.length);
}

void FrameMaker::prepare_conditioning(Device& device, const Conditioning& plan, std::size_t summary_words) {
  job_.remove_dc = plan.remove_dc;
  job_.has_shares = !plan.segment_share.empty();
  job_.first_bin = plan.edges.front();
  job_.end_bin = plan.edges.back();
  job_.segments = plan.segments();
  job_.flatten_reach = plan.flatten_reach;
  job_.impulse_limit = plan.impulse_limit;
  job_.segment_sigma = plan.segment_sigma;
  job_.frame_novelty = plan.frame_novelty;
  job_.total_share = plan.total_share();
  job_.unfaded_share = bank_.excision ? bank_.excision->unfaded_share(bank_.length) : 1;
  if (const std::optional<Excision>& excision = bank_.excision) {
    job_.excises = true;
    job_.impulse_reach = excision->impulse_reach;
    job_.follows_falls = excision->follows_falls;
    job_.fade_samples = excision->fade_samples;
    job_.notches = excision->notches();
    job_.signal_segments = excision->signal_segments;
    job_.signal_parts = excision->signal_parts;
  }
  edges_ = device.upload(plan.edges);
  places_ = device.upload(places_of(plan, job_.length));
  segment_share_ = device.upload(plan.segment_share);

  const bool excises_filter = bank_.excision && !bank_.rows_are_spectra();
  if (job_.parts == 1 && !plan.blank_kurtosis && !excises_filter && device.merges_conditioning()) {
    condition_ = checked_single_kernel(device, summary_words);
  }
}

/// Its transform of a random frame must match that of the kernel variant, which is already checked.
std::optional<Kernel> FrameMaker::checked_single_kernel(const Device& device, std::size_t summary_words) {
  const std::size_t local_bytes = std::min(device.info().local_memory_bytes, device.local_bytes_to_try());
  const std::optional<Shape> shape = shape_filling_group(job_.length, {kGroupSize, local_bytes});
  if (!shape) return std::nullopt;
  Defines defines = shape->defines();
  defines.emplace_back("LIMITS_IMPULSES", job_.impulse_reach > 0);
  const cl::Program program =
      device.build({"unpack", "measure", "flatten", "impulses", "transform", "short_frames"}, defines);
  if (!device.has_local_memory_for(program, "condition")) return std::nullopt;
  Kernel kernel = device.kernel(program, "condition");
  const cl::Buffer ring(device.context(), CL_MEM_COPY_HOST_PTR, job_.length * sizeof(Iq),
                        random_frame(job_.length).data());
  const cl::Buffer summary(device.context(), CL_MEM_READ_WRITE, summary_words * sizeof(std::uint32_t));
  job_.ring_mask = job_.length - 1;
  const FrameJob job = job_;
  job_.remove_dc = false;
  job_.impulse_limit = 0;
  job_.impulse_reach = 0;
  launch_single_kernel(kernel, 1, kMeasures, {}, ring, {}, summary);
  job_ = job;
  const std::vector<Iq> spectrum = download<Iq>(device, spectra_, job_.length);
  parts_.transform->transform(ring, 1, spectra_, 0);
  const std::vector<Iq> expected = download<Iq>(device, spectra_, job_.length);
  return agree(spectrum, [&](std::size_t k) { return expected[k]; }) ? std::optional(kernel) : std::nullopt;
}

bool FrameMaker::can_unpack(const BankJob& job, std::uint32_t samples) const {
  return condition_ && !bank_.tuner && job.frames == 1 && samples <= kPartPoints;
}

std::uint32_t FrameMaker::locate(std::span<const BankPart> parts, std::size_t slot) {
  const bool is_listed = parts.size() > 1;
  origin_list_.begin(slot);
  std::uint32_t frames = young_frames_ = 0;
  for (const auto& [stream, job] : parts) {
    Origin& next = next_frames_[stream];
    job_.first = {stream, static_cast<std::uint32_t>(job->first_sample), next.history_at, next.frames_before};
    for (std::uint32_t f = 0; is_listed && f < job->frames; ++f) {
      origin_list_.add({stream, job_.first.first_sample + f * job_.hop, next.history_at + f, next.frames_before + f});
    }
    if (next.frames_before < kYoungFrames)
      young_frames_ = frames + std::min(job->frames, kYoungFrames - next.frames_before);
    frames += job->frames;
    next.history_at = (next.history_at + job->frames) % job_.history_frames;
    next.frames_before = std::min(next.frames_before + job->frames, kNoiseFrames);
  }
  origins_ = is_listed ? origin_list_.upload() : nullptr;
  return frames;
}

void FrameMaker::enqueue(std::span<const BankPart> parts, std::size_t slot, const Packed& packed,
                         const cl::Buffer& frames, std::uint32_t first_frame, const cl::Buffer& summary,
                         cl_mem profiles) {
  const std::uint32_t count = locate(parts, slot);
  const std::size_t items = std::size_t{count} * job_.channels;
  job_.ring_mask = parts_.source.mask;
  job_.first_item = first_frame * job_.channels;
  if (condition_) {
    const cl::Buffer& ring = parts_.source.samples;
    // With one frame of each stream, none waits for another to be measured.
    const std::uint32_t halves = count == parts.size() ? kMeasures | kFlattens : kMeasures;
    launch_single_kernel(*condition_, items, halves, packed, ring, frames, summary);
    if (halves == kMeasures) launch_single_kernel(*condition_, items, kFlattens, {}, ring, frames, summary);
  } else if (bank_.conditioning || parts_.carrier != nullptr) {
    condition_in_stages(items, frames, summary, profiles);
  } else {
    cut(items, frames, job_.first_item, summary);
  }
}

void FrameMaker::launch_single_kernel(Kernel& kernel, std::size_t items, std::uint32_t halves, const Packed& packed,
                                      const cl::Buffer& ring, const cl::Buffer& frames, const cl::Buffer& summary) {
  const std::uint32_t team = kGroupSize / std::bit_ceil(job_.segments);
  kernel({items}, job_, origins_, halves & kMeasures, halves & kFlattens, team, packed.job, packed.wire, ring,
         parts_.window, spectra_, edges_, places_, segment_share_, parts_.carrier, history_, frames, summary);
}

void FrameMaker::condition_in_stages(std::size_t items, const cl::Buffer& frames, const cl::Buffer& summary,
                                     cl_mem profiles) {
  const Groups parts{items * job_.parts};
  const cl::Buffer& ring = parts_.source.samples;
  cut(items, staged_, 0, summary);
  if (exciser_ && job_.impulse_reach > 0) exciser_->weigh(job_, origins_, items, staged_, 0, ring, summary, nullptr);
  parts_.transform->transform(staged_, items, spectra_, 0);
  if (!bank_.conditioning) return arrange_(parts, job_, spectra_, parts_.carrier, frames);

  const std::uint32_t bins = job_.end_bin - job_.first_bin;
  if (bank_.conditioning->blank_kurtosis && bins >= kKurtosisBins) {
    blank_by_kurtosis_({items * (bins / kKurtosisBins)}, job_, spectra_, summary);
  }
  const std::uint32_t team = team_for(divide_up(bins, job_.segments), kBinsPerItem);
  measure_levels_({items * divide_up(job_.segments, kGroupSize / team)}, job_, origins_, team, spectra_, edges_,
                  places_, history_);
  if (exciser_ && bank_.notches() && !bank_.circular)
    exciser_->keep_noise(job_, origins_, std::size_t{young_frames_} * job_.channels, staged_, history_);
  const bool gives_spectra = parts_.carrier != nullptr;
  if (gives_spectra && !exciser_)
    return flatten_(parts, job_, origins_, spectra_, history_, segment_share_, places_, parts_.carrier, frames,
                    summary);

  flatten_(parts, job_, origins_, spectra_, history_, segment_share_, places_, cl_mem{}, staged_, summary);
  if (exciser_ && bank_.notches()) exciser_->notch(job_, items, team, staged_, edges_, segment_share_, summary);
  const cl::Buffer& samples = gives_spectra ? spectra_ : frames;
  const std::uint32_t first_item = gives_spectra ? 0 : job_.first_item;
  parts_.transform->transform(staged_, items, samples, first_item);
  if (exciser_ && !bank_.rows_are_spectra())
    exciser_->weigh(job_, origins_, items, samples, first_item, ring, summary, profiles);
  if (!gives_spectra) return;
  parts_.transform->transform(samples, items, staged_, 0);
  arrange_(parts, job_, staged_, parts_.carrier, frames);
}

void FrameMaker::cut(std::size_t items, const cl::Buffer& out, std::uint32_t first_item, const cl::Buffer& summary) {
  std::uint32_t round = job_.impulse_limit > 0 ? kFindMean : kFindValid;
  while (round <= kRounds) {
    const std::uint32_t last_round = job_.parts == 1 ? kRounds : round;
    cut_({items * job_.parts}, job_, origins_, round, last_round, parts_.source.samples, parts_.window, partial_sums_,
         out, first_item, history_, summary);
    round = last_round + 1;
  }
}

}  // namespace dechirp::opencl
