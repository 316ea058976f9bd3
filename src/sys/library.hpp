#pragma once

#include <optional>
#include <span>
#include <string>
#include <vector>

namespace infermeter {

/// This is a library loaded at run time. It stays loaded for the life of the process on purpose:
/// runtimes leave threads and exit handlers behind that point into their code.
class SharedLibrary {
 public:
  /// `path` may be a bare file name for the system to find.
  explicit SharedLibrary(const std::string& path);
  [[nodiscard]] static std::optional<SharedLibrary> try_open(const std::string& path);
  /// Returns the copy that this process already uses, if any.
  [[nodiscard]] static std::optional<SharedLibrary> if_loaded(const std::string& name);
  /// Returns the program itself, with all that is linked into it.
  [[nodiscard]] static SharedLibrary program();

  /// Returns the file that was loaded.
  [[nodiscard]] std::string path() const;

  template <class Function>
  [[nodiscard]] Function* get(const char* symbol) const {
    return reinterpret_cast<Function*>(address(symbol));
  }

  [[nodiscard]] bool has(const char* symbol) const;
  /// Fails if the library lacks the symbol.
  [[nodiscard]] void* address(const char* symbol) const;

 private:
  SharedLibrary(void* handle, std::string path) : handle_(handle), path_(std::move(path)) {}

  void* handle_;
  std::string path_;
};

/// Declares a member named like a library's function and typed as its header declares it. The class
/// needs a `library` member. Headers rename versioned functions by macro, and the name follows
/// that.
#define INFERMETER_IMPORT(function) INFERMETER_IMPORT_AS_NAMED(function)
// NOLINTBEGIN(bugprone-macro-parentheses): it declares a name
#define INFERMETER_IMPORT_AS_NAMED(function) \
  decltype(::function)* function = library.get<decltype(::function)>(#function)
// NOLINTEND(bugprone-macro-parentheses)

/// Returns the library folders of the `nvidia-*` packages under Python's search paths.
[[nodiscard]] std::vector<std::string> nvidia_package_folders(std::span<const std::string> paths);

/// Loads one of NVIDIA's libraries: the copy already in use, else from the `nvidia-*` packages
/// under `paths`, else from the system or its toolkit. `names` are tried in order.
[[nodiscard]] std::optional<SharedLibrary> open_nvidia_library(std::span<const std::string> names,
                                                               std::span<const std::string> paths);

}  // namespace infermeter
