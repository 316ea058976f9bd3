#pragma once

#include <gmock/gmock.h>
#include <gtest/gtest.h>

#include <string>

#include "core/error.hpp"
#include "core/tensor.hpp"

namespace infermeter {

using testing::ElementsAre;
using testing::HasSubstr;
using namespace std::chrono_literals;

/// The message with which `action` refuses its input.
template <class Action>
std::string refusal(Action action) {
  try {
    std::ignore = action();
  } catch (const Error& error) {
    return error.cause() == Cause::input ? error.what() : "failed for another cause";
  }
  return "accepted";
}

inline Tensor tensor_of(std::string name, DType type, const std::vector<double>& values) {
  Tensor tensor = Tensor::zeros({std::move(name), type, {std::ssize(values)}});
  for (std::size_t i = 0; i < values.size(); ++i) tensor.set(i, values[i]);
  return tensor;
}

}  // namespace infermeter
