#pragma once

#include <string>

namespace infermeter {

/// This says where this copy of infermeter lies. All of it is found from the loaded library, so the
/// tree can be moved.
struct Installation {
  std::string folder;  ///< It holds the library and its modules.
  std::string library;
  std::string program;
  std::string python_package;
  std::string include_folder;
};

[[nodiscard]] const Installation& installation();

}  // namespace infermeter
