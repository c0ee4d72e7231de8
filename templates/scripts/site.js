// What the build says about itself. It is filled in before any page starts.

export const site = /** @type {Site} */ ({});
