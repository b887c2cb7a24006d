/** A stream of choices that depends only on its seed. */
export class Random {
  #state: bigint;

  constructor(seed: number) {
    this.#state = BigInt(seed);
    this.below(2);
  }

  /** From 0 up to, but not including, `n`. It takes the high bits of a 64-bit linear congruential generator. */
  below(n: number) {
    this.#state = BigInt.asUintN(64, this.#state * 6364136223846793005n + 1442695040888963407n);
    return Number((this.#state * BigInt(n)) >> 64n);
  }

  chance(percent: number) {
    return this.below(100) < percent;
  }

  pick<T>(items: readonly T[]): T {
    return items[this.below(items.length)]!;
  }
}
