#include "load/workload/text_workload.hpp"

#include <algorithm>
#include <bit>
#include <filesystem>

#include "formats/data_files.hpp"
#include "load/workload/words.hpp"

namespace infermeter::load {

TextWorkload::TextWorkload(const LoadPlan& plan, std::span<const Endpoint> endpoints,
                           WorkloadListener listener)
    : Workload(plan, endpoints),
      listener_(std::move(listener)),
      refuses_ignore_eos_(endpoints.size()) {
  const bool batches =
      std::ranges::any_of(plan.cases, [](const LoadCase& one) { return one.inputs.batch > 1; });
  for (std::size_t i = 0; i < endpoints.size(); ++i) {
    const auto shares = [&](const Endpoint& earlier) {
      return earlier.shares_server_with(endpoints[i]);
    };
    lanes_.push_back(static_cast<std::uint64_t>(std::ranges::count_if(endpoints.first(i), shares)));
    if (batches && !endpoints[i].body().has_list())
      reject_at({"--batch"},
                R"(--batch needs the prompt in a list, as in --set 'input=["query: {{prompt}}"]')");
    if (endpoints[i].body().sets_length() &&
        (plan.cases[0].output_tokens || !plan.trace_file.empty()))
      reject("{} says how long replies are, so leave out max_tokens",
             plan.trace_file.empty() ? "--output-tokens" : "--replay");
  }
  if (plan.prompt_images.empty()) return;
  blaming({"--prompt-images"}, [&] {
    if (std::error_code ignored; !std::filesystem::is_directory(plan.prompt_images, ignored))
      reject("--prompt-images: '{}' is not a folder", plan.prompt_images);
    const Examples found = read_data({plan.prompt_images}).examples;
    for (const std::string& note : found.notes) listener_.notice(note);
    for (const Example& image : found.rows) folder_images_.push_back(images_.add_file(image.name));
  });
}

std::string TextWorkload::digest() const {
  const LoadPlan& own = plan();
  const std::string think = own.think_time > Seconds{} ? format_duration(own.think_time) : "";
  return images_.digest() + think;
}

void TextWorkload::calibrate(Json& known, const Preparation& preparation) const {
  const std::int64_t longest = std::max(longest_made_up(), plan().shared_prefix);
  if (longest == 0 || known.contains("tokens_per_word")) return;
  for (std::size_t i = 0; i < endpoints().size(); ++i) {
    std::optional<TokenScale> found;
    preparation.attempt(i, [&] {
      found = measure_token_scale(endpoints()[i], preparation.client, longest, preparation.salt);
    });
    if (!found) continue;
    known["tokens_per_word"] = found->per_word;
    known["template_tokens"] = found->overhead;
    return;
  }
  listener_.notice("no server counted the tokens of a trial prompt, so each word is taken for one");
}

void TextWorkload::prepare(Json& known, const Preparation& preparation) {
  calibrate(known, preparation);
  if (!plan().cases[0].output_tokens && !has_output_lengths()) return;
  Json& refusals = known["refuses_ignore_eos"] = Json::array();
  for (std::size_t i = 0; i < endpoints().size(); ++i) {
    bool refuses = false;
    preparation.attempt(i, [&] {
      refuses = !endpoints()[i].body().sets_length() &&
                refuses_ignore_eos(endpoints()[i], preparation.client, preparation.salt + i);
    });
    refusals.push_back(refuses);
    if (refuses)
      listener_.notice(preparation.rows[i].name +
                       " refuses ignore_eos, so its replies may end early");
  }
}

void TextWorkload::adopt(const Json& known) {
  scale_ = {std::max(0.25, known.value("tokens_per_word", 1.0)),
            known.value("template_tokens", 0.0)};
  refuses_ignore_eos_ = known.value("refuses_ignore_eos", refuses_ignore_eos_);
  refuses_ignore_eos_.resize(endpoints().size());
}

Lengths TextWorkload::lengths(const RequestId& id) const {
  Lengths asked = own_lengths(id);
  if (asked.input) *asked.input += plan().shared_prefix * batch(id.case_index);
  // The tokens of an image are the server's own affair.
  if (!folder_images_.empty()) asked.input.reset();
  if (const auto& range = plan().cases[id.case_index].output_tokens)
    asked.output = draw_length(
        *range, id,
        scramble({static_cast<std::uint64_t>(id.number), static_cast<std::uint64_t>(id.turn), 0}));
  if (asked.output && endpoints()[id.contender].body().sets_length()) asked.output.reset();
  return asked;
}

void TextWorkload::write_request(const RequestId& id, std::string& text) const {
  thread_local RequestContent content;
  content = {std::move(content.texts)};
  content.texts.resize(static_cast<std::size_t>(batch(id.case_index)));
  const auto number = static_cast<std::uint64_t>(id.number);
  if (!folder_images_.empty()) content.image = folder_images_[number % folder_images_.size()];
  std::uint64_t item = number * content.texts.size();
  for (std::string& prompt : content.texts) {
    // With other words in front, a warm-up leaves nothing in a prefix cache for the real prompt.
    prompt = id.warm_up ? "Warm-up " : "";
    if (plan().shared_prefix > 0) {
      const std::uint64_t group = item % static_cast<std::uint64_t>(plan().prefix_groups);
      append_words(prompt, scale_.words_for(static_cast<double>(plan().shared_prefix)),
                   scramble({id.salt}) + serial(group, id.case_index, lane(id)),
                   scramble({id.salt, id.case_index, group, 1}));
    }
    add_prompt(id, item++, prompt, content);
  }
  content.forced_fields = id.answer_fields;
  content.output_tokens = lengths(id).output;
  content.ignore_eos = content.output_tokens && !refuses_ignore_eos_[id.contender];
  endpoints()[id.contender].write_request(content, text);
}

// Servers behind different addresses may share a cache too, which only the user can know.
std::uint64_t TextWorkload::lane(const RequestId& id) const {
  if (id.answer_fields != nullptr) return 0;
  return plan().unique_prompts ? id.contender : lanes_[id.contender];
}

bool TextWorkload::shares_a_server() const { return std::ranges::max(lanes_) > 0; }

std::uint64_t TextWorkload::serial(std::uint64_t count, std::size_t case_index,
                                   std::uint64_t own_lane) const {
  return (((count * plan().cases.size()) + case_index) * endpoints().size()) + own_lane;
}

std::int64_t TextWorkload::draw_length(const TokenRange& range, const RequestId& id,
                                       std::uint64_t stream) {
  if (id.warm_up && id.number == 0) return range.most;
  const auto choices = static_cast<std::uint64_t>(range.most - range.least + 1);
  return range.least + static_cast<std::int64_t>(scramble({stream}) % choices);
}

std::vector<std::size_t> TextWorkload::longest_by_size(
    std::size_t count, std::size_t short_length,
    const std::function<std::size_t(std::size_t)>& length_of) {
  std::map<std::size_t, std::size_t, std::greater<>> longest;
  for (std::size_t i = 0; i < count; ++i) {
    std::size_t& kept =
        longest.try_emplace(std::bit_floor(std::max(length_of(i), short_length)), i).first->second;
    if (length_of(i) > length_of(kept)) kept = i;
  }
  std::vector<std::size_t> found;
  for (const auto& [size, index] : longest) found.push_back(index);
  return found;
}

}  // namespace infermeter::load
