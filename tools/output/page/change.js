// One change in a comparison. What is noise is decided in profile/change.c, and looked up here.

export class Change {
  /**
   * @param {import("./scope.js").Scope} scope
   * @param {import("./sums.js").Amount} amount
   */
  constructor(scope, amount) {
    this.facts = scope.profile.facts;
    this.before = scope.shareBefore(amount);
    this.after = scope.share(amount);
    this.growth = this.after - this.before;
    const { noise, sides, counted } = scope.event;
    const place = Math.sqrt((this.before + this.after) / 2) * (noise.length - 1);
    const step = Math.min(Math.floor(place), noise.length - 2);
    // Hidden methods take their samples with them.
    const kept = Math.min(
      scope.whole.weight / sides[0].weight,
      scope.whole.before / sides[1].weight,
    );
    this.noise = (noise[step] + (noise[step + 1] - noise[step]) * (place - step)) / Math.sqrt(kept);
    this.stands = Math.abs(this.growth) > this.noise;
    /** Never so when the number of samples is unknown. */
    this.isNoise = counted && !this.stands;
  }

  /** The name of its colour. */
  get colour() {
    return this.growth > 0 ? "grew" : "shrank";
  }

  /** Of its colour, from 0 to 1, as in the SVG. */
  get strength() {
    const changed = Math.abs(this.growth) / Math.max(this.before, this.after);
    return this.stands ? Math.max(Math.cbrt(changed), this.facts.faintest) : 0;
  }

  /** "new", "gone" or nothing. */
  get fate() {
    if (this.before > 0 === this.after > 0) {
      return "";
    }
    return this.after > 0 ? "new" : "gone";
  }

  /**
   * What a method is ranked by, as in the text table. This is the change of its self.
   * @param {Change} total
   */
  score(total) {
    const likely = Math.abs(this.growth) > Math.max(this.noise / 2, this.facts.likelyChange);
    return this.growth + (likely ? 2 * Math.sign(this.growth) : total.growth / 2);
  }
}
