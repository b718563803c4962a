// A path, so that the example needs no install.
const { greet } = require("../../greeting/dist");

console.log(`<h1>${greet("world")}</h1>`);
