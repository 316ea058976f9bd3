#pragma once

#include <string>
#include <vector>

#include "model/tensor.hpp"

namespace infermeter::load {

struct LikelyToken {
  std::string token;
  double logprob = 0;
};

struct AnswerToken : LikelyToken {
  std::vector<LikelyToken> rivals;  ///< These were the most likely in its place.
};

/// What a reply says, in the form in which two can be compared: as text, or else as tensors.
struct Answer {
  std::string text;
  std::vector<AnswerToken> tokens;  ///< A server that gives no `logprobs` leaves these out.
  bool ended_itself = false;        ///< The model chose to end the text, and no limit did.
  std::vector<Tensor> tensors;
};

}  // namespace infermeter::load
