import "./refresh.js";

document.addEventListener("click", (event) => event.target.id === "print" && print());
