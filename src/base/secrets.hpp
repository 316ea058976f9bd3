#pragma once

#include <map>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace infermeter {

/// Holds the credentials of a command line, to keep them out of all that is saved or printed.
class Secrets {
 public:
  /// A piece of a secret that is shorter than this could be in a text by chance.
  static constexpr std::size_t distinctive_length = 8;

  Secrets() = default;
  /// Finds the values of keys named like credentials (`init.token=...`), of headers, and passwords
  /// in URLs.
  explicit Secrets(std::span<const std::string> arguments) { scan_arguments(arguments); }
  /// Adds those of another command line, such as a server's.
  void scan_arguments(std::span<const std::string> arguments);

  void add(std::string_view secret) { add(secret, Match::parts); }
  /// Adds the members that are named like credentials, from JSON or a Python dict, valid or not.
  void scan_members(std::string_view text);

  /// Masks each secret, also where it is escaped for JSON, HTML or a URL, and where only its start
  /// or its end is left.
  [[nodiscard]] std::string scrub(std::string text) const;

  /// Returns every set of the secrets in `text`, each with its longest first. Journals of version 1
  /// have a digest of text in which fewer kinds were masked, and that was one of these sets.
  [[nodiscard]] std::vector<std::vector<std::string>> subsets_in(std::string_view text) const;

 private:
  /// What only might be a credential is masked whole, since its parts may be ordinary words.
  enum class Match : bool { whole, parts };

  void add(std::string_view secret, Match match);
  /// Also adds the token after a scheme such as Bearer, which servers quote alone.
  void add_with_token(std::string_view value, Match match);
  void scan_keys(std::string_view argument);
  void scan_header(std::string_view header);
  void scan_urls(std::string_view argument);

  std::map<std::string, Match> values_;
};

}  // namespace infermeter
