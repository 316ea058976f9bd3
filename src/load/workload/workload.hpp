#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>

#include "formats/archive.hpp"
#include "load/endpoint.hpp"

namespace infermeter::load {

/// These values alone decide what a request says, so any thread or rank can write it.
struct RequestId {
  std::size_t case_index = 0;
  std::size_t contender = 0;
  std::uint64_t salt = 0;  ///< It is drawn anew for each run, so that no two share a tag.
  bool warm_up = false;
  std::int64_t number = 0;  ///< All the turns of a conversation have the same.
  std::int64_t turn = 0;
  /// The check of answers overrules these fields, and gives all contenders the very same text.
  const Settings* answer_fields = nullptr;
  /// A prompt that comes round again gets a tag, so that no cache knows it.
  bool tags_repeats = false;
};

/// The tokens that a request is meant to have, where the workload chooses them.
struct Lengths {
  std::optional<std::int64_t> input;
  std::optional<std::int64_t> output;
};

/// A workload tells whoever runs it of the files that it reads, and of the choices that it makes.
struct WorkloadListener {
  std::function<void(const std::string& path)> reads = [](const std::string&) {};
  std::function<void(const std::string& text)> notice = [](const std::string&) {};
};

/// What a workload may use to ask the servers its questions.
struct Preparation {
  Client& client;
  std::span<ContenderResult> rows;  ///< A contender that cannot be served is failed here.
  std::uint64_t salt = 0;

  [[nodiscard]] bool is_up(std::size_t contender) const {
    return rows[contender].status != Status::failed;
  }
  /// Takes a step that needs the contender's server, unless that has failed, and fails it if the
  /// step throws.
  void attempt(std::size_t contender, const std::function<void()>& step) const;
};

/// Makes the requests of every case and contender.
class Workload : public Interface {
 public:
  /// Both must outlive the workload.
  Workload(const LoadPlan& plan, std::span<const Endpoint> endpoints)
      : plan_(plan), endpoints_(endpoints) {}

  /// Returns what `--resume` knows the requests by.
  [[nodiscard]] virtual std::string digest() const = 0;

  /// Adds to `known` what it lacks and only the servers can say. Only the leader does this.
  virtual void prepare(Json& /*known*/, const Preparation& /*preparation*/) {}
  /// Takes all that `prepare` has found, on any rank.
  virtual void adopt(const Json& /*known*/) {}
  /// Adds what it knows about a contender's requests to the row of a case.
  virtual void describe(std::size_t case_index, std::size_t contender, ContenderResult& row) const;

  /// Returns how many requests send everything once, or nothing if there is no end to them.
  [[nodiscard]] virtual std::optional<std::int64_t> size(std::size_t /*case_index*/) const {
    return std::nullopt;
  }
  /// Returns how many of its requests differ, which is all of them unless it says otherwise.
  [[nodiscard]] virtual std::optional<std::int64_t> distinct(std::size_t case_index) const {
    return size(case_index);
  }
  /// Returns what a report calls a request.
  [[nodiscard]] virtual std::string name_of_request(std::size_t /*case_index*/,
                                                    std::int64_t number) const {
    return fmt::format("request {}", number + 1);
  }
  /// Returns the true answer to a request, if the prompt file has one.
  [[nodiscard]] virtual std::string truth(std::int64_t /*number*/) const { return {}; }
  /// Says whether no server sees a prompt twice, but for the prefixes that are meant to be shared.
  [[nodiscard]] virtual bool never_repeats() const { return plan_.unique_prompts; }
  /// Returns how many sizes of request there are. A server may prepare anew for each, so the first
  /// requests of a warm-up are the longest of each.
  [[nodiscard]] virtual std::int64_t sizes(std::size_t /*case_index*/) const { return 1; }
  [[nodiscard]] virtual std::int64_t turns(std::int64_t /*number*/) const { return 1; }
  /// Returns when a request of a trace is due, at the trace's own speed.
  [[nodiscard]] virtual Seconds arrival(std::int64_t /*number*/) const { return {}; }
  [[nodiscard]] virtual Lengths lengths(const RequestId& /*id*/) const { return {}; }

  /// It is called before each block, outside the clock.
  virtual void begin_block(std::size_t /*case_index*/) {}
  /// Replaces `text` with the bytes of a request. Several threads may call it at once.
  virtual void write_request(const RequestId& id, std::string& text) const = 0;
  [[nodiscard]] const MakeReader& readers(std::size_t case_index, std::size_t contender);

  [[nodiscard]] const LoadPlan& plan() const { return plan_; }
  [[nodiscard]] std::span<const Endpoint> endpoints() const { return endpoints_; }
  [[nodiscard]] std::int64_t batch(std::size_t case_index) const {
    return plan_.cases[case_index].inputs.batch.value_or(1);
  }

 private:
  const LoadPlan& plan_;
  std::span<const Endpoint> endpoints_;
  /// A contender's readers may learn from one reply what to expect of the next, in any block.
  std::map<std::pair<std::size_t, std::size_t>, MakeReader> readers_;
};

/// Reads the files that the plan names, and refuses a bad row. No server is asked anything yet.
[[nodiscard]] std::unique_ptr<Workload> make_workload(const LoadPlan& plan,
                                                      std::span<const Endpoint> endpoints,
                                                      const WorkloadListener& listener = {});

// Each of these is one kind of workload, in a file of its own.
[[nodiscard]] std::unique_ptr<Workload> make_file_workload(const LoadPlan& plan,
                                                           std::span<const Endpoint> endpoints,
                                                           const WorkloadListener& listener);
[[nodiscard]] std::unique_ptr<Workload> make_made_up_workload(const LoadPlan& plan,
                                                              std::span<const Endpoint> endpoints,
                                                              const WorkloadListener& listener);
[[nodiscard]] std::unique_ptr<Workload> make_tensor_workload(const LoadPlan& plan,
                                                             std::span<const Endpoint> endpoints,
                                                             const WorkloadListener& listener);

}  // namespace infermeter::load
