// Numbers as the screens say them.

export const grouped = (count) => count.toLocaleString("en");
export const counted = (count, one, many = `${one}s`) => `${grouped(count)} ${count === 1 ? one : many}`;
export const percent = (share) => (share > 0.999 && share < 1 ? ">99.9%" : `${Math.round(share * 1000) / 10}%`);
