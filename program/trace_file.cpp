#include "program/trace_file.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <cinttypes>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <system_error>

#include "dechirp/error.hpp"

namespace dechirp {
namespace {

/// About 19 s of 1 ms blocks, and 16 MB of file.
constexpr std::size_t kEvents = 1U << 17U;
constexpr std::string_view kOpening = R"({"displayTimeUnit":"ns",)";
/// In the order of TraceEvent::Track.
constexpr std::array kTracks{"host", "device: upload", "device: kernels", "device: download"};

/// `--trace capture.wav`, with the trace's own name forgotten, must not cost a recording.
bool holds_something_else(const std::string& path) {
  std::error_code error;
  if (!std::filesystem::is_regular_file(path, error) || std::filesystem::is_empty(path, error)) return false;
  std::string start(kOpening.size(), '\0');
  std::ifstream(path).read(start.data(), std::ssize(start));
  return start != kOpening;
}

double microseconds(std::chrono::duration<double, std::micro> time) { return time.count(); }

}  // namespace

void add_trace_option(Command& command, std::string& path) {
  command.option("--trace", path, "On exit, write the latest host and device events to this file, for Perfetto");
}

TraceFile::TraceFile(std::string path) : path_(std::move(path)) {
  if (path_.empty()) return;
  if (holds_something_else(path_))
    throw InputError(path_ + ": --trace would overwrite it, and it is not a trace.\nChoose another name.");
  file_.reset(std::fopen(path_.c_str(), "we"));
  if (!file_) throw InputError(path_ + ": cannot write the trace: " + std::strerror(errno) + ".");
  trace_.emplace(kEvents);
}

void TraceFile::write() {
  if (!trace_) return;
  std::vector<TraceEvent> events = trace_->events();
  std::ranges::sort(events, {}, &TraceEvent::start);
  std::FILE* out = file_.get();
  std::fprintf(out, R"(%s"otherData":{"events_forgotten":%)" PRIu64 R"(},"traceEvents":[)",
               std::string(kOpening).c_str(), trace_->forgotten());
  std::fputs(R"({"ph":"M","name":"process_name","pid":1,"args":{"name":"dechirp"}})", out);
  for (std::size_t track = 0; track < kTracks.size(); ++track) {
    std::fputs(",\n", out);
    std::fprintf(out, R"({"ph":"M","name":"thread_name","pid":1,"tid":%zu,"args":{"name":"%s"}})", track + 1,
                 kTracks.at(track));
  }
  for (const TraceEvent& event : events) {
    std::fputs(",\n", out);
    std::fprintf(out, R"({"ph":"X","name":"%s","pid":1,"tid":%d,"ts":%.3f,"dur":%.3f,)", event.name,
                 static_cast<int>(event.track) + 1, microseconds(event.start - events.front().start),
                 microseconds(event.end - event.start));
    std::fprintf(out, R"("args":{"index":%)" PRId64 R"(,"samples":%)" PRId64 "}}", event.index, event.samples);
  }
  std::fputs("]}\n", out);
  if (std::fflush(out) != 0 || std::ferror(out) != 0) {
    throw std::system_error(errno, std::generic_category(), "cannot write the trace to " + path_);
  }
}

}  // namespace dechirp
