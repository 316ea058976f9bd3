#include "plan/launch.hpp"

#include <optional>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter {

// The messages quote nothing of the command, which may hold a key.
std::vector<std::string> split_words(std::string_view text, const std::string& what) {
  if (text.size() > limits::command_bytes)
    reject_at({what}, "{}: the command is longer than {} bytes", what, limits::command_bytes);
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < text.size(); ++i) {
    const char c = text[i];
    const bool escapes = c == '\\' && quote != '\'' && i + 1 < text.size() &&
                         (quote == 0 || contains("\"\\$`\n", text.substr(i + 1, 1)));
    if (escapes && text[i + 1] == '\n') {
      ++i;
      continue;
    }
    if (quote == 0 && contains(" \t\r\n", {&c, 1})) {
      in_word = false;
      continue;
    }
    if (quote == 0 && !in_word && contains("|&;<>", {&c, 1}))
      reject_at({what},
                "{} uses no shell, so '{}' would do nothing; put such a command in a script", what,
                c);
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += escapes ? text[++i] : c;
    }
  }
  if (quote != 0) reject_at({what}, "{}: a {} is never closed", what, quote);
  return words;
}

std::vector<std::string> split_command(std::string_view command) {
  std::vector<std::string> words = split_words(command, "--launch");
  if (words.empty()) reject_at({"--launch"}, "--launch is empty");
  if (words[0].find('=') < words[0].find('/'))
    reject_at(
        {"--launch"},
        "--launch uses no shell; to set a variable, start with env, as in 'env NAME=value server'");
  return words;
}

std::string fill_in(std::string_view word, const Settings& values) {
  std::string filled;
  while (!word.empty()) {
    const auto close = word[0] == '{' ? word.find('}') : std::string_view::npos;
    const auto found = close == std::string_view::npos
                           ? values.end()
                           : values.find(std::string(word.substr(1, close - 1)));
    filled += found == values.end() ? word.substr(0, 1) : found->second;
    word.remove_prefix(found == values.end() ? 1 : close + 1);
  }
  return filled;
}

}  // namespace infermeter
