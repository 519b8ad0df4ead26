// A command hook can end a prompt without the model, but the client heads its answer with
// "Operation stopped by hook". This module prints the answer as the command's own output instead.
// It decides nothing: whatever postbox does not answer here goes on to the hooks in hooks.json.

export const register = (on) => {
  on("command.run", { command: /^postbox:/ }, async ($, event, next) => {
    const asked = { command_name: event.command, command_args: event.args, can_print: true };
    const { stdout } = await $.process.run(
      [`${$.plugin.root}/bin/postbox`, "hook", "UserPromptExpansion"],
      { env: await $.process.hookEnv(), stdin: JSON.stringify(asked), timeoutMs: 60_000 },
    );
    if (!stdout) return next(event);
    const reply = JSON.parse(stdout);
    return {
      text: reply.systemMessage,
      context: [reply.hookSpecificOutput.additionalContext],
      isTextDisplayOnly: true,
    };
  });

  // The client would draw the answer as Markdown, which drops characters from tasks and outcomes.
  on("ui.render", { component: "CommandOutput", props: { command: /^postbox:/ } }, ($, event) => {
    const { Box, Text } = $.ui.resolve(event);
    return h(Box, { paddingLeft: 2 }, h(Text, null, event.props.text));
  });
};
