#include "base/error.hpp"
#include "cli/commands/completion_scripts.hpp"
#include "cli/console.hpp"

namespace infermeter {
namespace {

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
