#pragma once

#include <atomic>
#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "dumps/dump_data.hpp"
#include "dumps/dumper.hpp"
#include "signal/descriptor.hpp"

namespace dechirp {

/// The folder of dumps, and its quota. Every member may wait for the disk.
///
/// A dump is written and synced under hidden names. Its data is then renamed, and its metadata last of all, so a
/// NAME.sigmf-meta always describes a whole recording.
class DumpFolder {
 public:
  /// Removes what a killed service left half done. Throws InputError if the folder cannot be written to, or if
  /// another service dumps there.
  explicit DumpFolder(std::filesystem::path folder);

  /// For a dump that has samples. Unless it is written, nothing of it stays.
  DumpOutcome store(const Dump& dump, const std::atomic<bool>& abandon);
  /// The names of the dumps that the quota has removed since the last call.
  std::vector<std::string> take_removed() { return std::exchange(removed_, {}); }

 private:
  struct Stored {
    std::filesystem::file_time_type written;
    std::string name;
    std::uintmax_t bytes = 0;
  };

  [[nodiscard]] std::filesystem::path whole(const std::string& name, const char* extension) const;
  [[nodiscard]] std::filesystem::path partial(const std::string& name, const char* extension) const;
  /// Of a dump whose data is visible.
  [[nodiscard]] const char* data_extension(const std::string& name) const;
  [[nodiscard]] std::string free_name(const Dump& dump) const;
  /// Only those that a service wrote and that nobody has renamed or edited, oldest first.
  [[nodiscard]] std::vector<Stored> list_dumps() const;

  /// False once the folder has been removed or renamed.
  [[nodiscard]] bool is_claimed() const;
  /// Makes the folder if need be, and locks it.
  void claim();
  /// Returns whether `bytes` more are within the quota.
  bool make_room(std::uintmax_t bytes, const DumpSettings& settings);
  void write(const DumpData& samples, const std::string& name, const std::string& meta,
             const std::atomic<bool>& abandon);
  void remove_partial(const std::string& name) const;

  std::filesystem::path folder_;
  /// Of the folder, which it locks.
  OwnedDescriptor descriptor_;
  /// Users move dumps away, so it is counted afresh whenever it seems to be in the way.
  std::optional<std::uintmax_t> used_bytes_;
  std::vector<std::string> removed_;
};

}  // namespace dechirp
