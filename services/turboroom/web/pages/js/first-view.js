// The bare address leads to the optimizer. With a hash it is a link to the simulator.
if (location.pathname.endsWith("/") && !location.hash) location.replace("optimizer.html");
