#include "kernels/opencl/like_streams.hpp"

#include "kernels/opencl/shared_launcher.hpp"

namespace dechirp {
namespace {

/// One thread drives a group's launches, and makes an upload for each of its jobs.
constexpr std::size_t kLargestGroup = 32;
/// Of a buffer that has a part for each stream. NVIDIA's driver cannot fill one of many gigabytes.
constexpr std::size_t kLargestSharedBuffer = 1 << 30;

class SharingBackend final : public Backend {
 public:
  SharingBackend(std::shared_ptr<opencl::SharedLauncher> shared, std::uint32_t stream)
      : shared_(std::move(shared)), stream_(stream) {}

  [[nodiscard]] std::string name() const override { return "opencl"; }
  [[nodiscard]] std::string device() const override { return shared_->launcher().device(); }
  [[nodiscard]] std::string method(std::size_t bank) const override { return shared_->launcher().method(bank); }
  [[nodiscard]] std::size_t memory_bytes() const override {
    return shared_->launcher().memory_bytes() / shared_->streams();
  }

  std::span<std::byte> free_slot() override { return shared_->free_slot(stream_); }
  void submit(const Job& job) override { shared_->submit(stream_, job); }
  const JobResults* collect(std::chrono::microseconds patience) override { return shared_->collect(stream_, patience); }
  [[nodiscard]] std::uint64_t others_served() const override { return shared_->rounds_finished(); }

 private:
  std::shared_ptr<opencl::SharedLauncher> shared_;
  std::uint32_t stream_;
};

}  // namespace

/// Each of its places is given out once, so that no stream meets another's unfinished jobs.
struct LikeStreams::Group {
  explicit Group(BackendPlan its) : plan(std::move(its)) {}

  BackendPlan plan;
  std::chrono::steady_clock::time_point made = std::chrono::steady_clock::now();
  std::uint32_t places_given = 0;
  /// The first to come builds it, and the others wait.
  std::mutex building;
  std::optional<opencl::SharedLauncher> launcher;
};

std::uint32_t LikeStreams::group_size(const BackendPlan& plan, const OpenClDevice& device) const {
  if (plan.input.frequency_channels > 0) return 1;
  std::size_t points = plan.input_ring_samples();
  for (const BankPlan& bank : plan.banks) {
    if (bank.chain) return 1;
    points =
        std::max({points, bank.tuner ? plan.tuned_ring_samples(bank) : 0, std::size_t{bank.integrate} * bank.length});
  }
  const std::size_t room = std::min<std::size_t>(kLargestSharedBuffer, device.global_memory_bytes / 8);
  return opencl::even_piece(count_, std::min(kLargestGroup, room / (points * plan.input.channels * sizeof(Iq))));
}

std::unique_ptr<Backend> LikeStreams::make_backend(const BackendPlan& plan, const OpenClOptions& options) {
  const std::uint32_t size = group_size(plan, choose_opencl_device(options));
  if (size == 1) return make_opencl_backend(plan, options);

  // The last owner of a group waits for the driver, which must not happen under the lock.
  std::vector<std::shared_ptr<Group>> living;
  std::unique_lock list_lock(mutex_);
  std::erase_if(groups_, [](const std::weak_ptr<Group>& group) { return group.expired(); });
  living.reserve(groups_.size());
  for (const std::weak_ptr<Group>& group : groups_) living.push_back(group.lock());
  const auto open = std::ranges::find_if(living, [&](const std::shared_ptr<Group>& group) {
    return group && group->places_given < size && group->made > options.failed_at && group->plan == plan;
  });
  const std::shared_ptr<Group> group = open != living.end() ? *open : std::make_shared<Group>(plan);
  if (open == living.end()) groups_.push_back(group);
  const std::uint32_t place = group->places_given++;
  list_lock.unlock();
  living.clear();

  const std::lock_guard lock(group->building);
  OpenClOptions as_one = options;
  as_one.streams = opencl::divide_up(options.streams, size);
  if (!group->launcher) opencl::guarded([&] { group->launcher.emplace(plan, as_one, size); });
  return std::make_unique<SharingBackend>(std::shared_ptr<opencl::SharedLauncher>(group, &*group->launcher), place);
}

}  // namespace dechirp
