#pragma once

#include <string>
#include <string_view>

namespace infermeter::load {

/// What an error reply says: its JSON message, its page's title, or its text.
[[nodiscard]] std::string server_message(std::string_view body);

}  // namespace infermeter::load
