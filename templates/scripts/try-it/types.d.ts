// This page's data and fields. Only the type checker reads this file.

/** As in rule.json. */
interface Preprocessing {
  size: number;
  resize_to: number;
  resize: string;
  interpolation: string;
  centre: string;
}

interface TryIt {
  preprocessing: Preprocessing;
  /** The bytes of each of the network's files, and of each shard of one. */
  sizes: By<number>;
  pieceBytes: number;
  /** Of all that decides a photo's pixels, logits and draws. */
  digest: string;
  seed: number[];
  temperature: number;
  /** The lowest top probabilities of the test images, rising. A photo under the last is flagged. */
  leastSure: Numbers;
}

interface Site {
  photoGroups: string[];
}

interface State {
  "photo-group": string;
}
