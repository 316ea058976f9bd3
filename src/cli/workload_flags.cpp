#include "cli/workload_flags.hpp"

#include <algorithm>
#include <filesystem>

#include "base/error.hpp"
#include "plan/cases.hpp"

namespace infermeter {
namespace {

std::int64_t parse_bounded(std::string_view text, std::string_view flag, std::int64_t most) {
  const std::int64_t count = parse_count(text, flag);
  if (count > most) reject_value(flag, text, fmt::format("is more than {}", most));
  return count;
}

TokenRange parse_token_range(const std::string& text, const std::string& flag) {
  // The list "1,024" would otherwise be the cases 1 and 24.
  if (text.starts_with('0') && text.size() == 3)
    reject_value(flag, text,
                 "starts with a zero; commas part the cases, so write 1024 without one");
  const std::vector<std::string> ends = split(text, '-');
  if (ends.size() > 2 || ends.front().empty() || ends.back().empty())
    reject_value(flag, text, "is not a count such as 512, or a range such as 256-1024");
  const TokenRange range{parse_bounded(ends.front(), flag, limits::request_tokens),
                         parse_bounded(ends.back(), flag, limits::request_tokens)};
  if (range.least > range.most) reject_value(flag, text, "is a range that ends before it starts");
  return range;
}

/// Replaces each case by one for each of `items`, which `apply` has changed.
template <class Item, class Apply>
void cross_cases(std::vector<LoadCase>& cases, const std::vector<Item>& items, Apply apply) {
  if (items.empty()) return;
  if (cases.size() * items.size() > limits::cases) reject("more than {} cases", limits::cases);
  std::vector<LoadCase> product;
  for (const Item& item : items) {
    for (const LoadCase& one : cases) apply(product.emplace_back(one), item);
  }
  cases = std::move(product);
}

void put_in_front(LoadCase& one, const std::string& name, const Value& value) {
  one.params[name] = value;
  one.name = trim(fmt::format("{}={} {}", name, value_text(value), one.name));
}

void cross_with_lengths(const Arguments& arguments, const std::string& flag,
                        std::optional<TokenRange> LoadCase::* field, std::vector<LoadCase>& cases) {
  cross_cases(cases, arguments.list(flag), [&](LoadCase& one, const std::string& item) {
    const auto [least, most] = (one.*field).emplace(parse_token_range(item, flag));
    put_in_front(one, replace_all(flag.substr(2), "-", "_"),
                 least == most ? Value(least) : Value(fmt::format("{}-{}", least, most)));
  });
}

void refuse_together(const Arguments& arguments, const char* flag,
                     std::initializer_list<const char*> others) {
  for (const char* other : others) {
    if (arguments.has(flag) && arguments.has(other))
      reject_at({other}, "{} cannot be used with {}", other, flag);
  }
}

void require_beside(const Arguments& arguments, const char* flag, const char* needed) {
  if (arguments.has(flag) && !arguments.has(needed)) reject_at({flag}, "{} needs {}", flag, needed);
}

void refuse_contradictions(const Arguments& arguments) {
  refuse_together(arguments, "--replay",
                  {"--prompt", "--prompt-file", "--input-tokens", "--output-tokens", "--max-tokens",
                   "--rate", "--arrivals"});
  refuse_together(arguments, "--input-tokens", {"--prompt", "--prompt-file"});
  refuse_together(arguments, "--output-tokens", {"--max-tokens"});
  refuse_together(arguments, "--prompt-images", {"--image-column"});
  require_beside(arguments, "--speed", "--replay");
  require_beside(arguments, "--prefix-groups", "--shared-prefix");
  require_beside(arguments, "--think-time", "--turns");
  for (const char* flag : {"--turns", "--row-fields", "--image-column"})
    require_beside(arguments, flag, "--prompt-file");
  for (const char* flag : {"--replay", "--prompt-images", "--image-column"}) {
    if (arguments.last(flag) == "") reject_at({flag}, "{} is empty", flag);
  }
}

PromptSource read_prompt_source(const Arguments& arguments, const load::ServerApi& api) {
  PromptSource source{arguments.last("--prompt-file").value_or(""),
                      arguments.last("--encoding").value_or(""),
                      arguments.last("--prompt-column").value_or(""),
                      arguments.all("--prompt"),
                      api.path,
                      arguments.list("--row-fields"),
                      arguments.last("--image-column").value_or("")};
  if (source.row_fields.size() > limits::inputs)
    reject("--row-fields: more than {} names", limits::inputs);
  for (const std::string& name : source.row_fields) {
    if (std::ranges::count(
            std::array{"", "prompt", "messages", "input", "stream", "stream_options"}, name) > 0)
      reject_value("--row-fields", name, "is not a field that a row can choose");
  }
  if (const auto turns = arguments.last("--turns"))
    source.turns =
        lower(*turns) == "all" ? limits::turns : parse_bounded(*turns, "--turns", limits::turns);
  const bool is_made_up = arguments.has("--input-tokens") || arguments.has("--replay");
  if (!api.takes_prompts() || is_made_up || !source.file.empty() || !source.typed.empty())
    return source;
  source.file = "prompt.txt";
  if (std::error_code ignored; !std::filesystem::exists(source.file, ignored)) {
    reject("there is no prompt.txt here; give prompts with --prompt-file FILE or --prompt TEXT{}",
           api.needs_model ? ", or have them made up with --input-tokens N" : "");
  }
  return source;
}

void cross_with_inputs(const Arguments& arguments, const load::ServerApi& api,
                       std::vector<LoadCase>& cases) {
  const std::vector<CasePlan> inputs =
      expand_cases({arguments.all("--shape"), arguments.all("--input"), arguments.all("--batch"),
                    arguments.all("--image-size")});
  cross_cases(cases, inputs, [&](LoadCase& one, const CasePlan& item) {
    if (api.takes_prompts() && item.batch > limits::batch_texts)
      reject_at({"--batch"}, "--batch: {} is more than {}", item.batch.value_or(0),
                limits::batch_texts);
    one.inputs = item;
    one.params.insert(item.params.begin(), item.params.end());
    if (item.name != "default") one.name = trim(item.name + " " + one.name);
  });
}

}  // namespace

FlagGroup workload_flags() {
  return {
      "Prompts and inputs",
      {{"--prompt-file", "FILE",
        "Lines, .csv, .jsonl or .json, ShareGPT, MT-Bench or a batch file (prompt.txt)"},
       {"--prompt", "TEXT", "A prompt", true},
       {"--prompt-column", "NAME", "The column or field that holds the prompt (prompt)"},
       {"--row-fields", "NAME[,NAME]", "Columns or fields that go into each row's request", true},
       {"--encoding", "NAME", "Of the prompt file or the trace (detected)"},
       {"--unique-prompts", "", "Start each prompt with its own number, to defeat prefix caches"},
       {"--input-tokens", "N|N-M[,...]", "Make up prompts of this length; a list makes cases",
        true},
       {"--output-tokens", "N|N-M[,...]", "Hold replies to this length; a list makes cases", true},
       {"--shared-prefix", "N", "Put so many more tokens in front, which prompts share"},
       {"--prefix-groups", "K", "There are so many different prefixes (1)"},
       {"--turns", "N|all", "Send the turns of each conversation in order"},
       {"--think-time", "TIME", "Wait this long between two turns (0)"},
       {"--image-column", "NAME", "chat: the column or field with each row's image"},
       {"--prompt-images", "DIR", "chat: each prompt gets the next image of this folder"},
       {"--replay", "FILE", "Send at the times and with the lengths of a trace"},
       {"--speed", "X[,X]", "Replay so many times as fast, one case each (1)", true},
       {"--batch", "N[,N]", "embeddings, kserve: items in a request, one case each", true, true},
       {"--shape", "[NAME=]1x3x224x224[:TYPE]", "kserve: one input's shape; a list makes cases",
        true, true},
       {"--image-size", "HxW[,HxW]", "kserve: image sizes, one case each", true, true},
       {"--input", "NAME=FILE.npy", "kserve: real data for one input", true, true}}};
}

bool asks_for_text(const Arguments& arguments) {
  return std::ranges::any_of(std::array{"--input-tokens", "--output-tokens", "--shared-prefix",
                                        "--turns", "--replay", "--image-column", "--prompt-images"},
                             [&](const char* flag) { return arguments.has(flag); });
}

void read_workload_flags(const Arguments& arguments, const load::ServerApi& api, LoadPlan& plan) {
  refuse_contradictions(arguments);
  plan.prompts = read_prompt_source(arguments, api);
  plan.unique_prompts = arguments.has("--unique-prompts");
  plan.prompt_images = arguments.last("--prompt-images").value_or("");
  plan.trace_file = arguments.last("--replay").value_or("");
  if (const std::string prefix = arguments.last("--shared-prefix").value_or("0"); prefix != "0")
    plan.shared_prefix = parse_bounded(prefix, "--shared-prefix", limits::request_tokens);
  arguments.read("--prefix-groups", plan.prefix_groups, parse_bounded, limits::prefix_groups);
  if (const std::string pause = arguments.last("--think-time").value_or("0");
      pause != "0" && pause != "0s" && pause != "0ms")
    plan.think_time = parse_duration(pause, "--think-time");

  std::vector<LoadCase>& cases = plan.cases;
  for (LoadCase& one : cases) {
    if (plan.prompts.turns)
      put_in_front(one, "turns",
                   plan.prompts.turns == limits::turns ? Value("all") : Value(*plan.prompts.turns));
    if (plan.prefix_groups > 1) put_in_front(one, "prefix_groups", plan.prefix_groups);
    if (plan.shared_prefix > 0) put_in_front(one, "shared_prefix", plan.shared_prefix);
  }
  std::vector<std::string> speeds = arguments.list("--speed");
  if (speeds.empty() && arguments.has("--replay")) speeds = {"1"};
  cross_cases(cases, speeds, [](LoadCase& one, const std::string& item) {
    one.speed = to_number(item.ends_with('x') ? item.substr(0, item.size() - 1) : item);
    if (one.speed < 1 / limits::replay_speed || one.speed > limits::replay_speed)
      reject_value("--speed", item,
                   "is not a factor such as 0.5 or 2, between a millionth and a million");
    put_in_front(one, "speed", one.speed.value_or(1));
  });
  cross_with_lengths(arguments, "--output-tokens", &LoadCase::output_tokens, cases);
  cross_with_lengths(arguments, "--input-tokens", &LoadCase::input_tokens, cases);
  cross_with_inputs(arguments, api, cases);
  for (const LoadCase& one : cases) {
    const std::int64_t each = plan.shared_prefix + one.input_tokens.value_or(TokenRange{}).most;
    if (each > 0 && each * one.inputs.batch.value_or(1) > limits::request_tokens)
      reject("a request would have more than {} tokens", limits::request_tokens);
  }
}

}  // namespace infermeter
