#include "plan/given_names.hpp"

#include <set>

#include <utf8proc.h>

#include "base/error.hpp"
#include "base/limits.hpp"
#include "base/secrets.hpp"

namespace infermeter {
namespace {

/// `place` counts from 1.
void check_given_name(std::string_view name, std::size_t place) {
  const auto refuse = [&](std::string_view problem) {
    reject_at({"--names"}, "--names: name {} {}", place, problem);
  };
  if (name.empty()) refuse("is empty; give each contender a name, as in --names old,new");
  for (std::size_t length = 1; !name.empty(); ++length) {
    utf8proc_int32_t code = 0;
    const auto bytes = utf8proc_iterate(reinterpret_cast<const utf8proc_uint8_t*>(name.data()),
                                        std::ssize(name), &code);
    if (bytes <= 0) refuse("is not UTF-8");
    if (utf8proc_category(code) == UTF8PROC_CATEGORY_CC)
      refuse(fmt::format("holds the control character U+{:04X}; remove it", code));
    if (length > limits::name_characters)
      refuse(fmt::format("is longer than {} characters", limits::name_characters));
    name.remove_prefix(static_cast<std::size_t>(bytes));
  }
}

}  // namespace

std::vector<std::string> read_names(const Arguments& arguments, std::vector<std::string> usual,
                                    std::size_t skipped) {
  if (!arguments.has("--names")) return usual;
  const Secrets secrets(arguments.command_line);
  std::vector<std::string> names;
  std::set<std::string> seen;
  for (const std::string& item : blaming({"--names"}, [&] { return arguments.list("--names"); })) {
    const std::string name(trim(unquote(item)));
    check_given_name(name, names.size() + 1);
    names.push_back(secrets.scrub(name));
    if (!seen.insert(names.back()).second)
      reject_at({"--names"}, "--names has '{}' twice; each contender needs its own", names.back());
  }
  if (names.size() == usual.size()) return names;
  reject_at(
      {"--names"}, "--names has {} name{} for {} contender{}: '{}'. Give one each, in order{}",
      names.size(), names.size() == 1 ? "" : "s", usual.size(), usual.size() == 1 ? "" : "s",
      join(usual, "', '"),
      skipped == 0 ? ""
                   : fmt::format(", and none for what --vary skips as impossible ({})", skipped));
}

void apply_names(const Arguments& arguments, std::span<ContenderPlan> contenders,
                 std::size_t skipped) {
  if (!arguments.has("--names")) return;
  std::vector<std::string> usual;
  for (const ContenderPlan& contender : contenders) usual.push_back(contender.name);
  const std::vector<std::string> names = read_names(arguments, std::move(usual), skipped);
  for (std::size_t i = 0; i < contenders.size(); ++i) {
    contenders[i].name = names[i];
    // A job's digest holds this, so `--resume` never moves requests from one name to another.
    contenders[i].unmasked_name += "\n" + names[i] + "\n";
  }
}

}  // namespace infermeter
