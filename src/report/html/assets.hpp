#pragma once

#include <string_view>

// These functions return the .css and .js files of this folder, which assets.cmake compiles in.
namespace infermeter {

[[nodiscard]] std::string_view page_styles();
[[nodiscard]] std::string_view page_scripts();

}  // namespace infermeter
