#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "formats/archive.hpp"
#include "formats/conversations.hpp"
#include "load/apis/api.hpp"

namespace infermeter::load {

/// What one request says, apart from its contender's own fields. Text is escaped for JSON.
struct RequestContent {
  /// Each item of a batch has a prompt here. With `messages`, the one text goes in front of them.
  std::vector<std::string> texts;
  std::span<const ChatMessage> messages;
  std::string_view image;  ///< This URL goes with the user's first message.
  const Settings* row_fields = nullptr;
  std::optional<std::int64_t> output_tokens;
  bool ignore_eos = false;
  /// These overrule even the user's fields. One without a value is left out.
  const Settings* forced_fields = nullptr;
};

/// A contender's body, in pieces from which each request's is put together without parsing.
class BodyTemplate {
 public:
  /// `file_body` is the content of `--body`. `fields` and `unset` are the user's changes.
  BodyTemplate(const ServerApi& api, const std::optional<std::string>& file_body,
               const Settings& fields, const std::vector<std::string>& unset);

  /// Returns the body, which is null if it is a file that is sent as it is.
  [[nodiscard]] const Json& json() const { return *json_; }
  /// Returns the body's text without a prompt.
  [[nodiscard]] std::string text() const { return before_prompt_ + after_prompt_; }
  /// Returns the fields that `--unset` could remove.
  [[nodiscard]] std::vector<std::string> optional_fields() const;
  /// Says whether the prompt's place is in a list, which can then take several items.
  [[nodiscard]] bool has_list() const { return !list_end_.empty(); }
  /// Says whether the user has set how long a reply may be.
  [[nodiscard]] bool sets_length() const;

  void append(const RequestContent& content, std::string& body) const;

 private:
  struct Member {
    std::string name;
    std::string value;
    bool is_usual = false;  ///< The user has not set it, so a row may.
  };
  /// The text on both sides of a prompt.
  struct Frame {
    std::string before;
    std::string after;
  };

  void take_apart(const Settings& fields);
  void append_message(const ChatMessage& message, std::string_view front, std::string_view image,
                      std::string& body) const;
  void append_items(const RequestContent& content, std::string& body) const;
  void append_fields(const RequestContent& content, std::string& body) const;

  std::shared_ptr<const Json> json_ = std::make_shared<Json>();
  std::vector<std::string> unset_;
  std::string before_prompt_;
  std::string after_prompt_;

  // These make the same body with the prompt's field first, for requests that change more.
  std::string list_start_;
  Frame item_;
  Frame message_text_;
  std::string list_end_;
  std::vector<Member> members_;
};

}  // namespace infermeter::load
