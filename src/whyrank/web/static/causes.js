// The cause of a miss as a badge, which tells its meaning when pointed at.

import { h } from "./dom.js";

const meanings = {};

export const learnCauses = (causes) => Object.assign(meanings, causes);
export const causeBadge = (cause) => h("span.badge.bad", { title: meanings[cause] }, cause);
