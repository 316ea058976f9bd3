#include "load/schedule/request_list.hpp"

namespace infermeter::load {

Block block_for(const RequestList& list, Workload& workload) {
  workload.begin_block(list.case_index);
  Block block;
  block.list = &list;
  block.route = &workload.endpoints()[list.contender].route();
  block.make_reader = workload.readers(list.case_index, list.contender);
  block.write_request = [&](std::int64_t position, std::int64_t turn, std::string& text) {
    workload.write_request(list.id_at(position, turn), text);
  };
  if (list.warm_up) return block;
  const LoadPlan& plan = workload.plan();
  block.think_time = plan.think_time;
  if (plan.prompts.turns)
    block.turns_at = [&](std::int64_t position) {
      return workload.turns(list.number_at(position));
    };
  if (const auto speed = plan.cases[list.case_index].speed) {
    block.arrival_at = [&, speed = *speed,
                        start = workload.arrival(list.number_at(0))](std::int64_t position) {
      return (workload.arrival(list.number_at(position)) - start) / speed;
    };
  }
  return block;
}

}  // namespace infermeter::load
