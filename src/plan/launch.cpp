#include "plan/launch.hpp"

#include <optional>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"

namespace infermeter {

// The messages quote nothing of the command, which may hold a key.
std::vector<std::string> split_command(std::string_view command) {
  if (command.size() > limits::command_bytes)
    reject_at({"--launch"}, "--launch: the command is longer than {} bytes", limits::command_bytes);
  std::vector<std::string> words;
  bool in_word = false;
  char quote = 0;
  for (std::size_t i = 0; i < command.size(); ++i) {
    const char c = command[i];
    const bool escapes = c == '\\' && quote != '\'' && i + 1 < command.size() &&
                         (quote == 0 || contains("\"\\$`\n", command.substr(i + 1, 1)));
    if (escapes && command[i + 1] == '\n') {
      ++i;
      continue;
    }
    if (quote == 0 && contains(" \t\r\n", {&c, 1})) {
      in_word = false;
      continue;
    }
    if (quote == 0 && !in_word && contains("|&;<>", {&c, 1}))
      reject_at({"--launch"},
                "--launch uses no shell, so '{}' would do nothing; put such a command in a script",
                c);
    if (!std::exchange(in_word, true)) words.emplace_back();
    if (c == quote || (quote == 0 && (c == '"' || c == '\''))) {
      quote = quote == 0 ? c : '\0';
    } else {
      words.back() += escapes ? command[++i] : c;
    }
  }
  if (quote != 0) reject_at({"--launch"}, "--launch: a {} is never closed", quote);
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
