import { bindButtons } from "./keys.js";

bindButtons({ compare: "c", use: "u", stop: "w", draw: "d", remove: "x" });
