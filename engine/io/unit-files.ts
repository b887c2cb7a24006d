import { basename } from "node:path";
import { UserError } from "../base/errors.ts";

interface Installation {
  /** The project's folder. */
  dir: string;
  /** The words that start canteen. */
  program: string[];
  user: string;
  /** Folders outside the project that it must be able to write to. */
  writable: string[];
  env: Record<string, string>;
}

/** A value that systemd takes whole. */
function plain(text: string): string {
  if (/\p{Cc}|[\s\\]$/u.test(text)) {
    throw new UserError(`A unit file cannot hold the path ${JSON.stringify(text)}. Rename it.`);
  }
  return text.replaceAll("%", "%%");
}

/** One word of a value that systemd splits. */
function word(text: string): string {
  return /^[\w./=+-]+$/.test(text) ? text : `"${plain(text).replace(/["\\]/g, "\\$&")}"`;
}

function commandLine(words: string[]): string {
  // systemd refuses some signs in a program's own path, and expands variables only in its arguments.
  const [program, ...args] = /["'\\$*?[]/.test(words[0]!) ? ["/bin/sh", "-c", 'exec "$0" "$@"', ...words] : words;
  return [program!, ...args.map((arg) => arg.replaceAll("$", "$$$$"))].map(word).join(" ");
}

function service(name: string, { dir, user, writable, env }: Installation, own: string[]): string {
  // A private /tmp would hide a project that lives there.
  const inTmp = [dir, ...writable].some((path) => /^(\/var)?\/tmp\//.test(path));
  return [
    "[Unit]",
    `Description=canteen in ${plain(dir)}`,
    "Wants=network-online.target time-sync.target",
    "After=network-online.target time-sync.target",
    `RequiresMountsFor=${[dir, ...writable].map(word).join(" ")}`,
    "StartLimitIntervalSec=0",
    "",
    "[Service]",
    ...own,
    `User=${plain(user)}`,
    `WorkingDirectory=${plain(dir)}`,
    "# canteen stops its own commands, and records how they ended.",
    "KillMode=mixed",
    "# A command that runs out of memory fails its task, not the service.",
    "OOMPolicy=continue",
    "",
    "# Tasks can write only here. Add any other folder that they export or archive to.",
    `ReadWritePaths=${[dir, ...writable].map(word).join(" ")}`,
    `CacheDirectory=${name}`,
    `Environment=XDG_CACHE_HOME=%C/${name} XDG_DATA_HOME=%C/${name}`,
    ...Object.entries(env).map(([key, value]) => `Environment=${word(`${key}=${value}`)}`),
    "ProtectSystem=strict",
    "ProtectHome=read-only",
    inTmp ? "ReadWritePaths=/tmp" : "PrivateTmp=yes",
    "PrivateDevices=yes",
    "NoNewPrivileges=yes",
    // Without its capabilities, root could not enter a folder that belongs to someone else.
    `CapabilityBoundingSet=${user === "root" ? "CAP_DAC_OVERRIDE" : ""}`,
    "ProtectClock=yes",
    "ProtectControlGroups=yes",
    "ProtectHostname=yes",
    "ProtectKernelLogs=yes",
    "ProtectKernelModules=yes",
    "ProtectKernelTunables=yes",
    "ProtectProc=invisible",
    "RestrictAddressFamilies=AF_UNIX AF_INET AF_INET6 AF_NETLINK",
    "RestrictNamespaces=yes",
    "RestrictRealtime=yes",
    "RestrictSUIDSGID=yes",
    "LockPersonality=yes",
    "SystemCallArchitectures=native",
    "",
  ].join("\n");
}

/** The unit files, by name, that run `serve` or, with `timer`, a `tick` each minute. The last is the one to enable. */
export function unitFiles(installation: Installation, timer: boolean): Record<string, string> {
  const { dir, program } = installation;
  const folder = basename(dir).replace(/[^\w]+/g, "-").replace(/^-|-$/g, "").slice(0, 100);
  const name = !folder || folder === "canteen" ? "canteen" : `canteen-${folder}`;
  const start = (...args: string[]) => `ExecStart=${commandLine([...program, "-C", dir, ...args])}`;
  if (!timer) {
    const own = ["Type=exec", start("serve"), "Restart=on-failure", "RestartSec=10"];
    return { [`${name}.service`]: `${service(name, installation, own)}\n[Install]\nWantedBy=multi-user.target\n` };
  }
  return {
    [`${name}-tick.service`]: service(name, installation, ["Type=oneshot", start("tick", "--quiet")]),
    [`${name}-tick.timer`]: [
      "[Unit]",
      `Description=canteen in ${plain(dir)}, each minute`,
      "",
      "[Timer]",
      "OnCalendar=minutely",
      "AccuracySec=1s",
      "",
      "[Install]",
      "WantedBy=timers.target",
      "",
    ].join("\n"),
  };
}
