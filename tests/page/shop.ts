import type { Files } from "../support/folder.ts";

export const MARKUP = "<img src=x onerror=alert(1)><b>dosa</b> & co";
export const MENDED = { "sql/shop/validate.sql": "select * from run.orders" };

/** Three tasks in a row, scheduled from 14 October 2026. The second fails on the 16th, with markup in its error. */
export const SHOP: Files = {
  "tasks/shop.yaml": 'schedule: "30 2 * * *"\nstart: 2026-10-14\n',
  "sql/shop/orders.sql": "select i as id from range(day($ds)) t(i)",
  "sql/shop/validate.sql":
    `select id, if($ds = date '2026-10-16', error('No price for ${MARKUP}'), 1) as price from run.orders`,
  "sql/shop/totals.sql": "select count(*) as orders from run.validate",
};

/** A pipeline with no schedule, whose tasks t0, t1, ... each read the ones that `parents` gives. */
export function manyTasks(size: number, parents: (i: number) => number[]): Files {
  const tasks = Array.from({ length: size }, (_, i) => {
    const from = [...new Set(parents(i))].filter((n) => n >= 0 && n < i).map((n) => `run.t${n}`).join(", ");
    return [`sql/big/t${i}.sql`, `select 1 as n${from && ` from ${from}`}`];
  });
  return { "tasks/big.yaml": "interval: day\n", ...Object.fromEntries(tasks) };
}
