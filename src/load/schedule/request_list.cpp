#include "load/schedule/request_list.hpp"

#include <algorithm>
#include <bit>
#include <map>

#include <fmt/format.h>

namespace infermeter::load {
namespace {

/// A tag is always ten digits, so that each costs about the same tokens. The salt picks where a run
/// starts counting, and a factor prime to ten spreads the count over all digits without a repeat.
std::string unique_tag(const RequestList& list, std::uint64_t number, const RequestSource& source) {
  constexpr std::uint64_t tags = 10'000'000'000;
  constexpr std::uint64_t factor = 1'618'033'989;
  const bool shared = source.endpoints[list.contender].api().shares_tags && !list.warm_up;
  const std::uint64_t place =
      (((number % tags * source.plan.cases.size()) + list.case_index) * source.endpoints.size()) +
      (shared ? 0 : list.contender);
  return fmt::format("{:010} ", ((list.salt % tags) + place) % tags * factor % tags);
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

Block block_for(const RequestList& list, const RequestSource& source) {
  const Endpoint& endpoint = source.endpoints[list.contender];
  Block block;
  block.list = &list;
  block.route = &endpoint.route();
  block.make_reader = endpoint.make_reader();
  block.write_request = [&list, &endpoint, source,
                         sizes = list.warm_up ? prompts_by_size(source.prompts)
                                              : std::vector<std::string_view>{}](
                            std::int64_t position, std::string& text) {
    const auto number = static_cast<std::uint64_t>(list.number_at(position));
    std::string_view prompt;
    if (!source.prompts.empty())
      prompt =
          number < sizes.size() ? sizes[number] : source.prompts[number % source.prompts.size()];
    // With other words in front, a warm-up leaves nothing in a prefix cache for the real prompt.
    if (list.warm_up)
      return endpoint.write_request("Warm-up " + unique_tag(list, number, source), prompt, text);
    endpoint.write_request(source.plan.unique_prompts ? unique_tag(list, number, source) : "",
                           prompt, text);
  };
  return block;
}

}  // namespace infermeter::load
