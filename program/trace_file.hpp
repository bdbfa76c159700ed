#pragma once

#include <cstdio>
#include <memory>
#include <optional>
#include <string>

#include "pipeline/trace.hpp"
#include "program/program.hpp"

namespace dechirp {

/// Adds `--trace`.
void add_trace_option(Command& command, std::string& path);

/// A timeline for a pipeline to fill, and the file that it goes to in Chrome's trace format.
class TraceFile {
 public:
  /// An empty path traces nothing. Throws InputError if the file cannot be made, or holds something other than a trace.
  explicit TraceFile(std::string path);

  /// Null without a path.
  Trace* trace() { return trace_ ? &*trace_ : nullptr; }
  /// Throws if any of it was lost.
  void write();

 private:
  std::string path_;
  std::unique_ptr<std::FILE, int (*)(std::FILE*)> file_{nullptr, std::fclose};
  std::optional<Trace> trace_;
};

}  // namespace dechirp
