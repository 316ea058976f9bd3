#include "sys/files.hpp"

#include <fcntl.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include <algorithm>
#include <array>
#include <filesystem>
#include <random>

#include <fmt/ranges.h>
#include <openssl/evp.h>

#include "base/error.hpp"
#include "base/units.hpp"
#include "sys/interrupt.hpp"
#include "sys/variables.hpp"

namespace infermeter {
namespace {

namespace fs = std::filesystem;

/// Returns the file that a path means, so that replacing it keeps a symbolic link in place.
fs::path resolved(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::weakly_canonical(fs::absolute(path, error), error);
  return error ? fs::path(path) : real;
}

fs::path temporary_beside(const fs::path& path) {
  // Containers that share a folder may share a process's number too.
  static const auto tag = std::random_device{}();
  return path.parent_path() / fmt::format(".infermeter-{}-{:x}.tmp", ::getpid(), tag);
}

Descriptor create(const fs::path& path) {
  return Descriptor(::open(path.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0666));
}

}  // namespace

std::string explain_errno(int code) {
  const std::string cause = system_message(code);
  rlimit limit{};
  if (code == EFBIG && ::getrlimit(RLIMIT_FSIZE, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY) {
    return fmt::format("{}; the file-size limit is {}, so raise it with `ulimit -f`", cause,
                       format_bytes(static_cast<double>(limit.rlim_cur)));
  }
  if (code == EMFILE && ::getrlimit(RLIMIT_NOFILE, &limit) == 0) {
    return fmt::format("{}; the limit is {} file descriptors, so raise it with `ulimit -n`", cause,
                       limit.rlim_cur);
  }
  if (code == EFBIG) return cause + "; write to a file system that takes larger files";
  if (code == ENOSPC) return cause + "; free some space there, or write to another disk";
  if (code == EDQUOT) return cause + "; remove some of your files there, or write to another disk";
  return system_message(code);
}

MappedFile::MappedFile(const std::string& path, std::string_view what) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  struct stat status{};
  if (!file || ::fstat(file.get(), &status) != 0) {
    if (errno == ENOENT) reject("{} '{}' does not exist", what, path);
    reject("cannot read {} '{}': {}", what, path, explain_errno(errno));
  }
  if (S_ISDIR(status.st_mode)) reject("{} '{}' is a folder, not a file", what, path);
  if (!S_ISREG(status.st_mode)) reject("{} '{}' is not a regular file", what, path);
  if (status.st_size == 0) return;
  size_ = static_cast<std::size_t>(status.st_size);
  data_ = ::mmap(nullptr, size_, PROT_READ, MAP_PRIVATE, file.get(), 0);
  if (data_ == MAP_FAILED) reject("cannot read {} '{}': {}", what, path, explain_errno(errno));
}

MappedFile::~MappedFile() {
  if (data_ != nullptr) ::munmap(data_, size_);
}

void MappedFile::drop_pages() const {
  if (data_ != nullptr) ::madvise(data_, size_, MADV_DONTNEED);
}

TemporaryFolder::TemporaryFolder(std::string_view purpose) {
  const std::string parent = variable("TMPDIR").empty() ? "/tmp" : variable("TMPDIR");
  path_ = std::filesystem::absolute(parent + "/infermeter-XXXXXX");
  if (::mkdtemp(path_.data()) == nullptr) {
    fail(Cause::runtime, "cannot write {} to '{}': {}; TMPDIR names another folder", purpose,
         parent, explain_errno(errno));
  }
}

TemporaryFolder::~TemporaryFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

void require_content(const std::string& path, std::string_view bytes) {
  if (bytes.empty()) reject("'{}' is empty", path);
  if (bytes.starts_with("version https://git-lfs")) {
    reject("'{}' is a Git LFS pointer, not the file itself; fetch it with `git lfs pull`", path);
  }
}

void require_size(const std::string& path, std::string_view bytes, std::size_t limit) {
  if (bytes.size() > limit)
    reject("'{}' is larger than {}", path, format_bytes(static_cast<double>(limit)));
}

bool is_pipe(const std::string& path) {
  std::error_code error;
  return fs::is_fifo(path, error);
}

std::string read_pipe(const std::string& path, std::size_t limit) {
  // It is opened and read without blocking, so that Ctrl-C ends the wait for its writer.
  const Descriptor pipe(::open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!pipe) reject("cannot read '{}': {}", path, explain_errno(errno));
  std::string bytes;
  std::array<char, 1U << 16U> block{};
  for (;;) {
    throw_if_interrupted();
    constexpr int wait_ms = 100;
    if (pollfd ready{pipe.get(), POLLIN, 0}; ::poll(&ready, 1, wait_ms) <= 0) continue;
    const ssize_t size = ::read(pipe.get(), block.data(), block.size());
    if (size == 0) return bytes;
    if (size < 0 && errno != EAGAIN && errno != EINTR)
      reject("cannot read '{}': {}", path, explain_errno(errno));
    if (size > 0) bytes.append(block.data(), static_cast<std::size_t>(size));
    require_size(path, bytes, limit);
  }
}

std::string read_or_empty(const std::string& path) {
  const Descriptor file(::open(path.c_str(), O_RDONLY | O_CLOEXEC));
  std::string text;
  std::array<char, 4096> block{};
  for (ssize_t size = 0; file && (size = ::read(file.get(), block.data(), block.size())) > 0;) {
    text.append(block.data(), static_cast<std::size_t>(size));
  }
  return text;
}

std::string sha256(std::string_view bytes) {
  std::array<unsigned char, 32> digest{};
  if (EVP_Digest(bytes.data(), bytes.size(), digest.data(), nullptr, EVP_sha256(), nullptr) != 1) {
    fail(Cause::runtime, "OpenSSL could not compute a SHA-256 digest");
  }
  return fmt::format("{:02x}", fmt::join(digest, ""));
}

std::vector<std::string> files_starting_with(const std::string& folder, std::string_view prefix) {
  std::vector<std::string> files;
  std::error_code error;
  for (const auto& entry : std::filesystem::directory_iterator(folder, error)) {
    if (entry.path().filename().string().starts_with(prefix)) files.push_back(entry.path());
  }
  std::ranges::sort(files, std::greater{});
  return files;
}

bool is_stream(const std::string& path) {
  std::error_code error;
  return fs::is_other(fs::status(path, error));
}

bool same_file(const std::string& a, const std::string& b) {
  std::error_code error;
  return fs::equivalent(a, b, error) || resolved(a) == resolved(b);
}

void require_writable(const std::string& path) {
  std::error_code error;
  if (fs::is_directory(path, error) || path.ends_with('/')) {
    reject("cannot write '{}': it is a folder", path);
  }
  if (::access(path.c_str(), W_OK) != 0 && errno != ENOENT) {
    reject("cannot write '{}': {}", path, explain_errno(errno));
  }
  if (is_stream(path)) return;
  const fs::path target = resolved(path);
  fs::create_directories(target.parent_path(), error);
  if (error) reject("cannot write '{}': {}", path, explain_errno(error.value()));
  const fs::path probe = temporary_beside(target);
  const Descriptor file = create(probe);
  const int code = file && write_all(file, "\n") ? 0 : errno;
  ::unlink(probe.c_str());
  if (code != 0) reject("cannot write '{}': {}", path, explain_errno(code));
}

bool write_all(const Descriptor& file, std::string_view content) {
  while (!content.empty()) {
    const ssize_t written = ::write(file.get(), content.data(), content.size());
    if (written < 0 && errno != EINTR) return false;
    if (written > 0) content.remove_prefix(static_cast<std::size_t>(written));
  }
  return true;
}

void append_to_file(const std::string& path, std::string_view content) {
  const Descriptor file(::open(path.c_str(), O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC, 0666));
  if (file && write_all(file, content)) return;
  fail(Cause::runtime, "cannot write '{}': {}", path, explain_errno(errno));
}

void write_atomically(const std::string& path, std::string_view content) {
  if (is_stream(path)) {
    const Descriptor stream(::open(path.c_str(), O_WRONLY | O_CLOEXEC));
    if (stream && write_all(stream, content)) return;
    fail(Cause::runtime, "cannot write '{}': {}", path, explain_errno(errno));
  }
  const fs::path target = resolved(path);
  const fs::path temporary = temporary_beside(target);
  const Descriptor file = create(temporary);
  if (struct stat old{}; file && ::stat(target.c_str(), &old) == 0) {
    ::fchmod(file.get(), old.st_mode & 0777U);
  }
  if (file && write_all(file, content) && ::fsync(file.get()) == 0 &&
      ::rename(temporary.c_str(), target.c_str()) == 0) {
    return;
  }
  const std::string why = explain_errno(errno);
  ::unlink(temporary.c_str());
  fail(Cause::runtime, "cannot write '{}': {}", path, why);
}

}  // namespace infermeter
