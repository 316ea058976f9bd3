// Prompts that were typed or come from a file, and conversations.
#include <algorithm>
#include <filesystem>

#include "formats/prompts.hpp"
#include "load/workload/recording.hpp"
#include "load/workload/text_workload.hpp"

namespace infermeter::load {
namespace {

class FileWorkload final : public TextWorkload {
 public:
  FileWorkload(const LoadPlan& load_plan, std::span<const Endpoint> all,
               const WorkloadListener& listening)
      : TextWorkload(load_plan, all, listening) {
    const PromptSource& source = load_plan.prompts;
    if (!source.file.empty()) {
      listening.reads(source.file);
      file_ = read_prompts(source);
      listening.notice(fmt::format("read {} {} from {} as {}", count(),
                                   file_.is_plain ? "prompts" : "conversations", source.file,
                                   file_.encoding));
      for (const std::string& note : file_.notes) listening.notice(note);
    }
    if (!file_.rows.empty() && !source.typed.empty())
      reject_at({"--prompt"},
                "--prompt cannot be added to '{}', whose rows hold more than a prompt",
                source.file);
    if (!file_.is_plain && all[0].api().takes_messages &&
        !std::ranges::all_of(all, [](auto& one) { return one.body().has_list(); }))
      reject("conversations need 'messages' to be a list");
    file_.texts.insert(file_.texts.begin(), source.typed.begin(), source.typed.end());
    for (std::string& prompt : file_.texts) prompt = escape_prompt(prompt);
    if (!source.image_column.empty()) read_images();
    constexpr std::size_t short_prompt = 511;
    by_size_ = longest_by_size(file_.is_plain ? count() : rows_sent(), short_prompt,
                               [&](std::size_t i) { return length_of(i); });
  }

  // Released journals know plain prompts by their text alone.
  [[nodiscard]] std::string digest() const override {
    return join(file_.texts, "\n") + file_.digest + join(plan().prompts.row_fields, ",") +
           (file_.rows.empty() ? "" : plan().prompts.column) + TextWorkload::digest();
  }

  void prepare(Json& known, const Preparation& preparation) override {
    TextWorkload::prepare(known, preparation);
    const std::span rows = std::span(file_.rows).first(std::min(file_.rows.size(), rows_sent()));
    const auto baseline = std::ranges::find_if(
        preparation.rows, [](auto& row) { return row.status != Status::failed; });
    if (known.contains("replies") || baseline == preparation.rows.end() ||
        std::ranges::none_of(rows, lacks_a_reply))
      return;
    const auto contender = static_cast<std::size_t>(baseline - preparation.rows.begin());
    listener().notice(fmt::format(
        "the file has only the user's side, so {} gives the replies first", baseline->name));
    const auto write = [&](std::size_t row, std::size_t messages, RequestContent& content) {
      const RequestId id{0,
                         contender,
                         preparation.salt,
                         false,
                         static_cast<std::int64_t>(row),
                         std::ranges::count_if(rows[row].turns, [&](auto& turn) {
                           return turn.messages < messages;
                         })};
      content.texts[0] = "Warm-up " + digits_tag(id, row, 0);
      add_row(row, messages, content.texts[0], content);
      content.output_tokens = lengths(id).output;
    };
    known["replies"] =
        record_replies(rows, endpoints()[contender], preparation.client, plan(), write);
  }

  void adopt(const Json& known) override {
    TextWorkload::adopt(known);
    fill_in_replies(file_.rows, known.value("replies", Json::array()));
  }

  [[nodiscard]] std::optional<std::int64_t> size(std::size_t case_index) const override {
    return (static_cast<std::int64_t>(count()) + batch(case_index) - 1) / batch(case_index);
  }
  [[nodiscard]] std::string name_of_request(std::size_t case_index,
                                            std::int64_t number) const override {
    const auto index = static_cast<std::size_t>(number) % count();
    if (batch(case_index) > 1) return Workload::name_of_request(case_index, number);
    return file_.rows.empty() ? fmt::format("prompt {}", index + 1)
                              : plan().prompts.file + " " + file_.rows[index].place;
  }
  [[nodiscard]] std::string truth(std::int64_t number) const override {
    return file_.rows.empty() ? "" : file_.rows[static_cast<std::size_t>(number) % count()].truth;
  }
  [[nodiscard]] bool never_repeats() const override {
    return plan().unique_prompts || tags_lanes();
  }
  [[nodiscard]] std::int64_t sizes(std::size_t /*case_index*/) const override {
    return std::ssize(by_size_);
  }
  [[nodiscard]] std::int64_t turns(std::int64_t number) const override {
    return file_.rows.empty()
               ? 1
               : std::ssize(file_.rows[static_cast<std::size_t>(number) % count()].turns);
  }

 private:
  [[nodiscard]] std::size_t count() const { return file_.texts.size() + file_.rows.size(); }
  [[nodiscard]] std::size_t rows_sent() const {
    return std::min(count(), static_cast<std::size_t>(plan().requests.value_or(limits::requests)));
  }
  /// Plain prompts are sent as they are, unless the user asks for tags.
  [[nodiscard]] bool tags_lanes() const { return !file_.is_plain && shares_a_server(); }

  [[nodiscard]] std::size_t length_of(std::size_t index) const {
    if (file_.rows.empty()) return file_.texts[index].size();
    std::size_t length = 0;
    for (const ChatMessage& message : file_.rows[index].messages) length += message.content.size();
    return length;
  }

  /// A path starts from the prompt file's folder.
  void read_images() {
    const std::string& file = plan().prompts.file;
    for (const PromptRow& row : file_.rows) {
      const bool is_url = row.image.starts_with("data:") || contains(row.image, "://");
      try {
        row_images_.push_back(
            row.image.empty() ? ""
            : is_url ? images().add_url(row.image)
                     : images().add_file(std::filesystem::path(file).parent_path() / row.image));
      } catch (const Error& error) {
        reject_at({"--image-column"}, "'{}', {}: {}", file, row.place, error.what());
      }
    }
  }

  [[nodiscard]] std::size_t index_of(const RequestId& id, std::uint64_t item) const {
    if (!id.warm_up) return item % count();
    return item < by_size_.size() ? by_size_[item]
                                  : item % (file_.is_plain ? count() : rows_sent());
  }

  /// A warm-up sends only the last turn, which is the longest.
  [[nodiscard]] static const ChatTurn& turn_of(const PromptRow& row, const RequestId& id) {
    return id.warm_up ? row.turns.back() : row.turns[static_cast<std::size_t>(id.turn)];
  }

  [[nodiscard]] Lengths own_lengths(const RequestId& id) const override {
    if (file_.is_plain || !endpoints()[0].api().generates_text) return {};
    const PromptRow& row = file_.rows[index_of(id, static_cast<std::uint64_t>(id.number))];
    return {{}, row.fields.contains("max_tokens") ? std::nullopt : turn_of(row, id).reply_tokens};
  }

  [[nodiscard]] bool has_output_lengths() const override {
    return endpoints()[0].api().generates_text &&
           std::ranges::any_of(file_.rows, [](const PromptRow& row) {
             return row.turns[0].reply_tokens.has_value();
           });
  }

  /// A tag is always ten digits, so that each costs about the same tokens. The salt picks where a
  /// run starts counting, and a factor prime to ten spreads the count over all digits without a
  /// repeat.
  [[nodiscard]] std::string digits_tag(const RequestId& id, std::uint64_t number,
                                       std::uint64_t own_lane) const {
    constexpr std::uint64_t tags = 10'000'000'000;
    constexpr std::uint64_t factor = 1'618'033'989;
    return fmt::format(
        "{:010} ",
        ((id.salt % tags) + serial(number % tags, id.case_index, own_lane)) % tags * factor % tags);
  }

  void add_row(std::size_t index, std::size_t messages, std::string& text,
               RequestContent& content) const {
    const PromptRow& row = file_.rows[index];
    if (!row.fields.empty()) content.row_fields = &row.fields;
    if (!row_images_.empty()) content.image = row_images_[index];
    if (file_.is_plain) {
      text += row.messages[0].content;
    } else {
      add_history(std::span(row.messages).first(messages), endpoints()[0].api(), text, content);
    }
  }

  void add_prompt(const RequestId& id, std::uint64_t item, std::string& text,
                  RequestContent& content) const override {
    if (plan().shared_prefix > 0) text += "\\n\\n";
    const bool is_timed = id.answer_fields == nullptr;
    if (id.warm_up || (plan().unique_prompts && is_timed)) {
      const bool shared = endpoints()[0].api().shares_tags && !id.warm_up;
      text += digits_tag(id, item, shared ? 0 : id.contender);
    } else if ((tags_lanes() && is_timed) || (id.tags_repeats && item >= count())) {
      // One tag serves a whole pass through the file, so that its rows share what they would share.
      text += digits_tag(id, item / count(), lane(id));
    }
    const std::size_t index = index_of(id, item);
    if (file_.rows.empty()) {
      text += file_.texts[index];
    } else {
      add_row(index, turn_of(file_.rows[index], id).messages, text, content);
    }
  }

  Prompts file_;  ///< Its texts are escaped for JSON.
  std::vector<std::string_view> row_images_;
  std::vector<std::size_t> by_size_;
};

}  // namespace

std::unique_ptr<Workload> make_file_workload(const LoadPlan& plan,
                                             std::span<const Endpoint> endpoints,
                                             const WorkloadListener& listener) {
  return std::make_unique<FileWorkload>(plan, endpoints, listener);
}

}  // namespace infermeter::load
