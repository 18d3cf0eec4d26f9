// Preloaded into a measured process, to report what it used on the pipe that the benchmark gave it.
process.on("exit", () => require("node:fs").writeSync(3, JSON.stringify(process.resourceUsage())));
