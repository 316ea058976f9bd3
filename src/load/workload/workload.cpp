#include "load/workload/workload.hpp"

namespace infermeter::load {
namespace {

/// Sends the same bytes every time, as `--api raw` does.
class FixedWorkload final : public Workload {
 public:
  FixedWorkload(const LoadPlan& plan, std::span<const Endpoint> endpoints)
      : Workload(plan, endpoints), requests_(endpoints.size()) {
    for (std::size_t i = 0; i < endpoints.size(); ++i) endpoints[i].write_request({}, requests_[i]);
  }

  [[nodiscard]] std::string digest() const override { return {}; }
  [[nodiscard]] std::optional<std::int64_t> distinct(std::size_t /*case_index*/) const override {
    return 1;
  }
  void write_request(const RequestId& id, std::string& text) const override {
    text = requests_[id.contender];
  }

 private:
  std::vector<std::string> requests_;
};

}  // namespace

void Preparation::attempt(std::size_t contender, const std::function<void()>& step) const {
  try {
    if (is_up(contender)) step();
  } catch (const Error& error) {
    rows[contender].set_failed(error);
  }
}

void Workload::describe(std::size_t case_index, std::size_t /*contender*/,
                        ContenderResult& row) const {
  row.items_per_call = plan_.cases[case_index].inputs.batch;
}

const MakeReader& Workload::readers(std::size_t case_index, std::size_t contender) {
  MakeReader& known = readers_[{case_index, contender}];
  if (!known) known = endpoints_[contender].readers(batch(case_index));
  return known;
}

std::unique_ptr<Workload> make_workload(const LoadPlan& plan, std::span<const Endpoint> endpoints,
                                        const WorkloadListener& listener) {
  const ServerApi& api = find_api(plan.api);
  if (api.takes_tensors) return make_tensor_workload(plan, endpoints, listener);
  if (!api.takes_prompts()) return std::make_unique<FixedWorkload>(plan, endpoints);
  const bool is_made_up = plan.cases[0].input_tokens || !plan.trace_file.empty();
  return (is_made_up ? make_made_up_workload : make_file_workload)(plan, endpoints, listener);
}

}  // namespace infermeter::load
