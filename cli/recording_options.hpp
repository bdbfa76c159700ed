#pragma once

#include <string>
#include <vector>

#include "io/recordings/readers/container.hpp"
#include "program/program.hpp"

// The options that the commands which read recordings share.
namespace dechirp {

inline constexpr const char* kRecordingHelp =
    "SigMF, WAV, .sdriq, .npy, GNU Radio's File Meta Sink, PSRDADA, GUPPI raw, SIGPROC, PSRFITS, HDF5, PRESTO, VDIF, "
    "pcap or bare samples, or - for standard input";

struct RecordingOptions {
  ReadOptions read;
  std::string format;
  std::string channel;
  std::vector<std::string> packets;

  /// Throws InputError.
  [[nodiscard]] ReadOptions checked() const;
};

/// Adds `--start`, `--duration`, `--channel`, `--member`, `--port` and `--packets`.
void add_stretch_options(Command& command, RecordingOptions& options);
/// Adds `--format`, `--rate`, `--frequency` and `--channels`.
void add_stream_options(Command& command, RecordingOptions& options);

}  // namespace dechirp
