#include <archive.h>
#include <archive_entry.h>
#include <spdlog/spdlog.h>

#include <algorithm>
#include <clocale>
#include <filesystem>
#include <utility>

#include "io/recordings/readers/file_name.hpp"
#include "io/recordings/readers/readers.hpp"

namespace dechirp {
namespace {

constexpr std::size_t kMaxArchiveEntries = 1 << 16;
constexpr std::size_t kArchiveReadBytes = 1 << 16;

/// libarchive converts names to the thread's locale, and loses those that the "C" locale cannot spell.
int read_header_in_utf8(archive* from, archive_entry** entry) {
  static locale_t utf8 = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t before = uselocale(utf8);
  const int status = archive_read_next_header(from, entry);
  uselocale(before);
  return status;
}

/// One pass through an archive. As a source it gives the bytes of the file that it has reached.
class ArchiveWalk final : public ByteSource {
 public:
  enum class Content : std::uint8_t { members, one_compressed_file };

  explicit ArchiveWalk(std::string path, Content content = Content::members)
      : path_(std::move(path)), archive_(archive_read_new(), archive_read_free) {
    for (const auto support : {archive_read_support_filter_gzip, archive_read_support_filter_xz,
                               archive_read_support_filter_bzip2, archive_read_support_filter_zstd}) {
      support(archive_.get());
    }
    if (content == Content::members) {
      archive_read_support_format_tar(archive_.get());
      archive_read_support_format_zip(archive_.get());
    } else {
      archive_read_support_format_raw(archive_.get());
    }
    if (archive_read_open_filename(archive_.get(), path_.c_str(), kArchiveReadBytes) != ARCHIVE_OK) fail();
  }

  /// Moves to the next regular file, and gives its name.
  std::optional<std::string> next_file() {
    while (++entries_ <= kMaxArchiveEntries) {
      const int status = read_header_in_utf8(archive_.get(), &entry_);
      if (status == ARCHIVE_EOF) return std::nullopt;
      if (status != ARCHIVE_OK && status != ARCHIVE_WARN) fail();
      const char* name = archive_entry_pathname(entry_);
      if (name == nullptr) name = archive_entry_pathname_utf8(entry_);
      if (archive_entry_filetype(entry_) != AE_IFREG) continue;
      if (name != nullptr) return std::filesystem::path(name).lexically_normal();
      spdlog::warn("{}: passing over entry {}, whose name cannot be read", path_, entries_);
    }
    refuse_file(path_, fmt::format("it has more than {} entries.\nUnpack the recording", kMaxArchiveEntries));
  }

  [[nodiscard]] std::optional<std::uint64_t> size() const {
    if (archive_entry_size_is_set(entry_) == 0) return std::nullopt;
    return std::max<la_int64_t>(archive_entry_size(entry_), 0);
  }

  [[nodiscard]] bool is_compressed() const { return archive_filter_code(archive_.get(), 0) != ARCHIVE_FILTER_NONE; }

  /// Where the file lies in the archive, if it is there byte for byte.
  [[nodiscard]] std::optional<std::uint64_t> plain_offset() const {
    const bool is_plain = (archive_format(archive_.get()) & ARCHIVE_FORMAT_BASE_MASK) == ARCHIVE_FORMAT_TAR &&
                          !is_compressed() && archive_entry_sparse_count(entry_) == 0;
    return is_plain ? std::optional<std::uint64_t>(archive_filter_bytes(archive_.get(), 0)) : std::nullopt;
  }

  std::size_t read(std::byte* into, std::size_t count) override {
    std::size_t done = 0;
    while (done < count) {
      const la_ssize_t got = archive_read_data(archive_.get(), into + done, count - done);
      if (got < 0) fail();
      if (got == 0) break;
      done += got;
    }
    return done;
  }

 private:
  [[noreturn]] void fail() const {
    const char* why = archive_error_string(archive_.get());
    refuse_file(path_, fmt::format("the archive is damaged or cut short: {}", printable(why != nullptr ? why : "")));
  }

  std::string path_;
  std::unique_ptr<archive, int (*)(archive*)> archive_;
  archive_entry* entry_ = nullptr;
  std::size_t entries_ = 0;
};

ByteStream open_archived_file(const std::string& path, const std::string& member) {
  auto walk = std::make_unique<ArchiveWalk>(path);
  for (auto name = walk->next_file(); name != member; name = walk->next_file()) {
    if (!name) refuse_file(path, fmt::format("the archive lacks {}", printable(member)));
  }
  std::string name = path + "/" + printable(member);
  const std::optional<std::uint64_t> size = walk->size();
  // Read from the archive's own file, it can be sought in.
  if (const auto offset = walk->plain_offset(); offset && size) {
    ByteStream whole(path);
    whole.advance(*offset);
    return std::move(whole).part(std::move(name), *size);
  }
  return {std::move(walk), std::move(name), size};
}

/// The path of the chosen recording's metadata.
std::filesystem::path choose_member(const std::string& path, const std::string& wanted) {
  std::vector<std::filesystem::path> recordings;
  std::string names;
  ArchiveWalk walk(path);
  while (const auto name = walk.next_file()) {
    const std::filesystem::path file(*name);
    // macOS adds a "._" twin to every file.
    if (file.extension() != ".sigmf-meta" || file.filename().string().starts_with("._")) continue;
    const std::string recording = std::filesystem::path(file).replace_extension();
    names = printable(fmt::format("{}{}{}", names, names.empty() ? "" : ", ", recording));
    if (recordings.size() < 2 && (wanted.empty() || wanted == recording || wanted == file.stem()))
      recordings.push_back(file);
  }
  if (names.empty()) refuse_file(path, "the archive has no .sigmf-meta file.\nUnpack it, and name a recording in it");
  if (recordings.empty()) refuse_file(path, fmt::format("it holds {}, but not \"{}\"", names, wanted));
  if (recordings.size() > 1) {
    spdlog::warn("{}: it holds {}; reading only {}, unless --member names another", path, names,
                 printable(recordings.front().string()));
  }
  return recordings.front();
}

}  // namespace

ByteStream open_compressed(const std::string& path) {
  OpenedFiles::note(path);
  auto walk = std::make_unique<ArchiveWalk>(path, ArchiveWalk::Content::one_compressed_file);
  if (!walk->is_compressed() || !walk->next_file()) refuse_file(path, "it is not compressed, as its extension says");
  return {std::move(walk), std::filesystem::path(path).replace_extension(), std::nullopt};
}

bool is_archive(ByteStream& stream) {
  constexpr std::size_t kTarSignatureEnd = 262;
  const std::string_view start = stream.peek(kTarSignatureEnd);
  if (start.size() == kTarSignatureEnd && start.ends_with("ustar")) return true;
  const std::string last = lower_case_extension(stream.name());
  return last == ".sigmf" ||
         (last == ".zip" && lower_case_extension(std::filesystem::path(stream.name()).stem()) == ".sigmf");
}

ContainerPtr open_sigmf_archive(ByteStream stream, const ReadOptions& options) {
  const std::string& path = stream.name();
  if (!stream.left() || path == "standard input") {
    refuse_file(path, "an archive's samples may precede their description, so it cannot be piped.\nGive its name");
  }
  const std::filesystem::path meta = choose_member(path, options.member);
  return open_sigmf(open_archived_file(path, meta), options,
                    [&](const std::string& name) { return open_archived_file(path, meta.parent_path() / name); });
}

}  // namespace dechirp
