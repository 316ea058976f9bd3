#include "app/run/prepare_data.hpp"

#include <algorithm>

#include <fmt/ranges.h>

#include "backends/torch/zoos.hpp"
#include "base/limits.hpp"
#include "base/text.hpp"
#include "convert/converter.hpp"
#include "formats/archive.hpp"
#include "formats/npy.hpp"
#include "sys/files.hpp"

namespace infermeter {
namespace {

// These pass to and from _adapters/data/data_rows.py.
struct AskedShape {
  std::string name;
  std::size_t position = 0;
  Shape shape;
};
struct AskedSizes {
  std::vector<AskedShape> shapes;
  std::optional<Shape> image_size;
};
struct PreparationRequest {
  DataKind kind{};
  std::string path;
  std::vector<std::string> columns;
  std::string truth_column;
  std::string preprocess;
  std::size_t rows = 0;
  std::size_t most_rows = limits::data_rows;
  std::vector<AskedSizes> cases;
};
struct PreparedFile {
  std::string name;
  std::size_t position = 0;
  std::string file;
};
struct PreparationReport {
  std::int64_t rows = 0;
  std::optional<std::int64_t> reached;  ///< While it is there, the work is not finished.
  std::vector<std::int64_t> labels;
  std::optional<std::int64_t> assumed_classes;
  std::vector<std::vector<PreparedFile>> files;  ///< Each case has a list.
  std::vector<std::string> notes;
  std::vector<std::string> cuts;
};
INFERMETER_FIELDS(AskedShape, name, position, shape)
INFERMETER_FIELDS(AskedSizes, shapes, image_size)
INFERMETER_FIELDS(PreparationRequest, kind, path, columns, truth_column, preprocess, rows,
                  most_rows, cases)
INFERMETER_FIELDS(PreparedFile, name, position, file)
INFERMETER_FIELDS(PreparationReport, rows, reached, labels, assumed_classes, files, notes, cuts)

std::optional<std::string> preprocess_file(const DataRequest& request) {
  const std::string source = request.preprocess.substr(0, request.preprocess.rfind(':'));
  return source.ends_with(".py") ? std::optional(source) : std::nullopt;
}

bool brings_preparation(const ContenderPlan& contender) {
  return torch::zoo_of(contender.target).has_value();
}

void write_preparation_request(const RunPlan& plan, const UserData& data,
                               const std::string& folder) {
  const DataRequest& asked = plan.data;
  PreparationRequest request{data.kind,          asked.path,       asked.columns,
                             asked.truth_column, asked.preprocess, data.examples.rows.size()};
  for (const CasePlan& one : plan.cases) {
    AskedSizes& sizes = request.cases.emplace_back(AskedSizes{{}, one.image_size});
    for (const InputRequest& input : one.inputs) {
      if (input.file.empty()) sizes.shapes.push_back({input.name, input.position, input.shape});
    }
  }
  append_to_file(folder + "/request.json", to_text(to_document(request)));
  std::string lines;
  for (Example example : data.examples.rows) {
    // JSON cannot hold every path, since a file's name need not be UTF-8.
    if (data.kind == DataKind::images) {
      const auto bytes = std::as_bytes(std::span(example.values[0]));
      example.values[0] = fmt::format("{:02x}", fmt::join(bytes, ""));
    }
    lines +=
        to_text({{"name", example.name}, {"values", example.values}, {"truth", example.truth}});
    lines += '\n';
    if (lines.size() > (1U << 20U))
      append_to_file(folder + "/examples.jsonl", std::exchange(lines, {}));
  }
  append_to_file(folder + "/examples.jsonl", lines);
}

PreparationReport run_preparation(const RunPlan& plan, const ContenderPlan& contender,
                                  const PythonEnvironment& python, const std::string& folder,
                                  Observer& observer) {
  const BackendSpec spec{std::string(convert::adapter_prefix) + "data.data_rows", contender.target,
                         contender.settings};
  const Limit limit{plan.schedule.load_timeout, "--load-timeout"};
  observer.progress("preparing " + plan.data.path, std::nullopt);
  const std::unique_ptr<Worker> worker = start_worker(
      {worker_command(python.executable), spec, true},
      [&](const std::string& text) { observer.model_printed(text); }, [&] { observer.tick(); });
  worker->await_start(limit);
  std::ignore = worker->load(limit);
  for (;;) {
    PreparationReport report;
    from_document(parse_trusted_json(worker->perform({"prepare", folder}, limit)), report);
    if (!report.reached) return report;
    observer.progress(
        fmt::format("preparing {}: row {} of {}", plan.data.path, *report.reached + 1, report.rows),
        std::nullopt);
  }
}

/// A `--shape` for an input that the data fills has set its length already, and now gives the batch
/// size.
void absorb_shape(CasePlan& plan, const InputRequest& filled, std::size_t place, bool is_only,
                  const Shape& rows) {
  const auto fits = [&](const Shape& shape) {
    return shape.size() == rows.size() &&
           std::equal(rows.begin() + 1, rows.end(), shape.begin() + 1);
  };
  const auto asked = std::ranges::find_if(plan.inputs, [&](const InputRequest& input) {
    if (!input.file.empty()) return false;
    if (input.name.empty()) return input.position == place;
    return input.name == filled.name || (is_only && filled.name.empty() && fits(input.shape));
  });
  if (asked == plan.inputs.end()) return;
  if (!fits(asked->shape)) {
    reject_at({"--shape"}, "--shape asks for {}, but each row of {} has the shape {}",
              format_shape(asked->shape), filled.file,
              format_shape({rows.begin() + 1, rows.end()}));
  }
  if (!plan.batch) plan.batch = asked->shape[0];
  plan.inputs.erase(asked);
}

void add_prepared_files(const std::vector<std::vector<PreparedFile>>& prepared, RunPlan& plan,
                        InputFiles& files) {
  std::map<std::string, std::string> titles;
  for (std::size_t i = 0; i < plan.cases.size(); ++i) {
    CasePlan& one = plan.cases[i];
    std::vector<InputRequest> filled;
    for (const PreparedFile& made : prepared.at(i)) {
      // Messages name the user's file, and not the temporary one.
      std::string& title = titles[made.file];
      if (title.empty()) {
        title = fmt::format("{} ({}{})", plan.data.path,
                            made.name.empty() ? fmt::format("input {}", made.position) : made.name,
                            i > 0 ? " for " + one.name : "");
        files[title] = open_npy(made.file);
        files[title].info.name = title;
      }
      filled.push_back(
          {.name = made.name, .position = made.position, .file = title, .from_data = true});
      absorb_shape(one, filled.back(), filled.size() - 1, prepared[i].size() == 1,
                   files[title].info.shape);
    }
    one.inputs.insert(one.inputs.begin(), filled.begin(), filled.end());
  }
}

}  // namespace

UserData check_data(const RunPlan& plan, Observer& observer) {
  const DataRequest& request = plan.data;
  observer.reads(request.path);
  UserData data = read_data(request);
  if (const auto file = preprocess_file(request)) {
    observer.reads(*file);
    blaming({"--preprocess"},
            [&] { require_content(*file, MappedFile(*file, "--preprocess").bytes()); });
  }
  if (data.kind != DataKind::arrays && request.preprocess.empty() &&
      std::ranges::none_of(plan.contenders, brings_preparation)) {
    reject_at({"--data"},
              "no target has {} for '{}'; give --preprocess file.py:NAME, or add a contender that "
              "has one, such as {}",
              data.kind == DataKind::text ? "a tokenizer" : "an image transform", request.path,
              data.kind == DataKind::text ? "hf:NAME" : "timm:NAME");
  }
  return data;
}

std::string digest_of_data(const DataRequest& request, const UserData& data) {
  const auto content = [](const std::string& path) {
    return sha256(MappedFile(path, "the data").bytes());
  };
  std::string digest = data.kind == DataKind::arrays ? content(request.path) : "";
  for (const Example& example : data.examples.rows) {
    digest = sha256(digest + to_text(Json::array({example.name, example.values, example.truth})) +
                    (data.kind == DataKind::images ? content(example.values[0]) : ""));
  }
  const auto file = preprocess_file(request);
  return digest + (file ? content(*file) : "");
}

void prepare_data(UserData data, RunPlan& plan, InputFiles& files, Resolution& resolution,
                  Observer& observer) {
  for (const std::string& note : data.examples.notes) observer.notice(note);
  auto owner = std::ranges::find_if(plan.contenders, brings_preparation);
  if (owner == plan.contenders.end()) owner = plan.contenders.begin();
  const PythonEnvironment* python =
      resolution.contenders[static_cast<std::size_t>(owner - plan.contenders.begin())].python;
  if (python == nullptr) reject("--data needs Python 3.10 or later; name one with --python");
  for (const auto& [module, package] : {std::pair{"numpy", "numpy"}, {"PIL", "pillow"}}) {
    const bool needed = data.kind == DataKind::images || std::string_view(module) == "numpy";
    if (needed && python->package(module) == nullptr)
      reject("--data needs {}; run `{}`", package, python->install_command(package));
  }
  if (data.kind != DataKind::arrays && plan.data.preprocess.empty() &&
      std::ranges::any_of(plan.contenders, [&](auto& one) { return one.target != owner->target; }))
    observer.notice(
        fmt::format("the data is prepared as {} takes it, for every contender", owner->target));

  // The files stay mapped after the folder is gone, so a run that is killed leaves nothing behind.
  const TemporaryFolder folder("the prepared data");
  write_preparation_request(plan, data, folder.path());
  PreparationReport report = run_preparation(plan, *owner, *python, folder.path(), observer);
  add_prepared_files(report.files, plan, files);
  for (const std::string& note : report.notes) observer.notice(note);
  for (std::string& cut : report.cuts)
    resolution.warnings.push_back({WarningCode::rows_cut, std::move(cut)});
  plan.rows.labels = std::move(report.labels);
  plan.rows.assumed_classes = report.assumed_classes;
  for (Example& example : data.examples.rows) plan.rows.names.push_back(std::move(example.name));
  for (std::int64_t row = std::ssize(plan.rows.names); row < report.rows; ++row)
    plan.rows.names.push_back(fmt::format("{} row {}", plan.data.path, row));
}

}  // namespace infermeter
