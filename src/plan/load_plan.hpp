#pragma once

#include <array>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "base/limits.hpp"
#include "model/capacity.hpp"
#include "model/metrics.hpp"
#include "plan/plan.hpp"

namespace infermeter {

enum class Arrivals : std::uint8_t { poisson, even };
constexpr auto spellings(Arrivals /*tag*/) { return std::array{"poisson", "even"}; }

/// Each request gets a length from this range, all of which are equally likely.
struct TokenRange {
  std::int64_t least = 0;
  std::int64_t most = 0;
};

struct LoadCase {
  std::int64_t concurrency = 1;  ///< At a fixed rate, it limits the connections.
  std::optional<double> rate;
  std::string name;
  Params params;
  std::optional<TokenRange> input_tokens;
  std::optional<TokenRange> output_tokens;
  /// A trace is replayed this many times as fast. Its average rate is known once it has been read.
  std::optional<double> speed;
  CasePlan inputs;  ///< This has the batch size and, for tensors, their shapes and files.
};

struct PromptSource {
  std::string file;
  std::string encoding;
  std::string column;
  std::vector<std::string> typed;
  std::string endpoint = "/chat/completions";  ///< The API sends to this path below "/v1".
  std::vector<std::string> row_fields;
  std::string image_column;
  std::optional<std::int64_t> turns;  ///< So many turns of each conversation are sent.
  std::string truth_column;
};

/// This starts one contender's server.
struct ServerLaunch {
  std::vector<std::string> words;  ///< They still have their places for the port and the keys.
  Settings values;                 ///< These keys go into the command, and not into the request.
};

/// What `infermeter load` is asked to do.
struct LoadPlan {
  std::vector<ContenderPlan> contenders;  ///< Targets are URLs, and keys are request fields.
  std::vector<LoadCase> cases;

  std::map<std::size_t, ServerLaunch> launches;  ///< The key is the contender's index.
  std::string launched_url = "http://127.0.0.1:{port}";
  std::string ready_path;
  Seconds load_timeout{1800};
  std::optional<std::int64_t> repeats;  ///< Each server is started so many times in a case.
  bool interleave = true;               ///< The servers may be loaded at the same time.
  bool measures_energy = false;

  std::string api = "images";  ///< It names a `ServerApi`.
  Settings fields;  ///< Flags such as `--steps` set these, as JSON. A contender's keys win.
  std::vector<std::string> unset;
  std::string body_file;
  PromptSource prompts;
  bool unique_prompts = false;
  std::string prompt_images;  ///< The images of this folder go with the prompts, one after another.
  std::int64_t shared_prefix = 0;
  std::int64_t prefix_groups = 1;
  Seconds think_time{};
  std::string trace_file;

  std::vector<std::string> headers;
  std::string key_variable;
  std::string ca_file;
  Seconds timeout{600};
  std::size_t reply_limit = limits::reply_bytes;
  std::optional<std::int64_t> threads;

  std::optional<std::int64_t> requests;  ///< Each contender gets this many.
  std::optional<Seconds> duration;       ///< Each case takes this long.
  std::optional<Seconds> max_time;
  std::optional<double> ci_width;
  bool until_decided = false;  ///< A case ends as soon as `--fail-if-slower` is decided.
  double max_error_rate = 0;
  std::optional<std::int64_t> warmup;
  Arrivals arrivals = Arrivals::poisson;
  std::uint64_t order_seed = 0;

  Judging judging;
  bool names_metric = false;                  ///< `--metric` was given, so the result records it.
  std::map<std::string, Seconds> objectives;  ///< These are the limits of `--slo`, by metric.
  double attainment = Objectives{}.attainment;
  bool find_capacity = false;
  bool reads_server_metrics = false;

  bool checks_answers = false;
  std::optional<std::int64_t> answer_requests;
  std::string truth_rule;
  std::string python;
  bool keeps_replies = true;  ///< The result may hold the worst pairs.

  std::string image_folder;
  std::string result_file;  ///< The journal lies beside it.
  bool resume = false;

  /// Returns how long a warm-up or the list of models may take. They are outside `--max-time`, but
  /// must not hang a command that has it.
  [[nodiscard]] std::optional<Seconds> preparation_limit() const {
    return max_time ? std::optional(std::max(*max_time, Seconds{5})) : std::nullopt;
  }
  [[nodiscard]] bool judges_a_rate() const {
    return names_metric && metric_info(judging.metric).is_rate();
  }
  /// Returns how long a whole case may take.
  [[nodiscard]] std::optional<Seconds> time_limit() const {
    if (duration && max_time) return std::min(duration, max_time);
    return duration ? duration : max_time;
  }
};

}  // namespace infermeter
