// Sends the operator's commands, and shows the result of each.

import { hasToken, Locked, post } from "./api.js";
import { askForToken, closeDialogs, confirm, notify, report } from "./dialogs.js";
import { now } from "./feed.js";

export async function send(action, body) {
  try {
    notify((await post(`api/${action}`, body)).text);
    return true;
  } catch (error) {
    report(error);
    return false;
  }
}

/** Asks for confirmation first. Use it for every command that starts the motor. */
export async function sendConfirmed(action, body, title, text) {
  if (!hasToken()) return askForToken();
  const warning = now.status?.control?.simulated
    ? "The rig is simulated, so nothing real will move."
    : "The motor will turn. Check that the guards are on and everyone is clear.";
  const sure = await confirm(title, `${text}\n\n${warning}`, "Start the motor");
  return sure && send(action, { ...body, confirmed: true });
}

export function resume() {
  const { state, cause } = now.status.control;
  return state === "prompt"
    ? sendConfirmed("resume", {}, "Is this done?", cause)
    : sendConfirmed(
        "resume",
        {},
        "Resume the test?",
        "The interrupted step is repeated from its start.",
      );
}

export async function stop() {
  closeDialogs();
  try {
    notify((await post("api/stop", {}, 3000)).text);
  } catch (error) {
    if (error instanceof Locked) askForToken();
    notify(
      `STOP WAS NOT CONFIRMED. Use the emergency stop, or run "rigwatch stop". ${error.message}`,
      "alarm",
    );
  }
}
