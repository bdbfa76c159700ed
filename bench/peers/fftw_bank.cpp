// The library bank that the CPU back end is measured against: multiply, FFTW with a measured plan, power, widths and
// peak. The loops around FFTW are the product's own vectorised ones, so that only the fusing differs. It conditions
// nothing and lists no peaks.
#include <fftw3.h>
#include <fmt/format.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <chrono>
#include <memory>
#include <nlohmann/json.hpp>
#include <numeric>
#include <random>
#include <string_view>
#include <thread>

#include "dechirp/error.hpp"
#include "kernels/host/arithmetic.hpp"
#include "kernels/simd/row_transform.hpp"
#include "kernels/simd/simd.hpp"

namespace dechirp::simd {
namespace {

using Clock = std::chrono::steady_clock;
using Points = AlignedVector<Iq>;

constexpr std::uint32_t kMaxWidth = 512;
constexpr std::uint32_t kMaxBatch = 16;
/// A factor is computed outright for the first of this many trials, and stepped for the rest.
constexpr std::uint32_t kBlockTrials = 64;

struct Workload {
  bool is_dispersion = false;
  std::uint32_t length = 0;
  std::uint32_t trials = 0;
  double seconds = 0;
  std::uint32_t cells = 0;
  std::uint32_t threads = 0;
};

struct Scratch {
  explicit Scratch(std::size_t points)
      : factor(points), product(points), output(points), row(points), sums(points / 2) {}

  Points factor;
  Points product;
  Points output;
  AlignedVector<float> row;
  AlignedVector<float> sums;
};

fftwf_complex* as_fftw(Points& points) { return reinterpret_cast<fftwf_complex*>(points.data()); }

/// Trial j has the phase j u^2 turns, where u is the time or the frequency as a share of the frame. Those are the
/// product's default steps.
class LibraryBank {
 public:
  explicit LibraryBank(const Workload& work)
      : work_(work), scratch_(work.threads, Scratch(padded(work.length))), squares_(padded(work.length)) {
    plan_.reset(fftwf_plan_dft_1d(static_cast<int>(work.length), as_fftw(scratch_[0].product),
                                  as_fftw(scratch_[0].output), work.is_dispersion ? FFTW_BACKWARD : FFTW_FORWARD,
                                  FFTW_MEASURE));
    for (std::uint32_t i = 0; i < work.length; ++i) {
      const std::int64_t offset = work.is_dispersion ? signed_bin(i, work.length) : std::int64_t{i} - work.length / 2;
      squares_[i] = std::pow(static_cast<double>(offset) / work.length, 2);
    }
    step_ = factor(1);
    for (std::uint32_t cell = 0; cell < work.cells; cell += kernels_.lanes) places_.push_back(2 * cell);
    cells_ = {.child_points = work.cells, .child_vectors = places_.size(), .places = places_.data()};
    for (std::uint32_t width = 1; width <= (work.is_dispersion ? kMaxWidth : 1); width *= 2) {
      widths_.push_back({width, static_cast<float>(width + 8 * std::sqrt(width) + 24)});
    }
    std::mt19937 random(1);
    std::normal_distribution<float> noise(0, std::sqrt(0.5F / work.length));
    for (Points& frame : frames_) {
      frame.resize(squares_.size());
      std::generate_n(frame.begin(), work.length, [&] { return Iq{noise(random), noise(random)}; });
    }
  }

  /// Throws unless a trial is above threshold with its signal in the batch's last frame, and below without it.
  void check(std::uint32_t batch) {
    const std::uint32_t planted = std::min(work_.trials, kBlockTrials) * 2 / 3;
    const auto is_found = [&] {
      bool found = false;
      search_block(0, batch, scratch_[0], [&](std::uint32_t trial, bool passes) {
        found = passes;
        return trial < planted;
      });
      return found;
    };
    const bool found_in_noise = is_found();
    Points& frame = frames_[batch - 1];
    const Points noise = frame;
    const Points signal = factor(-static_cast<double>(planted));
    for (std::uint32_t i = 0; i < work_.length; ++i) frame[i] += signal[i] * (10.F / work_.length);
    const bool found = is_found();
    frame = noise;
    if (found_in_noise || !found) throw std::runtime_error("the bank did not tell the planted signal from noise");
  }

  /// In trial-samples a second.
  double measure(std::uint32_t batch, double seconds) {
    const std::uint32_t blocks = (work_.trials + kBlockTrials - 1) / kBlockTrials;
    std::atomic<std::uint32_t> next_block = 0;
    // Each thread has its own clock, so that none is charged for waiting on the last to finish.
    std::vector<double> rates(work_.threads);
    const auto serve = [&](std::uint32_t thread) {
      const Clock::time_point start = Clock::now();
      double elapsed_s = 0;
      std::uint64_t trials = 0;
      while (elapsed_s < seconds) {
        search_block(next_block++ % blocks * kBlockTrials, batch, scratch_[thread], [&](std::uint32_t, bool) {
          // Reading the clock costs a good part of a short transform.
          if (++trials * batch * work_.length % (1 << 16) >= std::uint64_t{batch} * work_.length) return true;
          elapsed_s = std::chrono::duration<double>(Clock::now() - start).count();
          return elapsed_s < seconds;
        });
      }
      rates[thread] = static_cast<double>(trials * batch * work_.length) / elapsed_s;
    };
    std::vector<std::thread> threads;
    threads.reserve(work_.threads);
    for (std::uint32_t thread = 0; thread < work_.threads; ++thread) threads.emplace_back(serve, thread);
    for (std::thread& thread : threads) thread.join();
    return std::reduce(rates.begin(), rates.end());
  }

  [[nodiscard]] std::string device() const {
    return fmt::format("{}, {} loops, {} thread{}", fftwf_version, kernels_.target, work_.threads,
                       work_.threads == 1 ? "" : "s");
  }

 private:
  [[nodiscard]] Points factor(double trial) const {
    Points values(squares_.size());
    kernels_.unwind({.linear = trial}, Layout::interleaved, squares_, as_floats(values.data()));
    return values;
  }

  void multiply(const Points& a, const Points& b, Points& product) const {
    kernels_.multiply({as_floats(a.data()), as_floats(b.data()), as_floats(product.data())}, product.size());
  }

  bool transform_and_test(Scratch& scratch) const {
    fftwf_execute_dft(plan_.get(), as_fftw(scratch.product), as_fftw(scratch.output));
    const float* output = as_floats(scratch.output.data());
    if (!work_.is_dispersion) return powers_.may_reach(cells_, output, widths_.front().threshold);
    return powers_.write_row(cells_, output, RowUse::store, scratch.row.data()) >= widths_.front().threshold ||
           kernels_.any_wide_boxcar_passes({scratch.row.data(), work_.cells}, widths_, scratch.sums.data());
  }

  /// Tells `report` whether each trial above threshold any frame, for as long as it returns true. The frames of a batch
  /// share each factor. A lone frame needs none: its product is stepped instead.
  template <class Report>
  void search_block(std::uint32_t first, std::uint32_t batch, Scratch& scratch, Report report) const {
    kernels_.unwind({.linear = static_cast<double>(first)}, Layout::interleaved, squares_,
                    as_floats(scratch.factor.data()));
    for (std::uint32_t trial = first; trial < std::min(first + kBlockTrials, work_.trials); ++trial) {
      Points& stepped = batch == 1 ? scratch.product : scratch.factor;
      if (trial > first) multiply(stepped, step_, stepped);
      bool passes = false;
      for (std::uint32_t frame = 0; frame < batch; ++frame) {
        if (batch > 1 || trial == first) multiply(frames_[frame], scratch.factor, scratch.product);
        passes |= transform_and_test(scratch);
      }
      if (!report(trial, passes)) return;
    }
  }

  Workload work_;
  const Kernels& kernels_ = *supported_kernels().front();
  std::vector<Scratch> scratch_;
  std::unique_ptr<fftwf_plan_s, decltype(&fftwf_destroy_plan)> plan_{nullptr, fftwf_destroy_plan};
  AlignedVector<double> squares_;
  Points step_;
  /// A stage of radix 1 has no butterflies, and only squares.
  RowKernels powers_ = kernels_.row_kernels(1, Layout::interleaved);
  std::vector<std::uint32_t> places_;
  Stage cells_;
  std::vector<Boxcar> widths_;
  std::array<Points, kMaxBatch> frames_;
};

template <class Number>
Number parse(std::string_view name, std::string_view text, Number least, Number most) {
  Number value{};
  const auto [end, error] = std::from_chars(text.begin(), text.end(), value);
  if (error != std::errc{} || end != text.end() || !(value >= least && value <= most)) {
    throw InputError(fmt::format("{} is \"{}\", and must be a number from {} to {}", name, text, least, most));
  }
  return value;
}

Workload parse_workload(const std::vector<std::string_view>& arguments) {
  if (arguments.size() != 6 || (arguments[0] != "drift" && arguments[0] != "dispersion")) {
    throw InputError("the arguments are: drift|dispersion LENGTH TRIALS SECONDS CELLS THREADS (0 for all cores)");
  }
  Workload work{.is_dispersion = arguments[0] == "dispersion"};
  work.length = parse("LENGTH", arguments[1], 64U, 1U << 24);
  work.trials = parse("TRIALS", arguments[2], 1U, 1U << 24);
  work.seconds = parse("SECONDS", arguments[3], 0.001, 3600.0);
  work.cells = parse("CELLS", arguments[4], work.is_dispersion ? 1U : 0U, work.length);
  if (!work.is_dispersion) work.cells = work.length;
  work.threads = parse("THREADS", arguments[5], 0U, 1024U);
  if (work.threads == 0) work.threads = usable_cores();
  return work;
}

void run(const Workload& work) {
  LibraryBank bank(work);
  std::uint32_t best_batch = 1;
  double best_rate = 0;
  for (std::uint32_t batch = 1; batch <= kMaxBatch; batch *= 2) {
    const double rate = bank.measure(batch, work.seconds / 4);
    if (rate > best_rate) best_batch = batch;
    best_rate = std::max(best_rate, rate);
  }
  bank.check(best_batch);
  const double rate = bank.measure(best_batch, work.seconds) / 1e9;
  fmt::print("{}\n", nlohmann::json{{"device", bank.device()}, {"gsamples_per_s", rate}, {"batch", best_batch}}.dump());
}

}  // namespace
}  // namespace dechirp::simd

int main(int argc, char** argv) {
  try {
    dechirp::simd::run(dechirp::simd::parse_workload({argv + 1, argv + argc}));
    return 0;
  } catch (const std::exception& error) {
    fmt::print(stderr, "dechirp-fftw-bank: {}\n", error.what());
    return dynamic_cast<const dechirp::InputError*>(&error) != nullptr ? 2 : 1;
  }
}
