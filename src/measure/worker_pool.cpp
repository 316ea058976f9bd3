#include "measure/worker_pool.hpp"

#include <array>

namespace infermeter {

WorkerPool::WorkerPool(const Study& study, Bench& bench)
    : study_(study), bench_(bench), slots_(study.contenders.size()), models_(slots_.size()) {}

void WorkerPool::start(std::span<const std::size_t> contenders) {
  const auto attempt = [&](std::size_t contender, auto step) {
    Slot& slot = slots_[contender];
    try {
      step(slot.worker);
    } catch (const Error& error) {
      slot.worker.reset();
      slot.start_failure = error;
    }
  };
  std::vector<std::size_t> fresh;
  for (const std::size_t contender : contenders) {
    if (slots_[contender].worker || slots_[contender].start_failure) continue;
    if (fresh.empty()) bench_.report("starting workers", std::nullopt);
    fresh.push_back(contender);
    attempt(contender, [&](auto& worker) { worker = bench_.start(contender); });
  }
  for (const std::size_t contender : fresh) {
    attempt(contender, [&](auto& worker) {
      if (worker) worker->await_start({study_.schedule.load_timeout, "--load-timeout"});
    });
  }
}

Worker& WorkerPool::loaded(std::size_t contender) {
  start(std::array{contender});
  Slot& slot = slots_[contender];
  if (slot.start_failure) throw Error(*slot.start_failure);
  if (!slot.loaded) {
    bench_.report("loading " + study_.contenders[contender].row.name, std::nullopt);
    ModelInfo model = slot.worker->load({study_.schedule.load_timeout, "--load-timeout"});
    if (!models_[contender]) models_[contender] = std::move(model);
    slot.loaded = true;
  }
  return *slot.worker;
}

const ModelInfo* WorkerPool::model(std::size_t contender) const {
  const auto& model = models_[contender];
  return model ? &*model : nullptr;
}

bool WorkerPool::others_loaded(std::size_t contender) const {
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (i != contender && slots_[i].loaded) return true;
  }
  return false;
}

std::int64_t WorkerPool::loaded_on(int gpu) const {
  std::int64_t count = 0;
  for (std::size_t i = 0; i < slots_.size(); ++i) {
    if (slots_[i].loaded && study_.contenders[i].gpu == gpu) ++count;
  }
  return count;
}

void WorkerPool::stop(std::size_t contender) { slots_[contender] = {}; }

void WorkerPool::stop_all() {
  for (const Slot& slot : slots_) {
    if (slot.worker) slot.worker->dismiss();
  }
  for (Slot& slot : slots_) slot = {};
}

}  // namespace infermeter
