#include "cli/server_flags.hpp"

#include <algorithm>

#include "base/error.hpp"
#include "cli/common_flags.hpp"
#include "judge/agreement/rules.hpp"
#include "load/answers/same_text.hpp"
#include "plan/given_names.hpp"
#include "plan/launch.hpp"

namespace infermeter {
namespace {

constexpr Seconds search_time_for_each{300};

/// Gives each command a target: its program's name, with a number if an earlier one has the same.
std::map<std::string, std::vector<std::string>> read_commands(const Arguments& arguments,
                                                              std::vector<std::string>& targets) {
  std::map<std::string, std::vector<std::string>> commands;
  for (const std::string& command : arguments.all("--launch")) {
    std::vector<std::string> words = split_command(command);
    if (!contains(command, "{port}"))
      reject_at({"--launch"}, "--launch needs {{port}} where the server is told its port");
    const auto program = std::ranges::find_if(
        words, [](const std::string& word) { return word != "env" && !contains(word, "="); });
    const std::string name =
        replace_all(short_name(program != words.end() ? *program : words[0]), "@", "");
    std::string target = name;
    for (int number = 2; commands.contains(target) || std::ranges::count(targets, target) > 0;
         ++number)
      target = fmt::format("{} #{}", name, number);
    commands[targets.emplace_back(target)] = std::move(words);
  }
  return commands;
}

/// Moves the keys that stand in a command out of the requests. Where a contender's own command
/// lacks such a key, it is kept for only one of the key's values.
void assign_commands(const std::map<std::string, std::vector<std::string>>& commands,
                     LoadPlan& plan) {
  const auto has_place = [](const std::vector<std::string>& words, const std::string& key) {
    return contains(join(words, " "), "{" + key + "}");
  };
  std::set<std::pair<std::string, Settings>> seen;
  for (ContenderPlan& contender : std::exchange(plan.contenders, {})) {
    const auto own = commands.find(contender.target);
    ServerLaunch launch{own != commands.end() ? own->second : std::vector<std::string>{}};
    bool lost_a_varied_key = false;
    for (const auto& [key, value] : Settings(contender.settings)) {
      if (key == "port" && !commands.empty())
        reject_value("port", value, "cannot be set, since each server gets a free port");
      if (has_place(launch.words, key)) {
        launch.values[key] = unquote(value);
      } else if (std::ranges::any_of(commands, [&, &name = key](const auto& other) {
                   return has_place(other.second, name);
                 })) {
        lost_a_varied_key = lost_a_varied_key || contender.varied.contains(key);
        contender.settings.erase(key);
        contender.name = replace_all(contender.name, fmt::format(" {}={}", key, value), "");
      }
    }
    if (!seen.emplace(contender.target, contender.settings).second && lost_a_varied_key) continue;
    if (!launch.words.empty()) plan.launches[plan.contenders.size()] = std::move(launch);
    plan.contenders.push_back(std::move(contender));
  }
}

void need_flag(const Arguments& arguments, std::initializer_list<const char*> flags, bool is_given,
               const char* needed) {
  for (const char* flag : flags) {
    if (arguments.has(flag) && !is_given) reject_at({flag}, "{} needs {}", flag, needed);
  }
}

}  // namespace

FlagGroup launch_flags() {
  return {
      "Starting servers",
      {{"--launch", "'COMMAND {port}'",
        "Start a server for each contender; {KEY} takes a key's value", true},
       {"--ready", "PATH", "It is ready when this answers (/health, or the like)"},
       {"--load-timeout", "TIME", "For it to get ready (30m)", false, true},
       {"--repeats", "N", "Times that each is started (1, or 4 if they do not fit together)", false,
        true},
       {"--no-interleave", "", "Load only one at a time, and restart them in turns", false, true},
       {"--energy", "", "Also find their GPUs' joules for a request and for a token", false,
        true}}};
}

FlagGroup capacity_flags() {
  return {
      "Limits and capacity",
      {{"--slo", "METRIC=TIME[,...]", "Limits on latency, ttft and tpot, for goodput and capacity",
        true},
       {"--attainment", "PERCENT", "The share of requests that must meet --slo (95%)"},
       {"--find-capacity", "", "Find the highest rate that meets --slo (in 5m for each contender)"},
       {"--no-server-metrics", "", "Do not read the server's /metrics between blocks"}}};
}

FlagGroup answer_flags() {
  return {
      "Answers",
      {{"--check-answers", "", "Compare the contenders' replies, in a pass of its own"},
       {"--answer-requests", "N", "For --check-answers (the case's, up to 200)"},
       {"--agree", "RULE",
        "The same answer: tokens, close, labels, top5, cosine, boxes, psnr or file.py:NAME", false,
        true},
       {"--min-agreement", "PERCENT", "The replies that must agree (100% for close, else 98%)",
        false, true},
       {"--tolerance", "ERROR", "For tensors as in run; for text, a near-tie in logprobs (1)",
        false, true},
       {"--truth-column", "NAME", "The column or field with each prompt's true answer", false,
        true},
       {"--truth-rule", "file.py:NAME", "Says if a reply is right (if it contains that answer)"},
       {"--python", "PATH", "The Python environment for those functions", false, true},
       {"--no-replies", "", "Keep the worst pairs of replies out of the result"}}};
}

void read_servers(const Arguments& arguments, LoadPlan& plan) {
  std::vector<std::string> targets = arguments.all("--server-url");
  std::ranges::copy(arguments.all("URL"), std::back_inserter(targets));
  const auto has_port = [](const std::string& url) { return contains(url, "{port}"); };
  if (const auto address = std::ranges::find_if(targets, has_port);
      arguments.has("--launch") && address != targets.end()) {
    plan.launched_url = *address;
    targets.erase(address);
  }
  const auto commands = read_commands(arguments, targets);
  if (targets.empty())
    reject(
        "name a server, as in: infermeter load http://localhost:8000, or start one with --launch");
  plan.contenders = expand_contenders(
      read_contender_flags(arguments, targets),
      [](const std::string& /*url*/) { return std::vector<Key>{{"*", Key::Type::text, {}}}; });
  assign_commands(commands, plan);
  apply_names(arguments, plan.contenders);

  need_flag(arguments, {"--ready", "--load-timeout", "--repeats", "--no-interleave", "--energy"},
            !commands.empty(), "--launch");
  plan.ready_path = arguments.last("--ready").value_or("");
  if (arguments.has("--ready") && !plan.ready_path.starts_with('/')) plan.ready_path.insert(0, "/");
  if (std::ranges::any_of(plan.ready_path, [](unsigned char c) { return c <= ' '; }))
    reject_at({"--ready"}, "--ready takes a path without spaces, such as /health");
  arguments.read("--load-timeout", plan.load_timeout, parse_duration);
  arguments.read("--repeats", plan.repeats, parse_count, 1);
  if (plan.repeats > limits::server_starts)
    reject_at({"--repeats"}, "--repeats: at most {} are possible", limits::server_starts);
  plan.interleave = !arguments.has("--no-interleave");
  plan.measures_energy = arguments.has("--energy");
  for (const char* flag : {"--find-capacity", "--replay", "--turns"}) {
    if (plan.measures_energy && arguments.has(flag))
      reject_at({"--energy"}, "--energy needs a steady load of single requests, so it takes no {}",
                flag);
  }
}

void read_capacity_flags(const Arguments& arguments, LoadPlan& plan) {
  need_flag(arguments, {"--attainment", "--find-capacity"}, !plan.objectives.empty(),
            "limits, as in --slo latency=500ms");
  arguments.read("--attainment", plan.attainment, parse_share);
  plan.find_capacity = arguments.has("--find-capacity");
  if (plan.attainment < 0.5 ||
      plan.attainment > (plan.find_capacity ? limits::highest_attainment : 1))
    reject_value("--attainment", *arguments.last("--attainment"),
                 "is not a share from 50% to 99.9%");
  if (!plan.find_capacity) return;
  for (const char* flag : {"--rate", "--requests", "--duration", "--replay", "--metric"}) {
    if (arguments.has(flag))
      reject_at(
          {flag},
          "{} cannot be used with --find-capacity, which chooses the load; --max-time bounds it",
          flag);
  }
  plan.until_decided = false;
  plan.duration.reset();
  if (!plan.max_time) plan.max_time = search_time_for_each * plan.contenders.size();
  // The search overloads a server on purpose, and counts its failures as misses.
  if (!arguments.has("--max-error-rate")) plan.max_error_rate = 1;
}

void read_answer_flags(const Arguments& arguments, const load::ServerApi& api, LoadPlan& plan) {
  Judging& judging = plan.judging;
  judging.agree = api.usual_rule;
  arguments.read("--agree", judging.agree, [](std::string_view text, std::string_view what) {
    return lower(text) == load::tokens_rule ? lower(text) : parse_rule(text, what);
  });
  plan.checks_answers = arguments.has("--check-answers") || arguments.has("--require-agreement") ||
                        arguments.has("--truth-column");
  need_flag(arguments,
            {"--answer-requests", "--agree", "--min-agreement", "--tolerance", "--no-replies"},
            plan.checks_answers, "--check-answers");
  need_flag(arguments, {"--check-answers", "--require-agreement", "--truth-column"},
            plan.contenders.size() > 1,
            "a baseline and a contender; name two servers, or use --vary");
  need_flag(arguments, {"--truth-column"}, api.generates_text && arguments.has("--prompt-file"),
            "a --prompt-file, and an API that generates text");
  need_flag(arguments, {"--truth-rule"}, arguments.has("--truth-column"), "--truth-column");
  const bool is_text = api.usual_rule == load::tokens_rule;
  if (!is_text && judging.agree == load::tokens_rule)
    reject_at({"--agree"}, "--agree tokens is for text, and --api {} gives none", api.name);
  if (is_text && find_rule(judging.agree) != nullptr) {
    reject_at({"--agree"},
              "--agree {} is for tensors; for text, leave it out, or give close or file.py:NAME",
              judging.agree);
  }
  plan.prompts.truth_column = arguments.last("--truth-column").value_or("");
  plan.truth_rule = arguments.last("--truth-rule").value_or("");
  if (arguments.has("--truth-rule") && !file_of_rule(plan.truth_rule))
    reject_value("--truth-rule", plan.truth_rule, "is not file.py:NAME");
  plan.python = arguments.last("--python").value_or("");
  plan.keeps_replies = !arguments.has("--no-replies");
  arguments.read("--answer-requests", plan.answer_requests, parse_count, 1);
  if (plan.answer_requests > limits::answer_requests)
    reject_at({"--answer-requests"}, "--answer-requests: at most {} are possible",
              limits::answer_requests);
}

}  // namespace infermeter
