#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/uncopyable.hpp"
#include "sys/descriptor.hpp"

namespace infermeter {

/// Returns the system's words for an error, with the cure where it is a limit or a full disk.
[[nodiscard]] std::string explain_errno(int code);

/// Maps a whole file, read-only, without the cost of reading it.
class MappedFile : Uncopyable {
 public:
  /// Refuses what is missing, unreadable or not a regular file. `what` names it in the message.
  MappedFile(const std::string& path, std::string_view what);
  ~MappedFile();

  [[nodiscard]] std::string_view bytes() const { return {static_cast<const char*>(data_), size_}; }
  /// Stops counting what was read as this process's memory. It can be read again.
  void drop_pages() const;

 private:
  void* data_ = nullptr;
  std::size_t size_ = 0;
};

/// Makes a folder under `TMPDIR`, and removes it with all that it holds.
class TemporaryFolder : Uncopyable {
 public:
  /// `purpose` says in an error what could not be written.
  explicit TemporaryFolder(std::string_view purpose);
  ~TemporaryFolder();

  [[nodiscard]] const std::string& path() const { return path_; }

 private:
  std::string path_;
};

/// Refuses a file that is empty or is a Git LFS pointer in place of its content.
void require_content(const std::string& path, std::string_view bytes);

/// Refuses a file that is larger than `limit`, before any of it is read.
void require_size(const std::string& path, std::string_view bytes, std::size_t limit);

[[nodiscard]] bool is_pipe(const std::string& path);
/// Returns all that a pipe gives until it is closed. Refuses more than `limit` bytes.
[[nodiscard]] std::string read_pipe(const std::string& path, std::size_t limit);

/// Returns the text of a small system file, or nothing if it cannot be read.
[[nodiscard]] std::string read_or_empty(const std::string& path);

[[nodiscard]] std::string sha256(std::string_view bytes);

/// Creates the parent folders and proves that `write_atomically` can work, leaving `path` as it is.
void require_writable(const std::string& path);

/// Replaces `path` so that it is at every moment either the old file or the whole new one.
void write_atomically(const std::string& path, std::string_view content);

/// Writes all of `content` to an open file. On failure, errno says why.
[[nodiscard]] bool write_all(const Descriptor& file, std::string_view content);

/// Adds `content` to the end of `path`, creating it if need be.
void append_to_file(const std::string& path, std::string_view content);

/// Returns the files in `folder` whose names start with `prefix`, highest name first.
[[nodiscard]] std::vector<std::string> files_starting_with(const std::string& folder,
                                                           std::string_view prefix);

/// Says whether two paths lead to one file, existing or not.
[[nodiscard]] bool same_file(const std::string& a, const std::string& b);
/// Says whether `path` is a device or a pipe, which can be written once but not replaced.
[[nodiscard]] bool is_stream(const std::string& path);

}  // namespace infermeter
