#pragma once

#include <unistd.h>

#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <string>
#include <utility>

#include "kernels/opencl/like_streams.hpp"
#include "tests/kernels/comparison.hpp"
#include "tests/support/scenes.hpp"

namespace dechirp::test {

/// Sets an environment variable, such as those of cl_spy.cpp, for its lifetime.
class ScopedVariable {
 public:
  ScopedVariable(const char* name, const std::string& value) : name_(name) { setenv(name, value.c_str(), 1); }
  ScopedVariable(const ScopedVariable&) = delete;
  ScopedVariable& operator=(const ScopedVariable&) = delete;
  ~ScopedVariable() { unsetenv(name_); }

 private:
  const char* name_;
};

/// Gives the device one of cl_spy.cpp's faults, for its lifetime.
class ScopedFault {
 public:
  explicit ScopedFault(const char* fault) { std::ofstream(path_) << fault; }
  ScopedFault(const ScopedFault&) = delete;
  ScopedFault& operator=(const ScopedFault&) = delete;
  ~ScopedFault() { std::filesystem::remove(path_); }

 private:
  std::string path_ = testing::TempDir() + "cl_spy_fault_" + std::to_string(getpid());
  ScopedVariable variable_{"CL_SPY_FAULT_FILE", path_};
};

/// With a `method`, the first bank must use it.
inline BackendCase opencl_case(const OpenClOptions& options = {}, const std::string& method = "") {
  return {"opencl", [=](const BackendPlan& plan) {
            std::unique_ptr<Backend> backend = make_opencl_backend(plan, options);
            EXPECT_TRUE(method.empty() || backend->method(0) == method) << backend->method(0);
            return backend;
          }};
}

/// For that many streams, which then share their launches.
inline BackendCase sharing_case(std::uint32_t streams, const OpenClOptions& options = {}) {
  return {"sharing", [=, like = std::make_shared<LikeStreams>(streams)](const BackendPlan& plan) {
            return like->make_backend(plan, options);
          }};
}

/// Noise, a tone, a pulse and a sweep, which give every kind of search a peak.
inline std::vector<Iq> something_for_every_search(std::int64_t count) {
  Scene scene = quiet_scene();
  scene.chirps = {{0, count, 4.1e5, 0, 0.7}, {count / 2, 25, -3e5, 6e10, 3}};
  scene.pulses = {{count / 3.0, 0.2, 300}};
  return samples_of(scene, count);
}

/// A search of that length with the keys `more`, among them its kind and trials.
inline Settings search_at(std::uint32_t length, const std::string& more,
                          const std::vector<std::string>& overrides = {}) {
  return one_search("threshold_db = 9\nfft_length = " + std::to_string(length) + "\n" + more, overrides);
}

}  // namespace dechirp::test
