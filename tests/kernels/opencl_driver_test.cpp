// What differs from one OpenCL driver or device to the next.

#include <gmock/gmock.h>

#include <thread>

#include "kernels/opencl/check.hpp"
#include "kernels/opencl/kernel_variant.hpp"
#include "tests/kernels/opencl_support.hpp"

namespace dechirp::test {
namespace {

bool is_on_nvidias_driver() { return choose_opencl_device({}).platform.starts_with("NVIDIA"); }

TEST(OpenClDrivers, AnUnfitDeviceIsPassedOverWithTheReason) {
  const ScopedVariable pose("CL_SPY_POSE", "clover");
  EXPECT_THAT([] { choose_opencl_device({}); },
              testing::ThrowsMessage<BackendError>(testing::HasSubstr("passed over: it has OpenCL C 1.1")));
}

TEST(OpenClDrivers, NoKernelGetsMoreLocalMemoryThanAGpuReports) {
  if (is_on_nvidias_driver()) GTEST_SKIP() << "NVIDIA's driver gives more than it reports";
  const ScopedVariable pose("CL_SPY_POSE", "amd");
  // A CPU's compiler is slow on the loops that are unrolled for a GPU, and Intel's crashes.
  const ScopedVariable find("CL_SPY_FIND", "#define LOADS_IN_FLIGHT 8");
  const ScopedVariable put("CL_SPY_PUT", "#define LOADS_IN_FLIGHT 1");
  const opencl::Device device({});
  EXPECT_EQ(device.local_bytes_to_try(), 64 << 10);
  const cl::Program program = device.build({}, {}, R"(
    __kernel void greedy(__global float* values) {
      __local float memory[16385];
      memory[(int)values[0]] = values[1];
      barrier(CLK_LOCAL_MEM_FENCE);
      values[2] = memory[(int)values[3]];
    }
  )");
  EXPECT_THAT([&] { return device.kernel(program, "greedy"); },
              testing::ThrowsMessage<BackendError>(testing::HasSubstr("bytes of local memory")));
}

TEST(OpenClDrivers, AKernelMayStartOnEverWiderGridsWhileItRunsForOtherStreams) {
  std::array streams{opencl::Device({}), opencl::Device({}), opencl::Device({})};
  const cl::Program program = streams.front().build({}, {}, R"(
    __kernel __attribute__((reqd_work_group_size(1, 1, 1))) void count(__global uint* done) {
      uint idle = 1;
      for (int turn = 0; turn < (get_global_id(0) == 0 ? 300000 : 0); ++turn) idle = idle * 69069 ^ idle >> 7;
      atomic_add(done, idle == 12345 ? 0 : 1);
    }
  )");
  std::vector<cl::Buffer> done;
  done.reserve(streams.size());
  for (opencl::Device& stream : streams) done.push_back(stream.filled(1, cl_uint{0}));
  for (std::size_t width = 1, total = 0; width <= 500; ++width) {
    for (std::size_t s = 0; s < streams.size(); ++s) {
      streams.at(s).kernel(program, "count")({s + 1 < streams.size() ? 1 : width}, done[s]);
      std::this_thread::yield();
    }
    for (const opencl::Device& stream : streams) stream.queue().finish();
    ASSERT_EQ(opencl::download<cl_uint>(streams.back(), done.back(), 1).front(), total += width);
  }
}

/// Some compilers drop an empty loop, even over a volatile counter.
constexpr const char* kDelay = R"(
  uint idle = t + 1;
  for (int turn = 0; turn < 2000; ++turn) idle = idle * 69069 ^ idle >> 7;
  if (idle == 12345) v[0] = 0;
)";

TEST(OpenClDrivers, OfTheWholeAndTheSplitTileTheFasterIsChosen) {
  for (const bool slows_split : {false, true}) {
    // A device keeps its programs, which the spy must change anew.
    opencl::Device device({.time_variants = true});
    const std::string store = slows_split ? "UNROLLED(i, POINTS) tile[place(from, t, i)] = v[i].x;"
                                          : "UNROLLED(i, POINTS) tile[place(from, t, i)] = v[i];";
    const ScopedVariable find("CL_SPY_FIND", store);
    const ScopedVariable put("CL_SPY_PUT", kDelay + store);
    opencl::VariantMaker maker(device, 64, 1, 1);
    EXPECT_EQ(maker.make({.factor = opencl::Factor::quadratic, .cells = 64})->traits().split_tile, !slows_split);
  }
}

TEST(OpenClDrivers, AScreenWhoseTilesWereTimedIsStillRight) {
  expect_agreement(
      opencl_case({.time_variants = true}),
      search_at(1024, "kind = 'drift'\nrate_hz_per_s = { min = -1.6e9, max = 1.6e9 }", {"search.s.threshold_db=13"}),
      something_for_every_search(3000));
}

}  // namespace
}  // namespace dechirp::test
