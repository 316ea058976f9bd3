// Makes each shell's completion script from the subcommands' data.
#include <algorithm>

#include "base/error.hpp"
#include "cli/command.hpp"
#include "cli/console.hpp"

namespace infermeter {
namespace {

/// Says what can be offered for a flag, as its placeholder in the help tells: "a|b" lists choices,
/// and FILE, PATH and DIR are paths. Positional arguments are files unless they are URLs.
struct Offer {
  enum class Kind : std::uint8_t { no_value, free_text, choices, files, folders };

  std::vector<std::string> names;  ///< The positional arguments have none.
  std::string help;
  Kind kind = Kind::free_text;
  std::string words;
};

Offer offer_for(const Flag& flag) {
  Offer offer{{}, flag.help};
  const bool positional = flag.is_positional();
  if (!positional) offer.names = split(flag.names, ',');
  if (contains(flag.value, "|")) {
    std::vector<std::string> words = split(flag.value, '|');
    for (std::string& word : words) word.erase(std::min(word.find('['), word.size()));
    offer.kind = Offer::Kind::choices;
    offer.words = join(words, " ");
  } else if (contains(flag.value, "FILE") || contains(flag.value, "PATH") ||
             (positional && flag.names != "URL")) {
    offer.kind = Offer::Kind::files;
  } else if (flag.value == "DIR") {
    offer.kind = Offer::Kind::folders;
  } else if (flag.is_switch()) {
    offer.kind = Offer::Kind::no_value;
  }
  return offer;
}

std::vector<Offer> offers_of(const Subcommand& command) {
  std::vector<Offer> offers;
  for (const Flag& flag : command.flags()) offers.push_back(offer_for(flag));
  offers.push_back(offer_for({"-h,--help", "", "Print the help"}));
  return offers;
}

std::string with_backslashes(std::string_view text, std::string_view special) {
  std::string result;
  for (const char c : text) {
    if (special.find(c) != std::string_view::npos) result += '\\';
    result += c;
  }
  return result;
}

std::string zsh_quoted(std::string_view text) {
  return "'" + replace_all(text, "'", R"('\'')") + "'";
}

std::string fish_quoted(std::string_view text) { return "'" + with_backslashes(text, "\\'") + "'"; }

std::string bash_action(const Offer& offer) {
  if (offer.kind == Offer::Kind::choices) return fmt::format("words='{}'", offer.words);
  if (offer.kind == Offer::Kind::files) return "paths=default";
  return offer.kind == Offer::Kind::folders ? "paths=dirnames" : ":";
}

std::string zsh_action(const Offer& offer) {
  if (offer.kind == Offer::Kind::no_value) return "";
  if (offer.kind == Offer::Kind::choices) return fmt::format(":value:({})", offer.words);
  if (offer.kind == Offer::Kind::files) return ":file:_files";
  return offer.kind == Offer::Kind::folders ? ":folder:_files -/" : ":value: ";
}

std::string fish_action(const Offer& offer) {
  if (offer.kind == Offer::Kind::no_value) return "";
  const std::string takes_value = offer.names.empty() ? "" : " -r";
  if (offer.kind == Offer::Kind::choices) return takes_value + " -f -a " + fish_quoted(offer.words);
  if (offer.kind == Offer::Kind::files) return takes_value + " -F";
  return takes_value +
         (offer.kind == Offer::Kind::folders ? " -f -a '(__fish_complete_directories)'" : " -f");
}

std::string bash_completion(std::span<const Subcommand> commands) {
  std::string names;
  std::string values;
  std::string rest;
  for (const Subcommand& command : commands) {
    names += command.name + " ";
    std::vector<std::string> flags;
    std::string positional = ":";
    for (const Offer& offer : offers_of(command)) {
      if (offer.names.empty()) positional = bash_action(offer);
      for (const std::string& name : offer.names) {
        flags.push_back(name);
        if (offer.kind == Offer::Kind::no_value) continue;
        values += fmt::format("    *:{}:{}:*) {} ;;\n", command.name, name, bash_action(offer));
      }
    }
    rest += fmt::format("    *:{0}:*:-*) words='{1}' ;;\n    *:{0}:*) {2} ;;\n", command.name,
                        join(flags, " "), positional);
  }
  // Paths are left to Readline, which knows how to quote them. Bash makes a word of the "=" in
  // --flag=value.
  return fmt::format(R"sh(_infermeter() {{
  local word=$2 flag=$3 words= paths=
  [[ $flag == = ]] && flag=${{COMP_WORDS[COMP_CWORD - 2]}}
  [[ $word == = ]] && word=
  case $COMP_CWORD:${{COMP_WORDS[1]}}:$flag:$word in
    1:*) words='{}--help --version' ;;
{}{}  esac
  [[ $paths ]] && compopt -o "$paths"
  mapfile -t COMPREPLY < <(compgen -W "$words" -- "$word")
}}
complete -F _infermeter infermeter
)sh",
                     names, values, rest);
}

std::string zsh_completion(std::span<const Subcommand> commands) {
  std::string summaries;
  std::string branches;
  for (const Subcommand& command : commands) {
    summaries += fmt::format("    {}\n", zsh_quoted(command.name + ":" + command.summary));
    branches += fmt::format("    {}) _arguments", command.name);
    for (const Offer& offer : offers_of(command)) {
      if (offer.names.empty()) branches += " \\\n      " + zsh_quoted("*" + zsh_action(offer));
      for (const std::string& name : offer.names) {
        const bool joinable = offer.kind != Offer::Kind::no_value && name.starts_with("--");
        branches += " \\\n      " + zsh_quoted(fmt::format("*{}{}[{}]{}", name, joinable ? "=" : "",
                                                           with_backslashes(offer.help, "\\[]:"),
                                                           zsh_action(offer)));
      }
    }
    branches += " ;;\n";
  }
  // The last lines let it work both as a file on $fpath and when it is sourced.
  return fmt::format(R"sh(#compdef infermeter
_infermeter() {{
  local -a subcommands=(
{}  )
  if (( CURRENT == 2 )); then
    [[ $PREFIX == -* ]] && compadd -- --help --version || _describe command subcommands
    return
  fi
  shift words
  (( CURRENT-- ))
  case $words[1] in
{}  esac
}}
if [[ $funcstack[1] == _infermeter ]]; then _infermeter "$@"; else compdef _infermeter infermeter; fi
)sh",
                     summaries, branches);
}

std::string fish_completion(std::span<const Subcommand> commands) {
  std::string text = R"sh(function __infermeter_in
    set -l words (commandline -opc)
    test "$words[2]" = "$argv[1]"
end
complete -c infermeter -f
complete -c infermeter -n __infermeter_in -l help -d 'Print the help'
complete -c infermeter -n __infermeter_in -l version -d 'Print the version'
)sh";
  for (const Subcommand& command : commands) {
    text += fmt::format("complete -c infermeter -n __infermeter_in -a {} -d {}\n", command.name,
                        fish_quoted(command.summary));
    const std::vector<Offer> offers = offers_of(command);
    // Where positional arguments are files, fish offers those after any flag unless told not to.
    std::string not_after;
    for (const Offer& offer : offers) {
      if (offer.kind == Offer::Kind::no_value || offer.kind == Offer::Kind::files) continue;
      for (const std::string& name : offer.names) not_after += " " + name;
    }
    for (const Offer& offer : offers) {
      text += fmt::format("complete -c infermeter -n '__infermeter_in {}{}'", command.name,
                          offer.names.empty() && !not_after.empty()
                              ? "; and not contains -- (commandline -opc)[-1]" + not_after
                              : "");
      for (const std::string& name : offer.names)
        text += name.starts_with("--") ? " -l " + name.substr(2) : " -s " + name.substr(1);
      text += fmt::format("{} -d {}\n", fish_action(offer), fish_quoted(offer.help));
    }
  }
  return text;
}

int execute_completion(const Arguments& arguments) {
  static const std::map<std::string, std::string (*)(std::span<const Subcommand>)> scripts{
      {"bash", bash_completion}, {"zsh", zsh_completion}, {"fish", fish_completion}};
  const std::vector<std::string> shells = arguments.all("SHELL");
  if (shells.size() != 1) reject("name one shell: bash, zsh or fish");
  if (!scripts.contains(shells[0]))
    reject("there is no completion for '{}'; choose from: bash, zsh, fish", shells[0]);
  print_out(scripts.at(shells[0])(subcommands()));
  return exit_status::measured;
}

}  // namespace

Subcommand completion_command() {
  return {"completion",
          "Print the script that completes commands, flags and files in a shell",
          {{"Options", {{"SHELL", "bash|zsh|fish", "bash, zsh or fish"}}}},
          R"(Add one of these to the shell's start-up file:
  source <(infermeter completion bash)
  source <(infermeter completion zsh)      # after compinit
  infermeter completion fish | source)",
          execute_completion};
}

}  // namespace infermeter
