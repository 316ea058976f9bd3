#pragma once

#include <vector>

#include "load/workload/calibration.hpp"
#include "load/workload/prompt_images.hpp"
#include "load/workload/workload.hpp"

namespace infermeter::load {

/// What all workloads of prompts share: a prefix in front, an image beside, and a length after.
class TextWorkload : public Workload {
 public:
  TextWorkload(const LoadPlan& plan, std::span<const Endpoint> endpoints,
               WorkloadListener listener);

  [[nodiscard]] std::string digest() const override;
  void prepare(Json& known, const Preparation& preparation) override;
  void adopt(const Json& known) override;
  [[nodiscard]] Lengths lengths(const RequestId& id) const final;
  void write_request(const RequestId& id, std::string& text) const final;

 protected:
  /// Appends the prompt to `text`, and may fill in the rest of `content`. `item` counts the prompts
  /// of all requests, each of which has a batch of them.
  virtual void add_prompt(const RequestId& id, std::uint64_t item, std::string& text,
                          RequestContent& content) const = 0;
  /// Returns the lengths that the prompts themselves ask for.
  [[nodiscard]] virtual Lengths own_lengths(const RequestId& id) const = 0;
  /// Says whether some prompt asks for a length of its reply.
  [[nodiscard]] virtual bool has_output_lengths() const = 0;
  /// Returns the tokens of the longest prompt that is made up, or else zero.
  [[nodiscard]] virtual std::int64_t longest_made_up() const { return 0; }

  /// Contenders on one server have different lanes, and so different tags. Others have the same.
  [[nodiscard]] std::uint64_t lane(const RequestId& id) const;
  [[nodiscard]] bool shares_a_server() const;
  /// Returns a number for `count` that no other case or lane has.
  [[nodiscard]] std::uint64_t serial(std::uint64_t count, std::size_t case_index,
                                     std::uint64_t own_lane) const;
  [[nodiscard]] const TokenScale& scale() const { return scale_; }
  [[nodiscard]] const WorkloadListener& listener() const { return listener_; }
  [[nodiscard]] PromptImages& images() { return images_; }

  /// Draws a length that every contender and every run get alike. A warm-up starts with the
  /// longest.
  [[nodiscard]] static std::int64_t draw_length(const TokenRange& range, const RequestId& id,
                                                std::uint64_t stream);
  /// Returns the longest item of each size, longest first. A size spans a factor of two, but all
  /// that are no longer than `short_length` are of one.
  [[nodiscard]] static std::vector<std::size_t> longest_by_size(
      std::size_t count, std::size_t short_length,
      const std::function<std::size_t(std::size_t)>& length_of);

 private:
  void calibrate(Json& known, const Preparation& preparation) const;

  WorkloadListener listener_;
  std::vector<std::uint64_t> lanes_;
  PromptImages images_;
  std::vector<std::string_view> folder_images_;
  TokenScale scale_;
  std::vector<bool> refuses_ignore_eos_;
};

}  // namespace infermeter::load
