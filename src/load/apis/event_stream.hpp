#pragma once

#include <string>
#include <string_view>

namespace infermeter::load {

/// Reads server-sent events, as the HTML standard defines them, from bytes that are split anywhere.
class EventStream {
 public:
  void reset() {
    line_.clear();
    data_.clear();
    type_.clear();
    has_data_ = after_return_ = false;
    at_start_ = true;
  }

  /// Calls `on_event(type, data)` for each event that `bytes` completes.
  template <class OnEvent>
  void feed(std::string_view bytes, const OnEvent& on_event) {
    while (!bytes.empty()) {
      if (after_return_ && bytes.front() == '\n') bytes.remove_prefix(1);
      after_return_ = false;
      const std::size_t feed = bytes.find('\n');
      const std::size_t end = std::min(feed, bytes.substr(0, feed).find('\r'));
      if (end == std::string_view::npos) {
        line_ += bytes;
        return;
      }
      take_line(line_.empty() ? bytes.substr(0, end) : line_.append(bytes.substr(0, end)),
                on_event);
      line_.clear();
      after_return_ = bytes[end] == '\r';
      bytes.remove_prefix(end + 1);
    }
  }

  /// The standard drops an event that lacks its blank line, but servers do end streams that way.
  template <class OnEvent>
  void finish(const OnEvent& on_event) {
    after_return_ = false;
    feed("\n\n", on_event);
  }

 private:
  template <class OnEvent>
  void take_line(std::string_view line, const OnEvent& on_event) {
    if (at_start_ && line.starts_with("\xEF\xBB\xBF")) line.remove_prefix(3);
    at_start_ = false;
    if (line.empty()) {
      if (has_data_) on_event(std::string_view(type_), std::string_view(data_));
      data_.clear();
      type_.clear();
      has_data_ = false;
      return;
    }
    const std::string_view field = line.substr(0, line.find(':'));
    std::string_view value = line.substr(std::min(field.size() + 1, line.size()));
    if (value.starts_with(' ')) value.remove_prefix(1);
    if (field == "event") type_ = value;
    // "error" is no field of the standard's, but llama.cpp has sent it.
    if (field == "error") type_ = field;
    if (field != "data" && field != "error") return;
    if (has_data_) data_ += '\n';
    data_ += value;
    has_data_ = true;
  }

  std::string line_;
  std::string data_;
  std::string type_;
  bool has_data_ = false;
  bool after_return_ = false;
  bool at_start_ = true;
};

}  // namespace infermeter::load
