import { join } from "node:path";
import type { SendMailOptions } from "nodemailer";
import { messageOf, TaskError } from "../base/errors.ts";
import { writeAtomically } from "./atomic.ts";

export interface Mail {
  to: string[];
  subject: string;
  text: string;
  html?: string;
  attachments?: { filename: string; path: string }[];
  /** Such as `<report.3fa9@canteen>`. A repeat has the same one, so that the receiver can tell. */
  messageId: string;
  /** The Message-ID of the mail that this one follows up. */
  inReplyTo?: string;
  date?: Date;
}

interface MailOptions {
  /** The project's folder. */
  dir: string;
  smtp?: { url: string; from: string };
  /** Closes the connection. The promise then rejects with the signal's reason. */
  signal: AbortSignal;
}

export interface Delivery {
  /** Where the mail was written, from the project's folder, if there is no server. */
  file?: string;
  /** The recipients that the server turned down while it took the mail for others, each with its reply. */
  refused: string[];
}

const OUTBOX = "data/outbox";
export const LOOPBACK = /^(localhost|127(\.\d+){3}|\[::1\])$/;
const CONNECTION_CODES = ["ECONNECTION", "ETIMEDOUT", "ESOCKET", "EDNS", "ETLS"];

function oneLine(text: string): string {
  return text.replace(/\s*[\r\n]\s*/g, " ").trim();
}

function failure(error: unknown): TaskError {
  const { code = "", responseCode } = error as { code?: string; responseCode?: number };
  const hint = code === "ETLS" && responseCode ? ". To do without TLS, add ?requireTLS=false to smtp.url." : "";
  const message = `The mail was not sent: ${messageOf(error)}${hint}`;
  if (responseCode) return new TaskError("smtp", message, { retryable: responseCode < 500 });
  const retryable = CONNECTION_CODES.includes(code);
  return new TaskError(retryable ? "connection" : "smtp", message, { retryable });
}

async function toServer(message: SendMailOptions, url: string, signal: AbortSignal): Promise<Delivery> {
  const { createTransport } = await import("nodemailer");
  const { password, hostname, searchParams } = new URL(url);
  // A password crosses a network in clear only if the URL asks for that.
  const secured = password && !LOOPBACK.test(hostname) && !searchParams.has("requireTLS") && { requireTLS: true };
  const transport = createTransport({ url, socketCloseTimeout: 0, ...secured });
  try {
    const { rejectedErrors = [] } = await transport.sendMail({ ...message, signal });
    return { refused: rejectedErrors.map(({ recipient, response }) => `${recipient} (${response})`) };
  } catch (error) {
    throw signal.aborted ? signal.reason : failure(error);
  } finally {
    transport.close();
  }
}

/** The file is named after the Message-ID, so a repeat replaces it. */
async function toOutbox(message: SendMailOptions, dir: string): Promise<Delivery> {
  const { default: MailComposer } = await import("nodemailer/lib/mail-composer");
  const file = `${OUTBOX}/${message.messageId!.replace(/^<|@.*$/g, "").replace(/[^\w.-]+/g, "-")}.eml`;
  try {
    await writeAtomically(join(dir, file), await new MailComposer(message).compile().build());
  } catch (error) {
    throw new TaskError("file", `Cannot write ${file}: ${messageOf(error)}`, { retryable: true });
  }
  return { file, refused: [] };
}

/** Sends a mail or, with no server set, writes it to the outbox. It fails with a `TaskError`. */
export async function sendMail(mail: Mail, { dir, smtp, signal }: MailOptions): Promise<Delivery> {
  signal.throwIfAborted();
  const message: SendMailOptions = {
    ...mail,
    from: oneLine(smtp?.from ?? "canteen@localhost"),
    to: mail.to.map(oneLine),
    subject: oneLine(mail.subject),
    references: mail.inReplyTo,
    // Keeps out-of-office replies away (RFC 3834).
    headers: { "Auto-Submitted": "auto-generated" },
    disableUrlAccess: true,
  };
  return smtp ? await toServer(message, smtp.url, signal) : await toOutbox(message, dir);
}
