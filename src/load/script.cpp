#include "load/script.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include <fmt/format.h>

namespace infermeter::load {
namespace {

/// Digits only and always as many, so that every tag costs about the same tokens. The salt picks
/// where a run starts counting, and a factor prime to ten spreads the count over all the digits
/// without repeating one. Images keep one tag for all sides, or identical ones could not be
/// noticed.
std::string unique_tag(const Script& script, std::uint64_t number, const Material& material) {
  constexpr std::uint64_t tags = 10'000'000'000;
  constexpr std::uint64_t factor = 1'618'033'989;
  const std::size_t side = material.plan.api == Api::images && !script.warm_up ? 0 : script.side;
  const std::uint64_t place =
      (((number % tags * material.plan.cases.size()) + script.case_index) * material.sides.size()) +
      side;
  return fmt::format("{:010} ", ((script.salt % tags) + place) % tags * factor % tags);
}

}  // namespace

std::vector<std::string_view> prompts_by_size(std::span<const std::string> prompts) {
  constexpr std::size_t short_prompt = 511;
  std::map<std::size_t, std::string_view, std::greater<>> longest;
  for (const std::string& prompt : prompts) {
    std::string_view& kept = longest[std::bit_floor(std::max(prompt.size(), short_prompt))];
    if (prompt.size() > kept.size()) kept = prompt;
  }
  std::vector<std::string_view> found;
  for (const auto& [size, prompt] : longest) found.push_back(prompt);
  return found;
}

Block block_for(const Script& script, const Material& material) {
  const Side& side = material.sides[script.side];
  Block block;
  block.script = &script;
  block.route = &side.route();
  block.make_reader = [&side] { return side.make_reader(); };
  block.write_request = [&script, &side, material,
                         sizes = script.warm_up ? prompts_by_size(material.prompts)
                                                : std::vector<std::string_view>{}](
                            std::int64_t position, std::string& text) {
    const auto number = static_cast<std::uint64_t>(script.number_at(position));
    std::string_view prompt;
    if (!material.prompts.empty())
      prompt = number < sizes.size() ? sizes[number]
                                     : material.prompts[number % material.prompts.size()];
    // With other words in front, a warm-up leaves nothing in a prefix cache for the real prompt.
    if (script.warm_up)
      return side.write_request("Warm-up " + unique_tag(script, number, material), prompt, text);
    side.write_request(material.plan.unique_prompts ? unique_tag(script, number, material) : "",
                       prompt, text);
  };
  return block;
}

}  // namespace infermeter::load
