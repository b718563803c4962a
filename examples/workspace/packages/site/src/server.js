const page = require("fs").readFileSync("dist/index.html");
const server = require("http").createServer((_, response) => response.end(page));

server.listen(48731, "127.0.0.1", () => console.log("ready on port 48731"));
