#include "kernels/opencl/kernel_variant.hpp"

#include <cmath>
#include <functional>

#include "kernels/host/fft.hpp"
#include "kernels/opencl/check.hpp"
#include "kernels/opencl/mixed_radix.hpp"
#include "kernels/opencl/race.hpp"
#include "kernels/opencl/shape.hpp"

namespace dechirp::opencl {
namespace {

Defines defines_of(const Task& task, std::uint32_t length, const auto& shape, const Defines& more) {
  Defines defines = opencl::defines_of(task, length);
  for (const Defines& others : {shape.defines(), more}) defines.insert(defines.end(), others.begin(), others.end());
  return defines;
}

/// Mirrors VARIANT_PARAMETERS in cl/trials.cl.
void launch(Kernel& kernel, Groups groups, const Batch& batch, const Operands& on, cl_mem work = nullptr) {
  kernel(groups, batch, on.frames, on.table, on.window, on.thresholds, on.results, on.row_list, on.wanted, work);
}

/// A list is seldom as long as its room, so a few work-groups share it out. Otherwise each takes its own rows.
std::size_t most_groups(const Device& device, const Task& task) {
  constexpr std::size_t kGroupsPerUnit = 16;
  return task.listed ? kGroupsPerUnit * device.info().compute_units : std::numeric_limits<std::size_t>::max();
}

class FusedVariant final : public KernelVariant {
 public:
  FusedVariant(const Device& device, const Task& task, std::uint32_t length, const Shape& shape)
      : KernelVariant({.method = "fused",
                       .tests_boxcars = true,
                       .even_first = shape.folds == 2 &&
                                     (task.factor == Factor::phase_steps || task.factor == Factor::phase_list),
                       .split_tile = shape.split_tile}),
        lanes_(shape.lanes),
        most_groups_(most_groups(device, task)) {
    const Defines more{{"FOLDS", shape.folds}, {"STASHED", shape.stashed}, {"EVEN_FIRST", traits().even_first}};
    kernel_ = device.kernel(
        device.build({"batch", "trials", "transform", "local_row", "fused"}, defines_of(task, length, shape, more)),
        "fused");
  }

  void enqueue(const Batch& batch, const Operands& operands) override {
    launch(kernel_, {std::min(divide_up(batch.factors, lanes_), most_groups_), batch.sources}, batch, operands);
  }

 private:
  std::uint32_t lanes_;
  std::size_t most_groups_;
  Kernel kernel_;
};

class MixedRadixVariant final : public KernelVariant {
 public:
  MixedRadixVariant(const Device& device, const Task& task, std::uint32_t length, const MixedRadixShape& shape)
      : KernelVariant({.method = "fused, mixed radix", .tests_boxcars = true}),
        most_groups_(most_groups(device, task)) {
    kernel_ = device.kernel(device.build({"batch", "trials", "small_transform", "local_row", "mixed_radix"},
                                         defines_of(task, length, shape, {})),
                            "mixed_radix");
  }

  void enqueue(const Batch& batch, const Operands& operands) override {
    launch(kernel_, {std::min<std::size_t>(batch.factors, most_groups_), batch.sources}, batch, operands);
  }

 private:
  std::size_t most_groups_;
  Kernel kernel_;
};

class TwoPassVariant final : public KernelVariant {
 public:
  TwoPassVariant(const Device& device, const Task& task, std::uint32_t length, const TwoPassShape& shape, cl_mem work,
                 std::size_t work_transforms)
      : KernelVariant(
            {.method = "fused, two passes", .max_transforms = work_transforms, .split_tile = shape.first.split_tile}),
        work_(work),
        first_groups_((length >> shape.first.log_length) / shape.first.lanes),
        second_groups_((length >> shape.second.log_length) / shape.second.lanes) {
    const auto build = [&](const Shape& pass) {
      return device.build({"batch", "trials", "transform", "two_pass"}, defines_of(task, length, pass, {}));
    };
    const cl::Program first = build(shape.first);
    first_ = device.kernel(first, "first_pass");
    second_ = device.kernel(first_groups_ == second_groups_ ? first : build(shape.second), "second_pass");
  }

  void enqueue(const Batch& batch, const Operands& operands) override {
    launch(first_, {batch.transforms() * first_groups_}, batch, operands, work_);
    launch(second_, {batch.rows() * second_groups_}, batch, operands, work_);
  }

 private:
  cl_mem work_;
  std::size_t first_groups_;
  std::size_t second_groups_;
  Kernel first_;
  Kernel second_;
};

constexpr const char* kGeneralMethod = "general (VkFFT)";

class GeneralVariant final : public KernelVariant {
 public:
  GeneralVariant(const Device& device, const Task& task, std::uint32_t length, LibraryFft& library, cl_mem work,
                 std::size_t work_transforms)
      : KernelVariant({.method = kGeneralMethod, .max_transforms = work_transforms}), library_(library), work_(work) {
    constexpr std::size_t kOwnPoints = 16;
    const std::size_t piece = kGroupSize * std::min(kOwnPoints, divide_up(length, kGroupSize));
    frame_pieces_ = divide_up(length, piece);
    row_pieces_ = divide_up(task.cells, piece);
    Defines defines = opencl::defines_of(task, length);
    defines.insert(defines.end(), {{"GROUP_SIZE", kGroupSize}, {"PIECE", piece}});
    const cl::Program program = device.build({"batch", "trials", "general"}, defines);
    multiply_ = device.kernel(program, "multiply");
    square_ = device.kernel(program, "square");
  }

  void enqueue(const Batch& batch, const Operands& operands) override {
    launch(multiply_, {batch.transforms() * frame_pieces_}, batch, operands, work_);
    library_.enqueue(batch.transforms());
    launch(square_, {batch.rows() * row_pieces_}, batch, operands, work_);
  }

 private:
  LibraryFft& library_;
  cl_mem work_;
  std::size_t frame_pieces_ = 0;
  std::size_t row_pieces_ = 0;
  Kernel multiply_;
  Kernel square_;
};

/// The general variant of Factor::plain, which needs no kernel of ours.
class LibraryVariant final : public KernelVariant {
 public:
  LibraryVariant(const Device& device, std::uint32_t length, LibraryFft& library, cl_mem work,
                 std::size_t work_transforms)
      : KernelVariant({.method = kGeneralMethod, .max_transforms = work_transforms}),
        queue_(device.queue()),
        frame_bytes_(length * sizeof(Iq)),
        library_(library),
        work_(work) {}

  void enqueue(const Batch& batch, const Operands& operands) override {
    copy(operands.frames, batch.first_factor, work_, 0, batch.factors);
    library_.enqueue(batch.factors);
    copy(work_, 0, operands.results, batch.first_row, batch.factors);
  }

 private:
  void copy(cl_mem from, std::size_t first_from, cl_mem to, std::size_t first_to, std::size_t frames) const {
    const cl_int status = clEnqueueCopyBuffer(queue_(), from, to, first_from * frame_bytes_, first_to * frame_bytes_,
                                              frames * frame_bytes_, 0, nullptr, nullptr);
    if (status != CL_SUCCESS) throw cl::Error(status, "clEnqueueCopyBuffer");
  }

  const cl::CommandQueue& queue_;
  std::size_t frame_bytes_;
  LibraryFft& library_;
  cl_mem work_;
};

}  // namespace

Defines defines_of(const Task& task, std::uint32_t length) {
  return {{"FACTOR", static_cast<int>(task.factor)},
          {"LENGTH", length},
          {"CELLS", task.cells},
          {"ONE_TERM", task.terms == 1},
          {"WIDTH_LEVELS", task.width_levels},
          {"WINDOWED", task.windowed},
          {"LISTED", task.listed},
          {"SHIFTED", task.shifted}};
}

void KernelVariant::transform(const cl::Buffer& in, std::size_t count, const cl::Buffer& out, std::size_t first_out) {
  for (Batch batch; batch.first_factor < count; batch.first_factor += batch.factors) {
    batch.factors = std::min(count - batch.first_factor, traits_.max_transforms);
    batch.first_row = first_out + batch.first_factor;
    enqueue(batch, {.frames = in(), .results = out()});
  }
}

VariantMaker::VariantMaker(Device& device, std::uint32_t length, std::size_t most_transforms, std::size_t most_terms)
    : device_(device),
      length_(length),
      work_transforms_(std::max(
          most_terms, std::min({most_transforms, device.batch_bytes() / (length * sizeof(Iq)), kMaxGridRows}))) {}

const cl::Buffer& VariantMaker::work() {
  if (work_() == nullptr) work_ = device_.allocate<Iq>(work_transforms_ * length_);
  return work_;
}

LibraryFft& VariantMaker::library() {
  if (!library_) {
    library_ = std::make_unique<LibraryFft>(device_.queue()(), work()(), length_, work_transforms_);
    device_.count_memory(library_->memory_bytes());
  }
  return *library_;
}

std::unique_ptr<KernelVariant> VariantMaker::make(const Task& task) {
  const GroupLimits limits{device_.max_group_size(), device_.local_bytes_to_try()};
  const bool plain = task.factor == Factor::plain;
  // A rank is faster than the next on any device. Within it, that depends on the device: a split tile takes more
  // barriers, and leaves room for more work-groups.
  using Rank = std::vector<std::function<std::unique_ptr<KernelVariant>()>>;
  std::vector<Rank> ranks(1);
  for (const Shape& shape : fused_shapes(length_, task.width_levels > 1 ? task.cells : 0, !plain, limits)) {
    ranks.back().emplace_back([&, shape] { return std::make_unique<FusedVariant>(device_, task, length_, shape); });
  }
  if (const std::optional<MixedRadixShape> shape = mixed_radix_shape(length_, limits)) {
    ranks.push_back(
        {[&, shape = *shape] { return std::make_unique<MixedRadixVariant>(device_, task, length_, shape); }});
  }
  for (std::uint32_t lanes = 0; const TwoPassShape& shape : two_pass_shapes(length_, limits)) {
    if (std::exchange(lanes, shape.first.lanes) != shape.first.lanes) ranks.emplace_back();
    ranks.back().emplace_back([&, shape] {
      return std::make_unique<TwoPassVariant>(device_, task, length_, shape, work()(), work_transforms_);
    });
  }
  ranks.push_back({[&]() -> std::unique_ptr<KernelVariant> {
    if (plain) return std::make_unique<LibraryVariant>(device_, length_, library(), work()(), work_transforms_);
    return std::make_unique<GeneralVariant>(device_, task, length_, library(), work()(), work_transforms_);
  }});

  // Plain transforms are few beside the trials', and not worth a second build.
  const bool is_raced = device_.times_variants() && !plain;
  std::string faults;
  for (const Rank& rank : ranks) {
    std::vector<std::unique_ptr<KernelVariant>> working;
    for (const auto& candidate : rank) {
      try {
        guarded([&] {
          std::unique_ptr<KernelVariant> variant = candidate();
          check(*variant, task);
          working.push_back(std::move(variant));
        });
        if (!is_raced) break;
      } catch (const BackendError& error) {
        if (faults.find(error.what()) == std::string::npos) faults += std::string("\n") + error.what();
      }
    }
    if (!working.empty()) return std::move(working[working.size() > 1 ? race(working, task) : 0]);
  }
  throw BackendError("no kernel for " + std::to_string(length_) + " points works on this device:" + faults);
}

/// With a factor of 1 and a real frame, every variant must give FFTW's transform or its powers.
void VariantMaker::check(KernelVariant& variant, const Task& task) const {
  const std::vector<Iq> values = random_frame(length_);
  const AlignedVector<Iq> frame(values.begin(), values.end());
  AlignedVector<Iq> expected(length_);
  std::vector<Iq> stored(length_);
  for (std::size_t n = 0; n < length_; ++n) stored[stored_at(n, length_, variant.traits().even_first)] = frame[n];
  Fft<float>(length_, Direction::forward)(frame.data(), expected.data());

  const cl::Buffer frames(device_.context(), CL_MEM_COPY_HOST_PTR, length_ * sizeof(Iq), stored.data());
  const cl::Buffer table = scratch(device_, length_ + 1, Iq(task.factor == Factor::responses ? 1 : 0));
  const cl::Buffer window = scratch(device_, length_, 1.0F);
  const cl::Buffer thresholds = scratch(device_, kMaxWidthLevels, std::numeric_limits<float>::infinity());
  const cl::Buffer results = scratch(device_, length_, Iq(std::numeric_limits<float>::quiet_NaN()));
  const cl::Buffer row_list = scratch(device_, 2, cl_uint2{});
  const cl::Buffer wanted = scratch(device_, 2, cl_uint2{});
  device_.queue().enqueueFillBuffer(wanted, cl_uint{1}, 0, sizeof(cl_uint));
  variant.enqueue({.keep_rows = 1}, {frames(), table(), window(), thresholds(), results(), row_list(), wanted()});

  const bool right =
      task.factor == Factor::plain
          ? agree(download<Iq>(device_, results, length_), [&](std::size_t k) { return expected[k]; })
          : agree(download<float>(device_, results, task.cells), [&](std::size_t k) { return std::norm(expected[k]); });
  if (!right) throw BackendError("the variant \"" + variant.traits().method + "\" gave a wrong answer");
}

/// On a batch of silence, in which no row is above threshold.
std::size_t VariantMaker::race(std::span<const std::unique_ptr<KernelVariant>> rivals, const Task& task) const {
  // Enough to fill each compute unit many times over, and to dwarf a launch.
  constexpr std::size_t kPointsPerUnit = 1 << 20;
  const KernelVariant::Traits& traits = rivals.front()->traits();
  const std::size_t most_rows =
      std::clamp<std::size_t>(device_.info().compute_units * kPointsPerUnit / length_, 1, traits.max_transforms);
  // Few frames against many trials, as in a search. A list has one source, and here names its first row throughout.
  Batch batch;
  batch.sources = task.listed ? 1 : static_cast<std::uint32_t>(std::sqrt(most_rows));
  batch.factors = most_rows / batch.sources;
  const std::size_t responses = task.factor == Factor::responses ? batch.factors : 1;

  const cl::Buffer frames = scratch(device_, std::size_t{batch.sources} * length_, Iq{});
  const cl::Buffer table = scratch(device_, responses * length_ + 2 * std::size_t{batch.factors}, Iq{});
  const cl::Buffer window = scratch(device_, length_, 1.0F);
  const cl::Buffer thresholds = scratch(device_, kMaxWidthLevels, std::numeric_limits<float>::infinity());
  const cl::Buffer results = scratch(device_, (traits.tests_boxcars ? 1 : batch.rows()) * task.cells, 0.0F);
  const cl::Buffer row_list = scratch(device_, 1 + batch.rows(), cl_uint2{});
  const cl::Buffer wanted = scratch(device_, 1 + batch.rows(), cl_uint2{});
  device_.queue().enqueueFillBuffer(wanted, cl_uint{batch.factors}, 0, sizeof(cl_uint));
  const Operands operands{frames(), table(), window(), thresholds(), results(), row_list(), wanted()};
  return fastest(device_, rivals.size(), [&](std::size_t rival) { rivals[rival]->enqueue(batch, operands); });
}

}  // namespace dechirp::opencl
