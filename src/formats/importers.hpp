#pragma once

#include <cstdint>
#include <optional>
#include <string>

#include "formats/archive.hpp"

// The readers of other tools' files, and what they share.
namespace infermeter {

/// One object of such a file. A field that is missing or makes no sense is refused by name.
class ForeignRecord {
 public:
  /// `where` starts the messages.
  ForeignRecord(const Json& json, std::string where);

  [[nodiscard]] bool has(const char* name) const;
  [[nodiscard]] const Json& field(const char* name) const;
  [[nodiscard]] ForeignRecord record(const char* name) const;
  [[nodiscard]] std::string text(const char* name) const;
  [[nodiscard]] std::int64_t count(const char* name, std::int64_t least) const;
  /// A time of zero or more, written in multiples of `unit`.
  [[nodiscard]] Seconds time(const char* name, Seconds unit) const;
  /// The mean and the extremes of one run, which must be in order.
  [[nodiscard]] Averages averages(std::int64_t samples, const char* min, const char* mean,
                                  const char* max, Seconds unit) const;
  [[noreturn]] void refuse(const char* name, std::string_view expected) const;

 private:
  const Json* json_;
  std::string where_;
};

using Importer = std::vector<CaseResult> (*)(const Json& document, const std::string& path);

/// A kind of file that is not a result.
struct ForeignKind {
  const char* what;
  const char* cure;
  Importer importer = nullptr;  ///< For those that `compare` reads.
};

[[nodiscard]] std::optional<ForeignKind> recognise_document(const Json& document);
/// For a file that is not JSON.
[[nodiscard]] std::optional<ForeignKind> recognise_text(std::string_view text);

[[nodiscard]] std::vector<CaseResult> import_clip_backends(const Json& rows,
                                                           const std::string& path);
[[nodiscard]] std::vector<CaseResult> import_image_ab(const Json& document,
                                                      const std::string& path);
[[nodiscard]] std::vector<CaseResult> import_trtexec(const Json& queries, const std::string& path);

}  // namespace infermeter
