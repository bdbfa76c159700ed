#include "kernels/opencl/opencl.hpp"

#include "kernels/opencl/launcher.hpp"

namespace dechirp {
namespace opencl {
namespace {

/// A stream with a launcher to itself.
class OpenClBackend final : public Backend {
 public:
  OpenClBackend(const BackendPlan& plan, const OpenClOptions& options) : launcher_(plan, options) {}

  [[nodiscard]] std::string name() const override { return "opencl"; }
  [[nodiscard]] std::string device() const override { return launcher_.device(); }
  [[nodiscard]] std::string method(std::size_t bank) const override { return launcher_.method(bank); }
  [[nodiscard]] std::size_t memory_bytes() const override { return launcher_.memory_bytes(); }

  std::span<std::byte> free_slot() override { return launcher_.slot(0, launcher_.launched()); }
  void submit(const Job& job) override {
    guarded([&] { launcher_.launch(std::array{StreamJob{0, &job, free_slot().data()}}); });
  }
  const JobResults* collect(std::chrono::microseconds patience) override {
    return guarded([&] { return launcher_.collect(patience).data(); });
  }
  void keep_warm() noexcept override { launcher_.keep_warm(); }

 private:
  Launcher launcher_;
};

}  // namespace
}  // namespace opencl

std::unique_ptr<Backend> make_opencl_backend(const BackendPlan& plan, const OpenClOptions& options) {
  return opencl::guarded([&] { return std::make_unique<opencl::OpenClBackend>(plan, options); });
}

}  // namespace dechirp
