import { sendMail } from "../../io/mail.ts";
import { listOf } from "../../kinds/keys.ts";
import type { ChannelMaker } from "./channel.ts";

export const email: ChannelMaker = (value, { dir, settings: { smtp } }) => ({
  target: listOf(value).join(", "),
  async send({ id, kind, text, created_at, host }, signal) {
    const { file, refused } = await sendMail({
      to: listOf(value),
      subject: `[canteen ${kind}] ${text.split("\n")[0]!.replace(/[.:]$/, "")}`,
      text: `${text}\n\nRaised at ${created_at} on ${host}, in ${dir}.\n`,
      // Two entries must not share one, or the outbox keeps a single file and a mailbox a single copy.
      messageId: `<alert.${id}.${listOf(value)[0]!.replace(/\W+/g, "-")}@canteen>`,
    }, { dir, smtp, signal });
    if (file) return `no SMTP server is set, so it was written to ${file}`;
    if (refused.length) return `the server refused ${refused.join(", ")}`;
  },
});
