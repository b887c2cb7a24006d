import { type Command, command } from "../command.ts";
import { print } from "../terminal.ts";
import { COMMANDS } from "./index.ts";

export const completion: Command = command({
  name: "completion",
  summary: "Print the script that makes a shell complete commands, options, pipelines and tasks.",
  args: [{ name: "SHELL", choices: ["bash", "zsh", "fish"] }],
  options: {
    word: { value: "WORD", repeated: true, help: "For the script: a word typed so far. Prints what the last can be." },
  },
  examples: [
    "canteen completion bash > ~/.local/share/bash-completion/completions/canteen",
    "canteen completion zsh > ~/.zfunc/_canteen",
    "canteen completion fish > ~/.config/fish/completions/canteen.fish",
  ],
  async run({ args: [shell], options: { word: words } }) {
    if (!words) return print((await import("../completion/scripts.ts")).SCRIPTS[shell!]);
    const { candidates, fromBash } = await import("../completion/candidates.ts");
    const found = await candidates(shell === "bash" ? fromBash(words) : words, Object.values(COMMANDS).flat());
    print(Array.isArray(found) ? ["words", ...found.map((parts) => parts.join("\t"))].join("\n") : found);
  },
});
