// Fuzzes what is typed on a command line.
#include <algorithm>
#include <cmath>
#include <set>

#include "base/escapes.hpp"
#include "base/limits.hpp"
#include "base/secrets.hpp"
#include "base/text.hpp"
#include "cli/workload_flags.hpp"
#include "convert/compile.hpp"
#include "fuzz.hpp"
#include "judge/agreement/rules.hpp"
#include "load/http/url.hpp"
#include "plan/cases.hpp"
#include "plan/contenders.hpp"
#include "plan/gates.hpp"
#include "plan/given_names.hpp"
#include "plan/launch.hpp"

namespace infermeter::fuzz {
namespace {

/// Each line is one argument, and its first character says which of `count` flags it is for.
std::vector<std::vector<std::string>> flags_in(std::string_view text, std::size_t count) {
  std::vector<std::vector<std::string>> flags(count);
  for (const std::string& line : split(text, '\n')) {
    if (!line.empty()) flags[static_cast<unsigned char>(line[0]) % count].push_back(line.substr(1));
  }
  return flags;
}

const Target units{
    "units", {"250ms", "1.5 min", "0.5%", "64MiB", "1e3", "42"}, [](std::string_view text) {
      accepts([&] {
        const Seconds time = parse_duration(text, "flag");
        require(time >= limits::least_duration && time <= limits::duration);
        return format_duration(time);
      });
      accepts([&] {
        const double share = parse_percent(text, "flag");
        require(std::isfinite(share) && share >= 0);
        return format_quantity(share);
      });
      accepts([&] { return format_bytes(static_cast<double>(parse_size(text, "flag"))); });
      require(parse_count(text, "flag") >= 1);
    }};

const Target lengths{
    "lengths", {"0512,256-1024\n116\n264\n32", "40.5x,2"}, [](std::string_view text) {
      const std::array names{"--input-tokens", "--output-tokens", "--shared-prefix",
                             "--prefix-groups", "--speed"};
      const auto flags = flags_in(text, names.size());
      Arguments arguments;
      for (std::size_t i = 0; i < names.size(); ++i) {
        if (!flags[i].empty()) arguments.values[names.at(i)] = flags[i];
      }
      if (arguments.has("--speed")) arguments.values["--replay"] = {"trace"};
      LoadPlan plan;
      plan.cases.resize(1);
      read_workload_flags(arguments, load::find_api("chat"), plan);
      for (const LoadCase& one : plan.cases) {
        const TokenRange range = one.input_tokens.value_or(TokenRange{1, 1});
        require(range.least >= 1 && range.least <= range.most && one.speed.value_or(1) > 0);
      }
    }};

const Target shapes{"shapes",
                    {"0x=1x3x224x224:fp16,2×3\n0scalar\n1y=a.npy\n21,8\n3224x320"},
                    [](std::string_view text) {
                      const auto flags = flags_in(text, 4);
                      const auto cases = expand_cases({flags[0], flags[1], flags[2], flags[3]});
                      require(!cases.empty() && cases.size() <= limits::cases);
                      for (const InputRequest& input : cases.back().inputs)
                        require(parse_shape(format_shape(input.shape)) == input.shape);
                    }};

const Target contenders{
    "contenders",
    {"0a/m.onnx@threads=2,arg.x=[1,2]\n0b/m.onnx\n1graph=on,off\n1dtype=fp16,fp32\n2arg.y='a,b'",
     "0a.onnx\n0b.onnx\n3old,'new, fused'"},
    [](std::string_view text) {
      const auto flags = flags_in(text, 4);
      auto plans = expand_contenders({flags[0], flags[1], flags[2]}, [](const std::string&) {
        return std::vector<Key>{{"threads", Key::Type::count},
                                {"graph", Key::Type::toggle},
                                {"dtype", Key::Type::choice, {"fp16", "fp32"}},
                                {"arg.", Key::Type::text}};
      });
      if (!flags[3].empty()) apply_names({.values = {{"--names", flags[3]}}}, plans);
      std::set<std::string> names;
      for (const ContenderPlan& plan : plans) require(names.insert(plan.name).second);
    }};

const Target urls{"urls",
                  {"https://me:p%40ss@[::1]:8443/a b?x=1#frag", "localhost:8000/v1"},
                  [](std::string_view text) {
                    const load::Url url = load::parse_url(text);
                    const std::string line = url.origin() + url.path + url.query;
                    require(std::ranges::none_of(line, [](unsigned char c) { return c <= ' '; }));
                    const load::Url again = load::parse_url(line);
                    require(again.host == url.host && again.port == url.port &&
                            again.path == url.path && again.query == url.query);
                  }};

const Target secrets{
    "secrets",
    {"m.py@init.token=abcdef,x=1\n-H\nAuthorization: Bearer abcdefgh\nhttp://me:pass@h/?key=abcd",
     R"(extra={"api_key": "abcdefg"})"},
    [](std::string_view text) {
      std::vector<std::string> arguments = split(text, '\n');
      // No other argument may keep this one from being masked.
      arguments.emplace_back("init.token=QZQZQZQZ");
      const Secrets found(arguments);
      for (const std::string& argument : arguments)
        require(!contains(found.scrub(argument), "QZQZQZQZ"));
    }};

const Target escapes{
    "escapes", {R"(a%2F\\\u00e9\ud83d\ude00&amp;&#x2F;&#39;)"}, [](std::string_view text) {
      const Unescaped plain = undo_escapes(text);
      require(plain.origins.size() == plain.text.size() + 1 &&
              std::ranges::is_sorted(plain.origins) && plain.origins.back() == text.size());
    }};

const Target launch_commands{
    "launch_commands", {R"(serve 'a b' "c\"" d\ e {port} {{a}})"}, [](std::string_view text) {
      for (const std::string& word : split_command(text))
        require(fill_in(word, {{"port", "{port}"}}) == word);
    }};

const Target dependencies{
    "dependencies", {"k.o: k.cpp a\\ b.h \\\n c$$.h\n", "k.o : k.cu\n"}, [](std::string_view text) {
      for (const std::string& file : convert::parse_dependencies(text))
        require(!file.empty() && !contains(file, "\n"));
    }};

const Target rule_names{
    "rule_names", {"labels", "TOP5", "a:b/rule.py:same"}, [](std::string_view text) {
      const std::string name = parse_rule(text, "flag");
      require(name == close_rule || find_rule(name) != nullptr || file_of_rule(name));
    }};

const Target assertions{
    "assertions",
    {"ttft.p99<=1.5ms", "throughput>1e3", "gpu_memory<2GiB", "error_rate<1%", "energy<5mJ"},
    [](std::string_view text) { require(std::isfinite(parse_assertion(text).limit)); }};

}  // namespace
}  // namespace infermeter::fuzz
