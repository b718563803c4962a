require("assert").equal(require("../dist").greet("you"), "Hello, you!");
