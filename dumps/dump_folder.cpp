#include "dumps/dump_folder.hpp"

#include <fcntl.h>
#include <fmt/core.h>
#include <spdlog/spdlog.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <cstdio>
#include <fstream>
#include <set>
#include <system_error>
#include <tuple>
#include <utility>

#include "dechirp/error.hpp"
#include "dumps/sigmf_meta.hpp"
#include "io/recordings/utc.hpp"
#include "io/sinks/file_series.hpp"

namespace dechirp {
namespace {

namespace fs = std::filesystem;

constexpr const char* kDumpPrefix = "dump_";
constexpr std::array kDumpDataExtensions{kDumpData, kDumpFilterbank};
constexpr const char* kDumpMeta = ".sigmf-meta";
constexpr const char* kDumpPartial = ".dechirp-partial";

OutputFile create_dump_file(const fs::path& path) {
  if (std::optional<OutputFile> file = OutputFile::create(path)) return std::move(*file);
  throw std::system_error(EEXIST, std::generic_category(), "cannot create " + path.string());
}

void rename_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) return;
  // Network file systems lack the flag.
  const int error = errno;
  if (error == EINVAL && !fs::exists(to)) return fs::rename(from, to);
  throw std::system_error(error, std::generic_category(), "cannot create " + to.string());
}

bool file_starts_with(const fs::path& path, const std::string& text) {
  std::string start(text.size(), '\0');
  std::ifstream(path, std::ios::binary).read(start.data(), std::ssize(start));
  return start == text;
}

/// Empty for a link, or anything else that is not a plain file.
std::optional<std::uintmax_t> plain_file_bytes(const fs::path& path) {
  std::error_code error;
  if (!fs::is_regular_file(fs::symlink_status(path, error))) return std::nullopt;
  const std::uintmax_t bytes = fs::file_size(path, error);
  return error ? std::nullopt : std::optional(bytes);
}

}  // namespace

DumpFolder::DumpFolder(fs::path folder) : folder_(std::move(folder)) {
  claim();
  std::set<std::string> unfinished;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string hidden = entry.path().stem().stem();
    if (entry.path().extension() == kDumpPartial && hidden.starts_with(std::string(".") + kDumpPrefix)) {
      unfinished.insert(hidden.substr(1));
    }
  }
  for (const std::string& name : unfinished) {
    spdlog::warn("removing {}, a dump that was not finished", (folder_ / name).string());
    remove_partial(name);
  }
}

bool DumpFolder::is_claimed() const {
  struct stat locked {};
  struct stat named {};
  return fstat(descriptor_.get(), &locked) == 0 && stat(folder_.c_str(), &named) == 0 &&
         locked.st_dev == named.st_dev && locked.st_ino == named.st_ino;
}

void DumpFolder::claim() {
  prepare_folder(folder_);
  OwnedDescriptor descriptor(open(folder_.c_str(), O_RDONLY | O_DIRECTORY | O_CLOEXEC));
  if (flock(descriptor.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw InputError(fmt::format("{}: another service dumps there.\nGive each its own dump.folder.", folder_.string()));
  }
  descriptor_ = std::move(descriptor);
  used_bytes_.reset();
}

fs::path DumpFolder::whole(const std::string& name, const char* extension) const {
  return folder_ / (name + extension);
}

fs::path DumpFolder::partial(const std::string& name, const char* extension) const {
  return folder_ / ("." + name + extension + kDumpPartial);
}

const char* DumpFolder::data_extension(const std::string& name) const {
  std::error_code ignored;
  return fs::exists(whole(name, kDumpData), ignored) ? kDumpData : kDumpFilterbank;
}

std::string DumpFolder::free_name(const Dump& dump) const {
  const Excerpt& start = dump.excerpts.front();
  const std::string stem = fmt::format("{}{}_{}_{}", kDumpPrefix, file_timestamp(start.time_ns.value_or(now_ns())),
                                       dump.trigger.empty() ? "request" : safe_file_label(dump.trigger), start.index);
  std::string name = stem;
  const auto exists = [&](const char* extension) { return fs::exists(whole(name, extension)); };
  for (int copy = 2; exists(kDumpMeta) || std::ranges::any_of(kDumpDataExtensions, exists); ++copy) {
    name = fmt::format("{}_{}", stem, copy);
  }
  return name;
}

std::vector<DumpFolder::Stored> DumpFolder::list_dumps() const {
  std::vector<Stored> dumps;
  for (const fs::directory_entry& entry : fs::directory_iterator(folder_)) {
    const std::string name = entry.path().stem();
    if (!name.starts_with(kDumpPrefix) || entry.path().extension() != kDumpMeta) continue;
    const auto meta_bytes = plain_file_bytes(entry.path());
    const auto data_bytes = plain_file_bytes(whole(name, data_extension(name)));
    if (!meta_bytes || !data_bytes || !file_starts_with(entry.path(), sigmf_meta_start(name))) continue;
    std::error_code moved_away;
    const fs::file_time_type written = entry.last_write_time(moved_away);
    if (!moved_away) dumps.push_back({written, name, *meta_bytes + *data_bytes});
  }
  std::ranges::sort(dumps, {}, [](const Stored& dump) { return std::tie(dump.written, dump.name); });
  return dumps;
}

bool DumpFolder::make_room(std::uintmax_t bytes, const DumpSettings& settings) {
  const auto fits = [&](std::uintmax_t used) { return static_cast<double>(used + bytes) <= settings.quota_mb * 1e6; };
  if (used_bytes_ && fits(*used_bytes_)) return true;
  const std::vector<Stored> dumps = list_dumps();
  std::uintmax_t& used = used_bytes_.emplace(0);
  for (const Stored& dump : dumps) used += dump.bytes;
  if (settings.when_full == DumpSettings::WhenFull::refuse || !fits(0)) return fits(used);
  for (auto oldest = dumps.begin(); !fits(used); ++oldest) {
    // Hiding the metadata removes the dump at one stroke, and marks its data for the next start should this one end.
    fs::rename(whole(oldest->name, kDumpMeta), partial(oldest->name, kDumpMeta));
    remove_partial(oldest->name);
    used -= oldest->bytes;
    removed_.push_back(oldest->name);
  }
  return true;
}

void DumpFolder::write(const DumpData& samples, const std::string& name, const std::string& meta,
                       const std::atomic<bool>& abandon) {
  OutputFile data = create_dump_file(partial(name, kDumpData));
  samples.write([&](std::span<const std::byte> bytes) {
    if (abandon) throw std::runtime_error("the service stopped before it was written");
    data.append(bytes);
  });
  OutputFile description = create_dump_file(partial(name, kDumpMeta));
  description.append(meta);
  for (OutputFile* file : {&data, &description}) {
    file->sync();
    file->close();
  }
  rename_without_replacing(data.path(), whole(name, samples.extension()));
  rename_without_replacing(description.path(), whole(name, kDumpMeta));
  fsync(descriptor_.get());
}

/// Hidden metadata without hidden data shows that the visible data is the other half of the same dump.
void DumpFolder::remove_partial(const std::string& name) const {
  std::error_code ignored;
  if (fs::exists(partial(name, kDumpMeta), ignored) && !fs::exists(partial(name, kDumpData), ignored)) {
    fs::remove(whole(name, data_extension(name)), ignored);
  }
  fs::remove(partial(name, kDumpMeta), ignored);
  fs::remove(partial(name, kDumpData), ignored);
}

DumpOutcome DumpFolder::store(const Dump& dump, const std::atomic<bool>& abandon) {
  const DumpSettings& settings = dump.settings->dump.value();
  std::string name;
  try {
    if (!is_claimed()) claim();
    name = free_name(dump);
    const DumpData data(dump);
    const std::string meta = sigmf_meta(dump, data, name);
    const std::uintmax_t bytes = meta.size() + data.bytes();
    if (!make_room(bytes, settings)) {
      return {DumpOutcome::Result::refused,
              fmt::format("its {:.4g} MB and the {:.4g} MB of dumps in {} would pass dump.quota_mb, {}. Move dumps "
                          "away, or raise the quota.",
                          bytes / 1e6, used_bytes_.value() / 1e6, folder_.string(), settings.quota_mb)};
    }
    write(data, name, meta, abandon);
    used_bytes_.value() += bytes;
    return {DumpOutcome::Result::written, whole(name, data.is_filterbank() ? kDumpFilterbank : kDumpMeta)};
  } catch (const std::exception& error) {
    if (!name.empty()) remove_partial(name);
    return {DumpOutcome::Result::failed, error.what()};
  }
}

}  // namespace dechirp
