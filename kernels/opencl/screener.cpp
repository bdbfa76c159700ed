#include "kernels/opencl/screener.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>

#include "kernels/host/line_sums.hpp"
#include "kernels/opencl/check.hpp"
#include "kernels/opencl/race.hpp"

namespace dechirp::opencl {
namespace {

/// Of one launch. More would be a little faster, for fewer launches.
constexpr std::size_t kSpectraBytes = 64 << 20;
/// Mirror cl/segments.cl and cl/line_sums.cl.
constexpr std::uint32_t kCutPoints = 8;
constexpr std::size_t kNarrowLevels = 3;

/// NVIDIA's INFINITY is no constant expression.
std::string literal(float value) { return fmt::format("{:.9e}f", std::min(value, 1e30F)); }

std::string table_of(const char* name, std::vector<float> values) {
  // The narrow levels are always read.
  values.resize(std::max(values.size(), kNarrowLevels), std::numeric_limits<float>::infinity());
  std::string text = fmt::format("__constant float {}[] = {{", name);
  for (const float value : values) text += literal(value) + ",";
  return text + "};\n";
}

/// An even grid of phase steps reaches every coarse trial through the bank's own table.
TrialTables coarse_tables(Device& device, const BankPlan& bank, const Task& task, const TrialTables& own,
                          bool even_first) {
  if (task.factor == Factor::phase_steps) return own;
  BankPlan coarse{.length = bank.length, .trials = bank.screen->coarse};
  if (auto* filters = std::get_if<PhaseFilters>(&coarse.trials)) filters->step.reset();
  return upload_trials(device, coarse, even_first);
}

/// What the kernels multiply a point by for a trial, in turns.
Turns phase_at(const BankPlan& bank, Factor factor, std::uint32_t trial, std::int64_t point) {
  if (const auto* phases = std::get_if<QuadraticPhases>(&bank.trials)) {
    const std::int64_t time = point - bank.length / 2;
    return phases->rates[trial] * static_cast<Turns>(time * time);
  }
  const auto& filters = std::get<PhaseFilters>(bank.trials);
  const double in_carrier = factor == Factor::phase_steps ? filters.scales.front() : 0;
  return to_turns((in_carrier - filters.scales[trial]) * filters.unit_turns[point]);
}

}  // namespace

Screener::Screener(Device& device, const BankPlan& bank, const Task& task, const TrialTables& tables, bool even_first,
                   const cl::Buffer& frames, cl::Buffer scratch, SummaryLayout& layout)
    : device_(device),
      bank_(bank),
      screen_(bank.screen.value()),
      task_(task),
      even_first_(even_first),
      tables_(coarse_tables(device, bank, task, tables, even_first)),
      frames_(frames),
      skipped_(layout, bank.max_spans()),
      spectra_(std::move(scratch)),
      scores_(device.allocate<cl_uint2>(std::size_t{bank.max_spans()} * screen_.groups() * screen_.group_lines)),
      wanted_(device.allocate<cl_uint2>(1 + std::size_t{bank.max_spans()} * bank.span_rows())) {
  const std::vector<Shape> shapes =
      fused_shapes(screen_.length, 0, false, {device.max_group_size(), device.local_bytes_to_try()});
  for (const Shape& shape : shapes) {
    try {
      guarded([&] {
        build(shape);
        check(layout.words());
      });
      return;
    } catch (const BackendError&) {
      continue;  // The last way is tried whatever the fault, and its own is reported.
    }
  }
  build(std::nullopt);
  check(layout.words());
}

std::string Screener::constants() const {
  const CoherentTest test = screen_.coherent_test.value_or(CoherentTest{});
  std::string text = table_of("kWeights", screen_.weights) + table_of("kBars", screen_.bars) +
                     table_of("kStepTurns", test.step_turns) +
                     fmt::format("__constant int kShifts[] = {{{}}};\n", fmt::join(screen_.shifts, ","));
  const std::pair<const char*, float> reals[] = {{"NOISE", screen_.noise},
                                                 {"LARGEST_SHARE", screen_.largest_share()},
                                                 {"COHERENT_BAR", test.bar},
                                                 {"QUIET_REFERENCE", kQuietReference},
                                                 {"LOUD_REFERENCE", kLoudReference},
                                                 {"FAINT_SCORE", kFaintScore},
                                                 {"QUIET_SCORE", kQuietScore},
                                                 {"SURE_SCORE", kSureScore},
                                                 {"NEIGHBOUR_STANDING", kNeighbourStanding}};
  for (const auto& [name, value] : reals) text += fmt::format("#define {} {}\n", name, literal(value));
  return text;
}

void Screener::build(const std::optional<Shape>& shape) {
  keeps_phases_ = !shape || screen_.coherent_test;
  const bool by_steps = task_.factor == Factor::phase_steps;
  Task task = task_;
  task.listed = task.shifted = false;
  Defines defines = defines_of(task, bank_.length);
  defines.insert(defines.end(), {{"SEGMENTS", screen_.segments()},
                                 {"SEGMENT_POINTS", screen_.segment_points},
                                 {"SPECTRUM_LENGTH", screen_.length},
                                 {"GROUPS", screen_.groups()},
                                 {"GROUP_LINES", screen_.group_lines},
                                 {"LINE_TRIALS", screen_.line_trials},
                                 {"GRID_TRIALS", screen_.grid_trials},
                                 {"GRID_RUNS", bank_.trial_count() / screen_.grid_trials},
                                 {"LINE_BITS", std::bit_width(screen_.lines())},
                                 {"BUDGET", screen_.budget},
                                 {"MAXIMUM_REACH", kMaximumReach},
                                 {"FIRST_FACTOR", by_steps ? screen_.group_trials() / 2 : 0},
                                 {"FACTOR_STRIDE", by_steps ? screen_.group_trials() : 1},
                                 {"BINS", screen_.bins},
                                 {"LEVELS", screen_.bars.size()},
                                 {"MAX_SHIFT", kMaxShift},
                                 {"COHERENT_STEPS", screen_.coherent_test ? screen_.coherent_test->steps : 0},
                                 {"KEEPS_PHASES", keeps_phases_},
                                 {"EVEN_FIRST", even_first_},
                                 {"CUT_POINTS", kCutPoints}});
  const auto with = [&](const Defines& more) {
    Defines all = defines;
    all.insert(all.end(), more.begin(), more.end());
    return all;
  };
  const cl::Program lines = device_.build({"batch", "trials", "segments", "line_sums", "choose_rows"},
                                          with({{"GROUP_SIZE", kGroupSize}}), constants());
  sum_lines_ = device_.kernel(lines, "sum_lines");
  choose_rows_ = device_.kernel(lines, "choose_rows");
  const bool has_wide_boxcars = screen_.bars.size() > kNarrowLevels;
  if (has_wide_boxcars) sum_wide_boxcars_ = device_.kernel(lines, "sum_wide_boxcars");
  lanes_ = shape ? shape->lanes : 1;
  const auto transform_segments = [&](const Shape& its) {
    return device_.kernel(device_.build({"batch", "trials", "transform", "segments"}, with(its.defines()), constants()),
                          "transform_segments");
  };
  segments_ = shape ? transform_segments(*shape) : device_.kernel(lines, "cut_segments");

  const std::size_t transforms = std::size_t{screen_.segments()} * task_.terms;
  const std::size_t item_bytes =
      screen_.length * (keeps_phases_ ? transforms * sizeof(Iq) : screen_.segments() * sizeof(cl_ushort));
  const std::size_t most_items =
      std::min(std::min(kSpectraBytes, device_.batch_bytes()) / item_bytes, kMaxGridRows / (shape ? 1 : transforms));
  batch_items_ = even_piece(std::size_t{bank_.max_spans()} * screen_.groups(), most_items);
  if (spectra_.getInfo<CL_MEM_SIZE>() < batch_items_ * item_bytes)
    spectra_ = device_.allocate<std::byte>(batch_items_ * item_bytes);
  run_sums_ = device_.allocate<float>(
      has_wide_boxcars ? std::size_t{batch_items_} * screen_.group_lines * screen_.bins / kRunBins : 0);
  if (shape && !shape->split_tile && device_.times_variants()) {
    Shape split = *shape;
    split.split_tile = true;
    std::array rivals{segments_, transform_segments(split)};
    segments_ = rivals.at(fastest(device_, rivals.size(), [&](std::size_t rival) {
      rivals.at(rival)({divide_up(std::size_t{batch_items_} * screen_.segments(), lanes_)},
                       Items{0, batch_items_, task_.terms}, frames_, tables_.table, tables_.window(), spectra_, scores_,
                       wanted_);
    }));
  }
  if (shape) return;
  padded_ = device_.filled(batch_items_ * transforms * screen_.length, Iq{});
  transform_ =
      variant_maker_.emplace(device_, screen_.length, batch_items_ * transforms, 1).make({.cells = screen_.length});
}

/// A frame that holds one trial's signal alone must have that trial's row chosen, with the score that its energy gives.
void Screener::check(std::size_t summary_words) {
  const std::uint32_t trial = screen_.grid_trials * 7 / 8;
  const std::vector<float> no_window;
  const auto* phases = std::get_if<QuadraticPhases>(&bank_.trials);
  const std::vector<float>& window = phases != nullptr ? phases->window : no_window;
  const double amplitude = std::sqrt(1000.0 * bank_.boxcars.front().threshold) / bank_.length;
  std::vector<Iq> frame(std::size_t{task_.terms} * bank_.length);
  std::vector<double> gathered(screen_.segments());
  for (std::uint32_t n = 0; n < bank_.length; ++n) {
    const Turns cell_phase = to_turns(std::floor(bank_.cells / 3.0) * n / bank_.length);
    frame[stored_at(n, bank_.length, even_first_)] =
        amplitude * std::conj(unwind(phase_at(bank_, task_.factor, trial, n) + cell_phase));
    gathered[n / screen_.segment_points] += amplitude * (window.empty() ? 1 : window[n]);
  }
  double sum = 0;
  for (std::uint32_t m = 0; m < screen_.segments(); ++m) sum += screen_.weights[m] * gathered[m] * gathered[m];
  // A boxcar of bins gathers it twice over at most, and a band as wide as its frequency smears away two thirds.
  double expected = 0;
  for (std::size_t level = 0; level < screen_.bars.size(); ++level) {
    expected = std::max(expected, sum / (screen_.bars[level] - std::ldexp(screen_.noise, level)));
  }

  device_.queue().enqueueWriteBuffer(frames_, CL_TRUE, 0, frame.size() * sizeof(Iq), frame.data());
  enqueue(1, cl::Buffer(device_.context(), CL_MEM_COPY_HOST_PTR, summary_words * sizeof(cl_uint),
                        std::vector<cl_uint>(summary_words).data()));
  const std::uint32_t line = trial / screen_.line_trials;
  const float score = download<LineScore>(device_, scores_, line + 1).back().strongest;
  const std::uint32_t count = download<cl_uint2>(device_, wanted_, 1).front().s[0];
  const std::vector<cl_uint2> rows = download<cl_uint2>(device_, wanted_, 1 + std::min(count, bank_.span_rows()));
  const bool is_chosen =
      std::any_of(rows.begin() + 1, rows.end(), [&](cl_uint2 row) { return row.s[0] == 0 && row.s[1] == trial; });
  if (!is_chosen || count > bank_.span_rows() || !(score > 0.2 * expected && score < 4 * expected)) {
    throw BackendError(fmt::format(
        "the screen of {} gave a wrong answer: a score of {:.3g} for about {:.3g}, and {} rows {} the planted one",
        bank_.name, score, expected, count, is_chosen ? "with" : "without"));
  }
}

void Screener::enqueue(std::uint32_t spans, const cl::Buffer& summary) {
  const std::uint32_t total = spans * screen_.groups();
  const std::uint32_t each = even_piece(total, batch_items_);
  for (Items items{0, 0, task_.terms}; items.first < total; items.first += items.count) {
    items.count = std::min(each, total - items.first);
    const std::size_t pieces = std::size_t{items.count} * screen_.segments();
    const Groups cuts{divide_up(screen_.segment_points, segments_.group_size() * kCutPoints), pieces * task_.terms};
    segments_(transform_ ? cuts : Groups{divide_up(pieces, lanes_)}, items, frames_, tables_.table, tables_.window(),
              transform_ ? padded_ : spectra_, scores_, wanted_);
    if (transform_) transform_->transform(padded_, cuts.y, spectra_, 0);
    const std::size_t runs = std::size_t{items.count} * screen_.bins / kRunBins;
    sum_lines_({divide_up(runs, sum_lines_.group_size())}, items, spectra_, scores_, run_sums_);
    if (screen_.bars.size() <= kNarrowLevels) continue;
    sum_wide_boxcars_({divide_up(runs / 8 * screen_.group_lines, sum_lines_.group_size())}, items, run_sums_, scores_);
  }
  choose_rows_({spans}, scores_, wanted_, summary, skipped_.first_word());
}

void Screener::list(std::uint32_t spans, std::span<const TrialBlock> trials) {
  const auto put = [&](std::size_t place, std::uint32_t first, std::uint32_t second) {
    device_.queue().enqueueFillBuffer(wanted_, cl_uint2{{first, second}}, place * sizeof(cl_uint2), sizeof(cl_uint2));
  };
  std::uint32_t count = 0;
  for (std::uint32_t span = 0; span < spans; ++span) {
    for (const TrialBlock& block : trials) {
      for (std::uint32_t i = 0; i < block.count; ++i) put(++count, span, block.first + i);
    }
  }
  put(0, count, 0);
}

}  // namespace dechirp::opencl
