#pragma once

#include <chrono>

#include "app/run/convert_models.hpp"
#include "app/tune/candidates.hpp"
#include "app/tune/tune_bench.hpp"

namespace infermeter::tune {

/// Holds the bouts of a search with real workers and the real clock, as small runs that share the
/// prepared data, the conversions and the parents of forks.
class ModelTuneBench final : public TuneBench, private Observer {
 public:
  /// Prepares the data. The budget starts here.
  ModelTuneBench(const TunePlan& plan, Observer& observer);

  /// Measures the baseline alone, and then divides the rows. It comes before any bout.
  [[nodiscard]] CaseResult measure_baseline();
  [[nodiscard]] Circumstances circumstances() const;
  [[nodiscard]] bool has_unseen_rows() const { return !unseen_rows_.empty(); }
  /// Returns a result with the environment so far, and without cases.
  [[nodiscard]] const Result& header() const { return whole_.header; }
  /// Returns the file that the contender's backend loads, and makes one for PyTorch.
  [[nodiscard]] convert::Artefact file_to_ship(const Settings& settings);

  Seconds spent() override { return std::chrono::steady_clock::now() - start_; }
  CaseResult measure(const Bout& bout) override;
  std::int64_t batches(Stage stage) override;
  std::vector<std::vector<std::string>> rank_layers(const Settings& settings,
                                                    Seconds time) override;
  void save_so_far() override { on_save(); }

  std::function<void()> on_save = [] {};

 private:
  void progress(const std::string& activity, std::optional<double> done) override;
  void tick() override;
  void notice(const std::string& text) override;
  void model_printed(const std::string& text) override { outer_.model_printed(text); }
  Secrets& secrets() override { return outer_.secrets(); }

  [[nodiscard]] PreparedRun resolve(std::span<const Settings> contenders);
  [[nodiscard]] std::vector<std::int64_t> rows_for(Stage stage, std::int64_t batch) const;
  [[nodiscard]] Schedule schedule_for(const Bout& bout) const;
  [[nodiscard]] CaseResult run_bout(const Bout& bout, const InputsHook& on_inputs = {});
  /// Returns `step()`, and throws `OutOfTime` instead if that takes longer than `time`.
  template <class Step>
  auto within(Seconds time, Step step);

  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
  const TunePlan& plan_;
  Observer& outer_;
  PreparedRun whole_;
  PythonLaunches launches_;
  InputFiles search_files_;  ///< int8 is calibrated on these.
  std::optional<convert::Converter> converter_;
  std::optional<Seconds> deadline_;
  std::string subject_;  ///< The progress bar names what is being tried.
  std::set<std::string> noticed_;

  // Measuring the baseline fills these in.
  Seconds call_time_{};
  std::int64_t batch_ = 1;
  bool has_images_ = false;
  std::set<std::string> row_files_;
  std::vector<std::int64_t> search_rows_;
  std::vector<std::int64_t> unseen_rows_;
};

}  // namespace infermeter::tune
