// Made-up text, whose lengths come from the flags or from a trace.
#include <algorithm>

#include "formats/trace_file.hpp"
#include "load/workload/text_workload.hpp"
#include "load/workload/words.hpp"

namespace infermeter::load {
namespace {

class MadeUpWorkload final : public TextWorkload {
 public:
  MadeUpWorkload(const LoadPlan& load_plan, std::span<const Endpoint> all,
                 const WorkloadListener& listening)
      : TextWorkload(load_plan, all, listening) {
    if (load_plan.trace_file.empty()) return;
    listening.reads(load_plan.trace_file);
    trace_ = read_trace(load_plan.trace_file, load_plan.prompts.encoding);
    for (const std::string& note : trace_.notes) listening.notice(note);
    constexpr std::size_t short_prompt = 127;
    const auto sent = static_cast<std::size_t>(load_plan.requests.value_or(limits::requests));
    by_size_ = longest_by_size(
        std::min(trace_.requests.size(), sent), short_prompt,
        [&](std::size_t i) { return static_cast<std::size_t>(trace_.requests[i].input_tokens); });
  }

  [[nodiscard]] std::string digest() const override {
    return trace_.digest + TextWorkload::digest();
  }
  [[nodiscard]] bool never_repeats() const override { return true; }
  [[nodiscard]] std::optional<std::int64_t> size(std::size_t /*case_index*/) const override {
    return is_trace() ? std::optional(std::ssize(trace_.requests)) : std::nullopt;
  }
  [[nodiscard]] std::int64_t sizes(std::size_t /*case_index*/) const override {
    return std::max<std::int64_t>(1, std::ssize(by_size_));
  }

  // A trace that is sent again starts after its average gap.
  [[nodiscard]] Seconds arrival(std::int64_t number) const override {
    const std::int64_t count = std::ssize(trace_.requests);
    const Seconds length =
        trace_.requests.back().time * count / std::max<std::int64_t>(1, count - 1);
    return (length * (number / count)) +
           trace_.requests[static_cast<std::size_t>(number % count)].time;
  }

 private:
  [[nodiscard]] bool is_trace() const { return !trace_.requests.empty(); }

  [[nodiscard]] const TracedRequest& traced(const RequestId& id) const {
    const auto number = static_cast<std::size_t>(id.number);
    return trace_
        .requests[id.warm_up && number < by_size_.size() ? by_size_[number]
                                                         : number % trace_.requests.size()];
  }

  [[nodiscard]] std::int64_t input_tokens(const RequestId& id, std::uint64_t item) const {
    const auto& range = plan().cases[id.case_index].input_tokens;
    return range ? draw_length(*range, id, item) : traced(id).input_tokens;
  }

  [[nodiscard]] Lengths own_lengths(const RequestId& id) const override {
    const std::int64_t items = batch(id.case_index);
    std::int64_t input = 0;
    for (std::int64_t i = 0; i < items; ++i)
      input += input_tokens(id, static_cast<std::uint64_t>((id.number * items) + i));
    return {input, is_trace() ? std::optional(traced(id).output_tokens) : std::nullopt};
  }

  [[nodiscard]] bool has_output_lengths() const override { return is_trace(); }

  [[nodiscard]] std::int64_t longest_made_up() const override {
    std::int64_t longest = is_trace() ? trace_.requests[by_size_[0]].input_tokens : 0;
    for (const LoadCase& one : plan().cases)
      longest = std::max(longest, one.input_tokens.value_or(TokenRange{}).most);
    return longest;
  }

  void add_prompt(const RequestId& id, std::uint64_t item, std::string& text,
                  RequestContent& /*content*/) const override {
    // A warm-up's mark must not push a prompt beyond the context.
    constexpr double tokens_of_the_mark = 6;
    std::int64_t left = scale().words_for(static_cast<double>(input_tokens(id, item)) -
                                          scale().overhead - (id.warm_up ? tokens_of_the_mark : 0));
    // Only the first words differ between lanes, and those are a shared prefix's if there is one.
    std::uint64_t own_lane = plan().shared_prefix > 0 ? 0 : lane(id);
    const auto append = [&](std::int64_t count, std::uint64_t tag, std::uint64_t seed) {
      if (left <= 0) return;
      append_words(text, std::min(count, left), tag + std::exchange(own_lane, 0), seed);
      left -= count;
    };
    if (is_trace() && !plan().unique_prompts) {
      const std::uint64_t pass = item / trace_.requests.size();
      for (const std::uint64_t hash_id : traced(id).hash_ids) {
        const std::uint64_t seed = scramble({id.salt, id.case_index, pass, hash_id, 2});
        append(scale().words_for(tokens_of_a_hash_id), seed, seed);
      }
    }
    append(left, id.salt + serial(item, id.case_index, 0),
           scramble({id.salt, id.case_index, item}));
  }

  TraceFile trace_;
  std::vector<std::size_t> by_size_;
};

}  // namespace

std::unique_ptr<Workload> make_made_up_workload(const LoadPlan& plan,
                                                std::span<const Endpoint> endpoints,
                                                const WorkloadListener& listener) {
  return std::make_unique<MadeUpWorkload>(plan, endpoints, listener);
}

}  // namespace infermeter::load
