#include "sys/installation.hpp"

#include <dlfcn.h>

#include <filesystem>

#include "base/error.hpp"

namespace infermeter {

const Installation& installation() {
  static const Installation found = [] {
    Dl_info info{};
    if (::dladdr(reinterpret_cast<void*>(&installation), &info) == 0) {
      fail(Cause::runtime, "cannot tell where infermeter is installed");
    }
    const std::filesystem::path library = std::filesystem::canonical(info.dli_fname);
    const std::filesystem::path folder = library.parent_path();  // This is PREFIX/lib/infermeter.
    return Installation{folder, library, folder.parent_path().parent_path() / "bin" / "infermeter",
                        folder / "python" / "infermeter",
                        folder.parent_path().parent_path() / "include"};
  }();
  return found;
}

}  // namespace infermeter
