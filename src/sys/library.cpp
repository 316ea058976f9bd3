#include "sys/library.hpp"

#include <dlfcn.h>
#include <link.h>

#include <filesystem>

#include "base/error.hpp"
#include "sys/files.hpp"
#include "sys/variables.hpp"

namespace infermeter {

SharedLibrary::SharedLibrary(const std::string& path)
    : handle_(::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL)), path_(path) {
  if (handle_ == nullptr) fail(Cause::runtime, "cannot load {}", ::dlerror());
}

std::optional<SharedLibrary> SharedLibrary::try_open(const std::string& path) {
  void* handle = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
  return handle == nullptr ? std::nullopt : std::optional(SharedLibrary(handle, path));
}

std::optional<SharedLibrary> SharedLibrary::if_loaded(const std::string& name) {
  void* handle = ::dlopen(name.c_str(), RTLD_LAZY | RTLD_NOLOAD);
  return handle == nullptr ? std::nullopt : std::optional(SharedLibrary(handle, name));
}

SharedLibrary SharedLibrary::program() { return {::dlopen(nullptr, RTLD_LAZY), "this program"}; }

std::string SharedLibrary::path() const {
  const link_map* entry = nullptr;
  return ::dlinfo(handle_, RTLD_DI_LINKMAP, static_cast<void*>(&entry)) == 0 ? entry->l_name
                                                                             : path_;
}

bool SharedLibrary::has(const char* symbol) const { return ::dlsym(handle_, symbol) != nullptr; }

void* SharedLibrary::address(const char* symbol) const {
  void* found = ::dlsym(handle_, symbol);
  if (found == nullptr) {
    fail(Cause::runtime, "{} has no function {}: it is too old, or another library", path_, symbol);
  }
  return found;
}

std::vector<std::string> nvidia_package_folders(std::span<const std::string> paths) {
  std::vector<std::string> folders;
  for (const std::string& path : paths) {
    for (const std::string& package : files_starting_with(path + "/nvidia", "")) {
      folders.push_back(package + "/lib");
    }
  }
  return folders;
}

std::optional<SharedLibrary> open_nvidia_library(std::span<const std::string> names,
                                                 std::span<const std::string> paths) {
  for (const std::string& name : names) {
    if (auto library = SharedLibrary::if_loaded(name)) return library;
  }
  std::vector<std::string> folders = nvidia_package_folders(paths);
  folders.emplace_back();
  const std::string toolkit = variable("CUDA_HOME", "/usr/local/cuda");
  folders.push_back(toolkit + "/lib64");
  folders.push_back(toolkit + "/extras/CUPTI/lib64");
  for (const std::string& folder : folders) {
    for (const std::string& name : names) {
      if (auto library = SharedLibrary::try_open(std::filesystem::path(folder) / name))
        return library;
    }
  }
  return std::nullopt;
}

}  // namespace infermeter
